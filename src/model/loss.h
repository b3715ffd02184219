/*
 * Gradients and losses of the objectives that look at one row and one score.
 *
 * The switches have no default, and a missing case is an error. What a row alone cannot give, such
 * as a ranking's gradient, is NaN here; engine/objective has those.
 */
#ifndef BONSAI_MODEL_LOSS_H
#define BONSAI_MODEL_LOSS_H

#include "math/exp_log.h"
#include "model/objective.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

/* An objective and a metric, with what their arithmetic needs of the descriptors. */
typedef struct Loss {
    Objective objective;
    Link link;
    Metric metric;
    double parameter;
} Loss;

static inline Loss loss_of(Objective objective, Metric metric, double parameter)
{
    const Loss loss = {objective, objective_table[objective].link, metric, parameter};
    return loss;
}

typedef struct Derivatives {
    double gradient;
    double hessian;
} Derivatives;

/* Keeps a diverging score from overflowing the floats in which gradients are measured. */
PORTABLE double bounded_exp(double score)
{
    return portable_exp(clamp(score, -60.0, 60.0));
}

/* mae, huber and quantile have no useful hessian: theirs is 1, and leaf renewal sets the step. */
PORTABLE Derivatives objective_derivatives(Loss loss, double label, double score)
{
    const double parameter = loss.parameter;
    Derivatives result = {NAN, 1.0};

    switch (loss.objective) {
    case OBJECTIVE_REGRESSION:
        result.gradient = score - label;
        break;
    case OBJECTIVE_BINARY: {
        const double probability = portable_sigmoid(score);
        result.gradient = probability - label;
        result.hessian = probability * (1.0 - probability);
        break;
    }
    case OBJECTIVE_MAE:
        result.gradient = (double)(score > label) - (double)(score < label);
        break;
    case OBJECTIVE_HUBER:
        result.gradient = clamp(score - label, -parameter, parameter);
        break;
    case OBJECTIVE_QUANTILE:
        result.gradient = score > label ? 1.0 - parameter : score < label ? -parameter : 0.0;
        break;
    case OBJECTIVE_POISSON:
    case OBJECTIVE_SURVIVAL:
        result.hessian = bounded_exp(score);
        result.gradient = result.hessian - label;
        break;
    case OBJECTIVE_GAMMA:
        result.hessian = label * bounded_exp(-score);
        result.gradient = 1.0 - result.hessian;
        break;
    case OBJECTIVE_TWEEDIE: {
        const double observed = label * bounded_exp((1.0 - parameter) * score);
        const double expected = bounded_exp((2.0 - parameter) * score);
        result.gradient = expected - observed;
        result.hessian = (2.0 - parameter) * expected + (parameter - 1.0) * observed;
        break;
    }
    case OBJECTIVE_MULTICLASS:
    case OBJECTIVE_LAMBDARANK:
    case OBJECTIVE_COUNT:
        break;
    }
    return result;
}

PORTABLE double deviance(Objective objective, double power, double label, double score)
{
    const bool positive = label > 0x1p-1000;
    const double log_label = positive ? portable_log(label) : 0.0;

    if (objective == OBJECTIVE_POISSON || objective == OBJECTIVE_SURVIVAL)
        return 2.0 * (label * (log_label - score - 1.0) + bounded_exp(score));
    if (objective == OBJECTIVE_GAMMA)
        return 2.0 * (score - log_label + label * bounded_exp(-score) - 1.0);

    if (objective != OBJECTIVE_TWEEDIE)
        return NAN;

    const double saturated = positive ? portable_exp((2.0 - power) * log_label) : 0.0;
    return 2.0 * (saturated / ((1.0 - power) * (2.0 - power)) -
                  label * bounded_exp((1.0 - power) * score) / (1.0 - power) +
                  bounded_exp((2.0 - power) * score) / (2.0 - power));
}

PORTABLE double row_residual(Loss loss, double label, double score)
{
    return label - (loss.link == LINK_EXP ? bounded_exp(score) : score);
}

/* One row's term of a metric that is a weighted mean; for rmse, the mean is of squares. */
PORTABLE double row_loss(Loss loss, double label, double score)
{
    switch (loss.metric) {
    case METRIC_RMSE: {
        const double residual = row_residual(loss, label, score);
        return residual * residual;
    }
    case METRIC_MAE:
        return fabs(row_residual(loss, label, score));
    case METRIC_HUBER: {
        const double size = fabs(row_residual(loss, label, score));
        return size <= loss.parameter ? 0.5 * size * size
                                      : loss.parameter * (size - 0.5 * loss.parameter);
    }
    case METRIC_PINBALL: {
        const double residual = row_residual(loss, label, score);
        return fabs(residual) * (residual > 0.0 ? loss.parameter : 1.0 - loss.parameter);
    }
    case METRIC_DEVIANCE:
        return deviance(loss.objective, loss.parameter, label, score);
    case METRIC_LOGLOSS:
        return portable_log(1.0 + portable_exp(label > 0.0 ? -score : score));
    case METRIC_ERROR:
        return (score > 0.0) != (label > 0.0);
    case METRIC_AUC:
    case METRIC_NDCG:
    case METRIC_CONCORDANCE:
    case METRIC_COUNT:
        break;
    }
    return NAN;
}

PORTABLE double relevance_gain(double label)
{
    return power_of_two((int)label) - 1.0;
}

/* Ranks count from 0. */
PORTABLE double rank_discount(int rank)
{
    return rank < MAX_NDCG_AT ? 1.0 / (portable_log(rank + 2.0) * LOG2_E) : 0.0;
}

#pragma GCC diagnostic pop

#endif
