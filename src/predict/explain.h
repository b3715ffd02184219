/* Explains rows with a cached model. */
#ifndef BONSAI_PREDICT_EXPLAIN_H
#define BONSAI_PREDICT_EXPLAIN_H

#include "predict/model_cache.h"

/* Palloc'd, and laid out as explainer_explain writes them. */
double *explain_fields(CachedModel *cached, const FieldValue *fields);

/* The class whose score an output is, in UTF-8: a binary model's positive class, or NULL for none.
 */
const char *class_of_output(const Model *model, int32 output);

#endif
