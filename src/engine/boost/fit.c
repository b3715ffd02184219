/*
 * A round makes one pass over the rows, which gives their gradients and measures the losses, and
 * then grows a tree for each output. The host reads the losses only when the trees come back, so
 * it learns a round late that it is time to stop, and the last round's trees are never used.
 *
 * A fit reads the Dataset and changes none of it. All that it owns on the devices is in its views.
 */
#include "engine/boost/fit.h"

#include "engine/data/fit_bins.h"
#include "engine/objective/round_stats.h"
#include "engine/support/exact_sum.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/tree/split.h"

/* Each tree that DART drops costs two walks over the rows. */
#define MOST_DROPPED_ROUNDS 50

typedef struct Booster {
    const Dataset *data;
    const Parameters *parameters;
    double least_progress;
    int32_t last_progress; /* the round that patience is counted from */
    Progress *progress;
    Fit *fit;
    ShardView *views; /* one a shard */
    Buffers buffers;
    TreeGrower *grower;
    RoundParams round;
    TreeParams tree;
    double *best_weights; /* DART goes on changing the weights of the best round's trees */
} Booster;

static void set_round_params(Booster *booster, const uint8_t *mask)
{
    const Dataset *data = booster->data;
    const Parameters *parameters = booster->parameters;
    const Objective objective = data->model->objective;
    const double parameter = data->model->objective_parameter;
    const int row_bits = bits_to_count(data->rows);
    const bool goss = parameters->sampling == SAMPLING_GOSS;
    RoundParams *params = &booster->round;

    *params = (RoundParams){
        .losses = {loss_of(objective, objective_table[objective].metric, parameter),
                   loss_of(objective, (Metric)parameters->metric, parameter)},
        .leaf_rule = objective_table[objective].leaves,
        .leaf_quantile = leaf_quantile(data->model),
        .ndcg_at = parameters->ndcg_at,
        .class_damping = data->model->output_count / GREATER(data->model->output_count - 1.0, 1.0),
        .gradient_scale = 1.0,
        .hessian_scale = 1.0,
        .sum_limit = power_of_two(61 - row_bits),
        .keep_rate = goss ? parameters->goss_other_rate / (1.0 - parameters->goss_top_rate)
                          : parameters->subsample,
        .always_keep = INFINITY,
    };
    params->amplification = goss && params->keep_rate < 1.0 ? 1.0 / params->keep_rate : 1.0;

    /*
     * Losses are summed as integers. This scale leaves 9 spare bits, so one row's loss is clipped
     * only past 512 times the starting loss of the whole training or validation set.
     */
    const FitStart *start = &booster->fit->start;
    booster->fit->start = find_fit_start(data, mask, params->losses);
    for (int side = 0; side < SIDE_COUNT; side++) {
        params->loss_scales[side] = scale_within(start->losses[side], 52 - row_bits);
        params->weight_scales[side] = scale_within(start->weights[side], 60);
    }
}

static void set_tree_params(Booster *booster)
{
    const Dataset *data = booster->data;
    TreeParams *params = &booster->tree;

    *params = tree_params_from(booster->parameters);
    params->has_interactions = data->job->header.has_interactions;
    params->draw_count = data->features[data->feature_count - 1].draw + 1;
    for (int32_t feature = 0; feature < data->feature_count; feature++)
        params->plain_gain &= data->features[feature].monotone == 0;

    /* Memory and steps are planned for the largest tree, so it pays to know how small that is. */
    const int64_t by_depth = INT64_C(1) << LESSER(params->max_depth, 30);
    const int64_t by_rows = booster->fit->start.rows[SIDE_TRAINING] / (int64_t)params->min_rows;
    params->max_leaves = (int32_t)GREATER(LESSER(params->max_leaves, LESSER(by_depth, by_rows)), 2);
}

static void start_scores(const Booster *booster, const DeviceShard *shard, const ShardView *view)
{
    const Dataset *data = booster->data;
    const Backend *backend = data->group->backend;
    double *scores = data->base_margin ? ALLOCATE(double, shard->data.rows) : NULL;

    for (int64_t output = 0; output < shard->data.outputs; output++) {
        const double base = booster->fit->start.scores[output];
        if (!scores) {
            backend->fill_scores(shard->device, view, (int32_t)output, base);
            continue;
        }
        for (int32_t row = 0; row < shard->data.rows; row++)
            scores[row] = base + data->base_margin[output * data->rows + shard->first_row + row];
        backend->copy(shard->device, view->fit.scores + output_start(view, output), scores,
                      shard->data.rows * (int64_t)sizeof(double));
    }
    memory_release(scores);
}

