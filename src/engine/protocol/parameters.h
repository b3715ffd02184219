/* The options that can change a model, as the engine gets them. */
#ifndef BONSAI_ENGINE_PROTOCOL_PARAMETERS_H
#define BONSAI_ENGINE_PROTOCOL_PARAMETERS_H

#include <stdint.h>
#include <string.h>

#include "model/objective.h"

/* A parameter that the caller left to the engine. No parameter may be negative otherwise. */
#define UNSET (-1)

#define MAX_ROUNDS 100000
#define MAX_DEPTH 64
#define MAX_OBLIVIOUS_DEPTH 12
#define MAX_LEAVES 4096
#define MAX_BIN 4096
#define MAX_INTERACTION_GROUPS 64
#define MAX_ROWS INT64_C(2147000000)

#define LARGEST_OPTION 1e30

typedef enum Grower {
    GROWER_DEPTHWISE,
    GROWER_OBLIVIOUS,
    GROWER_LEAFWISE,
    GROWER_COUNT
} Grower;

typedef enum Sampling {
    SAMPLING_UNIFORM,
    SAMPLING_GOSS
} Sampling;

/* How a round serves many classes. */
typedef enum MultiStrategy {
    ONE_OUTPUT_PER_TREE,
    MULTI_OUTPUT_TREE /* one tree, with a vector in each leaf */
} MultiStrategy;

typedef enum Effort {
    EFFORT_FAST,
    EFFORT_NORMAL,
    EFFORT_BEST
} Effort;

typedef enum HoldOut {
    HOLD_OUT_FRACTION, /* of the rows, or of the groups when ranking */
    HOLD_OUT_COLUMN,   /* rows whose hold-out field is present and not zero */
    HOLD_OUT_BY,       /* a fraction of the hold-out field's values */
    HOLD_OUT_LATEST    /* the fraction of rows with the greatest hold-out field */
} HoldOut;

typedef enum SplitChoice {
    SPLIT_AUTO, /* ROLE_SPLIT_LATEST, if it is there, is only a candidate */
    SPLIT_RANDOM,
    SPLIT_BY_COLUMNS /* those of ROLE_SPLIT_BY and ROLE_SPLIT_LATEST */
} SplitChoice;

typedef enum OptionFlag {
    ABOVE_MINIMUM = 1 << 0, /* the bound itself is not allowed */
    BELOW_MAXIMUM = 1 << 1,
    BETWEEN = ABOVE_MINIMUM | BELOW_MAXIMUM,
    AUTO_BELOW_ONE = 1 << 2, /* the peers' 0 and -1, for "choose for me" */
    UNRECORDED = 1 << 3,     /* left out of the model's given_options */
    NOT_INHERITED = 1 << 4,  /* by bonsai_continue */
    NAMES_FEATURES = 1 << 5, /* read once the features are known */
    DESCRIBED = 1 << 6       /* bonsai_describe shows the value that was used, given or not */
} OptionFlag;

/*
 * A numeric option is one row here:
 *
 *     X(type, name, minimum, maximum, default, flags, "aliases, separated by spaces")
 *
 * The row makes the member of Parameters, the option's parsing and errors, its default and its
 * place in bonsai_describe. A default of UNSET depends on the data: boost/defaults.c has those.
 * A limit of 0 on depth, leaves, steps or patience means that there is none.
 */
