/*
 * A row's identity is the hash of its values, with identical rows numbered apart. Copies are
 * interchangeable, so it does not matter which gets which number, and the set of (row, identity)
 * pairs is the same in any order. Every draw for a row is made from its identity.
 */
#ifndef BONSAI_ENGINE_DATA_IDENTITY_H
#define BONSAI_ENGINE_DATA_IDENTITY_H

#include "engine/data/dataset.h"

/* Fills in the identities and the sample. */
void identify_rows(Dataset *data);

/* The draw gives about this many. */
int64_t expected_sample_rows(const Dataset *data);

#endif
