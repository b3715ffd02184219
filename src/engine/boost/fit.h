/* One run of boosting: what is asked for, and what comes of it. */
#ifndef BONSAI_ENGINE_BOOST_FIT_H
#define BONSAI_ENGINE_BOOST_FIT_H

#include <stdatomic.h>

#include "engine/data/statistics.h"
#include "engine/objective/base_score.h"
#include "engine/tree/grower.h"

/* A fit reads the Dataset and changes none of it. */
typedef struct Fit {
    /*
     * It boosts until the rows of `mask` stop improving by more than `least_progress` times their
     * first score, or for `round_limit` rounds. No parameter may be unset.
     */
    Parameters parameters;
    const uint8_t *mask;
    double least_progress;
    bool keeps_model; /* else it is wanted only for its scores */

    /*
     * At first n_estimators. It may be lowered while the fit waits or runs, and to 0 if the fit is
     * no longer wanted. Except under DART, a fit's first rounds do not depend on how many follow.
     */
    _Atomic int32_t round_limit;

    bool has_ended;
    FitStart start;
    GrownTree *trees; /* round after round */
    int32_t tree_count;
    Statistic *statistics; /* one for each binned feature that fits do not share */
    int32_t statistic_count;
    double *history[SIDE_COUNT]; /* the metric after each round */
    int32_t rounds;              /* that were measured */
    int32_t best_rounds;         /* by the held-out metric; all of them without one */
    double first_score;          /* on the held-out rows, before any tree */
} Fit;

/* One that has yet to run; see scheduler.h. */
Fit *fit_create(const Parameters *parameters, const uint8_t *mask);
void fit_destroy(Fit *fit);

/* Frees the trees and statistics. */
void fit_discard_model(Fit *fit);

static inline bool has_vector_leaves(const Parameters *parameters)
{
    return parameters->multi_strategy == MULTI_OUTPUT_TREE;
}

static inline int32_t fit_trees_a_round(const Dataset *data, const Fit *fit)
{
    return has_vector_leaves(&fit->parameters) ? 1 : data->model->output_count;
}

/* The shape of a cohort of this fit alone, which grows one tree at a time. */
CohortShape fit_shape(const Dataset *data, const Fit *fit);

/* Finds the fit's start, and returns the control that its device begins with. */
FitControl fit_control(const Dataset *data, Fit *fit);

/* A round's part of FitState.draw_limits and of FitState.directions. */
void draw_feature_limits(const Dataset *data, const Fit *fit, int32_t round, uint64_t *limits);
void draw_direction(const Dataset *data, const Fit *fit, int32_t round, double *direction);

#endif
