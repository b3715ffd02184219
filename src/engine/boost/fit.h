/* One run of boosting. */
#ifndef BONSAI_ENGINE_BOOST_FIT_H
#define BONSAI_ENGINE_BOOST_FIT_H

#include "engine/data/statistics.h"
#include "engine/objective/base_score.h"
#include "engine/protocol/progress.h"
#include "engine/tree/grower.h"

typedef struct Fit {
    FitStart start;
    GrownTree *trees; /* one for each output, round after round */
    int32_t tree_count;
    Statistic *statistics; /* one for each binned feature that fits do not share */
    int32_t statistic_count;
    double *history[SIDE_COUNT]; /* the metric after each round */
    int32_t rounds;              /* that were measured */
    int32_t best_rounds;         /* by the held-out metric; all of them without one */
    double first_score;          /* on the held-out rows, before any tree */
} Fit;

/*
 * Boosts for n_estimators rounds, or until the rows of `mask` stop improving by more than
 * `least_progress` times their first score. No parameter may be unset.
 */
Fit *fit_create(const Dataset *data, const Parameters *parameters, const uint8_t *mask,
                double least_progress, Progress *progress);
void fit_destroy(Fit *fit);

/* Frees the trees and statistics of a fit that is wanted only for its scores. */
void fit_discard_model(Fit *fit);

#endif
