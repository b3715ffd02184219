#include "engine/boost/fit.h"

#include "engine/data/features.h"
#include "engine/objective/round_stats.h"
#include "engine/support/exact_sum.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/tree/split.h"

/* Each tree that DART drops costs two walks over the rows. */
#define MOST_DROPPED_ROUNDS 50

typedef struct Booster {
    Dataset *data;
    const Parameters *parameters;
    double least_progress;
    int32_t last_progress; /* the round that patience is counted from */
    Progress *progress;
    Fit *fit;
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
    const int row_bits = bits_to_count(data->rows);
    const bool goss = parameters->sampling == SAMPLING_GOSS;
    RoundParams *params = &booster->round;

    *params = (RoundParams){
        .objective = objective,
        .metrics = {objective_table[objective].metric, (Metric)parameters->metric},
        .parameter = data->model->objective_parameter,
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

    /* One row may then take 512 times the whole side's first loss before it is clipped. */
    const FitStart *start = &booster->fit->start;
    booster->fit->start = find_fit_start(data, mask, params->metrics);
    for (int side = 0; side < SIDE_COUNT; side++)
        params->loss_scales[side] = scale_within(start->losses[side], 52 - row_bits);
    params->weight_scale =
        scale_within(start->weights[SIDE_TRAINING] + start->weights[SIDE_HELD_OUT], 60);
}

static void set_tree_params(Booster *booster)
{
    const Dataset *data = booster->data;
    const Parameters *parameters = booster->parameters;
    const int32_t depth = parameters->max_depth > 0 ? parameters->max_depth : MAX_DEPTH;
    const int64_t min_rows = GREATER(parameters->min_samples_leaf, 1);
    int64_t leaves = parameters->max_leaves > 0 ? parameters->max_leaves : MAX_LEAVES;
    bool monotone = false;

    leaves = LESSER(leaves, INT64_C(1) << LESSER(depth, 30));
    leaves = LESSER(leaves, booster->fit->start.rows[SIDE_TRAINING] / min_rows);
    for (int32_t feature = 0; feature < data->feature_count; feature++)
        monotone |= data->features[feature].monotone != 0;

    booster->tree = (TreeParams){
        .grower = (Grower)parameters->grower,
        .max_depth = depth,
        .max_leaves = (int32_t)GREATER(leaves, 2),
        .min_rows = (double)min_rows,
        .min_gain = parameters->min_split_gain,
        .lambda = parameters->reg_lambda,
        .alpha = parameters->reg_alpha,
        .max_step = parameters->max_delta_step > 0.0 ? parameters->max_delta_step : INFINITY,
        .learning_rate = parameters->learning_rate,
        .plain_gain = !monotone && parameters->reg_alpha == 0.0 && parameters->max_delta_step == 0,
        .has_interactions = data->job->header.has_interactions,
        .draw_count = data->model->feature_count - data->first_model_feature,
        .node_rate = parameters->colsample_bynode,
        .thresholds = parameters->random_thresholds,
    };
}

static void start_scores(const Booster *booster, const DeviceShard *member)
{
    const Dataset *data = booster->data;
    const Backend *backend = data->group->backend;
    const Shard *shard = &member->shard;
    double *scores = data->base_margin ? ALLOCATE(double, shard->rows) : NULL;

    for (int64_t output = 0; output < shard->outputs; output++) {
        const double base = booster->fit->start.scores[output];
        if (!scores) {
            backend->fill_scores(member->device, shard, (int32_t)output, base);
            continue;
        }
        for (int32_t row = 0; row < shard->rows; row++)
            scores[row] = base + data->base_margin[output * data->rows + member->first_row + row];
        backend->copy(member->device, shard->scores + output_start(shard, output), scores,
                      shard->rows * (int64_t)sizeof(double));
    }
    memory_release(scores);
}

static void equip_shards(Booster *booster, const uint8_t *mask)
{
    Dataset *data = booster->data;
    const uint64_t *identities = booster->round.keep_rate < 1.0 ? data->identities : NULL;

    booster->grower = grower_create(data->group, &booster->tree, data->model->objective);
    FOR_SHARDS (member, data->group) {
        Shard *shard = &member->shard;
        shard->held_out = group_upload_rows(data->group, &booster->buffers, member, mask, 1);
        shard->identities =
            group_upload_rows(data->group, &booster->buffers, member, identities, 8);
        start_scores(booster, member);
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
                 booster->data->group->members[0].shard.cell_words);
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

/* The new trees are grown without some earlier ones, and then share the stage with them. */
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

    fit->first_loss =
        round_metric(stats, &booster->round, SIDE_TRAINING, fit->start.weights[SIDE_TRAINING]);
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

Fit *fit_create(Dataset *data, const Parameters *parameters, const uint8_t *mask,
                double least_progress, Progress *progress)
{
    Booster booster = {.data = data,
                       .parameters = parameters,
                       .least_progress = least_progress,
                       .progress = progress,
                       .fit = ALLOCATE(Fit, 1)};

    /* The devices lay out their bins while the host sums the labels. */
    prepare_features(data, mask, draw_seed(parameters->seed, DRAW_STATISTIC_ORDER));
    set_round_params(&booster, mask);
    set_tree_params(&booster);
    equip_shards(&booster, mask);
    data->group->backend->drive(boost, &booster);
    grower_destroy(booster.grower);
    group_release(data->group, &booster.buffers);
    memory_release(booster.best_weights);
    return booster.fit;
}

void fit_destroy(Fit *fit)
{
    for (int32_t tree = 0; tree < fit->tree_count; tree++)
        memory_release(fit->trees[tree].nodes);
    memory_release(fit->trees);
    memory_release(fit->history[SIDE_TRAINING]);
    memory_release(fit->history[SIDE_HELD_OUT]);
    memory_release(fit);
}
