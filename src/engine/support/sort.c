/*
 * A radix sort, a byte at a time from the least significant. Few keys need all eight passes. Bytes
 * that never vary are skipped, and small integers and widened floats have many. And the leading
 * bytes of hashes and doubles already tell nearly all of them apart, so only those bytes get a
 * pass. The few keys that then tie are sorted among themselves.
 */
#include "engine/support/sort.h"

#include "engine/support/memory.h"
#include "math/portable.h"

#define BYTE_VALUES 256
#define INSERTED_KEYS 48

/* Another pass costs as much as sorting out the ties, when about this share of the keys has one. */
#define TIED_SHARE 0.1

/*
 * Keys are read this many at a time, before any is stored. Where a load does not overtake a store
 * whose address is unknown, each key would otherwise wait for the one before.
 */
#define BATCH 4

typedef struct Entries {
    uint64_t *keys;
    int32_t *items; /* or NULL */
} Entries;

static Entries entries_from(Entries entries, int64_t first)
{
    return (Entries){entries.keys + first, entries.items ? entries.items + first : NULL};
}

static void sort_by_insertion(Entries entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        const uint64_t key = entries.keys[i];
        const int32_t item = entries.items ? entries.items[i] : 0;
        int64_t place = i;

        for (; place > 0 && entries.keys[place - 1] > key; place--) {
            entries.keys[place] = entries.keys[place - 1];
            if (entries.items)
                entries.items[place] = entries.items[place - 1];
        }
        entries.keys[place] = key;
        if (entries.items)
            entries.items[place] = item;
    }
}

/* Finds where each value of a byte begins, and returns the chance that two keys are equal in it. */
static double find_places(const uint64_t *keys, int64_t count, int shift, uint32_t *places)
{
    uint32_t counts[BATCH][BYTE_VALUES] = {0};
    uint32_t total = 0;
    double equal = 0.0;
    int64_t i = 0;

    for (; i + BATCH <= count; i += BATCH) {
        uint8_t bytes[BATCH];

        UNROLLED
        for (int j = 0; j < BATCH; j++)
            bytes[j] = (uint8_t)(keys[i + j] >> shift);
        UNROLLED
        for (int j = 0; j < BATCH; j++)
            counts[j][bytes[j]]++;
    }
    for (; i < count; i++)
        counts[0][(uint8_t)(keys[i] >> shift)]++;

    for (int value = 0; value < BYTE_VALUES; value++) {
        places[value] = total;
        for (int j = 0; j < BATCH; j++)
            total += counts[j][value];
        equal += (double)(total - places[value]) * (total - places[value]);
    }
    return equal / ((double)count * (double)count);
}

PORTABLE void move_batch(Entries from, Entries to, int64_t first, int count, int shift,
                         uint32_t *places)
{
    uint64_t keys[BATCH];
    uint32_t targets[BATCH];
    int32_t items[BATCH];

    UNROLLED
    for (int j = 0; j < count; j++)
        keys[j] = from.keys[first + j];
    UNROLLED
    for (int j = 0; j < count; j++)
        targets[j] = places[(uint8_t)(keys[j] >> shift)]++;
    UNROLLED
    for (int j = 0; j < count; j++)
        to.keys[targets[j]] = keys[j];
    if (!from.items)
        return;
    memcpy(items, from.items + first, (size_t)count * sizeof *items);
    UNROLLED
    for (int j = 0; j < count; j++)
        to.items[targets[j]] = items[j];
}

static void sort_by_byte(Entries from, Entries to, int64_t count, int shift, uint32_t *places)
{
    int64_t i = 0;

    for (; i + BATCH <= count; i += BATCH)
        move_batch(from, to, i, BATCH, shift, places);
    for (; i < count; i++)
        move_batch(from, to, i, 1, shift, places);
}

/* Returns how many low bits may still be out of order. */
static int sort_by_leading_bytes(Entries own, Entries spare, int64_t count)
{
    uint32_t places[sizeof(uint64_t)][BYTE_VALUES];
    int shifts[sizeof(uint64_t)];
    uint64_t varying = 0;
    int passes = 0;

    for (int64_t i = 0; i < count; i++)
        varying |= own.keys[i] ^ own.keys[0];
    for (double ties = (double)count; varying != 0 && ties > TIED_SHARE; passes++) {
        shifts[passes] = GREATER(56 - __builtin_clzll(varying), 0);
        ties *= find_places(own.keys, count, shifts[passes], places[passes]);
        varying &= (UINT64_C(1) << shifts[passes]) - 1;
    }

    const Entries buffers[2] = {own, spare};
    for (int done = 0, pass = passes - 1; pass >= 0; done++, pass--)
        sort_by_byte(buffers[done % 2], buffers[!(done % 2)], count, shifts[pass], places[pass]);
    if (passes % 2 == 1)
        memcpy(own.keys, spare.keys, (size_t)count * sizeof *own.keys);
    if (passes % 2 == 1 && own.items)
        memcpy(own.items, spare.items, (size_t)count * sizeof *own.items);
    return varying != 0 ? shifts[passes - 1] : 0;
}

static void sort_entries(Entries own, Entries spare, int64_t count)
{
    if (count <= INSERTED_KEYS) {
        sort_by_insertion(own, count);
        return;
    }

    const int unsorted_bits = sort_by_leading_bytes(own, spare, count);
    for (int64_t i = 1; unsorted_bits > 0 && i < count; i++) {
        if (own.keys[i - 1] <= own.keys[i])
            continue;

        const uint64_t leading = own.keys[i] >> unsorted_bits;
        int64_t first = i - 1;
        while (first > 0 && own.keys[first - 1] >> unsorted_bits == leading)
            first--;
        while (i < count && own.keys[i] >> unsorted_bits == leading)
            i++;
        sort_entries(entries_from(own, first), spare, i - first);
    }
}

void sort_keys(uint64_t *keys, int32_t *items, int64_t count)
{
    const Entries spare = {ALLOCATE(uint64_t, count), items ? ALLOCATE(int32_t, count) : NULL};

    sort_entries((Entries){keys, items}, spare, count);
    memory_release(spare.keys);
    memory_release(spare.items);
}

int64_t unique_keys(uint64_t *keys, int64_t count)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (kept == 0 || keys[i] != keys[kept - 1])
            keys[kept++] = keys[i];
    return kept;
}

int64_t count_distinct(const uint64_t *sorted, int64_t count)
{
    int64_t distinct = count > 0;

    for (int64_t i = 1; i < count; i++)
        distinct += sorted[i] != sorted[i - 1];
    return distinct;
}

int64_t count_up_to(const uint64_t *sorted, int64_t count, uint64_t most)
{
    int64_t first = 0;

    for (int64_t end = count; first < end;) {
        const int64_t middle = first + (end - first) / 2;

        if (sorted[middle] <= most)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}
