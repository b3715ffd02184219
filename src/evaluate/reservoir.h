/* A uniform random sample of the items offered to it. The same offers give the same sample. */
#ifndef BONSAI_EVALUATE_RESERVOIR_H
#define BONSAI_EVALUATE_RESERVOIR_H

#include "common/pg_prng.h"

typedef struct Reservoir {
    int64 offered;
    int32 count;
    int32 capacity;
    size_t item_size;
    void *items; /* zeroed at first */
    pg_prng_state random;
} Reservoir;

Reservoir reservoir_create(int64 capacity, size_t item_size);

/* Where the next item is to be written, or NULL if it is not kept. */
void *reservoir_offer(Reservoir *reservoir);

#endif
