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
    if (given->multi_strategy == MULTI_OUTPUT_TREE &&
        (given->dart_drop_rate > 0.0 || given->sampling == SAMPLING_GOSS))
        fail(FAILURE_OPTION, "Set \"multi_strategy\" to \"one_output_per_tree\".",
             "multi_strategy \"multi_output_tree\" does not work with DART or sampling \"goss\"");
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
 * local structure. Random thresholds smooth what few rows would make jagged, and with trees that
 * each see only some features they give one fit much of what an average of several gains. That
 * shape does best on most noisy tables, so it is the one that the others must beat.
 */
typedef struct ShapeRow {
    int64_t least_rows;
    int64_t most_rows;
    TreeShape shape;
} ShapeRow;

#define SCALAR ONE_OUTPUT_PER_TREE
#define VECTOR MULTI_OUTPUT_TREE

/* With more rows there is little left to smooth. */
#define SMOOTHED_ROWS 200000

static const ShapeRow usual_shapes[] = {
    {0, SMOOTHED_ROWS, {GROWER_OBLIVIOUS, 6, 0, 1, 4, 1.0, SCALAR, true}},
    {0, 5000, {GROWER_DEPTHWISE, 6, 0, 1, 2, 0.7, SCALAR, true}},
    {0, 500, {GROWER_OBLIVIOUS, 4, 0, 1, 0, 1.0, SCALAR, false}},
    {5000, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 4, 0, 1, 0, 1.0, SCALAR, false}},
    {500, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 7, 0, 1, 0, 1.0, SCALAR, false}},
    {1000, LARGE_TABLE_ROWS, {GROWER_LEAFWISE, 0, 64, 5, 0, 1.0, SCALAR, false}},
    {2000, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 10, 0, 1, 0, 1.0, SCALAR, false}},
    {LARGE_TABLE_ROWS, INT64_MAX, {GROWER_LEAFWISE, 0, 255, 20, 0, 1.0, SCALAR, false}},
    {0},
};

/*
 * Vector leaves share what the classes have in common. A tree for each class does better where each
 * has columns of its own, which shallow trees show, and where rows are so many that rounds run out.
 */
static const ShapeRow class_shapes[] = {
    {0, SMOOTHED_ROWS, {GROWER_OBLIVIOUS, 6, 0, 1, 4, 1.0, VECTOR, true}},
    {0, 5000, {GROWER_DEPTHWISE, 4, 0, 1, 2, 0.7, VECTOR, false}},
    {0, 500, {GROWER_OBLIVIOUS, 4, 0, 1, 0, 1.0, VECTOR, false}},
    {5000, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 4, 0, 1, 0, 1.0, VECTOR, false}},
    {500, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 7, 0, 1, 0, 1.0, VECTOR, false}},
    {1000, LARGE_TABLE_ROWS, {GROWER_LEAFWISE, 0, 128, 3, 0, 1.0, VECTOR, false}},
    {0, 5000, {GROWER_OBLIVIOUS, 5, 0, 1, 4, 1.0, SCALAR, true}},
    {5000, LARGE_TABLE_ROWS, {GROWER_OBLIVIOUS, 4, 0, 1, 0, 1.0, SCALAR, false}},
    {50000, LARGE_TABLE_ROWS, {GROWER_LEAFWISE, 0, 64, 5, 0, 1.0, SCALAR, false}},
    {LARGE_TABLE_ROWS, INT64_MAX, {GROWER_LEAFWISE, 0, 255, 20, 0, 1.0, SCALAR, false}},
    {LARGE_TABLE_ROWS, INT64_MAX, {GROWER_LEAFWISE, 0, 255, 20, 0, 1.0, VECTOR, false}},
    {0},
};

/* With more classes than this, a tree for each is not worth trying. */
#define MOST_SEPARATE_CLASSES 32

/* Keeps a model of the most rounds and classes well within the size that can be stored. */
#define MOST_TREE_VALUES 32768

static int32_t usual_leaf_rows(const Dataset *data)
{
    return (int32_t)clamp((double)tuned_rows(data) / 10, 1, 20);
}

bool may_choose(const Dataset *data, MultiStrategy strategy)
{
    const Parameters *given = &data->job->header.parameters;
    const bool vectors_work = data->model->output_count > 1 && given->dart_drop_rate <= 0.0 &&
                              given->sampling != SAMPLING_GOSS;

    if (!vectors_work)
        return strategy == SCALAR;
    if (given->multi_strategy != UNSET)
        return given->multi_strategy == (int32_t)strategy;
    return strategy == VECTOR ||
           (data->model->output_count <= MOST_SEPARATE_CLASSES && !is_hurried(data));
}

