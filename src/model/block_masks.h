/*
 * The half of a block kernel that answers tests: from a feature's values to masks.
 *
 * A lane with a few thresholds compares every value with each. With many, it first ranks each value
 * among the cuts, so that a row goes right at cut c exactly if its rank is above c. The ranks are
 * split into halves of four bits, and for each half a table holds the rows that are above each
 * number. A test is then three entries of those tables, however many cuts there are.
 *
 * A lane of sets marks the rows of each code, and tabulates the 16 unions of each four codes. A
 * set's bits then pick its unions, four bits at a time.
 *
 * Only whole runs of rows are read, as many as hold the block's rows. The bits of later rows mean
 * nothing, but like any bits they lead to some leaf.
 */
#ifndef BONSAI_MODEL_BLOCK_MASKS_H
#define BONSAI_MODEL_BLOCK_MASKS_H

#include "model/block_vector.h"

/* Where the words of a mask lie in each 64 bits. */
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define WORD_SHIFT(word) (48 - 16 * (word))
#else
#define WORD_SHIFT(word) (16 * (word))
#endif

KERNEL_INLINE Doubles doubles_at(const void *values, bool is_single, size_t row)
{
    const float *singles = (const float *)values + row;

    if (!is_single)
        return *(const Doubles *)((const double *)values + row);
#if VECTOR_DOUBLES == 4
    return (Doubles){singles[0], singles[1], singles[2], singles[3]};
#else
    return (Doubles){singles[0], singles[1]};
#endif
}

KERNEL_INLINE Floats floats_at(const void *values, bool is_single, size_t row)
{
    typedef double Unrounded __attribute__((vector_size(2 * VECTOR_BYTES), aligned(8), may_alias));

    if (is_single)
        return *(const Floats *)((const float *)values + row);
    return __builtin_convertvector(*(const Unrounded *)((const double *)values + row), Floats);
}

/* The rows whose values are above the cut, with the missing ones unless `missing_left`. */
KERNEL_INLINE void compare_values(const void *values, bool is_single, size_t row_count, double cut,
                                  bool missing_left, Mask *mask)
{
    for (int part = 0; part < MASK_PARTS; part++) {
        WideBits words[4] = {0};
        WideBits found = {0};

        for (size_t end = row_count; end > 0; end -= RUN_ROWS) {
            UNROLLED
            for (int i = 0; i < 4; i++) {
                const Doubles x =
                    doubles_at(values, is_single, end - RUN_ROWS + 4 * i + VECTOR_DOUBLES * part);

                /* A comparison that holds gives -1. */
                words[i] += words[i] - (WideBits)(missing_left ? x > cut : x <= cut);
            }
        }
        UNROLLED
        for (int i = 0; i < 4; i++)
            found |= words[i] << WORD_SHIFT(i);
        PART(*mask, part) = (Bits)(missing_left ? found : ~found);
    }
}

KERNEL_INLINE void compare_lane(const Lane *lane, const void *values, bool is_single,
                                size_t row_count, Mask *masks)
{
    for (const LaneTest *test = lane->tests; test < lane->tests + lane->test_count;
         test++, masks++) {
        const double cut = lane->cuts[test->cut - 1];

        if (test->missing_left)
            compare_values(values, is_single, row_count, cut, true, masks);
        else
            compare_values(values, is_single, row_count, cut, false, masks);
    }
}

/* What the search needs of each value: see bucket_of in block_lanes.c. Both are 0 if it is missing.
 */
typedef struct Sought {
    alignas(VECTOR_BYTES) uint32_t buckets[BLOCK_ROWS];
    union {
        uint32_t single_keys[BLOCK_ROWS];
        uint64_t double_keys[BLOCK_ROWS];
    };
} Sought;

KERNEL_INLINE void prepare_search(Buckets buckets, const void *values, bool is_single,
                                  size_t row_count, Sought *sought)
{
    const Floats first = (Floats){0} + (BUCKET_ZERO + 1);
    const Floats last = first + (float)(buckets.count - 2);

#pragma GCC unroll 2
    for (size_t row = 0; row < row_count; row += VECTOR_FLOATS) {
        const Floats x = floats_at(values, is_single, row);
        const FloatBits is_present = (FloatBits)(x <= INFINITY);
        const Floats bucket = clamp_floats(x * buckets.scale + buckets.shift, first, last);

        *(FloatBits *)&sought->buckets[row] = (FloatBits)bucket & is_present;
        if (is_single)
            *(FloatBits *)&sought->single_keys[row] =
                (((FloatBits)x | float_bits(-0.0F)) ^ (FloatBits)(x < 0)) & is_present;
    }
    for (size_t row = 0; !is_single && row < row_count; row += VECTOR_DOUBLES) {
        const Doubles x = doubles_at(values, false, row);

        *(WideBits *)&sought->double_keys[row] =
            (((WideBits)x | double_bits(-0.0)) ^ (WideBits)(x < 0)) &
            (WideBits)(x <= (double)INFINITY);
    }
}

