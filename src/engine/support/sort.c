#include "engine/support/sort.h"

#include <string.h>

#include "engine/support/memory.h"

static void sort_by_byte(const uint64_t *keys, const int32_t *items, int64_t count, int shift,
                         uint64_t *sorted_keys, int32_t *sorted_items)
{
    int64_t places[257] = {0};

    for (int64_t i = 0; i < count; i++)
        places[(keys[i] >> shift & 0xff) + 1]++;
    for (int byte = 0; byte < 256; byte++)
        places[byte + 1] += places[byte];
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = places[keys[i] >> shift & 0xff]++;
        sorted_keys[place] = keys[i];
        if (items)
            sorted_items[place] = items[i];
    }
}

void sort_keys(uint64_t *keys, int32_t *items, int64_t count)
{
    uint64_t *key_buffers[2] = {keys, ALLOCATE(uint64_t, count)};
    int32_t *item_buffers[2] = {items, items ? ALLOCATE(int32_t, count) : NULL};
    int current = 0;

    /* Bytes that never vary need no pass: small integers and widened floats have many. */
    uint64_t varying = 0;
    for (int64_t i = 0; i < count; i++)
        varying |= keys[i] ^ keys[0];

    for (int shift = 0; shift < 64; shift += 8) {
        if ((varying >> shift & 0xff) == 0)
            continue;
        sort_by_byte(key_buffers[current], item_buffers[current], count, shift,
                     key_buffers[!current], item_buffers[!current]);
        current = !current;
    }
    if (current) {
        memcpy(keys, key_buffers[1], (size_t)count * sizeof *keys);
        if (items)
            memcpy(items, item_buffers[1], (size_t)count * sizeof *items);
    }
    memory_release(key_buffers[1]);
    memory_release(item_buffers[1]);
}

int64_t unique_keys(uint64_t *keys, int64_t count)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (kept == 0 || keys[i] != keys[kept - 1])
            keys[kept++] = keys[i];
    return kept;
}
