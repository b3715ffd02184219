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

/* What the statistics of one fit share. */
typedef struct StatisticLearner StatisticLearner;

StatisticLearner *statistic_learner_create(const Dataset *data, const uint8_t *mask, uint64_t seed);
void statistic_learner_destroy(StatisticLearner *learner);

/* Fills in the statistic that a binned feature stands for, and returns a new array of its bins. */
uint8_t *learn_statistic(StatisticLearner *learner, int32_t feature, Statistic *statistic);

#endif
