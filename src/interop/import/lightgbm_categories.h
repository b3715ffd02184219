/* The names of categories that LightGBM's Python package saves, and whose they are. */
#ifndef BONSAI_INTEROP_IMPORT_LIGHTGBM_CATEGORIES_H
#define BONSAI_INTEROP_IMPORT_LIGHTGBM_CATEGORIES_H

#include "interop/import/json.h"

/* The values that a feature had in training. NaN if it was constant. */
typedef struct FeatureRange {
    double least;
    double most;
    bool is_categorical; /* to LightGBM, which takes an ordered category's codes as numbers */
} FeatureRange;

/* Before the trees: gives import->columns their names. `lists` is the file's, or NULL. */
void read_pandas_categories(Import *import, Json lists, const FeatureRange *ranges);

/* After the trees: refuses a file in which the names could as well be other features'. */
void check_pandas_categories(Import *import, const FeatureRange *ranges);

#endif
