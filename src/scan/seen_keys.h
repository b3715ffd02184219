/*
 * The set of categories whose text one producer has sent. When it has grown to its largest size it
 * is emptied. That bounds its memory, and costs only texts that are sent again, which the engine
 * allows.
 */
#ifndef BONSAI_SCAN_SEEN_KEYS_H
#define BONSAI_SCAN_SEEN_KEYS_H

typedef struct SeenKeys {
    MemoryContext context;
    uint64 *entries; /* open addressing; 0 is empty */
    uint32 mask;
    uint32 count;
    uint32 last_capacity;
} SeenKeys;

/* The set holds up to half of `last_capacity`, which is a power of 4. */
void seen_keys_init(SeenKeys *seen, uint32 last_capacity);
void seen_keys_make_room(SeenKeys *seen);

/* Returns whether the key is new. Keys are hashes already, so their low bits serve as they are. */
static inline bool seen_keys_add(SeenKeys *seen, int32 field, uint64 key)
{
    const uint64 entry = key ^ (uint64)field * UINT64CONST(0x9E3779B97F4A7C15);
    uint32 at = (uint32)entry & seen->mask;

    for (; seen->entries[at] != 0; at = (at + 1) & seen->mask)
        if (seen->entries[at] == entry)
            return false;
    seen->entries[at] = entry;
    if (++seen->count > seen->mask / 2)
        seen_keys_make_room(seen);
    return true;
}

#endif