KERNEL_INLINE size_t is_above_key(const Sought *sought, size_t row, const void *keys, size_t index,
                                  bool is_single)
{
    return is_single ? sought->single_keys[row] > ((const uint32_t *)keys)[index]
                     : sought->double_keys[row] > ((const uint64_t *)keys)[index];
}

/* Counts the keys below each value's, by a search with no branch. */
KERNEL_INLINE void search_keys(const Lane *lane, bool is_single, int steps, const Sought *sought,
                               size_t row_count, ByPlace *ranks)
{
    const uint8_t *starts = lane->buckets.starts;
    const void *keys = lane->keys;

    for (size_t run = 0; run < row_count; run += RUN_ROWS) {
        UNROLLED
        for (size_t i = 0; i < RUN_ROWS; i++) {
            size_t rank = starts[(uint16_t)sought->buckets[run + i]];

            for (size_t step = (size_t)1 << (steps - 1); step > 1; step /= 2)
                rank += step & -is_above_key(sought, run + i, keys, rank + step - 1, is_single);
            rank += is_above_key(sought, run + i, keys, rank, is_single);
            KEEP_INTEGER(rank);
            ranks->numbers[run + place_of(i)] = (uint16_t)rank;
        }
    }
}

KERNEL_INLINE void rank_values(const Lane *lane, const void *values, bool is_single,
                               size_t row_count, ByPlace *ranks)
{
    Sought sought;

    prepare_search(lane->buckets, values, is_single, row_count, &sought);
    if (lane->buckets.steps == 1)
        search_keys(lane, is_single, 1, &sought, row_count, ranks);
    else if (lane->buckets.steps == 2)
        search_keys(lane, is_single, 2, &sought, row_count, ranks);
    else
        search_keys(lane, is_single, lane->buckets.steps, &sought, row_count, ranks);
    memset(ranks->numbers + row_count, 0, (BLOCK_ROWS - row_count) * sizeof *ranks->numbers);
}

/* at_least[n] gets the rows in which the four planes make n or more, for n from 0 to 16. */
KERNEL_INLINE void tabulate_at_least(const Bits *planes, int part, Mask *at_least)
{
    const Bits low[] = {~(Bits){0}, planes[0] | planes[1], planes[1], planes[0] & planes[1]};
    const Bits high[] = {~(Bits){0}, planes[2] | planes[3], planes[3], planes[2] & planes[3], {0}};

    UNROLLED
    for (int n = 0; n < 16; n++)
        PART(at_least[n], part) = high[n / 4 + 1] | (high[n / 4] & low[n % 4]);
    PART(at_least[16], part) = (Bits){0};
}

KERNEL_INLINE const Mask *entry_of(const Mask *table, size_t entry)
{
    return (const Mask *)((const char *)table + entry * ENTRY_UNIT);
}

/* `row_count` is of whole runs. */
KERNEL_INLINE bool has_row_below(const Mask *mask, size_t row_count)
{
    uint32_t runs = 0;

    for (size_t word = 0; word < 16; word++)
        runs |= mask->words[word];
    return (runs & ((1U << row_count / RUN_ROWS) - 1)) != 0;
}

KERNEL void rank_lane(const Lane *lane, const void *values, size_t row_count, Mask *masks)
{
    ByPlace ranks;
    Mask low[17];
    Mask high[17];
    Mask missing[2] = {0}; /* the missing rows that go right, by missing_left */

    if (lane->is_single)
        rank_values(lane, values, true, row_count, &ranks);
    else
        rank_values(lane, values, false, row_count, &ranks);
    for (int part = 0; part < MASK_PARTS; part++) {
        Bits planes[8];

        numbers_to_planes(&ranks, part, planes);
        tabulate_at_least(planes, part, low);
        tabulate_at_least(planes + 4, part, high);
        PART(missing[false], part) = ~(PART(low[1], part) | PART(high[1], part));
    }

    const LaneTest *tests = lane->tests;
    const size_t test_count = lane->test_count;

#pragma GCC unroll 4
    for (size_t i = 0; i < test_count; i++) {
        const Mask *upper = entry_of(high, tests[i].high_entry);
        const Mask *lower = entry_of(low, tests[i].low_entry);

        UNROLLED
        for (int part = 0; part < MASK_PARTS; part++)
            PART(masks[i], part) =
                PART(upper[1], part) | (PART(upper[0], part) & PART(*lower, part));
    }
    if (!has_row_below(&missing[false], row_count))
        return;
#pragma GCC unroll 4
    for (size_t i = 0; i < test_count; i++) {
        const Mask *added = &missing[tests[i].missing_left];

        UNROLLED
        for (int part = 0; part < MASK_PARTS; part++)
            PART(masks[i], part) |= PART(*added, part);
    }
}

