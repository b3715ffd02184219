/* Refuses an export that would be too large, before any of it is written. */
#ifndef BONSAI_INTEROP_XGBOOST_SIZE_H
#define BONSAI_INTEROP_XGBOOST_SIZE_H

#include "interop/xgboost_splits.h"

void check_export_size(const SplitTranslator *translator);

#endif