static void allocate_state(Booster *booster, DeviceShard *shard, ShardView *view,
                           const uint8_t *mask)
{
    const Dataset *data = booster->data;
    const uint64_t *identities = booster->round.keep_rate < 1.0 ? data->identities : NULL;
    const int64_t scores = output_start(view, shard->data.outputs);
    DeviceGroup *group = data->group;
    Buffers *buffers = &booster->buffers;
    FitState *state = &view->fit;

    state->scores = group_allocate(group, buffers, shard, scores * (int64_t)sizeof(double));
    state->gradients = group_allocate(group, buffers, shard, scores * (int64_t)sizeof(uint32_t));
    state->wide = group_allocate(group, buffers, shard, scores * (int64_t)sizeof(WideGradient));
    state->stats = group_allocate_zeroed(group, buffers, shard, sizeof(RoundStats));
    state->sides = group_upload_rows(group, buffers, shard, mask, 1);
    state->identities = group_upload_rows(group, buffers, shard, identities, sizeof(uint64_t));
    if (data->queries.count > 0) {
        state->top_rows = group_allocate(group, buffers, shard, shard->data.rows * INT64_C(4));
        state->ranks = group_allocate(group, buffers, shard, shard->data.rows);
    }
}

static void prepare_shards(Booster *booster, const uint8_t *mask)
{
    DeviceGroup *group = booster->data->group;
    ShardView *views = booster->views;

    for (int32_t rank = 0; rank < group->count; rank++) {
        views[rank].data = group->shards[rank].data;
        allocate_state(booster, &group->shards[rank], &views[rank], mask);
    }
    booster->grower = grower_create(group, views, &booster->tree, booster->data->model->objective);

    /* Making room for all that may have moved the shared bins. */
    for (int32_t rank = 0; rank < group->count; rank++) {
        views[rank].data = group->shards[rank].data;
        start_scores(booster, &group->shards[rank], &views[rank]);
    }
}

/* The features whose hashes are the smallest, as many as the rate asks for. */
static uint64_t tree_draw_limit(const TreeParams *params, double rate)
{
    const int32_t wanted = (int32_t)(rate * params->draw_count + 0.5);
    if (wanted >= params->draw_count)
        return UINT64_MAX;

    uint64_t *draws = ALLOCATE(uint64_t, params->draw_count);
    for (int32_t draw = 0; draw < params->draw_count; draw++)
        draws[draw] = tree_draw(params->seed, draw);
    sort_keys(draws, NULL, params->draw_count);

    const uint64_t limit = draws[GREATER(wanted, 1) - 1];
    memory_release(draws);
    return limit;
}

static void grow_round(Booster *booster, double weight)
{
    const Parameters *parameters = booster->parameters;
    TreeParams *params = &booster->tree;
    Fit *fit = booster->fit;

    params->gradient_unit = 1.0 / booster->round.gradient_scale;
    params->hessian_unit = 1.0 / booster->round.hessian_scale;
    params->min_hessian = GREATER(parameters->min_child_weight, params->hessian_unit);
    for (params->output = 0; params->output < booster->data->model->output_count;
         params->output++) {
        params->seed = hash_pair(draw_seed(parameters->seed, DRAW_TREE), (uint64_t)fit->tree_count);
        params->tree_draw_limit = tree_draw_limit(params, parameters->colsample_bytree);
        RESERVE(fit->trees, fit->tree_count + 1);
        fit->trees[fit->tree_count++] =
            grower_grow(booster->grower, &booster->round, params, weight);
    }
}

static const RoundStats *measure_now(Booster *booster)
{
    const RoundStats *stats = grower_measure(booster->grower, &booster->round);
    grower_wait(booster->grower);
    return stats;
}

static void adapt(Booster *booster, const RoundStats *stats)
{
    adapt_scales(&booster->round, stats, booster->parameters,
                 booster->data->group->shards[0].data.cell_words);
}

/* Notes the metrics of the model with this many rounds. False if it is time to stop. */
static bool record(Booster *booster, const RoundStats *stats, int32_t rounds)
{
    const int32_t patience = booster->parameters->early_stopping_rounds;
    Fit *fit = booster->fit;
    if (rounds == fit->rounds)
        return true;

    fit->rounds = rounds;
    for (int side = 0; side < SIDE_COUNT; side++) {
        RESERVE(fit->history[side], rounds);
        fit->history[side][rounds - 1] =
            round_metric(stats, &booster->round, (Side)side, fit->start.weights[side]);
    }

    const double *held_out = fit->history[SIDE_HELD_OUT];
    const bool judged = !isnan(held_out[rounds - 1]);
    booster->progress->round++;
    booster->progress->loss = fit->history[judged ? SIDE_HELD_OUT : SIDE_TRAINING][rounds - 1];

    const double sign = metric_table[booster->parameters->metric].higher_is_better ? 1.0 : -1.0;
    const double merit = sign * held_out[rounds - 1];
    if (rounds == 1 || !judged || merit > sign * held_out[fit->best_rounds - 1])
        fit->best_rounds = rounds;
    if (rounds == 1 || !judged ||
        merit > sign * held_out[booster->last_progress - 1] + booster->least_progress * held_out[0])
        booster->last_progress = rounds;
    return patience == 0 || rounds - booster->last_progress < patience;
}

/* A round's gradient pass also measures the rounds before it, so measuring costs no wait. */
static bool boost_round(Booster *booster, int32_t round)
{
    const RoundStats *stats = grower_measure(booster->grower, &booster->round);

    grow_round(booster, 1.0);
    adapt(booster, stats);
    return record(booster, stats, round);
}

