/* The numbers that stand for a column's many categories, as one fit learns them. */
#ifndef BONSAI_ENGINE_DATA_STATISTICS_H
#define BONSAI_ENGINE_DATA_STATISTICS_H

#include "engine/data/categories.h"

typedef struct Statistic {
    double *values; /* [code], for the model */
    BinRule rule;
} Statistic;

/* What the statistics of one fit share. */
typedef struct StatisticLearner StatisticLearner;

StatisticLearner *statistic_learner_create(const Dataset *data, const uint8_t *mask, uint64_t seed);
void statistic_learner_destroy(StatisticLearner *learner);

/* Fills in the statistic that a binned feature stands for, and returns a new array of its bins. */
uint8_t *learn_statistic(StatisticLearner *learner, int32_t feature, Statistic *statistic);

#endif
