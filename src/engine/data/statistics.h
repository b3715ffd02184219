/* The numbers that stand for a column's many categories, as one fit learns them. */
#ifndef BONSAI_ENGINE_DATA_STATISTICS_H
#define BONSAI_ENGINE_DATA_STATISTICS_H

#include "engine/data/categories.h"

/* A category's mean starts from the overall mean, which counts as this many rows. */
#define CATEGORY_PRIOR_ROWS 10.0

/* What a fit learns for one of its own binned features. */
typedef struct Statistic {
    double *values; /* [code], for the model */
    BinRule rule;

    float *weights;  /* [code], for one of a bag's scores */
    float *rarities; /* [code], with its first */
    uint16_t *terms; /* [bin]: a bundle's codes */
} Statistic;

void statistic_release(Statistic *statistic);

/* [row]: rows with equal values share their label too, so none may learn from another. */
const uint64_t *statistic_units(const Dataset *data);

#define MOST_BLOCKS 32

/* What the statistics of one fit share. */
typedef struct StatisticLearner {
    const Dataset *data;
    const uint8_t *mask;
    uint8_t *blocks; /* [row]; MOST_BLOCKS if it is held out */
    double weight_scale;
    double target_scale;
    double mean_weight;

    /* For recipes; NULL until one needs it. */
    int32_t *rows_by_block;
    int32_t block_starts[MOST_BLOCKS + 2];

    /* Of the column that was last asked for. Both are [code]. */
    const Categories *categories;
    int64_t *counts;
    int32_t *pooled; /* the code itself, or that of the rare values */
} StatisticLearner;

/* Sums over rows, in the learner's scales. */
typedef struct Total {
    int64_t target;
    int64_t weight;
} Total;

static inline void add_to_total(const StatisticLearner *learner, int32_t output, int64_t row,
                                Total *total)
{
    const Dataset *data = learner->data;
    const double weight = trains(learner->mask, row) ? row_weight(data, row) : 0.0;
    const double target =
        data->model->output_count > 1 ? data->labels[row] == output : data->labels[row];

    total->weight += (int64_t)(weight * learner->weight_scale);
    total->target += (int64_t)(weight * target * learner->target_scale);
}

static inline double mean_of_total(const StatisticLearner *learner, Total total)
{
    return (double)total.target / learner->target_scale /
           ((double)GREATER(total.weight, 1) / learner->weight_scale);
}

/*
 * With `prior_rows` more rows whose mean is `prior`. A float's precision is plenty, and lets the
 * model be exported exactly.
 */
static inline double smoothed_mean(const StatisticLearner *learner, Total total, double prior,
                                   double prior_rows)
{
    const double prior_weight = prior_rows * learner->mean_weight + 0x1p-500;

    return (float)(((double)total.target / learner->target_scale + prior * prior_weight) /
                   ((double)total.weight / learner->weight_scale + prior_weight));
}

StatisticLearner *statistic_learner_create(const Dataset *data, const uint8_t *mask, uint64_t seed);
void statistic_learner_destroy(StatisticLearner *learner);

/* Fills in the statistic that a binned feature stands for, and returns a new array of its bins. */
uint8_t *learn_statistic(StatisticLearner *learner, int32_t feature, Statistic *statistic);

#endif
