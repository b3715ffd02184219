/*
 * A *bundle* is one byte a row that serves several terms, no two of which occur in the same
 * training row. Its bin says which of them a row has, and a split parts that one bin from the rest.
 * So trees test single terms, and the model knows nothing of bundles.
 *
 * Terms are placed from the most telling down, each in the emptiest bundle that can take it. The
 * first ones thus get a bundle each, and a term that fits nowhere is left to the scores.
 *
 * A held-out row may have two terms of one bundle. It then shows only the more telling one, so the
 * validation score can differ slightly from that of the model on the same rows. That is rare,
 * since a bundle stays nearly empty unless its terms exclude each other by more than chance.
 */
#include "engine/data/bags.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* A bundle that more than this share of the rows use takes no term that may fit only by chance. */
#define MOST_FILL 0.03

/* It is no chance, if independent terms would have met in this many rows. */
#define TELLING_MEETINGS 3.0

#define NO_RANK (-1)

/* A bit for each candidate. */
typedef struct Ranks {
    uint64_t words[MAX_BUNDLED_TERMS / 64];
} Ranks;

typedef struct Bundle {
    Ranks ranks;
    int32_t term_count;
    int64_t rows;
} Bundle;

static void add_rank(Ranks *ranks, int32_t rank)
{
    ranks->words[rank / 64] |= UINT64_C(1) << rank % 64;
}

static bool ranks_meet(const Ranks *a, const Ranks *b)
{
    uint64_t shared = 0;

    for (int word = 0; word < MAX_BUNDLED_TERMS / 64; word++)
        shared |= a->words[word] & b->words[word];
    return shared != 0;
}

/* A new array with the gain of a split on each term alone, summed over the outputs. */
static double *term_gains(const BagLearner *learner)
{
    const int32_t count = learner->bag->terms.count;
    double *gains = ALLOCATE(double, count);
    float *sums = ALLOCATE(float, count);

    for (int32_t output = 0; output < learner->data->model->output_count; output++) {
        float *targets = standard_targets(learner, output);

        for (int32_t i = 0; i < learner->count; i++) {
            const TermList terms = row_terms(learner->bag, learner->rows[i]);

            for (int32_t j = 0; j < terms.count; j++)
                sums[terms.codes[j]] += learner->weights[i] * targets[i];
        }
        for (int32_t code = 0; code < count; code++) {
            const double rows = learner->term_rows[code] + CATEGORY_PRIOR_ROWS;
            const double others = learner->count - learner->term_rows[code] + CATEGORY_PRIOR_ROWS;

            gains[code] += (double)sums[code] * sums[code] * (1.0 / rows + 1.0 / others);
            sums[code] = 0.0F;
        }
        memory_release(targets);
    }
    memory_release(sums);
    return gains;
}

/* Writes the candidates' codes, the most telling first, and returns how many there are. */
static int32_t rank_terms(const BagLearner *learner, int32_t *codes)
{
    double *gains = term_gains(learner);
    uint64_t *keys = ALLOCATE(uint64_t, learner->bag->terms.count);
    int32_t count = 0;

    for (int32_t code = 0; code < learner->bag->terms.count; code++) {
        if (learner->term_rows[code] >= LEAST_TERM_ROWS) {
            keys[count] = falling_key(gains[code]);
            codes[count++] = code;
        }
    }
    sort_keys(keys, codes, count);
    memory_release(keys);
    memory_release(gains);
    return LESSER(count, MAX_BUNDLED_TERMS);
}

