/* What the operations on a shard are told of the options, and of the round that they are in. */
#ifndef BONSAI_ENGINE_DEVICE_PARAMS_H
#define BONSAI_ENGINE_DEVICE_PARAMS_H

#include "engine/device/fit_state.h"
#include "model/loss.h"

/* The arguments of a pass that turns scores into gradients and losses. */
typedef struct RoundParams {
    Loss losses[SIDE_COUNT]; /* the objective, with the metric that judges each side */
    LeafRule leaf_rule;
    double leaf_quantile;
    int32_t ndcg_at;
    double class_damping; /* all classes move at once, which the hessian's diagonal understates */

    /* Powers of two, by which real numbers are multiplied before they are summed as integers. */
    double gradient_scale;
    double hessian_scale;
    double loss_scales[SIDE_COUNT];
    double weight_scales[SIDE_COUNT];
    double sum_limit; /* the largest term that a 64-bit sum over all rows can take */

    /* Row sampling. GOSS keeps the large gradients, and weighs up a sample of the others. */
    uint64_t seed;
    double top_rate;  /* 0 without GOSS */
    double keep_rate; /* of the rows whose gradient is under always_keep */
    double always_keep;
    double amplification; /* of those that are kept by chance */
} RoundParams;

/* One pass over the rows, and what is done with its measurements. */
typedef struct RoundPass {
    int32_t round; /* that its gradients are for, which is the number of rounds that it measures */

    /* Unless 0, the pass first adds the last tree's leaves to the scores, with this weight. */
    double pending_leaf_weight;

    bool records; /* the metrics, and whether it is time to stop */
    bool adapts;  /* the scales, for the next pass */
} RoundPass;

/* The arguments of the steps that grow one tree. */
typedef struct TreeParams {
    Grower grower;
    int32_t max_depth;
    int32_t max_leaves;
    double min_rows;
    double min_hessian;
    double min_gain;
    double lambda;
    double alpha;
    double max_step;
    double learning_rate;
    double gradient_unit;
    double hessian_unit;
    bool plain_gain; /* no bounds on weights and no L1, so the short formula holds */
    bool has_interactions;
    uint64_t seed;
    uint64_t tree_draw_limit; /* a feature is in this tree if its hash is at most this */
    int32_t draw_count;
    double node_rate;
    int32_t thresholds; /* random_thresholds; 0 tries them all */
} TreeParams;

/* The most rounds that a device goes through before the host looks. */
#define MOST_SPELL_ROUNDS 16

/*
 * All that changes from one round to the next. It lives on the device, which therefore goes from
 * round to round, and stops, without the host.
 */
typedef struct FitControl {
    RoundParams round; /* with the fit's seed, from which each round's is made */
    TreeParams tree;   /* likewise */
    double min_child_weight;
    bool draws_features; /* for each tree */
    double weights[SIDE_COUNT];

    int32_t patience;      /* 0 for no early stopping */
    double patience_share; /* of the rounds so far, if that is more */
    double least_progress; /* as a share of the first round's score */
    double merit_sign;     /* 1 if a higher score is better, else -1 */

    bool has_stopped;
    int32_t rounds; /* that were measured */
    int32_t best_rounds;
    int32_t last_progress; /* the round that patience is counted from */

    /* The held-out scores before any round, after one, and after those two. */
    double starting_score;
    double first_score;
    double best_score;
    double last_progress_score;

    double history[MOST_SPELL_ROUNDS][SIDE_COUNT]; /* a ring; round r's scores are at r - 1 */
} FitControl;

/* The members that follow from the options alone. No parameter may be unset. */
static inline TreeParams tree_params_from(const Parameters *parameters)
{
    TreeParams params;

    memset(&params, 0, sizeof params);
    params.grower = (Grower)parameters->grower;
    params.max_depth = parameters->max_depth > 0 ? parameters->max_depth : MAX_DEPTH;
    params.max_leaves = parameters->max_leaves > 0 ? parameters->max_leaves : MAX_LEAVES;
    params.min_rows = GREATER(parameters->min_samples_leaf, 1);
    params.min_gain = parameters->min_split_gain;
    params.lambda = parameters->reg_lambda;
    params.alpha = parameters->reg_alpha;
    params.max_step = parameters->max_delta_step > 0.0 ? parameters->max_delta_step : INFINITY;
    params.learning_rate = parameters->learning_rate;
    params.plain_gain = parameters->reg_alpha == 0.0 && parameters->max_delta_step == 0.0;
    params.node_rate = parameters->colsample_bynode;
    params.thresholds = parameters->random_thresholds;
    return params;
}

#endif
