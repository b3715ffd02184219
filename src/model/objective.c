#include "model/objective.h"

#include <math.h>
#include <stddef.h>

/* The rows are positional, so that a forgotten member is an error and never a zero. */
#pragma GCC diagnostic error "-Wmissing-field-initializers"

/* clang-format off */
#define PARAMETER(name, aliases, above, below, usual) {name, aliases, above, below, usual}
/* clang-format on */
#define NO_PARAMETER PARAMETER(NULL, NULL, 0, 0, 0)

const ObjectiveInfo objective_table[] = {
    [OBJECTIVE_REGRESSION] = {"regression",
                              "reg:squarederror reg:linear regression_l2 l2 mse "
                              "mean_squared_error rmse l2_root root_mean_squared_error",
                              LABEL_NUMBER, LINK_IDENTITY, METRIC_RMSE, LEAF_NEWTON, true,
                              NO_PARAMETER},
    [OBJECTIVE_BINARY] = {"binary", "binary:logistic", LABEL_TWO_CLASSES, LINK_SIGMOID,
                          METRIC_LOGLOSS, LEAF_NEWTON, false, NO_PARAMETER},
    [OBJECTIVE_MULTICLASS] = {"multiclass", "multi:softprob multi:softmax softmax", LABEL_CLASSES,
                              LINK_SOFTMAX, METRIC_LOGLOSS, LEAF_NEWTON, false, NO_PARAMETER},
    [OBJECTIVE_MAE] = {"mae", "reg:absoluteerror regression_l1 l1 mean_absolute_error",
                       LABEL_NUMBER, LINK_IDENTITY, METRIC_MAE, LEAF_MEDIAN, true, NO_PARAMETER},
    [OBJECTIVE_HUBER] = {"huber", "reg:pseudohubererror", LABEL_NUMBER, LINK_IDENTITY, METRIC_HUBER,
                         LEAF_REWEIGHTED, true,
                         PARAMETER("huber_delta", "huber_slope", 0, INFINITY, LABEL_DEVIATION)},
    [OBJECTIVE_QUANTILE] = {"quantile", "reg:quantileerror", LABEL_NUMBER, LINK_IDENTITY,
                            METRIC_PINBALL, LEAF_QUANTILE, true,
                            PARAMETER("quantile_alpha", "", 0, 1, 0.5)},
    [OBJECTIVE_POISSON] = {"poisson", "count:poisson", LABEL_NOT_NEGATIVE, LINK_EXP,
                           METRIC_DEVIANCE, LEAF_NEWTON, false, NO_PARAMETER},
    [OBJECTIVE_GAMMA] = {"gamma", "reg:gamma", LABEL_POSITIVE, LINK_EXP, METRIC_DEVIANCE,
                         LEAF_NEWTON, false, NO_PARAMETER},
    [OBJECTIVE_TWEEDIE] = {"tweedie", "reg:tweedie", LABEL_NOT_NEGATIVE, LINK_EXP, METRIC_DEVIANCE,
                           LEAF_NEWTON, false, PARAMETER("tweedie_variance_power", "", 1, 2, 1.5)},
    [OBJECTIVE_LAMBDARANK] = {"lambdarank", "rank:ndcg", LABEL_RELEVANCE, LINK_IDENTITY,
                              METRIC_NDCG, LEAF_NEWTON, false, NO_PARAMETER},
    [OBJECTIVE_SURVIVAL] = {"survival", "", LABEL_NOT_NEGATIVE, LINK_EXP, METRIC_DEVIANCE,
                            LEAF_NEWTON, false, NO_PARAMETER},
};

_Static_assert(sizeof objective_table / sizeof *objective_table == OBJECTIVE_COUNT,
               "each objective needs a descriptor");

#define FOR(labels) (1U << LABEL_##labels)
#define FOR_VALUES (FOR(NUMBER) | FOR(NOT_NEGATIVE) | FOR(POSITIVE))
#define FOR_CLASSES (FOR(TWO_CLASSES) | FOR(CLASSES))
#define FOR_ITS_OWN 0

const MetricInfo metric_table[] = {
    [METRIC_RMSE] = {"rmse", "l2 mse l2_root mean_squared_error root_mean_squared_error", false,
                     FOR_VALUES},
    [METRIC_MAE] = {"mae", "l1 mean_absolute_error", false, FOR_VALUES},
    [METRIC_HUBER] = {"huber", "mphe", false, FOR_ITS_OWN},
    [METRIC_PINBALL] = {"pinball", "quantile", false, FOR_ITS_OWN},
    [METRIC_DEVIANCE] = {"deviance",
                         "poisson poisson-nloglik gamma gamma_deviance gamma-deviance "
                         "gamma-nloglik tweedie tweedie-nloglik",
                         false, FOR_ITS_OWN},
    [METRIC_LOGLOSS] = {"logloss", "mlogloss binary_logloss multi_logloss", false, FOR_CLASSES},
    [METRIC_ERROR] = {"error", "merror binary_error multi_error accuracy", false, FOR_CLASSES},
    [METRIC_AUC] = {"auc", "", true, FOR(TWO_CLASSES)},
    [METRIC_NDCG] = {"ndcg", "", true, FOR(RELEVANCE)},
    [METRIC_CONCORDANCE] = {"concordance", "c_index", true, FOR_ITS_OWN},
};

_Static_assert(sizeof metric_table / sizeof *metric_table == METRIC_COUNT,
               "each metric needs a descriptor");

bool metric_suits(Metric metric, Objective objective)
{
    const ObjectiveInfo *info = &objective_table[objective];

    if (objective == OBJECTIVE_SURVIVAL)
        return metric == METRIC_CONCORDANCE;
    return metric == info->metric || (metric_table[metric].labels >> info->labels & 1);
}