/* A new array: for each candidate, those that share a training row with it. */
VECTORISED static Ranks *find_conflicts(const BagLearner *learner, const int16_t *rank_of_code)
{
    Ranks *conflicts = ALLOCATE(Ranks, MAX_BUNDLED_TERMS);

    for (int64_t row = 0; row < learner->data->rows; row++) {
        const TermList terms = row_terms(learner->bag, row);
        int16_t found[MAX_BUNDLED_TERMS];
        int32_t count = 0;
        Ranks own = {0};

        for (int32_t j = 0; trains(learner->mask, row) && j < terms.count; j++)
            if (rank_of_code[terms.codes[j]] != NO_RANK)
                add_rank(&own, found[count++] = rank_of_code[terms.codes[j]]);
        for (int32_t j = 0; j < count; j++)
            for (int word = 0; word < MAX_BUNDLED_TERMS / 64; word++)
                conflicts[found[j]].words[word] |= own.words[word];
    }
    return conflicts;
}

static bool has_room(const BagLearner *learner, const Bundle *bundle, int32_t term_rows)
{
    const double fill = (double)bundle->rows / learner->count;

    return fill <= MOST_FILL || fill * term_rows >= TELLING_MEETINGS;
}

/* Its index, or -1. */
static int32_t emptiest_bundle(const BagLearner *learner, const Bundle *bundles, int32_t most_terms,
                               int32_t term_rows, const Ranks *conflicts)
{
    int32_t best = -1;

    for (int32_t i = 0; i < learner->bag->bundle_count; i++)
        if (bundles[i].term_count < most_terms && has_room(learner, &bundles[i], term_rows) &&
            (best < 0 || bundles[i].rows < bundles[best].rows) &&
            !ranks_meet(&bundles[i].ranks, conflicts))
            best = i;
    return best;
}

/* Where a term lies; bin 0 if nowhere. */
typedef struct Place {
    uint8_t bundle;
    uint8_t bin;
} Place;

static void write_bins(const BagLearner *learner, const Place *places, uint8_t *bins)
{
    const int64_t rows = learner->data->rows;

#pragma omp parallel for num_threads(threads_for(learner->bag->starts[rows]))
    for (int64_t row = 0; row < rows; row++) {
        const TermList terms = row_terms(learner->bag, row);

        for (int32_t j = 0; j < terms.count; j++) {
            const Place place = places[terms.codes[j]];
            uint8_t *bin = &bins[place.bundle * rows + row];

            if (place.bin != 0 && (*bin == 0 || place.bin < *bin))
                *bin = place.bin;
        }
    }
}

void learn_bundles(const BagLearner *learner, Statistic *statistics, uint8_t *bins)
{
    const Bag *bag = learner->bag;
    const int32_t room = learner->data->features[bag->first_feature + bag->score_count].bins - 1;
    int32_t *codes = ALLOCATE(int32_t, bag->terms.count);
    int16_t *rank_of_code = ALLOCATE(int16_t, bag->terms.count);
    Place *places = ALLOCATE(Place, bag->terms.count);
    Bundle bundles[MAX_BUNDLES] = {0};
    const int32_t count = rank_terms(learner, codes);

    for (int32_t code = 0; code < bag->terms.count; code++)
        rank_of_code[code] = NO_RANK;
    for (int32_t rank = 0; rank < count; rank++)
        rank_of_code[codes[rank]] = (int16_t)rank;
    for (int32_t i = 0; i < bag->bundle_count; i++)
        statistics[i].terms = ALLOCATE(uint16_t, room + 1);

    Ranks *conflicts = find_conflicts(learner, rank_of_code);
    for (int32_t rank = 0; rank < count; rank++) {
        const int32_t i = emptiest_bundle(learner, bundles, room, learner->term_rows[codes[rank]],
                                          &conflicts[rank]);
        if (i < 0)
            continue;

        const int32_t bin = ++bundles[i].term_count;
        add_rank(&bundles[i].ranks, rank);
        bundles[i].rows += learner->term_rows[codes[rank]];
        statistics[i].terms[bin] = (uint16_t)codes[rank];
        places[codes[rank]] = (Place){(uint8_t)i, (uint8_t)bin};
    }
    write_bins(learner, places, bins);
    memory_release(conflicts);
    memory_release(places);
    memory_release(rank_of_code);
    memory_release(codes);
}
