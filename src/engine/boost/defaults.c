#include "engine/boost/defaults.h"

#include <stdio.h>
#include <stdlib.h>

#include "engine/objective/base_score.h"
#include "engine/support/exact_sum.h"
#include "engine/support/log.h"

#define DEFAULT(parameter, value) ((parameter) = (parameter) == UNSET ? (value) : (parameter))

/* Gives each unset number the default of its row in NUMERIC_PARAMETERS. */
static Parameters with_usual_numbers(Parameters p)
{
#define FILL(type, name, minimum, maximum, usual, ...) DEFAULT(p.name, usual);
    NUMERIC_PARAMETERS(FILL)
#undef FILL
    return p;
}

void check_parameters(const Parameters *given)
{
    const Parameters goss = with_usual_numbers(*given);

    if (given->grower == GROWER_OBLIVIOUS &&
        (given->max_depth == 0 || given->max_depth > MAX_OBLIVIOUS_DEPTH))
        fail(FAILURE_LIMIT, "Lower \"max_depth\", or choose another grower.",
             "grower \"oblivious\" needs a \"max_depth\" from 1 to %d", MAX_OBLIVIOUS_DEPTH);
    if (given->max_leaves == 1)
        log_message(LOG_LEVEL_WARNING,
                    "option \"max_leaves\" is 1, but a tree has at least 2 leaves, so 2 are used",
                    "Set it to 2 or more, or to 0 for no limit.");
    if (given->sampling != SAMPLING_GOSS)
        return;
    if (given->subsample != UNSET && given->subsample < 1.0)
        fail(FAILURE_OPTION, "Set \"goss_top_rate\" and \"goss_other_rate\" instead.",
             "option \"subsample\" does not apply to sampling \"goss\"");
    if (goss.goss_top_rate + goss.goss_other_rate > 1.0 || goss.goss_other_rate == 0.0)
        fail(FAILURE_OPTION, "Both are shares of all rows.",
             "\"goss_other_rate\" must be above 0, and with \"goss_top_rate\" at most 1");
}

/*
 * Oblivious trees resist noise, and their depth sets how many columns interact. Leafwise trees find
 * local structure. Random thresholds smooth what few rows would make jagged.
 */
static const struct {
    int64_t least_rows;
    int64_t most_rows;
    TreeShape shape;
} shape_table[] = {
    {0, 5000, {GROWER_DEPTHWISE, 4, 0, 1, 2, 0.7}},
    {0, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 4, 0, 1, 0, 1.0}},
    {500, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 7, 0, 1, 0, 1.0}},
    {1000, LARGE_TABLE_ROWS, {GROWER_LEAFWISE, 0, 64, 5, 0, 1.0}},
    {2000, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 10, 0, 1, 0, 1.0}},
    {LARGE_TABLE_ROWS, INT64_MAX, {GROWER_LEAFWISE, 0, 255, 20, 0, 1.0}},
};

static int32_t usual_leaf_rows(const Dataset *data)
{
    return (int32_t)clamp((double)data->rows / 10, 1, 20);
}

int32_t shapes_to_try(const Dataset *data, TreeShape shapes[MAX_SHAPES])
{
    const Parameters *given = &data->job->header.parameters;
    const bool size_given = given->max_depth != UNSET || given->max_leaves != UNSET;
    int32_t count = 0;

    for (size_t i = 0; !size_given && i < sizeof shape_table / sizeof *shape_table; i++)
        if (data->rows >= shape_table[i].least_rows && data->rows < shape_table[i].most_rows &&
            (given->grower == UNSET || given->grower == (int32_t)shape_table[i].shape.grower))
            shapes[count++] = shape_table[i].shape;
    if (count == 0)
        shapes[count++] = (TreeShape){GROWER_DEPTHWISE, UNSET, UNSET, UNSET, UNSET, UNSET};
    return count;
}

static double weight_term(const void *context, int64_t row)
{
    const Dataset *data = context;
    return trains(data->validation, row) ? row_weight(data, row) : 0.0;
}

