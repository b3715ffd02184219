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

/* Enough to give each of 254 evenly spaced thresholds its own, whichever of them a lane has. */
#define USUAL_BUCKETS 320
#define FEWEST_BUCKETS_A_CUT 3
#define MOST_BUCKETS_A_CUT 10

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
    TestTable *table = arena_allocate(&scorer->scratch, 1, sizeof *table);

    if (table == NULL)
        return NULL;
    table->scorer = scorer;
    table->slot_count = 1;
    while (table->slot_count < 2 * most_tests)
        table->slot_count *= 2;
    table->tests = arena_allocate(&scorer->scratch, most_tests, sizeof *table->tests);
    table->slots = arena_allocate(&scorer->scratch, table->slot_count, sizeof *table->slots);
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

/*
 * block_masks.h finds the buckets and keys of values, in vectors, by the same arithmetic as these
 * three. A greater number never has a lesser bucket, so only the cuts in a value's own bucket need
 * be compared with it. That is done by *keys*, positive integers in the order of their numbers,
 * since a search that compares floating-point numbers takes twice as long.
 */
static int32_t bucket_of(const Buckets *buckets, double number)
{
    const float bucket = (float)number * buckets->scale + buckets->shift;

    return (uint16_t)float_bits(
        (float)clamp(bucket, BUCKET_ZERO + 1, BUCKET_ZERO + (float)(buckets->count - 1)));
}

static uint64_t double_key(double number)
{
    return number < 0 ? ~double_bits(number) : double_bits(number) | double_bits(-0.0);
}

static uint32_t single_key(float number)
{
    return number < 0 ? ~float_bits(number) : float_bits(number) | float_bits(-0.0F);
}

/* There are at least four cuts. */
static bool fill_buckets(ModelArena **memory, Buckets *buckets, const double *cuts,
                         int32_t cut_count)
{
    int32_t fullest = 0;

    /* The outermost cuts may be infinite or far out, and have the buckets at the ends. */
    buckets->count = (int32_t)clamp(USUAL_BUCKETS, FEWEST_BUCKETS_A_CUT * cut_count,
                                    MOST_BUCKETS_A_CUT * cut_count);
    buckets->scale =
        (float)clamp((buckets->count - 4) / (cuts[cut_count - 2] - cuts[1]), FLT_MIN, FLT_MAX);
    buckets->shift = (float)clamp(BUCKET_ZERO + 2 - cuts[1] * buckets->scale, -FLT_MAX, FLT_MAX);
    if ((buckets->starts = arena_allocate(memory, buckets->count, 1)) == NULL)
        return false;

    buckets->starts[0] = 1;
    for (int32_t i = 0; i < cut_count; i++) {
        const int32_t count = ++buckets->starts[bucket_of(buckets, cuts[i])];

        fullest = GREATER(fullest, count);
    }
    while (fullest >> buckets->steps != 0)
        buckets->steps++;

    /* A search that would run far past the last key starts earlier instead. */
    const int32_t latest_start = GREATER(1 + cut_count - ((1 << buckets->steps) - 1), 0);
    for (int32_t bucket = 0, start = 0; bucket < buckets->count; bucket++) {
        const int32_t count = buckets->starts[bucket];

        buckets->starts[bucket] = (uint8_t)LESSER(start, latest_start);
        start += count;
    }
    return true;
}

static bool fill_keys(ModelArena **memory, Lane *lane, const double *cuts, int32_t cut_count)
{
    const int32_t key_count = GREATER(1 + cut_count, (1 << lane->buckets.steps) - 1);

    lane->keys =
        arena_allocate(memory, key_count, lane->is_single ? sizeof(uint32_t) : sizeof(uint64_t));
    for (int32_t i = 1; lane->keys != NULL && i < key_count; i++) {
        const double cut = i <= cut_count ? cuts[i - 1] : INFINITY;

        if (lane->is_single)
            ((uint32_t *)lane->keys)[i] = single_key((float)cut);
        else
            ((uint64_t *)lane->keys)[i] = double_key(cut);
    }
    return lane->keys != NULL;
}

/* A float is above the result exactly if it is above the number. */
static float round_down(double number)
{
    const float nearest = (float)number;

    return nearest > number ? nextafterf(nearest, -INFINITY) : nearest;
}

