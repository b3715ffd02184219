/*
 * What the metrics need to know of a model, as one block of bytes: a parallel leader that has seen
 * no row has no model either. Rows of models with equal yardsticks can be judged together.
 */
#ifndef BONSAI_YARDSTICK_H
#define BONSAI_YARDSTICK_H

#include "engine/model/model.h"

typedef struct Yardstick {
    int32 size; /* in bytes */
    Objective objective;
    int32 ndcg_at;
    int32 class_count;
    bool balances_classes;
    double class_weights[FLEXIBLE_ARRAY_MEMBER]; /* followed by the classes' terminated names */
} Yardstick;

/* All palloc'd. */
Yardstick *yardstick_of_model(const Model *model);
Yardstick *yardstick_copy(const Yardstick *yardstick);
const char **yardstick_classes(const Yardstick *yardstick);

/* Raises an error unless they are equal. */
void yardstick_require_same(const Yardstick *first, const Yardstick *second);

#endif
