/*
 * A row's identity is the hash of its values, with identical rows numbered apart. Copies are
 * interchangeable, so it does not matter which gets which number, and the set of (row, identity)
 * pairs is the same in any order. Every draw for a row is made from its identity.
 *
 * A weight, and a label under a log link, count by their rank and not their value. Rescaling them
 * then leaves the folds as they were, and with them what the tuning chooses.
 */
#ifndef BONSAI_ENGINE_DATA_IDENTITY_H
#define BONSAI_ENGINE_DATA_IDENTITY_H

#include "engine/data/dataset.h"

void identify_rows(Dataset *data);

/* If so, they must be made again once it is known, since held-out rows may shift no rank. */
bool identities_depend_on_validation(const Dataset *data);

/* A new ascending array of the training rows whose draws are smallest, about `wanted` of them. */
int32_t *choose_rows(const Dataset *data, const uint64_t *draws, int64_t wanted, int32_t *count);

/* A new array of indexes into `rows`, in the order of their identities. */
int32_t *shuffle_rows(const Dataset *data, const int32_t *rows, int32_t count);

/* Fills in the sample, or replaces it. */
void draw_sample(Dataset *data);

/* The draw gives about this many. */
int64_t expected_sample_rows(const Dataset *data);

#endif
