/*
 * The objectives and the metrics. Each is a number here, a descriptor in objective.c and its
 * arithmetic in loss.h. The build fails if one of the three is missing.
 */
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
    OBJECTIVE_SURVIVAL =
        10, /* a Poisson loss on restated labels: see engine/objective/lifetimes.c */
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
    METRIC_NDCG = 8,        /* gains 2^label - 1; a query with no relevant row scores 1 */
    METRIC_CONCORDANCE = 9, /* measured once, after training; rounds are judged by deviance */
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

/* What a label must be. It also says what kind of model this is. */
typedef enum LabelRule {
    LABEL_NUMBER,
    LABEL_NOT_NEGATIVE,
    LABEL_POSITIVE,
    LABEL_TWO_CLASSES,
    LABEL_CLASSES,
    LABEL_RELEVANCE /* a whole number up to MAX_RELEVANCE, in a query */
} LabelRule;

#define MAX_RELEVANCE 31

/* How a leaf gets its value. All but the first are in engine/tree/renewal.h. */
typedef enum LeafRule {
    LEAF_NEWTON,
    LEAF_MEDIAN,    /* of its residuals */
    LEAF_QUANTILE,  /* of its residuals; the objective's parameter says which */
    LEAF_REWEIGHTED /* one step of least squares, reweighted as Huber's loss has it */
} LeafRule;

/* An objective's one number. It becomes an option, and is stored in the model. */
typedef struct ObjectiveParameter {
    const char *name; /* NULL if the objective has none */
    const char *aliases;
    double above;
    double below; /* or INFINITY */
    double usual; /* or LABEL_DEVIATION */
} ObjectiveParameter;

/* A default on the label's own scale: its median absolute deviation. */
#define LABEL_DEVIATION (-1.0)

typedef struct ObjectiveInfo {
    const char *name;
    const char *aliases; /* separated by spaces */
    LabelRule labels;
    Link link;
    Metric metric; /* the one that the objective minimises */
    LeafRule leaves;
    bool unit_hessian; /* every unweighted row has a hessian of 1 */
    ObjectiveParameter parameter;
} ObjectiveInfo;

typedef struct MetricInfo {
    const char *name;
    const char *aliases; /* separated by spaces */
    bool higher_is_better;
    unsigned labels; /* bit (1 << LabelRule) for each kind of model that it can judge, beside those
                        whose own metric it is */
} MetricInfo;

/* Indexed by Objective and by Metric. */
extern const ObjectiveInfo objective_table[];
extern const MetricInfo metric_table[];

bool metric_suits(Metric metric, Objective objective);

static inline bool objective_has_classes(Objective objective)
{
    const LabelRule labels = objective_table[objective].labels;
    return labels == LABEL_TWO_CLASSES || labels == LABEL_CLASSES;
}

static inline bool objective_takes_exposure(Objective objective)
{
    return objective_table[objective].link == LINK_EXP && objective != OBJECTIVE_SURVIVAL;
}

/* Whether a prediction is to be near its label. */
static inline bool objective_predicts_numbers(Objective objective)
{
    return !objective_has_classes(objective) && objective != OBJECTIVE_LAMBDARANK &&
           objective != OBJECTIVE_SURVIVAL;
}

/* What models are compared by, unless an option says otherwise. */
static inline Metric objective_usual_metric(Objective objective)
{
    return objective == OBJECTIVE_SURVIVAL ? METRIC_CONCORDANCE : objective_table[objective].metric;
}

/* What is measured after each round, of a model that is judged by this metric. */
static inline Metric metric_of_rounds(Metric metric)
{
    return metric == METRIC_CONCORDANCE ? METRIC_DEVIANCE : metric;
}

#endif
