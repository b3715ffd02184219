#include "engine/boost/fit.h"

#include "engine/support/exact_sum.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/tree/split.h"

Fit *fit_create(const Parameters *parameters, const uint8_t *mask)
{
    Fit *fit = ALLOCATE(Fit, 1);

    fit->parameters = *parameters;
    fit->mask = mask;
    fit->round_limit = parameters->n_estimators;
    return fit;
}

void fit_discard_model(Fit *fit)
{
    for (int32_t tree = 0; tree < fit->tree_count; tree++) {
        memory_release(fit->trees[tree].nodes);
        memory_release(fit->trees[tree].vectors);
    }
    memory_release(fit->trees);
    for (int32_t i = 0; i < fit->statistic_count; i++)
        statistic_release(&fit->statistics[i]);
    memory_release(fit->statistics);
    fit->trees = NULL;
    fit->statistics = NULL;
    fit->tree_count = fit->statistic_count = 0;
}

void fit_destroy(Fit *fit)
{
    fit_discard_model(fit);
    memory_release(fit->scores);
    memory_release(fit->history[SIDE_TRAINING]);
    memory_release(fit->history[SIDE_HELD_OUT]);
    memory_release(fit);
}

static int32_t draw_count(const Dataset *data)
{
    return data->features[data->feature_count - 1].draw + 1;
}

static int32_t features_a_tree(const Dataset *data, const Parameters *parameters)
{
    return (int32_t)(parameters->colsample_bytree * draw_count(data) + 0.5);
}

static TreeParams tree_params_of(const Dataset *data, const Parameters *parameters)
{
    TreeParams params = tree_params_from(parameters);

    params.has_interactions = data->job->header.has_interactions;
    params.seed = draw_seed(parameters->seed, DRAW_TREE);
    params.tree_draw_limit = UINT64_MAX;
    params.draw_count = draw_count(data);
    for (int32_t feature = 0; feature < data->feature_count; feature++)
        params.plain_gain &= data->features[feature].monotone == 0;

    /* Memory and steps are planned for the largest tree, so it pays to know how small that is. */
    const int64_t by_depth = INT64_C(1) << LESSER(params.max_depth, 30);
    const int64_t by_rows = data->training_rows / (int64_t)params.min_rows;
    params.max_leaves = (int32_t)GREATER(LESSER(params.max_leaves, LESSER(by_depth, by_rows)), 2);
    return params;
}

CohortShape fit_shape(const Dataset *data, const Fit *fit)
{
    const TreeParams tree = tree_params_of(data, &fit->parameters);

    return (CohortShape){.grower = tree.grower,
                         .max_depth = tree.max_depth,
                         .max_leaves = tree.max_leaves,
                         .has_vector_leaves = has_vector_leaves(&fit->parameters),
                         .fit_count = 1,
                         .trees_at_once = 1,
                         .spell_rounds = 1,
                         .has_sides = fit->mask != NULL,
                         .logs_spell = fit->keeps_model};
}

static RoundParams round_params_of(const Dataset *data, const Parameters *parameters)
{
    const Objective objective = data->model->objective;
    const double parameter = data->model->objective_parameter;
    const bool goss = parameters->sampling == SAMPLING_GOSS;
    RoundParams params = {
        .losses = {loss_of(objective, objective_table[objective].metric, parameter),
                   loss_of(objective, (Metric)parameters->metric, parameter)},
        .leaf_rule = objective_table[objective].leaves,
        .leaf_quantile = leaf_quantile(data->model),
        .ndcg_at = parameters->ndcg_at,
        .class_damping = data->model->output_count / GREATER(data->model->output_count - 1.0, 1.0),
        .gradient_scale = 1.0,
        .hessian_scale = 1.0,
        .sum_limit = power_of_two(61 - bits_to_count(data->rows)),
        .seed = draw_seed(parameters->seed, DRAW_ROUND),
        .top_rate = goss ? parameters->goss_top_rate : 0.0,
        .keep_rate = goss ? parameters->goss_other_rate / (1.0 - parameters->goss_top_rate)
                          : parameters->subsample,
        .always_keep = INFINITY,
    };

    params.amplification = goss && params.keep_rate < 1.0 ? 1.0 / params.keep_rate : 1.0;
    return params;
}

FitControl fit_control(const Dataset *data, Fit *fit)
{
    const Parameters *parameters = &fit->parameters;
    FitControl control = {
        .round = round_params_of(data, parameters),
        .tree = tree_params_of(data, parameters),
        .min_child_weight = parameters->min_child_weight,
        .draws_features = features_a_tree(data, parameters) < draw_count(data),
        .patience = fit->runs_to_limit ? 0 : parameters->early_stopping_rounds,
        .patience_share = fit->patience_share,
        .least_progress = fit->least_progress,
        .merit_sign = metric_table[parameters->metric].higher_is_better ? 1.0 : -1.0,
    };

    /*
     * Losses are summed as integers. This scale leaves 9 spare bits, so one row's loss is clipped
     * only past 512 times the starting loss of the whole training or validation set.
     */
    fit->start = find_fit_start(data, fit->mask, control.round.losses);
    for (int side = 0; side < SIDE_COUNT; side++) {
        control.weights[side] = fit->start.weights[side];
        control.round.loss_scales[side] =
            scale_within(fit->start.losses[side], 52 - bits_to_count(data->rows));
        control.round.weight_scales[side] = scale_within(fit->start.weights[side], 60);
    }
    return control;
}

/* A tree has the features whose hashes are the smallest, as many as the rate asks for. */
void draw_feature_limits(const Dataset *data, const Fit *fit, int32_t round, uint64_t *limits)
{
    const int32_t trees = fit_trees_a_round(data, fit);
    const int32_t count = draw_count(data);
    uint64_t *draws = ALLOCATE(uint64_t, count);

    for (int32_t tree = 0; tree < trees; tree++) {
        const uint64_t seed =
            tree_seed(draw_seed(fit->parameters.seed, DRAW_TREE), round, trees, tree);

        for (int32_t draw = 0; draw < count; draw++)
            draws[draw] = tree_draw(seed, draw);
        sort_keys(draws, NULL, count);
        limits[tree] = draws[GREATER(features_a_tree(data, &fit->parameters), 1) - 1];
    }
    memory_release(draws);
}

/* Only differences between classes matter, so its mean is 0. Its mean square is 1. */
void draw_direction(const Dataset *data, const Fit *fit, int32_t round, double *direction)
{
    const int32_t count = data->model->output_count;
    const uint64_t seed =
        hash_pair(draw_seed(fit->parameters.seed, DRAW_DIRECTION), (uint64_t)round);
    double sum = 0.0;
    double squares = 0x1p-500;

    for (int32_t k = 0; k < count; k++) {
        direction[k] = hash_fraction(hash_pair(seed, (uint64_t)k));
        sum += direction[k];
    }
    for (int32_t k = 0; k < count; k++) {
        direction[k] -= sum / count;
        squares += direction[k] * direction[k];
    }
    for (int32_t k = 0; k < count; k++)
        direction[k] /= sqrt(squares / count);
}
