#include "model/objective.h"

const ObjectiveInfo objective_table[OBJECTIVE_COUNT] = {
    [OBJECTIVE_REGRESSION] = {"regression",
                              "reg:squarederror reg:linear regression_l2 l2 mse "
                              "mean_squared_error rmse l2_root root_mean_squared_error",
                              LINK_IDENTITY, METRIC_RMSE, true, false},
    [OBJECTIVE_BINARY] = {"binary", "binary:logistic", LINK_SIGMOID, METRIC_LOGLOSS, false, false},
    [OBJECTIVE_MULTICLASS] = {"multiclass", "multi:softprob multi:softmax softmax", LINK_SOFTMAX,
                              METRIC_LOGLOSS, false, false},
    [OBJECTIVE_MAE] = {"mae", "reg:absoluteerror regression_l1 l1 mean_absolute_error",
                       LINK_IDENTITY, METRIC_MAE, true, true},
    [OBJECTIVE_HUBER] = {"huber", "reg:pseudohubererror", LINK_IDENTITY, METRIC_HUBER, true, true},
    [OBJECTIVE_QUANTILE] = {"quantile", "reg:quantileerror", LINK_IDENTITY, METRIC_PINBALL, true,
                            true},
    [OBJECTIVE_POISSON] = {"poisson", "count:poisson", LINK_EXP, METRIC_DEVIANCE, false, false},
    [OBJECTIVE_GAMMA] = {"gamma", "reg:gamma", LINK_EXP, METRIC_DEVIANCE, false, false},
    [OBJECTIVE_TWEEDIE] = {"tweedie", "reg:tweedie", LINK_EXP, METRIC_DEVIANCE, false, false},
    [OBJECTIVE_LAMBDARANK] = {"lambdarank", "rank:ndcg", LINK_IDENTITY, METRIC_NDCG, false, false},
};

#define FOR(objective) (1U << OBJECTIVE_##objective)
#define FOR_POSITIVE (FOR(POISSON) | FOR(GAMMA) | FOR(TWEEDIE))
#define FOR_VALUES (FOR(REGRESSION) | FOR(MAE) | FOR(HUBER) | FOR(QUANTILE) | FOR_POSITIVE)
#define FOR_CLASSES (FOR(BINARY) | FOR(MULTICLASS))

const MetricInfo metric_table[METRIC_COUNT] = {
    [METRIC_RMSE] = {"rmse", "l2 mse l2_root mean_squared_error root_mean_squared_error", false,
                     FOR_VALUES},
    [METRIC_MAE] = {"mae", "l1 mean_absolute_error", false, FOR_VALUES},
    [METRIC_HUBER] = {"huber", "mphe", false, FOR(HUBER)},
    [METRIC_PINBALL] = {"pinball", "quantile", false, FOR(QUANTILE)},
    [METRIC_DEVIANCE] = {"deviance",
                         "poisson poisson-nloglik gamma gamma_deviance gamma-deviance "
                         "gamma-nloglik tweedie tweedie-nloglik",
                         false, FOR_POSITIVE},
    [METRIC_LOGLOSS] = {"logloss", "mlogloss binary_logloss multi_logloss", false, FOR_CLASSES},
    [METRIC_ERROR] = {"error", "merror binary_error multi_error accuracy", false, FOR_CLASSES},
    [METRIC_AUC] = {"auc", "", true, FOR(BINARY)},
    [METRIC_NDCG] = {"ndcg", "", true, FOR(LAMBDARANK)},
};
