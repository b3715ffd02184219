/* Explains rows with a cached model. */
#ifndef BONSAI_PREDICT_EXPLAIN_H
#define BONSAI_PREDICT_EXPLAIN_H

#include "model/shap.h"
#include "predict/model_cache.h"
#include "predict/row_reader.h"

/* Palloc'd, and laid out as explainer_explain writes them. */
double *explain_fields(CachedModel *cached, const FieldValue *fields);

/* The same, but they sum to the raw score even where that is rounded. */
double *explain_row(CachedModel *cached, const Row *row);

/* The class whose score an output is, in UTF-8: a binary model's positive class, or NULL for none.
 */
const char *class_of_output(const Model *model, int32 output);

/* One that lasts as long as CurrentMemoryContext. Adds its size to *malloced. */
Explainer *explainer_in_context(const Model *model, size_t *malloced);

#endif
