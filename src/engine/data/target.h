/* What is to be learned: the objective, and each row's label, weight and head start. */
#ifndef BONSAI_TARGET_H
#define BONSAI_TARGET_H

#include "engine/data/dataset.h"
#include "engine/support/memory.h"

/* The raw rows that are brought to the host at once, to be scored by a continued model. */
#define SCORED_BYTES (64 * MEGABYTE)

void read_target(Dataset *data);

#endif
