/* Gradients and losses of the objectives that look at one row and one score. */
#ifndef BONSAI_MODEL_LOSS_H
#define BONSAI_MODEL_LOSS_H

#include "math/exp_log.h"
#include "model/objective.h"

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
PORTABLE Derivatives objective_derivatives(Objective objective, double parameter, double label,
                                           double score)
{
    Derivatives result = {score - label, 1.0};

    switch (objective) {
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
    default:
        break;
    }
    return result;
}

PORTABLE double deviance(Objective objective, double power, double label, double score)
{
    const bool positive = label > 0x1p-1000;
    const double log_label = positive ? portable_log(label) : 0.0;

    if (objective == OBJECTIVE_POISSON)
        return 2.0 * (label * (log_label - score - 1.0) + bounded_exp(score));
    if (objective == OBJECTIVE_GAMMA)
        return 2.0 * (score - log_label + label * bounded_exp(-score) - 1.0);

    const double saturated = positive ? portable_exp((2.0 - power) * log_label) : 0.0;
    return 2.0 * (saturated / ((1.0 - power) * (2.0 - power)) -
                  label * bounded_exp((1.0 - power) * score) / (1.0 - power) +
                  bounded_exp((2.0 - power) * score) / (2.0 - power));
}

/* One row's term of a metric that is a weighted mean; for rmse, the mean is of squares. */
PORTABLE double row_loss(Objective objective, Metric metric, double parameter, double label,
                         double score)
{
    if (metric == METRIC_DEVIANCE)
        return deviance(objective, parameter, label, score);
    if (metric == METRIC_LOGLOSS)
        return portable_log(1.0 + portable_exp(label > 0.0 ? -score : score));
    if (metric == METRIC_ERROR)
        return (score > 0.0) != (label > 0.0);

    const bool exponential = objective == OBJECTIVE_POISSON || objective == OBJECTIVE_GAMMA ||
                             objective == OBJECTIVE_TWEEDIE;
    const double residual = label - (exponential ? bounded_exp(score) : score);
    const double size = fabs(residual);

    switch (metric) {
    case METRIC_MAE:
        return size;
    case METRIC_HUBER:
        return size <= parameter ? 0.5 * size * size : parameter * (size - 0.5 * parameter);
    case METRIC_PINBALL:
        return size * (residual > 0.0 ? parameter : 1.0 - parameter);
    default:
        return size * size;
    }
}

#define MAX_RELEVANCE 31

PORTABLE double relevance_gain(double label)
{
    return power_of_two((int)label) - 1.0;
}

/* Ranks count from 0. */
PORTABLE double rank_discount(int rank)
{
    return rank < MAX_NDCG_AT ? 1.0 / (portable_log(rank + 2.0) * LOG2_E) : 0.0;
}

#endif
