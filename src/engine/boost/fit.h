/* One run of boosting: what is asked for, and what comes of it. */
#ifndef BONSAI_ENGINE_BOOST_FIT_H
#define BONSAI_ENGINE_BOOST_FIT_H

#include <stdatomic.h>

#include "engine/data/generated.h"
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
    double patience_share;        /* see FitControl */
    bool keeps_model;             /* else it is wanted only for its scores */
    bool runs_to_limit;           /* the held-out rows are measured, and decide nothing */
    const Recipe *const *recipes; /* one for each of the dataset's slots */

    /* The rows whose raw scores it keeps: none if the count is 0, and the first ones for NULL. */
    const int32_t *scored_rows;
    int64_t scored_count;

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
    double *scores;              /* [output][scored row], after all of its rounds */
} Fit;

#define MOST_MEMBERS 12

/* Fits on the same rows. The model is their common start, plus each one's trees by its weight. */
typedef struct Ensemble {
    int32_t count;
    Fit *fits[MOST_MEMBERS + 1]; /* with room for the spread trees' */
    double weights[MOST_MEMBERS + 1];
} Ensemble;

static inline bool is_blend(const Ensemble *ensemble)
{
    return ensemble->count > 1 || ensemble->weights[0] != 1.0;
}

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

/* Those of its best rounds. */
static inline int32_t fit_model_trees(const Dataset *data, const Fit *fit)
{
    return fit->best_rounds * fit_trees_a_round(data, fit);
}

/* A row's raw score before the fit's first tree. */
static inline double start_of_row(const Dataset *data, const Fit *fit, int64_t output, int64_t row)
{
    return fit->start.scores[output] +
           (data->base_margin ? data->base_margin[output * data->rows + row] : 0.0);
}

/* The shape of a cohort of this fit alone, which grows one tree at a time. */
CohortShape fit_shape(const Dataset *data, const Fit *fit);

/* Finds the fit's start, and returns the control that its device begins with. */
FitControl fit_control(const Dataset *data, Fit *fit);

/* A round's part of FitState.draw_limits and of FitState.directions. */
void draw_feature_limits(const Dataset *data, const Fit *fit, int32_t round, uint64_t *limits);
void draw_direction(const Dataset *data, const Fit *fit, int32_t round, double *direction);

#endif
