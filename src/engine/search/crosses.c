/*
 * A cross is worth having where rows with equal values have like residuals. A beam search looks for
 * that, one more field at a time. It sees the labels of every fold, so it passes on only what is
 * far beyond chance: a lucky cross would look good in the trials too. Wider crosses come from
 * clusters.c, and the rest of the list is drawn by the fields' importance.
 */
#include "engine/search/crosses.h"

#include "engine/search/clusters.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "model/feature.h"

#define MOST_SEARCHED_FIELDS 4
#define BEAM_WIDTH 12
#define MOST_OF_A_SIZE 6 /* the best sets of one size tend to say the same */
#define MOST_SEARCHED_ROWS 32768

/* Standard deviations. Some 1,000 crosses are tested. */
#define LEAST_AGREEMENT 4.5

/* A group counts for less while it has about this few rows. */
#define SHRINKING_ROWS 3.0

#define MOST_CLUSTER_PARTNERS 3
#define MOST_LONE_NUMBERS 8
#define DRAWS 512

typedef struct CrossFinder {
    CrossedFields fields;
    const Residuals *residuals;
    FieldSet chosen[MOST_CROSSES];
    int32_t chosen_count;
} CrossFinder;

typedef struct GroupSums {
    uint64_t key;
    double rows;
    double sum;
    double squares;
    double fourths;
} GroupSums;

static ModelFeature cross_of(const CrossFinder *finder, FieldSet set)
{
    const SourceField *inputs[MAX_FEATURE_INPUTS];
    int32_t count = 0;

    for (int32_t i = 0; i < finder->fields.count; i++)
        if (set >> i & 1)
            inputs[count++] = finder->fields.items[i];
    return feature_of_sources(FEATURE_CROSS, inputs, count);
}

/* The products of the residuals of pairs of rows in a group, over their spread by chance. */
static double agreement(const CrossFinder *finder, FieldSet set)
{
    const Residuals *residuals = finder->residuals;
    const ModelFeature cross = cross_of(finder, set);
    const int32_t count = LESSER(residuals->count, MOST_SEARCHED_ROWS);
    const uint64_t capacity = UINT64_C(4) << (31 - __builtin_clz((unsigned)count | 1));
    GroupSums *groups = ALLOCATE(GroupSums, (int64_t)capacity);
    double products = 0.0;
    double variance = 0x1p-500;

    for (int32_t i = 0; i < count; i++) {
        FieldValue inputs[MAX_FEATURE_INPUTS] = {0};

        for (int32_t j = 0; j < cross.input_count; j++)
            inputs[j] = finder->fields.sources->values[cross.inputs[j]][residuals->rows[i]];

        const uint64_t key = combined_key(&cross, inputs);
        const double square = residuals->values[i] * residuals->values[i];
        uint64_t slot = key & (capacity - 1);
        while (groups[slot].key != 0 && groups[slot].key != key)
            slot = (slot + 1) & (capacity - 1);

        const GroupSums sums = groups[slot];
        groups[slot] = (GroupSums){key, sums.rows + 1, sums.sum + residuals->values[i],
                                   sums.squares + square, sums.fourths + square * square};
    }
    for (const GroupSums *group = groups; group < groups + capacity; group++) {
        if (group->rows < 2)
            continue;

        const double weight = 1.0 / (group->rows + SHRINKING_ROWS);
        products += weight * (group->sum * group->sum - group->squares);
        variance += 2 * weight * weight * (group->squares * group->squares - group->fourths);
    }
    memory_release(groups);
    return variance > 0.0 && isfinite(variance) ? products / sqrt(variance) : 0.0;
}

static bool has_set(const FieldSet *sets, int32_t count, FieldSet set)
{
    for (int32_t i = 0; i < count; i++)
        if (sets[i] == set)
            return true;
    return false;
}

static void choose(CrossFinder *finder, FieldSet set)
{
    if (finder->chosen_count < MOST_CROSSES && !has_set(finder->chosen, finder->chosen_count, set))
        finder->chosen[finder->chosen_count++] = set;
}

