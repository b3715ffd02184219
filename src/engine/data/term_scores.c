/*
 * Trees weigh only a few words at a time, where a text's meaning is spread over many. So each
 * output gets one more feature: ridge regression of its label on the terms that a row has, weighted
 * by their rarity and scaled to length 1, as in TF-IDF.
 *
 * A row's score must not have seen its own label, or trees would trust it too much. The rows are
 * dealt into eight folds, and each is scored by a regression that left its fold out. Copies of a
 * row, and the rows of one entity, share a fold. Held-out rows and the model get the mean of the
 * eight. Those are solved side by side, one in each lane of a vector, by coordinate descent on the
 * dual, which needs no learning rate.
 *
 * Lanes never mix and rows come in the order of their identities, so the floats are the same on any
 * hardware.
 */
#include "engine/data/bags.h"
#include "engine/data/cuts.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"
#include "math/exp_log.h"

#define FOLDS 8
#define PASSES 6
#define RIDGE_PENALTY 2.0F

typedef float Folds __attribute__((vector_size(FOLDS * sizeof(float))));

/* Primes beyond any sample's size, so that each pass visits every row, and in another order. */
static const int64_t strides[PASSES] = {15485863, 32452843, 49979687,
                                        67867967, 86028121, 104395301};

/* What the outputs share. */
typedef struct Design {
    const BagLearner *learner;
    float *rarities; /* [code]; 0 for a term that is too rare */
    float *squares;  /* of those */
    double *norms;   /* [row] */
    uint8_t *folds;  /* [row]; FOLDS if it does not train */
} Design;

static Design design_create(const BagLearner *learner)
{
    const Dataset *data = learner->data;
    const Bag *bag = learner->bag;
    const uint64_t *units = statistic_units(data);
    const Design design = {learner, ALLOCATE(float, bag->terms.count),
                           ALLOCATE(float, bag->terms.count), ALLOCATE(double, data->rows),
                           ALLOCATE(uint8_t, data->rows)};

    for (int32_t code = 0; code < bag->terms.count; code++) {
        if (learner->term_rows[code] >= LEAST_TERM_ROWS)
            design.rarities[code] =
                (float)(1.0 + portable_log((double)learner->count / learner->term_rows[code]));
        design.squares[code] = design.rarities[code] * design.rarities[code];
    }
#pragma omp parallel for num_threads(threads_for(bag->starts[data->rows]))
    for (int64_t row = 0; row < data->rows; row++) {
        design.norms[row] = term_list_norm(design.rarities, row_terms(bag, row));
        design.folds[row] =
            trains(learner->mask, row) ? hash_pair(learner->seed, units[row]) % FOLDS : FOLDS;
    }
    return design;
}

/* `weights` are already multiplied by the rarities. */
VECTORISED static void descend(const Design *design, const float *targets, int64_t stride,
                               Folds *restrict duals, Folds *restrict weights)
{
    const BagLearner *learner = design->learner;

    for (int32_t step = 0; step < learner->count; step++) {
        const int64_t i = step * stride % learner->count;
        const int32_t row = learner->rows[i];
        const TermList terms = row_terms(learner->bag, row);
        const float scale = (float)(1.0 / design->norms[row]);
        const float trust = learner->weights[i] / RIDGE_PENALTY;
        Folds sum = {0};

        for (int32_t j = 0; j < terms.count; j++)
            sum += weights[terms.codes[j]];

        Folds change = ((targets[i] - sum * scale) * trust - duals[i]) / (1.0F + trust);
        change[design->folds[row]] = 0.0F;
        duals[i] += change;
        change *= scale;
        for (int32_t j = 0; j < terms.count; j++)
            weights[terms.codes[j]] += change * design->squares[terms.codes[j]];
    }
}

/* For a row that does not train, this is the arithmetic of vocabulary_scores. */
static double score_row(const Design *design, const Folds *weights, const float *means, int64_t row)
{
    const TermList terms = row_terms(design->learner->bag, row);
    const int fold = design->folds[row];
    double sum = 0.0;

    if (design->learner->bag->is_missing[row])
        return NAN;
    for (int32_t j = 0; j < terms.count; j++)
        sum += fold < FOLDS ? weights[terms.codes[j]][fold] : means[terms.codes[j]];
    return (float)(sum / design->norms[row]);
}

static void cut_scores(const BagLearner *learner, const float *scores, BinRule *rule)
{
    const BinnedFeature *feature = &learner->data->features[learner->bag->first_feature];
    uint64_t *sorted = ALLOCATE(uint64_t, learner->count);
    double cuts[BIN_LIMIT];

    for (int32_t i = 0; i < learner->count; i++)
        sorted[i] = ordered_bits(double_bits(scores[learner->rows[i]] + 0.0));
    sort_keys(sorted, NULL, learner->count);
    set_cuts(rule, cuts, find_cuts(sorted, learner->count, feature->bins - 1, cuts));
    memory_release(sorted);
}

static void learn_output(const Design *design, int32_t output, Statistic *statistic, uint8_t *bins)
{
    const BagLearner *learner = design->learner;
    const int64_t rows = learner->data->rows;
    const int32_t terms = learner->bag->terms.count;
    float *targets = standard_targets(learner, output);
    float *scores = ALLOCATE(float, rows);
    Folds *duals = ALLOCATE(Folds, learner->count);
    Folds *weights = ALLOCATE(Folds, terms);

    for (int pass = 0; pass < PASSES; pass++)
        descend(design, targets, strides[pass], duals, weights);
    statistic->weights = ALLOCATE(float, terms);
    for (int32_t code = 0; code < terms; code++)
        for (int fold = 0; fold < FOLDS; fold++)
            statistic->weights[code] += weights[code][fold] / FOLDS;

#pragma omp parallel for num_threads(threads_for(learner->bag->starts[rows]))
    for (int64_t row = 0; row < rows; row++)
        scores[row] = (float)score_row(design, weights, statistic->weights, row);
    cut_scores(learner, scores, &statistic->rule);
    for (int64_t row = 0; row < rows; row++)
        bins[row] = bin_of(statistic->rule.cuts, scores[row]);

    memory_release(weights);
    memory_release(duals);
    memory_release(scores);
    memory_release(targets);
}

void learn_term_scores(const BagLearner *learner, Statistic *statistics, uint8_t *bins)
{
    const int32_t count = learner->bag->score_count;
    const int64_t rows = learner->data->rows;
    const Design design = design_create(learner);

#pragma omp parallel for schedule(dynamic) if (count > 1) \
    num_threads(threads_for(learner->bag->starts[rows] * count * PASSES))
    for (int32_t output = 0; output < count; output++)
        learn_output(&design, output, &statistics[output], bins + output * rows);
    statistics[0].rarities = design.rarities;
    memory_release(design.folds);
    memory_release(design.norms);
    memory_release(design.squares);
}