static double label_term(const void *context, int64_t row)
{
    return weight_term(context, row) * ((const Dataset *)context)->labels[row];
}

static double positive_term(const void *context, int64_t row)
{
    return label_term(context, row) > 0.0;
}

double find_hessian_unit(const Dataset *data)
{
    const Model *model = data->model;
    const bool has_zeros = objective_table[model->objective].labels == LABEL_NOT_NEGATIVE;

    if (!data->weights && !has_zeros)
        return 1.0;

    const double weight = exact_sum(weight_term, data, data->rows);
    if (!has_zeros)
        return weight / (double)data->training_rows;

    /* Zeros tell little, so the rows' hessians at their mean are shared among the other rows. */
    const double mean = GREATER(exact_sum(label_term, data, data->rows) / weight, 1e-24);
    const Loss loss = loss_of(model->objective, METRIC_DEVIANCE, model->objective_parameter);
    return weight * objective_derivatives(loss, mean, portable_log(mean)).hessian /
           GREATER(exact_sum(positive_term, data, data->rows), 1.0);
}

/* To three digits, which is as much as a default means, and is easier to read. */
static double penalty(const Dataset *data, double rows)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%.3g", LESSER(rows * data->hessian_unit, LARGEST_OPTION));
    return strtod(digits, NULL);
}

static void apply_shape(const Dataset *data, const TreeShape *shape, Parameters *p)
{
    /* A quantile of a handful of rows is poor, and nothing shrinks it. */
    if (objective_table[data->model->objective].leaves != LEAF_NEWTON)
        DEFAULT(p->min_samples_leaf, usual_leaf_rows(data));

    DEFAULT(p->grower, (int32_t)shape->grower);
    DEFAULT(p->max_depth, shape->max_depth);
    DEFAULT(p->max_leaves, shape->max_leaves);
    DEFAULT(p->min_samples_leaf, shape->min_samples_leaf);
    DEFAULT(p->random_thresholds, shape->random_thresholds);
    if (p->sampling != SAMPLING_GOSS)
        DEFAULT(p->subsample, shape->subsample);
    DEFAULT(p->colsample_bynode, 0.6);
    DEFAULT(p->reg_lambda, penalty(data, data->model->output_count > 1 ? 1.0 : 3.0));
}

Parameters default_parameters(const Dataset *data, const TreeShape *shape)
{
    const ObjectiveInfo *objective = &objective_table[data->model->objective];
    Parameters parameters = data->job->header.parameters;
    Parameters *p = &parameters;

    if (shape)
        apply_shape(data, shape, p);

    DEFAULT(p->grower, GROWER_DEPTHWISE);
    DEFAULT(p->max_depth, p->grower == GROWER_LEAFWISE ? 0 : 6);
    DEFAULT(p->max_leaves, p->grower == GROWER_LEAFWISE && p->max_depth == 0 ? 31 : 0);
    DEFAULT(p->min_samples_leaf, usual_leaf_rows(data));
    DEFAULT(p->reg_lambda, penalty(data, 1.0));
    DEFAULT(p->min_child_weight, penalty(data, 1e-3));
    /* Under a log link, a Newton step from far below the label overshoots without bound. */
    DEFAULT(p->max_delta_step, objective->link == LINK_EXP ? 2.0 : 0.0);
    DEFAULT(p->sampling, SAMPLING_UNIFORM);
    DEFAULT(p->metric, (int32_t)objective->metric);
    return with_usual_numbers(parameters);
}

double objective_parameter(const Dataset *data)
{
    const Objective objective = data->model->objective;
    const double given = data->job->header.parameters.objective_parameters[objective];
    const double usual = objective_table[objective].parameter.usual;

    if (data->continues)
        return data->model->objective_parameter;
    if (given != UNSET || usual != LABEL_DEVIATION)
        return given != UNSET ? given : usual;

    const double median = label_quantile(data, NULL, 0.5, NULL);
    const double deviation = label_quantile(data, NULL, 0.5, &median);
    return deviation > 0.0 ? deviation : 1.0;
}
