/*
 * A hash table numbers the distinct tests of a stage as its trees are laid out. The tests are then
 * sorted by feature and threshold and cut into lanes, and each lane gets the method that is
 * quickest for its number of tests. block_masks.h has the methods.
 */
#include "model/block_lanes.h"

#include <float.h>
#include <stdlib.h>

#include "math/hash.h"
#include "model/feature.h"

/* Ranking a block's values takes about as long as comparing them with this many thresholds. */
#define MOST_COMPARED_CUTS 12

/* Enough to give each of 255 evenly spaced thresholds its own, whichever of them a lane has. */
#define MOST_BUCKETS 320

/* The unions of this many codes take 128 kB. */
#define MOST_TABULATED_CODES 1024

typedef struct Test {
    union {
        double threshold;
        const uint32_t *set;
    };
    int32_t feature;
    uint16_t mask;
    bool missing_left;
    bool has_set;
} Test;

struct TestTable {
    BlockScorer *scorer;
    int32_t count;
    Test *tests;       /* in the order of their masks, from mask 1 */
    size_t slot_count; /* a power of two */
    uint16_t *slots;   /* a mask, or 0 if the slot is free */
};

TestTable *test_table_create(BlockScorer *scorer, int64_t split_count)
{
    const size_t most_tests = LESSER(split_count, MOST_MASKS);
    TestTable *table = model_allocate(scorer->scratch, 1, sizeof *table);

    if (table == NULL)
        return NULL;
    table->scorer = scorer;
    table->slot_count = 1;
    while (table->slot_count < 2 * most_tests)
        table->slot_count *= 2;
    table->tests = model_allocate(scorer->scratch, most_tests, sizeof *table->tests);
    table->slots = model_allocate(scorer->scratch, table->slot_count, sizeof *table->slots);
    return table->tests != NULL && table->slots != NULL ? table : NULL;
}

int32_t test_table_room(const TestTable *table)
{
    return MOST_MASKS - 1 - table->count;
}

static bool is_test_of(const Test *test, const ModelNode *split, size_t set_words)
{
    if (test->feature != split->feature || test->missing_left != split->missing_left)
        return false;
    return test->has_set ? memcmp(test->set, split->set, set_words * sizeof *split->set) == 0
                         : test->threshold == split->threshold;
}

uint16_t test_table_add(TestTable *table, const ModelNode *split)
{
    const Model *model = table->scorer->model;
    const ModelFeature *feature = &model->features[split->feature];
    const bool has_set = feature_tests_set(feature);
    const size_t set_words =
        has_set ? set_word_count(&model->dictionaries[feature->dictionary]) : 0;
    uint64_t hash = hash_pair(2 * (uint64_t)split->feature + split->missing_left,
                              has_set ? 0 : double_bits(split->threshold));

    for (size_t i = 0; i < set_words; i++)
        hash = hash_pair(hash, split->set[i]);

    uint16_t *slot = &table->slots[hash & (table->slot_count - 1)];
    while (*slot != 0 && !is_test_of(&table->tests[*slot - 1], split, set_words))
        slot = &table->slots[++hash & (table->slot_count - 1)];
    if (*slot != 0)
        return *slot;

    Test *test = &table->tests[table->count++];
    *slot = (uint16_t)table->count;
    *test = (Test){.feature = split->feature,
                   .mask = *slot,
                   .missing_left = split->missing_left,
                   .has_set = has_set};
    if (has_set)
        test->set = split->set;
    else
        test->threshold = split->threshold;
    return *slot;
}

static int by_feature_and_threshold(const void *left, const void *right)
{
    const Test *a = left;
    const Test *b = right;

    if (a->feature != b->feature)
        return a->feature - b->feature;
    return a->has_set ? a->mask - b->mask
                      : (a->threshold > b->threshold) - (a->threshold < b->threshold);
}

/* How many of the sorted tests belong to the first one's lane. */
static int32_t lane_length(const Test *tests, int32_t count)
{
    int32_t length = 1;

    for (int32_t cuts = 1; length < count && tests[length].feature == tests[0].feature; length++) {
        cuts += !tests[0].has_set && tests[length].threshold != tests[length - 1].threshold;
        if (cuts > MOST_LANE_CUTS)
            break;
    }
    return length;
}

/* The greatest number that is at most `threshold` when rounded to float. Rows then need not be. */
static double cut_before_rounding(double threshold)
{
    const float nearest = (float)threshold;
    const float below = nearest > threshold ? nextafterf(nearest, -INFINITY) : nearest;

    if (below == INFINITY)
        return INFINITY;

    /* Numbers round to infinity as if it were 2^128. */
    const double halfway = (fmax(below, -0x1p128) + fmin(nextafterf(below, INFINITY), 0x1p128)) / 2;
    return (float)halfway == below ? halfway : nextafter(halfway, -INFINITY);
}

