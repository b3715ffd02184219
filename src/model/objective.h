/* The objectives and metrics, by name. Their arithmetic is in loss.h. */
#ifndef BONSAI_MODEL_OBJECTIVE_H
#define BONSAI_MODEL_OBJECTIVE_H

#include <stdbool.h>

/* These numbers are stored in models. */
typedef enum Objective {
    OBJECTIVE_REGRESSION = 0,
    OBJECTIVE_BINARY = 1,
    OBJECTIVE_MULTICLASS = 2,
    OBJECTIVE_MAE = 3,
    OBJECTIVE_HUBER = 4,
    OBJECTIVE_QUANTILE = 5,
    OBJECTIVE_POISSON = 6,
    OBJECTIVE_GAMMA = 7,
    OBJECTIVE_TWEEDIE = 8,
    OBJECTIVE_LAMBDARANK = 9,
    OBJECTIVE_COUNT
} Objective;

/* These numbers are stored in models. */
typedef enum Metric {
    METRIC_RMSE = 0,
    METRIC_MAE = 1,
    METRIC_HUBER = 2,
    METRIC_PINBALL = 3,
    METRIC_DEVIANCE = 4, /* Poisson, gamma or Tweedie, as the objective is */
    METRIC_LOGLOSS = 5,
    METRIC_ERROR = 6, /* the share of rows whose likeliest class is wrong */
    METRIC_AUC = 7,
    METRIC_NDCG = 8, /* gains 2^label - 1; a query with no relevant row scores 1 */
    METRIC_COUNT
} Metric;

#define MAX_NDCG_AT 32

/* What turns raw scores into a prediction. */
typedef enum Link {
    LINK_IDENTITY,
    LINK_EXP,
    LINK_SIGMOID,
    LINK_SOFTMAX
} Link;

typedef struct ObjectiveInfo {
    const char *name;
    const char *aliases; /* separated by spaces */
    Link link;
    Metric metric;      /* the one that the objective minimises */
    bool unit_hessian;  /* every unweighted row has a hessian of 1 */
    bool renews_leaves; /* leaf values are quantiles of the residuals */
} ObjectiveInfo;

typedef struct MetricInfo {
    const char *name;
    const char *aliases; /* separated by spaces */
    bool higher_is_better;
    unsigned objectives; /* bit (1 << objective) is set for each that it can judge */
} MetricInfo;

extern const ObjectiveInfo objective_table[OBJECTIVE_COUNT];
extern const MetricInfo metric_table[METRIC_COUNT];

#endif
