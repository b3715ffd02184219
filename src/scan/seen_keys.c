#include "postgres.h"

#include "scan/seen_keys.h"

#define FIRST_CAPACITY 1024

void seen_keys_init(SeenKeys *seen, uint32 last_capacity)
{
    *seen = (SeenKeys){.context = CurrentMemoryContext,
                       palloc0(FIRST_CAPACITY * sizeof(uint64)),
                       FIRST_CAPACITY - 1,
                       .last_capacity = last_capacity};
}

void seen_keys_make_room(SeenKeys *seen)
{
    const size_t capacity = (size_t)seen->mask + 1;
    uint64 *old = seen->entries;

    Assert((capacity & seen->mask) == 0); /* a power of two */
    seen->count = 0;
    if (capacity >= seen->last_capacity) {
        memset(old, 0, capacity * sizeof(uint64));
        return;
    }
    seen->entries = MemoryContextAllocZero(seen->context, 4 * capacity * sizeof(uint64));
    seen->mask = 4 * capacity - 1;

    /* Field 0 mixes nothing into a key, so each entry is added as it is. */
    for (size_t i = 0; i < capacity; i++)
        if (old[i] != 0)
            seen_keys_add(seen, 0, old[i]);
    pfree(old);
}
