/* Which of a column's categories, members and words the report may name. */
#ifndef BONSAI_EVALUATE_REPORT_PRIVACY_H
#define BONSAI_EVALUATE_REPORT_PRIVACY_H

#include "predict/categories.h"
#include "predict/parts.h"

/*
 * Writes up to `most` keys whose texts the model has, the commonest first where it knows which they
 * are, and returns their number.
 */
int32 nameable_categories(const Model *model, int32 column, const KnownCategories *known,
                          FieldValue *values, int32 most);

bool is_nameable_part(const Model *model, const PartImportance *line);

#endif
