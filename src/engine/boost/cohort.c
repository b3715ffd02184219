/*
 * A round grows its trees, and then makes one pass over the rows, which measures the losses and
 * gives the next round's gradients. The device decides when a fit stops, and does nothing more for
 * it. So the host can queue a *spell* of rounds, and only then fetch the scores and the trees.
 */
#include "engine/boost/cohort.h"

#include "engine/boost/dart.h"
#include "engine/data/fit_bins.h"
#include "engine/objective/round_stats.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"

struct Cohort {
    const Dataset *data;
    CohortShape shape;
    Fit *fits[MOST_COHORT_FITS];
    FitControl *controls; /* as last seen */
    Lanes *lanes;         /* one for each shard */
    FitBins *bins;
    TreeGrower *grower;
    Buffers buffers;
    int32_t rounds; /* that have been queued */

    /* DART goes on changing the weights of the best round's trees. */
    double tree_weight;
    double *best_weights;
};

int64_t cohort_bytes(const Dataset *data, const CohortShape *shape)
{
    const int64_t identities = data->group->shards[0].data.rows * (int64_t)sizeof(uint64_t);

    return workspace_bytes(data->group, shape) + shape->fit_count * fit_bins_bytes(data) +
           identities;
}

/* Work on the devices themselves, as here, must be waited for before the cohort's queues go on. */
static void upload(const Cohort *cohort, int32_t rank, void *to, const void *from, int64_t bytes)
{
    const DeviceGroup *group = cohort->data->group;

    group->backend->copy(group->shards[rank].device, to, from, bytes);
}

static void start_scores(const Cohort *cohort, int32_t rank, const ShardView *view, const Fit *fit)
{
    const Dataset *data = cohort->data;
    const DeviceShard *shard = &data->group->shards[rank];
    double *scores = data->base_margin ? ALLOCATE(double, shard->data.rows) : NULL;

    for (int64_t output = 0; output < shard->data.outputs; output++) {
        const double base = fit->start.scores[output];
        if (!scores) {
            data->group->backend->fill_scores(shard->device, view, (int32_t)output, base);
            continue;
        }
        for (int32_t row = 0; row < shard->data.rows; row++)
            scores[row] = base + data->base_margin[output * data->rows + shard->first_row + row];
        upload(cohort, rank, view->fit.scores + output_start(view, output), scores,
               shard->data.rows * (int64_t)sizeof(double));
    }
    memory_release(scores);
}

static void start_shard(const Cohort *cohort, int32_t rank)
{
    const DeviceShard *shard = &cohort->data->group->shards[rank];
    Lanes *lanes = &cohort->lanes[rank];

    /* Making room for the cohort may have moved the shared bins. */
    lanes->first.data = shard->data;
    upload(cohort, rank, lanes->first.fit.control, cohort->controls,
           cohort->shape.fit_count * (int64_t)sizeof(FitControl));
    for (int32_t i = 0; i < cohort->shape.fit_count; i++) {
        const ShardView view = lane_view(lanes, i, 0);

        if (cohort->fits[i]->mask)
            upload(cohort, rank, view.fit.sides, cohort->fits[i]->mask + shard->first_row,
                   shard->data.rows);
        start_scores(cohort, rank, &view, cohort->fits[i]);
    }
}

/* Sends what a fit has drawn for the next spell, and for the pass that ends it. */
static void send_draws(const Cohort *cohort, int32_t index)
{
    const Dataset *data = cohort->data;
    const bool draws_features = cohort->controls[index].draws_features;
    const ShardView *first = &cohort->lanes->first;
    const int64_t count = (int64_t)first->fit.drawn_rounds * first->data.outputs;
    if (!draws_features && !cohort->shape.has_vector_leaves)
        return;

    uint64_t *limits = ALLOCATE(uint64_t, count);
    double *directions = ALLOCATE(double, count);
    for (int32_t i = 0; i < first->fit.drawn_rounds; i++) {
        const int32_t round = cohort->rounds + i;

        if (draws_features && i < cohort->shape.spell_rounds)
            draw_feature_limits(data, cohort->fits[index], round,
                                limits + drawn_round(first, round));
        if (cohort->shape.has_vector_leaves)
            draw_direction(data, cohort->fits[index], round,
                           directions + drawn_round(first, round));
    }
    for (int32_t rank = 0; rank < data->group->count; rank++) {
        const FitState fit = lane_view(&cohort->lanes[rank], index, 0).fit;

        if (draws_features)
            upload(cohort, rank, fit.draw_limits, limits, count * (int64_t)sizeof *limits);
        if (cohort->shape.has_vector_leaves)
            upload(cohort, rank, fit.directions, directions, count * (int64_t)sizeof *directions);
    }
    memory_release(directions);
    memory_release(limits);
}

