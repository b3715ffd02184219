/* A category with a monotone constraint: an enum, whose values have an order. */
#ifndef BONSAI_ENGINE_DATA_RANKS_H
#define BONSAI_ENGINE_DATA_RANKS_H

#include "engine/data/categories.h"

/*
 * The job's model already has its feature, a statistic that is each value's rank. This bins that as
 * a number, and gives the rows their codes.
 */
void add_ranks(Dataset *data, int32_t field, Categories *categories);

#endif
