/* Where boosting starts from, and how large the sums that it will meet are. */
#ifndef BONSAI_ENGINE_OBJECTIVE_BASE_SCORE_H
#define BONSAI_ENGINE_OBJECTIVE_BASE_SCORE_H

#include "engine/data/dataset.h"

typedef struct FitStart {
    double scores[MAX_CLASSES]; /* the best constant for each output, on the training rows */
    double weights[SIDE_COUNT]; /* what a side's loss is divided by: its weight, or its queries */
    double losses[SIDE_COUNT];  /* about the side's total loss at those scores */
    int64_t rows[SIDE_COUNT];
} FitStart;

FitStart find_fit_start(const Dataset *data, const uint8_t *mask, const Loss losses[SIDE_COUNT]);

/* A quantile of the sample's training labels less their base margins, or of |that - centre|. */
double label_quantile(const Dataset *data, const uint8_t *mask, double alpha, const double *centre);

/* Which quantile of the residuals a leaf takes, and of the labels the first score does. */
static inline double leaf_quantile(const Model *model)
{
    return objective_table[model->objective].leaves == LEAF_QUANTILE ? model->objective_parameter
                                                                     : 0.5;
}

#endif