static void learn_start(Cohort *cohort, int32_t index)
{
    const Dataset *data = cohort->data;
    Fit *fit = cohort->fits[index];

    fit->statistic_count = data->feature_count - data->shared_feature_count;
    fit->statistics = ALLOCATE(Statistic, fit->statistic_count);
    fit_bins_learn(cohort->bins, index, fit->mask,
                   draw_seed(fit->parameters.seed, DRAW_STATISTIC_ORDER), fit->recipes,
                   fit->statistics);
    cohort->controls[index] = fit_control(data, fit);
}

/* The host's part of starting the fits. In a large table each has loops for all the threads. */
static void learn_starts(Cohort *cohort)
{
    if (cohort->shape.fit_count == 1 || threads_for(cohort->data->rows) > 1) {
        for (int32_t i = 0; i < cohort->shape.fit_count; i++)
            learn_start(cohort, i);
        return;
    }
#pragma omp parallel for schedule(dynamic)
    for (int32_t i = 0; i < cohort->shape.fit_count; i++)
        learn_start(cohort, i);
}

Cohort *cohort_create(const Dataset *data, Fit *const *fits, const CohortShape *shape)
{
    DeviceGroup *group = data->group;
    Cohort *cohort = ALLOCATE(Cohort, 1);
    bool samples_rows = false;

    cohort->data = data;
    cohort->shape = *shape;
    cohort->controls = ALLOCATE(FitControl, shape->fit_count);
    cohort->lanes = ALLOCATE(Lanes, group->count);
    memcpy(cohort->fits, fits, (size_t)shape->fit_count * sizeof *fits);
    cohort->bins = fit_bins_create(data, cohort->lanes, shape->fit_count);
    learn_starts(cohort);
    fit_bins_transpose(cohort->bins);

    for (int32_t i = 0; i < shape->fit_count; i++)
        samples_rows |= cohort->controls[i].round.keep_rate < 1.0;
    for (int32_t rank = 0; samples_rows && rank < group->count; rank++)
        cohort->lanes[rank].first.fit.identities = group_upload_rows(
            group, &cohort->buffers, &group->shards[rank], data->identities, sizeof(uint64_t));
    cohort->grower =
        grower_create(group, cohort->lanes, shape, round_stats_bytes(&cohort->controls->round));
    for (int32_t rank = 0; rank < group->count; rank++)
        start_shard(cohort, rank);
    group_wait(group);
    return cohort;
}

void cohort_destroy(Cohort *cohort)
{
    grower_destroy(cohort->grower);
    fit_bins_destroy(cohort->bins);
    group_release(cohort->data->group, &cohort->buffers);
    memory_release(cohort->lanes);
    memory_release(cohort->controls);
    memory_release(cohort->best_weights);
    memory_release(cohort);
}

bool cohort_is_running(const Cohort *cohort)
{
    return cohort->lanes->fit_count > 0;
}

void cohort_advance(Cohort *cohort)
{
    const int32_t first_round = cohort->rounds;
    int32_t end = first_round + cohort->shape.spell_rounds;
    Fit *first = cohort->fits[0];

    for (int32_t i = 0; i < cohort->lanes->fit_count; i++) {
        const int32_t limit = cohort->fits[cohort->lanes->fits[i]]->round_limit;

        end = LESSER(end, GREATER(limit, first_round + 1));
        send_draws(cohort, cohort->lanes->fits[i]);
    }

    /* The first pass finds the scales for the first gradients. */
    if (first_round == 0)
        grower_pass(cohort->grower, (RoundPass){.records = true, .adapts = true});
    if (uses_dart(&first->parameters)) {
        cohort->tree_weight = dart_round(cohort->grower, first);
        cohort->rounds++;
        return;
    }
    if (first_round == 0)
        grower_pass(cohort->grower, (RoundPass){.adapts = true});
    while (cohort->rounds < end) {
        grower_grow_round(cohort->grower, cohort->rounds, cohort->rounds - first_round, 1.0);
        grower_pass(cohort->grower,
                    (RoundPass){.round = ++cohort->rounds, .records = true, .adapts = true});
    }
}