/* Replaces the beam with the best sets of one more field, and returns their number. */
static int32_t widen_beam(CrossFinder *finder, FieldSet *beam, int32_t width)
{
    FieldSet sets[MOST_CROSSED_FIELDS * MOST_CROSSED_FIELDS];
    uint64_t keys[MOST_CROSSED_FIELDS * MOST_CROSSED_FIELDS];
    int32_t count = 0;

    for (int32_t i = 0; i < width; i++)
        for (int32_t field = 0; field < finder->fields.count; field++)
            if (!(beam[i] >> field & 1) && !has_set(sets, count, beam[i] | 1U << field))
                sets[count++] = beam[i] | 1U << field;

#pragma omp parallel for schedule(dynamic)
    for (int32_t i = 0; i < count; i++)
        keys[i] = falling_key(agreement(finder, sets[i]));
    sort_keys(keys, (int32_t *)sets, count);

    width = LESSER(count, BEAM_WIDTH);
    for (int32_t i = 0; i < width; i++) {
        beam[i] = sets[i];
        if (i < MOST_OF_A_SIZE && -ordered_number(keys[i]) > LEAST_AGREEMENT)
            choose(finder, sets[i]);
    }
    return width;
}

/* Each alone, and with each of the most important fields outside it. */
static void choose_clusters(CrossFinder *finder)
{
    FieldSet clusters[MOST_CLUSTERS];
    const int32_t count =
        find_clusters(&finder->fields, finder->residuals->rows, finder->residuals->count, clusters);

    for (int32_t i = 0; i < count; i++) {
        const int32_t end = finder->chosen_count + 1 + MOST_CLUSTER_PARTNERS;

        choose(finder, clusters[i]);
        for (int32_t field = 0; field < finder->fields.count && finder->chosen_count < end; field++)
            choose(finder, clusters[i] | 1U << field);
    }
}

static FieldSet draw_set(const CrossFinder *finder, uint64_t seed, int size)
{
    double total = 0.0;
    FieldSet set = 0;

    for (int32_t i = 0; i < finder->fields.count; i++)
        total += sqrt(finder->fields.items[i]->importance);
    for (int draw = 0; draw < size; draw++) {
        double place = total * hash_fraction(hash_pair(seed, (uint64_t)draw));
        int32_t field = 0;

        for (; field < finder->fields.count - 1; field++) {
            place -= sqrt(finder->fields.items[field]->importance);
            if (place < 0.0)
                break;
        }
        set |= 1U << field;
    }
    return set;
}

/* Where nearly every row has a combination of its own, such crosses only crowd the others out. */
static bool is_too_sparse(const CrossFinder *finder, FieldSet set)
{
    double combinations = 1.0;

    for (int32_t i = 0; i < finder->fields.count; i++)
        combinations *= set >> i & 1 ? finder->fields.items[i]->distinct : 1;
    return __builtin_popcount(set) == MOST_SEARCHED_FIELDS &&
           combinations > 2.0 * finder->fields.sources->sample_rows;
}

int32_t propose_crosses(const Sources *sources, const Residuals *residuals, uint64_t seed,
                        ModelFeature *crosses)
{
    CrossFinder finder = {.fields.sources = sources, .residuals = residuals};
    FieldSet beam[MOST_CROSSED_FIELDS] = {0};

    for (int32_t i = 0; i < sources->count && finder.fields.count < MOST_CROSSED_FIELDS; i++)
        if (is_discrete(sources, &sources->fields[i]))
            finder.fields.items[finder.fields.count++] = &sources->fields[i];

    int32_t width = finder.fields.count;
    for (int32_t i = 0; i < width; i++)
        beam[i] = 1U << i;
    for (int size = 2; size <= MOST_SEARCHED_FIELDS; size++)
        width = widen_beam(&finder, beam, width);
    choose_clusters(&finder);

    /* A number may be a code, whose order means nothing. */
    for (int32_t i = 0; i < LESSER(finder.fields.count, MOST_LONE_NUMBERS); i++)
        if (!finder.fields.items[i]->is_key && finder.fields.items[i]->distinct > 4)
            choose(&finder, 1U << i);
    for (int draw = 0; finder.fields.count > 1 && draw < DRAWS; draw++) {
        const FieldSet set = draw_set(&finder, hash_pair(seed, (uint64_t)draw), 2 + draw % 3);

        if (__builtin_popcount(set) > 1 && !is_too_sparse(&finder, set))
            choose(&finder, set);
    }
    for (int32_t i = 0; i < finder.chosen_count; i++)
        crosses[i] = cross_of(&finder, finder.chosen[i]);
    return finder.chosen_count;
}