static void scale_round(Booster *booster, int32_t round, double added, double kept)
{
    const int32_t outputs = booster->data->model->output_count;

    for (int32_t output = 0; output < outputs; output++) {
        GrownTree *tree = &booster->fit->trees[round * outputs + output];
        grower_apply(booster->grower, tree, tree->weight * added);
        tree->weight *= kept;
    }
}

/*
 * The new trees are grown without some earlier ones, and then both are scaled to add up to one
 * round's worth.
 */
static bool dart_round(Booster *booster, int32_t round)
{
    const Parameters *parameters = booster->parameters;
    const uint64_t seed = hash_pair(draw_seed(parameters->seed, DRAW_DROP), (uint64_t)round);
    const double rate = LESSER(parameters->dart_drop_rate, MOST_DROPPED_ROUNDS / (round + 1.0));
    Fit *fit = booster->fit;
    int32_t *dropped = ALLOCATE(int32_t, round);
    int32_t count = 0;

    for (int32_t earlier = 0; earlier < round; earlier++)
        if (hash_fraction(hash_pair(seed, (uint64_t)earlier)) < rate)
            dropped[count++] = earlier;

    const double share = count > 0 ? 1.0 / (count + parameters->learning_rate) : 1.0;
    for (int32_t i = 0; i < count; i++)
        scale_round(booster, dropped[i], -1.0, 1.0);
    adapt(booster, measure_now(booster));
    grower_measure(booster->grower, &booster->round);
    grow_round(booster, share);
    for (int32_t i = 0; i < count; i++)
        scale_round(booster, dropped[i], count * share, count * share);
    memory_release(dropped);

    const bool goes_on = record(booster, measure_now(booster), round + 1);
    if (fit->best_rounds == round + 1) {
        RESERVE(booster->best_weights, fit->tree_count);
        for (int32_t tree = 0; tree < fit->tree_count; tree++)
            booster->best_weights[tree] = fit->trees[tree].weight;
    }
    return goes_on;
}

static void boost(void *context)
{
    Booster *booster = context;
    const Parameters *parameters = booster->parameters;
    const RoundStats *stats = measure_now(booster);
    Fit *fit = booster->fit;
    bool goes_on = true;

    fit->first_score =
        round_metric(stats, &booster->round, SIDE_HELD_OUT, fit->start.weights[SIDE_HELD_OUT]);
    adapt(booster, stats);
    for (int32_t round = 0; goes_on && round < parameters->n_estimators; round++) {
        booster->round.seed = hash_pair(draw_seed(parameters->seed, DRAW_ROUND), (uint64_t)round);
        goes_on = parameters->dart_drop_rate > 0.0 ? dart_round(booster, round)
                                                   : boost_round(booster, round);
    }
    if (goes_on)
        record(booster, measure_now(booster), parameters->n_estimators);

    const int32_t best_trees = fit->best_rounds * booster->data->model->output_count;
    for (int32_t tree = 0; booster->best_weights && tree < best_trees; tree++)
        fit->trees[tree].weight = booster->best_weights[tree];
}

Fit *fit_create(const Dataset *data, const Parameters *parameters, const uint8_t *mask,
                double least_progress, Progress *progress)
{
    Booster booster = {.data = data,
                       .parameters = parameters,
                       .least_progress = least_progress,
                       .progress = progress,
                       .fit = ALLOCATE(Fit, 1)};
    Fit *fit = booster.fit;

    fit->statistic_count = data->feature_count - data->shared_feature_count;
    fit->statistics = ALLOCATE(Statistic, fit->statistic_count);
    booster.views = ALLOCATE(ShardView, data->group->count);

    /* The devices lay out their bins while the host sums the labels. */
    FitBins *bins =
        fit_bins_create(data, booster.views, mask,
                        draw_seed(parameters->seed, DRAW_STATISTIC_ORDER), fit->statistics);
    set_round_params(&booster, mask);
    set_tree_params(&booster);
    prepare_shards(&booster, mask);
    data->group->backend->drive(boost, &booster);
    INVARIANT(fit->best_rounds >= 1 &&
              fit->best_rounds * data->model->output_count <= fit->tree_count);

    grower_destroy(booster.grower);
    fit_bins_destroy(bins);
    group_release(data->group, &booster.buffers);
    memory_release(booster.views);
    memory_release(booster.best_weights);
    return booster.fit;
}

void fit_discard_model(Fit *fit)
{
    for (int32_t tree = 0; tree < fit->tree_count; tree++)
        memory_release(fit->trees[tree].nodes);
    memory_release(fit->trees);
    for (int32_t i = 0; i < fit->statistic_count; i++)
        memory_release(fit->statistics[i].values);
    memory_release(fit->statistics);
    fit->trees = NULL;
    fit->statistics = NULL;
    fit->tree_count = fit->statistic_count = 0;
}

void fit_destroy(Fit *fit)
{
    fit_discard_model(fit);
    memory_release(fit->history[SIDE_TRAINING]);
    memory_release(fit->history[SIDE_HELD_OUT]);
    memory_release(fit);
}
