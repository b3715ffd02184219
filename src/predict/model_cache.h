/* This backend's parsed models, so that a model passed for each row is fetched and parsed once. */
#ifndef BONSAI_PREDICT_MODEL_CACHE_H
#define BONSAI_PREDICT_MODEL_CACHE_H

#include "fmgr.h"

#include "predict/cached_model.h"
#include "predict/model_support.h"

/* One place that is given models, such as an argument. It keeps the last one from being evicted. */
typedef struct ModelHandle ModelHandle;

/* It lasts, and holds its model, as long as the FmgrInfo. */
ModelHandle *model_handle_for_argument(FunctionCallInfo fcinfo, int argument);

/*
 * `value` is a bytea that has not been detoasted. The result is valid until the next call on this
 * handle. A model that cannot be used is an error.
 */
CachedModel *model_handle_get(ModelHandle *handle, Datum value);

/*
 * For a function that is called once a model: the result lasts as long as CurrentMemoryContext. The
 * first gives the whole model, and the second may give only its outline.
 */
CachedModel *model_cache_get(Datum value);
CachedModel *model_cache_get_outline(Datum value);

#endif
