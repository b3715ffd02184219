#include "postgres.h"

#include "evaluate/reservoir.h"

Reservoir reservoir_create(int64 capacity, size_t item_size)
{
    Reservoir reservoir = {.capacity = (int32)capacity,
                           .item_size = item_size,
                           .items = palloc0(capacity * item_size)};

    pg_prng_seed(&reservoir.random, 1);
    return reservoir;
}

void *reservoir_offer(Reservoir *reservoir)
{
    const uint64 place = reservoir->count < reservoir->capacity
                             ? (uint64)reservoir->count++
                             : pg_prng_uint64_range(&reservoir->random, 0, reservoir->offered);

    reservoir->offered++;
    if (place >= (uint64)reservoir->capacity)
        return NULL;
    return (char *)reservoir->items + place * reservoir->item_size;
}
