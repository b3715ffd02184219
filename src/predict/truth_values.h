/* Lets "true", "t", "True" and "1" meet whichever of them a model was trained on. */
#ifndef BONSAI_PREDICT_TRUTH_VALUES_H
#define BONSAI_PREDICT_TRUTH_VALUES_H

#include "predict/categories.h"

/* The spellings that one column's categories lack, each with the category that it stands for. */
typedef struct TruthValues TruthValues;

/* Palloc'd. NULL unless the categories, or the keys of a label's classes, are those of a flag. */
TruthValues *truth_values_of_column(const KnownCategories *known);
TruthValues *truth_values_of_keys(const uint64 *keys, int32 count);

/* The key itself, unless it is such a spelling. */
uint64 truth_value_as_trained(const TruthValues *values, uint64 key);

#endif
