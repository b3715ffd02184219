#include "engine/boost/defaults.h"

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
    return row_weight(context, row);
}

static void apply_shape(const Dataset *data, const TreeShape *shape, Parameters *p)
{
    /* Regularisation is in units of weight, which must not matter as long as nobody chose it. */
    const double unit = data->weights
                            ? 1.0 / scale_within(exact_sum(weight_term, data, data->rows) /
                                                     (double)data->rows / sqrt(2.0),
                                                 0)
                            : 1.0;

    /* A quantile of a handful of rows is poor, and nothing shrinks it. */
    if (objective_table[data->model->objective].leaves != LEAF_NEWTON)
        DEFAULT(p->min_samples_leaf, usual_leaf_rows(data));

    DEFAULT(p->grower, (int32_t)shape->grower);
    DEFAULT(p->max_depth, shape->max_depth);
    DEFAULT(p->max_leaves, shape->max_leaves);
    DEFAULT(p->min_samples_leaf, shape->min_samples_leaf);
    DEFAULT(p->random_thresholds, shape->random_thresholds);
    DEFAULT(p->subsample, shape->subsample);
    DEFAULT(p->colsample_bynode, 0.6);
    DEFAULT(p->reg_lambda, (data->model->output_count > 1 ? 1.0 : 3.0) * unit);
    DEFAULT(p->min_child_weight, 1e-3 * unit);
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
    /* Under a log link, a Newton step from far below the label overshoots without bound. */
    DEFAULT(p->max_delta_step, objective->link == LINK_EXP ? 2.0 : 0.0);
    DEFAULT(p->sampling, SAMPLING_UNIFORM);
    DEFAULT(p->metric, (int32_t)objective->metric);
    return with_usual_numbers(parameters);
}

double objective_parameter(const Dataset *data, const uint8_t *mask)
{
    const Objective objective = data->model->objective;
    const double given = data->job->header.parameters.objective_parameters[objective];
    const double usual = objective_table[objective].parameter.usual;

    if (data->continues)
        return data->model->objective_parameter;
    if (given != UNSET || usual != LABEL_DEVIATION)
        return given != UNSET ? given : usual;

    const double median = label_quantile(data, mask, 0.5, NULL);
    const double deviation = label_quantile(data, mask, 0.5, &median);
    return deviation > 0.0 ? deviation : 1.0;
}
