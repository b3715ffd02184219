/* The folds on which a job judges itself, and the trial of one set of parameters on all of them. */
#ifndef BONSAI_ENGINE_BOOST_TRIAL_H
#define BONSAI_ENGINE_BOOST_TRIAL_H

#include "engine/boost/scheduler.h"
#include "engine/data/hold_out.h"

/* Each draws its own folds. */
typedef enum FoldStage {
    STAGE_SHAPES = 1,
    STAGE_ROUNDS,
    STAGE_CROSS_VALIDATION,
    STAGE_AUDIT,
    STAGE_SEARCH
} FoldStage;

/* They follow the dataset's RowSplit. A hold-out that the caller named is the only fold. */
typedef struct Folds {
    const Dataset *data;
    Fold items[MAX_FOLDS];
    int32_t count;
    double trained_share; /* of the rows, in each */
} Folds;

Folds plan_folds(const Dataset *data);

/* Up to `count` folds, which each hold out about `share` of the rows; less, if they go by time. */
Folds plan_folds_of(const Dataset *data, int32_t count, double share);

/* A copy whose folds lie within the mask's training rows. The mask must outlive it. */
Dataset within_mask(const Dataset *data, const uint8_t *mask);

/* The folds that have rows on both sides, which may be none. */
typedef struct FoldMasks {
    uint8_t *items[MAX_FOLDS];
    int32_t count;
} FoldMasks;

/* Each stage of the tuning holds out other rows, as far as the split allows. */
FoldMasks draw_fold_masks(const Folds *folds, int64_t seed, FoldStage stage);
void release_fold_masks(const Folds *folds, FoldMasks *masks);

typedef struct Trial {
    Fit *fits[MAX_FOLDS];
    int32_t count;
} Trial;

/* Its fits have yet to run. */
Trial trial_create(const FoldMasks *masks, const Parameters *parameters, double least_progress);
void trial_destroy(Trial *trial);

bool trial_has_ended(const Trial *trial);

/* The mean of the folds' best. */
int32_t trial_rounds(const Trial *trial);

/*
 * The mean over the folds that could be judged; one that stopped earlier counts with its last. With
 * 0 rounds it is the score that they started from.
 */
double trial_score(const Trial *trial, int32_t rounds);

/* What the best constant scores. A continued model's fits start from its trees, and cannot tell. */
double constant_score(const Dataset *data, const FoldMasks *masks);

/* A score as a number that is better when lower. */
static inline double score_as_loss(Metric metric, double score)
{
    return metric_table[metric].higher_is_better ? 1.0 - score : score;
}

#endif
