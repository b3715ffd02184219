/* The labels of enum values, remembered so that a scan does not search the catalog for each row. */
#ifndef BONSAI_COLUMNS_ENUM_LABEL_H
#define BONSAI_COLUMNS_ENUM_LABEL_H

#include "common/utf8.h"

/* Valid until the next call. */
Utf8Text enum_label(Oid value);

#endif