static bool fill_threshold_lane(BlockScorer *scorer, Lane *lane, const Test *tests)
{
    const Model *model = scorer->model;
    double cuts[MOST_LANE_CUTS];
    int32_t cut_count = 0;

    lane->is_single = scorer->sources[lane->feature] == SOURCE_FIELD &&
                      is_single_field(model, feature_sole_field(&model->features[lane->feature]));
    for (int32_t i = 0; i < lane->test_count; i++) {
        const double threshold = tests[i].threshold;

        if (i == 0 || threshold != tests[i - 1].threshold)
            cuts[cut_count++] = lane->is_single ? round_down(threshold) : threshold;
        lane->tests[i].cut = (uint8_t)cut_count;
        lane->tests[i].high_entry = (uint8_t)(cut_count / 16 * (sizeof(Mask) / ENTRY_UNIT));
        lane->tests[i].low_entry = (uint8_t)((cut_count % 16 + 1) * (sizeof(Mask) / ENTRY_UNIT));
    }

    lane->method = cut_count > MOST_COMPARED_CUTS ? LANE_RANK : LANE_COMPARE;
    if (lane->method == LANE_RANK)
        return fill_buckets(&scorer->memory, &lane->buckets, cuts, cut_count) &&
               fill_keys(&scorer->memory, lane, cuts, cut_count);
    return (lane->cuts = layout_copy(scorer, cuts, cut_count * sizeof *cuts)) != NULL;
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
    if ((lane->sets = arena_allocate(&scorer->memory, lane->test_count, sizeof *lane->sets)) ==
        NULL)
        return false;
    for (int32_t i = 0; i < lane->test_count; i++)
        if ((lane->sets[i] = layout_copy(
                 scorer, tests[i].set, CEIL_DIV(lane->code_count, 32) * sizeof(uint32_t))) == NULL)
            return false;
    return true;
}

/*
 * Numbers the masks in the order of the sorted tests, so that a lane writes one run of memory. The
 * slots, which are no longer needed, hold each old number's new one.
 */
static void renumber_masks(TestTable *table, const Stage *stage)
{
    uint16_t *numbers = table->slots;

    numbers[0] = 0;
    for (int32_t i = 0; i < table->count; i++)
        numbers[table->tests[i].mask] = (uint16_t)(i + 1);
    for (const BlockTree *tree = stage->trees; tree < stage->trees + stage->tree_count; tree++) {
        const size_t step = tree->shape == TREE_LISTED ? 2 : 1;
        const size_t count = tree->shape == TREE_OBLIVIOUS ? tree->depth : tree->split_count;

        for (size_t i = 0; i < count; i++)
            tree->splits[step * i] = numbers[tree->splits[step * i]];
    }
}

bool test_table_finish(TestTable *table, Stage *stage)
{
    BlockScorer *scorer = table->scorer;
    const Test *tests = table->tests;
    const Test *end = tests + table->count;

    qsort(table->tests, table->count, sizeof *tests, by_feature_and_threshold);
    renumber_masks(table, stage);
    for (const Test *test = tests; test < end; test += lane_length(test, end - test))
        stage->lane_count++;
    if ((stage->lanes = arena_allocate(&scorer->memory, stage->lane_count, sizeof(Lane))) == NULL)
        return false;

    for (Lane *lane = stage->lanes; tests < end; tests += lane->test_count, lane++) {
        lane->feature = tests->feature;
        lane->first_mask = (int32_t)(tests - table->tests) + 1;
        lane->test_count = lane_length(tests, end - tests);
        lane->tests = arena_allocate(&scorer->memory, lane->test_count, sizeof *lane->tests);
        if (lane->tests == NULL)
            return false;
        for (int32_t i = 0; i < lane->test_count; i++)
            lane->tests[i] = (LaneTest){.missing_left = tests[i].missing_left};
        if (!(tests->has_set ? fill_set_lane(scorer, lane, tests)
                             : fill_threshold_lane(scorer, lane, tests)))
            return false;
    }

    scorer->mask_count = GREATER(scorer->mask_count, table->count + 1);
    table->count = 0;
    memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    return true;
}
