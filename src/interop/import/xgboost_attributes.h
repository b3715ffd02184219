/* What an XGBoost file records beside the model itself. */
#ifndef BONSAI_INTEROP_IMPORT_XGBOOST_ATTRIBUTES_H
#define BONSAI_INTEROP_IMPORT_XGBOOST_ATTRIBUTES_H

#include "interop/import/json.h"

/* `attributes` may be NULL. */
void read_xgboost_classes(Import *import, Json attributes);

/* The number that stands for a missing value beside NaN; or NaN. */
float xgboost_missing_value(Import *import, Json attributes);

/* How many of the forest's `tree_count` trees the options ask for, counted from the first. */
int32_t xgboost_trees_wanted(Import *import, Json attributes, Json forest, int32_t tree_count);

#endif
