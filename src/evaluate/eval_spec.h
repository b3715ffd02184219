/*
 * What the metrics need to know of a model, as one block of bytes: a parallel leader that has seen
 * no row has no model either. Rows of models with equal specs can be judged together.
 */
#ifndef BONSAI_EVALUATE_EVAL_SPEC_H
#define BONSAI_EVALUATE_EVAL_SPEC_H

#include "model/model.h"

typedef struct EvalSpec {
    int32 size; /* in bytes */
    Objective objective;
    int32 ndcg_at;
    int32 class_count;
    bool balances_classes;
    double class_weights[FLEXIBLE_ARRAY_MEMBER]; /* followed by the classes' terminated names */
} EvalSpec;

/* All palloc'd. */
EvalSpec *eval_spec_of_model(const Model *model);
EvalSpec *eval_spec_copy(const EvalSpec *spec);
const char **eval_spec_classes(const EvalSpec *spec);

/* Raises an error unless they are equal. */
void eval_spec_require_same(const EvalSpec *first, const EvalSpec *second);

#endif
