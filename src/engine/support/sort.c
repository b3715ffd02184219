/*
 * A radix sort, a byte at a time from the least significant. Few keys need all eight passes. Bytes
 * that never vary are skipped, and small integers and widened floats have many. And the leading
 * bytes of hashes and doubles already tell nearly all of them apart, so only those bytes get a
 * pass. The few keys that then tie are sorted among themselves.
 */
#include "engine/support/sort.h"

#include "engine/support/memory.h"
#include "engine/support/threads.h"

#define BYTE_VALUES 256
#define INSERTED_KEYS 48

/* Another pass costs as much as sorting out the ties, when about this share of the keys has one. */
#define TIED_SHARE 0.1

/*
 * Keys are read this many at a time, before any is stored. Where a load does not overtake a store
 * whose address is unknown, each key would otherwise wait for the one before.
 */
#define BATCH 4

/*
 * A pass writes to more places than a processor follows by itself. Past this many keys, which is
 * more than its cache holds, it asks for each next line.
 */
#define CACHED_KEYS 65536
#define LINE_BYTES 64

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
                         uint32_t *places, bool looks_ahead)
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
    for (int j = 0; j < (looks_ahead ? count : 0); j++)
        __builtin_prefetch((char *)&to.keys[targets[j]] + LINE_BYTES, 1);
    if (!from.items)
        return;
    memcpy(items, from.items + first, (size_t)count * sizeof *items);
    UNROLLED
    for (int j = 0; j < count; j++)
        to.items[targets[j]] = items[j];
    for (int j = 0; j < (looks_ahead ? count : 0); j++)
        __builtin_prefetch((char *)&to.items[targets[j]] + LINE_BYTES, 1);
}

static void sort_by_byte(Entries from, Entries to, int64_t count, int shift, uint32_t *places)
{
    int64_t i = 0;

    for (; i + BATCH <= count; i += BATCH)
        move_batch(from, to, i, BATCH, shift, places, count > CACHED_KEYS);
    for (; i < count; i++)
        move_batch(from, to, i, 1, shift, places, false);
}

static uint64_t varying_bits(const uint64_t *keys, int64_t count)
{
    uint64_t varying = 0;

    for (int64_t i = 0; i < count; i++)
        varying |= keys[i] ^ keys[0];
    return varying;
}

static int shift_of_leading_byte(uint64_t varying)
{
    return GREATER(56 - __builtin_clzll(varying | 1), 0);
}

static void copy_entries(Entries from, Entries to, int64_t count)
{
    memcpy(to.keys, from.keys, (size_t)count * sizeof *to.keys);
    if (from.items && to.items)
        memcpy(to.items, from.items, (size_t)count * sizeof *to.items);
}

/* Returns how many low bits may still be out of order. */
static int sort_by_leading_bytes(Entries own, Entries spare, int64_t count)
{
    uint32_t places[sizeof(uint64_t)][BYTE_VALUES];
    int shifts[sizeof(uint64_t)];
    int shift = 0;
    uint64_t varying = varying_bits(own.keys, count);
    int passes = 0;

    for (double ties = (double)count; varying != 0 && ties > TIED_SHARE; passes++) {
        shifts[passes] = shift = shift_of_leading_byte(varying);
        ties *= find_places(own.keys, count, shift, places[passes]);
        varying &= (UINT64_C(1) << shift) - 1;
    }

    const Entries buffers[2] = {own, spare};
    for (int done = 0, pass = passes - 1; pass >= 0; done++, pass--)
        sort_by_byte(buffers[done % 2], buffers[!(done % 2)], count, shifts[pass], places[pass]);
    if (passes % 2 == 1)
        copy_entries(spare, own, count);
    return varying != 0 ? shift : 0;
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

/* One pass deals the keys by their leading byte, and the threads share out the heaps. */
static void sort_in_parallel(Entries own, Entries spare, int64_t count)
{
    const int shift = shift_of_leading_byte(varying_bits(own.keys, count));
    uint32_t bounds[BYTE_VALUES + 1] = {0};

    /* The pass moves each heap's place from its start to its end. */
    find_places(own.keys, count, shift, bounds + 1);
    sort_by_byte(own, spare, count, shift, bounds + 1);
#pragma omp parallel for schedule(dynamic)
    for (int heap = 0; heap < BYTE_VALUES; heap++) {
        const Entries dealt = entries_from(spare, bounds[heap]);
        const Entries sorted = entries_from(own, bounds[heap]);

        sort_entries(dealt, sorted, bounds[heap + 1] - bounds[heap]);
        copy_entries(dealt, sorted, bounds[heap + 1] - bounds[heap]);
    }
}

void sort_keys(uint64_t *keys, int32_t *items, int64_t count)
{
    const Entries own = {keys, items};
    const Entries spare = {ALLOCATE(uint64_t, count), items ? ALLOCATE(int32_t, count) : NULL};

    if (!omp_in_parallel() && threads_for(count * 8) > 1)
        sort_in_parallel(own, spare, count);
    else
        sort_entries(own, spare, count);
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

VECTORISED int64_t count_distinct(const uint64_t *sorted, int64_t count)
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