/* There are at least four cuts. */
static bool fill_buckets(Model *memory, Buckets *buckets, const double *cuts, int32_t cut_count)
{
    int32_t fullest = 0;

    /* The outermost cuts may be infinite or far out, and have the buckets at the ends. */
    buckets->count = GREATER(MOST_BUCKETS, 3 * cut_count);
    buckets->scale =
        clamp((buckets->count - 3) / (cuts[cut_count - 2] - cuts[1]), DBL_MIN, DBL_MAX);
    buckets->shift = clamp(FIRST_BUCKET + 1 - cuts[1] * buckets->scale, -DBL_MAX, DBL_MAX);
    if ((buckets->starts = model_allocate(memory, buckets->count, 1)) == NULL)
        return false;

    for (int32_t i = 0; i < cut_count; i++) {
        const int32_t count = ++buckets->starts[bucket_of(buckets, cuts[i])];

        fullest = GREATER(fullest, count);
    }
    while (fullest >> buckets->steps != 0)
        buckets->steps++;

    /* A search that would run far past the last cut starts earlier instead. */
    const int32_t latest_start = GREATER(cut_count - ((1 << buckets->steps) - 1), 0);
    for (int32_t bucket = 0, start = 0; bucket < buckets->count; bucket++) {
        const int32_t count = buckets->starts[bucket];

        buckets->starts[bucket] = (uint8_t)LESSER(start, latest_start);
        start += count;
    }
    return true;
}

static bool fill_keys(Model *memory, Lane *lane, const double *cuts, int32_t cut_count)
{
    const int32_t key_count = GREATER(cut_count, (1 << lane->buckets.steps) - 1);

    lane->keys = model_allocate(memory, key_count, sizeof *lane->keys);
    for (int32_t i = 0; lane->keys != NULL && i < key_count; i++)
        lane->keys[i] = i < cut_count ? key_of(cuts[i]) : UINT64_MAX;
    return lane->keys != NULL;
}

static bool fill_threshold_lane(BlockScorer *scorer, Lane *lane, const Test *tests)
{
    const bool is_single = scorer->sources[lane->feature] == SOURCE_SINGLE;
    double cuts[MOST_LANE_CUTS];
    int32_t cut_count = 0;

    for (int32_t i = 0; i < lane->test_count; i++) {
        const double threshold = tests[i].threshold;

        if (i == 0 || threshold != tests[i - 1].threshold)
            cuts[cut_count++] = is_single ? cut_before_rounding(threshold) : threshold;
        lane->tests[i].cut = (uint8_t)(cut_count - 1);
    }

    lane->method = cut_count > MOST_COMPARED_CUTS ? LANE_RANK : LANE_COMPARE;
    if (lane->method == LANE_RANK)
        return fill_buckets(scorer->memory, &lane->buckets, cuts, cut_count) &&
               fill_keys(scorer->memory, lane, cuts, cut_count);
    if ((lane->cuts = model_allocate(scorer->memory, cut_count, sizeof *cuts)) == NULL)
        return false;
    memcpy(lane->cuts, cuts, cut_count * sizeof *cuts);
    return true;
}

static bool fill_set_lane(BlockScorer *scorer, Lane *lane, const Test *tests)
{
    const Model *model = scorer->model;

    lane->code_count = model->dictionaries[model->features[lane->feature].dictionary].count + 1;

    /* Four codes have 16 unions to make, and each set then reads one of them. */
    const int32_t fours = CEIL_DIV(lane->code_count, 4);
    const bool tabulates = lane->code_count <= MOST_TABULATED_CODES &&
                           fours * (16 + lane->test_count) < BLOCK_ROWS * lane->test_count;

    lane->method = tabulates ? LANE_TABULATE : LANE_LOOK_UP;
    if (tabulates)
        scorer->scratch_masks = GREATER(scorer->scratch_masks, 16 * fours);
    if ((lane->sets = model_allocate(scorer->memory, lane->test_count, sizeof *lane->sets)) == NULL)
        return false;
    for (int32_t i = 0; i < lane->test_count; i++)
        if ((lane->sets[i] = model_copy(scorer->memory, tests[i].set,
                                        CEIL_DIV(lane->code_count, 32), sizeof(uint32_t))) == NULL)
            return false;
    return true;
}

bool test_table_finish(TestTable *table, Stage *stage)
{
    BlockScorer *scorer = table->scorer;
    const Test *tests = table->tests;
    const Test *end = tests + table->count;

    qsort(table->tests, table->count, sizeof *tests, by_feature_and_threshold);
    for (const Test *test = tests; test < end; test += lane_length(test, end - test))
        stage->lane_count++;
    if ((stage->lanes = model_allocate(scorer->memory, stage->lane_count, sizeof(Lane))) == NULL)
        return false;

    for (Lane *lane = stage->lanes; tests < end; tests += lane->test_count, lane++) {
        lane->feature = tests->feature;
        lane->test_count = lane_length(tests, end - tests);
        lane->tests = model_allocate(scorer->memory, lane->test_count, sizeof *lane->tests);
        if (lane->tests == NULL)
            return false;
        for (int32_t i = 0; i < lane->test_count; i++)
            lane->tests[i] = (LaneTest){tests[i].mask, 0, tests[i].missing_left};
        if (!(tests->has_set ? fill_set_lane(scorer, lane, tests)
                             : fill_threshold_lane(scorer, lane, tests)))
            return false;
    }

    scorer->mask_count = GREATER(scorer->mask_count, table->count + 1);
    table->count = 0;
    memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    return true;
}
