/* For functions that return their first argument, a model, with something changed. */
#ifndef BONSAI_PREDICT_REVISED_MODEL_H
#define BONSAI_PREDICT_REVISED_MODEL_H

#include "fmgr.h"

#include "model/model.h"

/* Changes a shallow copy, so it must leave alone what the copy points to. */
typedef void (*Reviser)(Model *model, const void *change);

/*
 * The result lasts until the next call. `key` is equal for equal changes. Optional sections of a
 * later release were skipped on loading, so the result has none.
 */
bytea *revised_model(FunctionCallInfo fcinfo, const char *key, Reviser revise, const void *change);

/* Palloc'd. */
bytea *model_to_bytea(const Model *model);

#endif