/* clang-format off */
#define NUMERIC_PARAMETERS(X) \
    X(int32_t, n_estimators, 1, MAX_ROUNDS, UNSET, DESCRIBED | NOT_INHERITED, \
      "num_boost_round num_round num_rounds nrounds num_iterations num_iteration n_iter " \
      "max_iter num_tree num_trees iterations") \
    X(double, learning_rate, 0, 1, 0.1, DESCRIBED | ABOVE_MINIMUM, "eta shrinkage_rate") \
    X(int32_t, max_depth, 0, MAX_DEPTH, UNSET, DESCRIBED, "depth") \
    X(int32_t, max_leaves, 0, MAX_LEAVES, UNSET, DESCRIBED, \
      "num_leaves num_leaf max_leaf max_leaf_nodes") \
    X(int32_t, max_bin, 2, MAX_BIN, 255, DESCRIBED, "max_bins") \
    X(int32_t, min_samples_leaf, 0, MAX_ROWS, UNSET, DESCRIBED, \
      "min_data_in_leaf min_data_per_leaf min_data min_child_samples") \
    X(int32_t, random_thresholds, 0, MAX_BIN, 0, DESCRIBED, "") \
    X(double, min_child_weight, 0, LARGEST_OPTION, UNSET, DESCRIBED, \
      "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian") \
    X(double, min_split_gain, 0, LARGEST_OPTION, 0, DESCRIBED, \
      "gamma min_split_loss min_gain_to_split") \
    X(double, reg_lambda, 0, LARGEST_OPTION, UNSET, DESCRIBED, \
      "lambda lambda_l2 l2_regularization l2_leaf_reg") \
    X(double, reg_alpha, 0, LARGEST_OPTION, 0, DESCRIBED, "alpha lambda_l1 l1_regularization") \
    X(double, max_delta_step, 0, LARGEST_OPTION, UNSET, DESCRIBED, \
      "max_tree_output max_leaf_output") \
    X(double, subsample, 0, 1, 1, DESCRIBED | ABOVE_MINIMUM, "bagging_fraction sub_row bagging") \
    X(double, colsample_bytree, 0, 1, 1, DESCRIBED | ABOVE_MINIMUM, \
      "feature_fraction sub_feature") \
    X(double, colsample_bynode, 0, 1, 1, DESCRIBED | ABOVE_MINIMUM, \
      "feature_fraction_bynode sub_feature_bynode") \
    X(double, goss_top_rate, 0, 1, 0.2, BETWEEN, "top_rate") \
    X(double, goss_other_rate, 0, 1, 0.1, BETWEEN, "other_rate") \
    X(double, dart_drop_rate, 0, 1, 0, BELOW_MAXIMUM, "rate_drop drop_rate") \
    X(double, scale_pos_weight, 0, LARGEST_OPTION, 1, ABOVE_MINIMUM, "") \
    X(int32_t, early_stopping_rounds, 0, MAX_ROUNDS, 0, NOT_INHERITED, \
      "early_stopping_round early_stopping n_iter_no_change") \
    X(int32_t, ndcg_at, 1, MAX_NDCG_AT, 10, 0, "eval_at ndcg_eval_at ndcg_eval")
/* clang-format on */

/* Each member but the seed and the split may be UNSET. */
typedef struct Parameters {
    int32_t objective;      /* Objective */
    int32_t metric;         /* Metric */
    int32_t grower;         /* Grower */
    int32_t sampling;       /* Sampling */
    int32_t multi_strategy; /* MultiStrategy */
    int32_t effort;         /* Effort */
    int32_t hold_out;       /* HoldOut */
    int32_t split;          /* SplitChoice */
    double hold_out_fraction;
    double objective_parameters[OBJECTIVE_COUNT]; /* by the objective that each belongs to */
    int64_t seed;

#define MEMBER(type, name, ...) type name;
    NUMERIC_PARAMETERS(MEMBER)
#undef MEMBER
} Parameters;

static inline Parameters parameters_unset(void)
{
    Parameters p;

    memset(&p, 0, sizeof p);
    p.objective = p.metric = p.grower = p.sampling = p.hold_out = UNSET;
    p.multi_strategy = p.effort = UNSET;
    p.hold_out_fraction = UNSET;
    for (int objective = 0; objective < OBJECTIVE_COUNT; objective++)
        p.objective_parameters[objective] = UNSET;
#define CLEAR(type, name, ...) p.name = UNSET;
    NUMERIC_PARAMETERS(CLEAR)
#undef CLEAR
    return p;
}

#endif
