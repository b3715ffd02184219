/*
 * Words and sets as features.
 *
 * A *bag* holds the terms that each row has in one part, so it costs by what the rows hold. Trees
 * see it through a few bytes a row, however large its vocabulary is: a linear score of all its
 * terms for each output, and bundles of the most telling terms. Both depend on the labels, so each
 * fit learns its own, as it does the statistics of categories.
 */
#ifndef BONSAI_ENGINE_DATA_BAGS_H
#define BONSAI_ENGINE_DATA_BAGS_H

#include "engine/data/statistics.h"
#include "model/parts.h"

/* A term in fewer training rows is not learnt from, and a model does not store it. */
#define LEAST_TERM_ROWS 5

#define MAX_BUNDLES 64
#define MAX_BUNDLED_TERMS 1024

/* With more classes there are no scores. */
#define MAX_TERM_SCORES 128

typedef struct Bag {
    int32_t column;
    Dictionary terms;
    int64_t *starts; /* [row], and one more */
    uint16_t *codes;
    bool *is_missing; /* [row] */

    /* Its binned features are the scores and then the bundles. It may have none. */
    int32_t first_feature;
    int32_t score_count;
    int32_t bundle_count;
} Bag;

static inline TermList row_terms(const Bag *bag, int64_t row)
{
    return (TermList){bag->codes + bag->starts[row],
                      (int32_t)(bag->starts[row + 1] - bag->starts[row])};
}

/* A few terms are all tested alone, and need no score. */
static inline int32_t bag_score_count(int32_t terms, int32_t outputs)
{
    return terms > MAX_BUNDLES && outputs <= MAX_TERM_SCORES ? outputs : 0;
}

/* After all other features. */
void add_bag_features(Dataset *data);
void release_bags(Dataset *data);

/* The rows that one fit learns a bag from: its training rows in the sample, shuffled. */
typedef struct BagLearner {
    const Dataset *data;
    const Bag *bag;
    const uint8_t *mask;
    uint64_t seed;

    int32_t count;
    int32_t *rows;
    float *weights;     /* of those rows; their mean is 1 */
    int32_t *term_rows; /* [code]: how many of them have it */
} BagLearner;

/* A new array of those rows' labels for an output, with mean 0 and variance 1. */
float *standard_targets(const BagLearner *learner, int32_t output);

/* Each fills in its features' statistics, and their bins: [feature][row]. */
void learn_term_scores(const BagLearner *learner, Statistic *statistics, uint8_t *bins);
void learn_bundles(const BagLearner *learner, Statistic *statistics, uint8_t *bins);

/* Does both. Returns a new array of the bins. */
uint8_t *learn_bag(const Dataset *data, const Bag *bag, const uint8_t *mask, uint64_t seed,
                   Statistic *statistics);

#endif