static void weigh_dart_trees(Cohort *cohort, Fit *fit)
{
    for (int32_t tree = fit->tree_count - fit_trees_a_round(cohort->data, fit);
         tree < fit->tree_count; tree++)
        fit->trees[tree].weight = cohort->tree_weight;
    if (fit->best_rounds < fit->rounds)
        return;
    RESERVE(cohort->best_weights, fit->tree_count);
    for (int32_t tree = 0; tree < fit->tree_count; tree++)
        cohort->best_weights[tree] = fit->trees[tree].weight;
}

static void update_fit(Cohort *cohort, int32_t index)
{
    const FitControl *control = &cohort->controls[index];
    Fit *fit = cohort->fits[index];
    const int32_t added = control->rounds - fit->rounds;

    INVARIANT(added >= 1 && added <= cohort->shape.spell_rounds);
    for (int side = 0; side < SIDE_COUNT; side++) {
        RESERVE(fit->history[side], control->rounds);
        for (int32_t round = fit->rounds; round < control->rounds; round++)
            fit->history[side][round] = control->history[round % MOST_SPELL_ROUNDS][side];
    }
    fit->rounds = control->rounds;
    fit->best_rounds = fit->runs_to_limit ? control->rounds : control->best_rounds;
    fit->first_score = control->starting_score;

    if (fit->keeps_model || uses_dart(&fit->parameters)) {
        const int32_t trees = fit->rounds * fit_trees_a_round(cohort->data, fit);

        RESERVE(fit->trees, trees);
        grower_fetch_trees(cohort->grower, index, added, fit->trees + fit->tree_count);
        fit->tree_count = trees;
    }
    if (uses_dart(&fit->parameters))
        weigh_dart_trees(cohort, fit);
}

static void fetch_scores(const Cohort *cohort, int32_t index)
{
    const Dataset *data = cohort->data;
    DeviceGroup *group = data->group;
    Fit *fit = cohort->fits[index];
    double *all = memory_allocate_touched(data->rows, sizeof(double));

    fit->scores = ALLOCATE(double, fit->scored_count * data->model->output_count);
    for (int64_t output = 0; output < data->model->output_count; output++) {
        for (int32_t rank = 0; rank < group->count; rank++) {
            const DeviceShard *shard = &group->shards[rank];
            const ShardView view = lane_view(&cohort->lanes[rank], index, 0);

            if (shard->data.rows > 0)
                group->backend->copy(shard->device, all + shard->first_row,
                                     view.fit.scores + output_start(&view, output),
                                     shard->data.rows * (int64_t)sizeof(double));
        }
        group_wait(group);
        for (int64_t i = 0; i < fit->scored_count; i++)
            fit->scores[output * fit->scored_count + i] =
                all[fit->scored_rows ? fit->scored_rows[i] : i];
    }
    memory_release(all);
}

static Fit *end_fit(const Cohort *cohort, int32_t index)
{
    Fit *fit = cohort->fits[index];
    const int32_t best_trees = fit_model_trees(cohort->data, fit);

    for (int32_t tree = 0; cohort->best_weights && tree < best_trees; tree++)
        fit->trees[tree].weight = cohort->best_weights[tree];
    if (fit->scored_count > 0)
        fetch_scores(cohort, index);
    if (!fit->keeps_model)
        fit_discard_model(fit);
    return fit;
}

int32_t cohort_collect(Cohort *cohort, Progress *progress, Fit **ended)
{
    Lanes *lanes = cohort->lanes;
    int32_t running = 0;
    int32_t ended_count = 0;

    grower_wait(cohort->grower, cohort->controls);
    for (int32_t i = 0; i < lanes->fit_count; i++) {
        const int32_t index = lanes->fits[i];
        Fit *fit = cohort->fits[index];

        progress->round += cohort->controls[index].rounds - fit->rounds;
        update_fit(cohort, index);

        const double held_out = fit->history[SIDE_HELD_OUT][fit->rounds - 1];
        progress->loss = isnan(held_out) ? fit->history[SIDE_TRAINING][fit->rounds - 1] : held_out;
        if (cohort->controls[index].has_stopped || fit->rounds >= fit->round_limit)
            ended[ended_count++] = end_fit(cohort, index);
        else
            lanes->fits[running++] = (uint8_t)index;
    }
    lanes->fit_count = running;
    return ended_count;
}
