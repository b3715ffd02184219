/* The labels of enum values, remembered so that a scan does not search the catalog for each row. */
#ifndef BONSAI_ENUM_LABEL_H
#define BONSAI_ENUM_LABEL_H

#include "columns/utf8.h"

/* Valid until the next call. */
Utf8Text enum_label(Oid value);

#endif