/* A missing value is given code 0, and set apart by its own mask. */
KERNEL_INLINE void find_codes(const double *values, size_t row_count, uint32_t *codes)
{
    for (size_t row = 0; row < row_count; row++)
        codes[place_of(row)] = (int32_t)(values[row] > 0 ? values[row] : 0);
}

/* unions[16 n + bits] gets the rows of each code 4 n + i for which bit i is set. */
KERNEL_INLINE void tabulate_unions(const uint32_t *codes, size_t row_count, size_t fours,
                                   Mask *unions)
{
    for (Mask *four = unions; four < unions + 16 * fours; four += 16)
        four[0] = four[1] = four[2] = four[4] = four[8] = (Mask){0};
    for (size_t place = 0; place < row_count; place++)
        unions[codes[place] / 4 * 16 + (1 << codes[place] % 4)].words[place % 16] |= 1
                                                                                     << place / 16;
    for (Mask *four = unions; four < unions + 16 * fours; four += 16) {
        UNROLLED
        for (int bits = 3; bits < 16; bits++) {
            const int lowest = bits & -bits;

            for (int part = 0; bits != lowest && part < MASK_PARTS; part++)
                PART(four[bits], part) = PART(four[lowest], part) | PART(four[bits - lowest], part);
        }
    }
}

KERNEL_INLINE Mask unite_codes(const uint32_t *set, const Mask *unions, size_t fours)
{
    Mask members = {0};

    for (size_t n = 0; n < fours; n++) {
        const Mask *rows = &unions[16 * n + (set[n / 8] >> n % 8 * 4 & 15)];

        UNROLLED
        for (int part = 0; part < MASK_PARTS; part++)
            PART(members, part) |= PART(*rows, part);
    }
    return members;
}

KERNEL_INLINE Mask look_up_codes(const uint32_t *set, const uint32_t *codes, size_t row_count)
{
    Mask members;

    for (size_t word = 0; word < 16; word++) {
        uint32_t bits = 0;

        for (size_t end = row_count; end > 0; end -= RUN_ROWS)
            bits += bits + set_has(set, codes[end - RUN_ROWS + word]);
        members.words[word] = (uint16_t)bits;
    }
    return members;
}

KERNEL void set_lane(const BlockWork *work, const Lane *lane, const double *values,
                     size_t row_count)
{
    const size_t fours = CEIL_DIV(lane->code_count, 4);
    uint32_t codes[BLOCK_ROWS];
    Mask missing;

    compare_values(values, false, row_count, INFINITY, false, &missing);
    find_codes(values, row_count, codes);
    if (lane->method == LANE_TABULATE)
        tabulate_unions(codes, row_count, fours, work->scratch);

    for (int32_t i = 0; i < lane->test_count; i++) {
        const LaneTest test = lane->tests[i];
        const Mask left = lane->method == LANE_TABULATE
                              ? unite_codes(lane->sets[i], work->scratch, fours)
                              : look_up_codes(lane->sets[i], codes, row_count);
        const uint16_t if_missing_left = -test.missing_left;

        UNROLLED
        for (int part = 0; part < MASK_PARTS; part++)
            PART(work->masks[lane->first_mask + i], part) =
                (~PART(left, part) | PART(missing, part)) &
                ~(PART(missing, part) & if_missing_left);
    }
}

KERNEL void answer_lane(const BlockWork *work, const Lane *lane, const void *values)
{
    const size_t row_count = ROUND_UP(work->row_count, RUN_ROWS);
    Mask *masks = work->masks + lane->first_mask;

    if (lane->method == LANE_COMPARE && lane->is_single)
        compare_lane(lane, values, true, row_count, masks);
    else if (lane->method == LANE_COMPARE)
        compare_lane(lane, values, false, row_count, masks);
    else if (lane->method == LANE_RANK)
        rank_lane(lane, values, row_count, masks);
    else
        set_lane(work, lane, values, row_count);
}

#endif
