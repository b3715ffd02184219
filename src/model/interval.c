/*
 * Intervals are conformal: their bounds are quantiles of the errors that fits made on rows which
 * they had not seen. Those rows are put in bins by their scores, and each bin has quantiles of its
 * own, so that coverage holds among small predictions as well as large ones.
 */
#include "model/interval.h"

#include "math/exp_log.h"
#include "model/predict.h"

/* Past the last knot, a tail goes on as it did over this many. */
#define TAIL_KNOTS 12

static double centre_of(const Model *model, IntervalRow row)
{
    return objective_table[model->objective].link == LINK_EXP ? portable_exp(row.score) : row.score;
}

/* Under a log link, the variance is a power of the mean, and falls as the exposure grows. */
static double scale_of(const Model *model, IntervalRow row)
{
    const double power = model->objective == OBJECTIVE_POISSON   ? 1.0
                         : model->objective == OBJECTIVE_GAMMA   ? 2.0
                         : model->objective == OBJECTIVE_TWEEDIE ? model->objective_parameter
                                                                 : 0.0;

    return portable_exp(power / 2.0 * row.score + row.spread) / sqrt(row.exposure);
}

double scaled_error(const Model *model, IntervalRow row, double label_a_unit)
{
    return (label_a_unit - centre_of(model, row)) / scale_of(model, row);
}

double spread_of_fields(const Model *model, const FieldValue *fields)
{
    double sum = 0.0;

    for (int32_t i = 0; i < model->intervals.tree_count; i++) {
        const ModelNode *nodes = model->intervals.trees[i].nodes;
        const ModelNode *node = nodes;

        while (node->feature != NODE_LEAF)
            node = &nodes[split_child(
                model, node, feature_value(model, &model->features[node->feature], fields))];
        sum += node->value;
    }
    return sum;
}

static double quantile_at(const double *knots, double reach, double log_odds)
{
    const int32_t last = INTERVAL_KNOTS - 1;
    const double place = (log_odds / reach + 1.0) / 2.0 * last;

    if (place <= 0.0)
        return knots[0] + (knots[TAIL_KNOTS] - knots[0]) * place / TAIL_KNOTS;
    if (place >= last)
        return knots[last] + (knots[last] - knots[last - TAIL_KNOTS]) * (place - last) / TAIL_KNOTS;

    const int32_t below = (int32_t)place;
    return LESSER(knots[below] + (knots[below + 1] - knots[below]) * (place - below),
                  knots[below + 1]);
}

void model_interval(const Model *model, IntervalRow row, double coverage, double bounds[2])
{
    const Intervals *intervals = &model->intervals;
    const double log_odds = portable_log((1.0 + coverage) / (1.0 - coverage));
    int64_t bin = 0;

    while (bin < intervals->bin_count - 1 && row.score > intervals->edges[bin])
        bin++;
    for (int side = 0; side < 2; side++) {
        const double error = quantile_at(intervals->quantiles + bin * INTERVAL_KNOTS,
                                         intervals->reach, side == 0 ? -log_odds : log_odds);
        const double bound = row.exposure * (centre_of(model, row) + error * scale_of(model, row));

        bounds[side] = clamp(bound, intervals->floor, intervals->ceiling);
    }
    if (intervals->starts_at_floor)
        bounds[0] = intervals->floor;
}