bool is_small_enough(const Dataset *data, const TreeShape *shape)
{
    const int64_t leaves = shape->max_leaves > 0 ? shape->max_leaves : 1 << shape->max_depth;

    return shape->multi_strategy == SCALAR ||
           leaves * data->model->output_count <= MOST_TREE_VALUES;
}

int32_t shapes_to_try(const Dataset *data, TreeShape shapes[MAX_SHAPES])
{
    const Parameters *given = &data->job->header.parameters;
    const bool size_given = given->max_depth != UNSET || given->max_leaves != UNSET;
    const bool is_free = !size_given && !is_hurried(data);
    int32_t count = 0;

    for (const ShapeRow *row = may_choose(data, VECTOR) ? class_shapes : usual_shapes;
         is_free && row->most_rows > 0; row++)
        if (tuned_rows(data) >= row->least_rows && tuned_rows(data) < row->most_rows &&
            (given->grower == UNSET || given->grower == (int32_t)row->shape.grower) &&
            may_choose(data, row->shape.multi_strategy) && is_small_enough(data, &row->shape))
            shapes[count++] = row->shape;
    if (count > 0)
        return count;

    /* The caller's size, or the one that fixed rounds get. */
    const MultiStrategy strategies[] = {VECTOR, SCALAR};
    for (int i = 0; i < 2; i++) {
        const MultiStrategy strategy = strategies[fits_once(data) ? 1 - i : i];
        if (may_choose(data, strategy))
            shapes[count++] =
                (TreeShape){GROWER_DEPTHWISE, UNSET, UNSET, UNSET, UNSET, UNSET, strategy, false};
    }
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

double to_three_digits(double number)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%.3g", number);
    return strtod(digits, NULL);
}

double penalty(const Dataset *data, double rows)
{
    return to_three_digits(LESSER(rows * data->hessian_unit, LARGEST_OPTION));
}

static void apply_shape(const Dataset *data, const TreeShape *shape, Parameters *p)
{
    /* A quantile of a handful of rows is poor, and nothing shrinks it. */
    if (objective_table[data->model->objective].leaves != LEAF_NEWTON)
        DEFAULT(p->min_samples_leaf, usual_leaf_rows(data));

    DEFAULT(p->multi_strategy, (int32_t)shape->multi_strategy);
    DEFAULT(p->grower, (int32_t)shape->grower);
    DEFAULT(p->max_depth, shape->max_depth);
    DEFAULT(p->max_leaves, shape->max_leaves);
    DEFAULT(p->min_samples_leaf, shape->min_samples_leaf);
    DEFAULT(p->random_thresholds, shape->random_thresholds);
    if (p->sampling != SAMPLING_GOSS)
        DEFAULT(p->subsample, shape->subsample);
    if (shape->bags_features && data->feature_count >= LEAST_BAGGED_FEATURES)
        DEFAULT(p->colsample_bytree, 0.6);
    DEFAULT(p->colsample_bynode, shape->bags_features ? 0.5 : 0.6);
    if (shape->multi_strategy == VECTOR)
        DEFAULT(p->reg_lambda, penalty(data, 0.5));
    DEFAULT(p->reg_lambda, penalty(data, data->model->output_count > 1 ? 1.0 : 3.0));
}

Parameters default_parameters(const Dataset *data, const TreeShape *shape)
{
    return completed_parameters(data, data->job->header.parameters, shape);
}

Parameters completed_parameters(const Dataset *data, Parameters given, const TreeShape *shape)
{
    const ObjectiveInfo *objective = &objective_table[data->model->objective];
    Parameters *p = &given;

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
    DEFAULT(p->multi_strategy, ONE_OUTPUT_PER_TREE);
    if (data->model->output_count == 1)
        p->multi_strategy = ONE_OUTPUT_PER_TREE;
    DEFAULT(p->effort, EFFORT_NORMAL);
    DEFAULT(p->sampling, SAMPLING_UNIFORM);
    DEFAULT(p->metric, (int32_t)objective->metric);
    p->metric = metric_of_rounds((Metric)p->metric);
    return with_usual_numbers(given);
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
