/* Which of a column's categories the report may name. */
#ifndef BONSAI_EVALUATE_REPORT_PRIVACY_H
#define BONSAI_EVALUATE_REPORT_PRIVACY_H

#include "predict/categories.h"

/*
 * Writes up to `most` keys whose texts the model has, the commonest first where it knows which they
 * are, and returns their number.
 */
int32 nameable_categories(const Model *model, int32 column, const KnownCategories *known,
                          FieldValue *values, int32 most);

#endif
