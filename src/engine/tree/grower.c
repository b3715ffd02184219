#include "engine/tree/grower.h"

#include "engine/device/collective.h"
#include "engine/support/clock.h"
#include "engine/support/memory.h"
#include "engine/tree/renewal.h"

#define MAX_STEPS MAX_DEPTH

/* Lets a leafwise tree catch up after steps in which too few leaves could be split. */
#define SPARE_STEPS 2

struct TreeGrower {
    DeviceGroup *group;
    Buffers buffers;
    Collective collective;
    bool renews_leaves;
    bool defers_leaves; /* a row's gradient needs no score but its own, so one pass can do both */
    double pending_leaf_weight; /* of the last tree's leaf values, while the scores lack them */
    Shard bare[MAX_SHARDS];     /* the shards as they were, so that none keeps a freed pointer */

    /* The host cannot see how a tree grows, so it queues the steps of the largest that could. */
    GrowStep steps[MAX_STEPS];
    int32_t step_count;
    int32_t max_leaves;
    int32_t max_batch;
    int32_t max_entries;

    /* Pinned, for what the coordinator sends back. */
    RoundStats *stats;
    GrownNode *nodes;
};

static void schedule_steps(TreeGrower *grower, const TreeParams *shape)
{
    const bool leafwise = shape->grower == GROWER_LEAFWISE;
    int32_t leaves = 1;
    int32_t batch = 1;
    int32_t spare = SPARE_STEPS;
    GrowStep *step;

    do {
        step = &grower->steps[grower->step_count];
        *step = (GrowStep){grower->step_count++, leaves, batch, false};
        grower->max_entries = GREATER(grower->max_entries, batch);

        batch = LESSER(batch_limit(shape->grower, leaves, INT32_MAX), shape->max_leaves / 2);
        leaves = LESSER(leaves + batch, shape->max_leaves);
        grower->max_batch = GREATER(grower->max_batch, batch);
        step->is_last = grower->step_count == (leafwise ? MAX_STEPS : shape->max_depth) ||
                        (leafwise && leaves == shape->max_leaves && spare-- == 0);
    } while (!step->is_last);
    grower->max_leaves = shape->max_leaves;
}

static int64_t plan_bytes(const TreeGrower *grower, int32_t leaves)
{
    return (int64_t)(sizeof(Plan) + grower->max_batch * sizeof(BatchEntry) +
                     leaves * sizeof(Route));
}

static int64_t length_bytes(const TreeGrower *grower)
{
    return (int64_t)grower->step_count * grower->max_batch * (int64_t)sizeof(int32_t);
}

static int64_t digit_bytes(const TreeGrower *grower)
{
    return (int64_t)grower->max_leaves * RENEWAL_DIGITS * (int64_t)sizeof(int64_t);
}

static int64_t node_bytes(const TreeGrower *grower)
{
    return (2 * (int64_t)grower->max_leaves - 1) * (int64_t)sizeof(GrownNode);
}

static int64_t histogram_bytes(const TreeGrower *grower, int32_t count)
{
    return count * grower->group->members[0].shard.histogram_words * (int64_t)sizeof(int64_t);
}

#define ITEMS(array, count)                                            \
    ((array) = group_allocate(grower->group, &grower->buffers, member, \
                              (int64_t)(count) * (int64_t)sizeof *(array)))
#define ZEROED(array, bytes) \
    ((array) = group_allocate_zeroed(grower->group, &grower->buffers, member, (bytes)))

static void equip_shard(TreeGrower *grower, DeviceShard *member, int64_t all_rows)
{
    Shard *shard = &member->shard;
    const int64_t scores = output_start(shard, shard->outputs);

    grower->bare[member - grower->group->members] = *shard;
    ITEMS(shard->scores, scores);
    ITEMS(shard->gradients, scores);
    ITEMS(shard->wide, scores);
    ZEROED(shard->stats, sizeof(RoundStats));
    ITEMS(shard->leaf_of_row, padded_rows(shard));

    /* The coordinator places the lists by their lengths over all shards: at most half the rows. */
    ITEMS(shard->listed, all_rows / 2);
    shard->max_batch = grower->max_batch;
    ZEROED(shard->list_lengths, length_bytes(grower));
    ZEROED(shard->fresh, histogram_bytes(grower, grower->max_entries));
    ZEROED(shard->plan, plan_bytes(grower, grower->max_leaves));
    shard->batch = (BatchEntry *)(shard->plan + 1);
    shard->routes = (Route *)(shard->batch + grower->max_batch);
    ZEROED(shard->leaf_values, grower->max_leaves * (int64_t)sizeof(double));
    ZEROED(shard->nodes, node_bytes(grower));
    if (grower->renews_leaves) {
        ZEROED(shard->digits, digit_bytes(grower));
        ZEROED(shard->selections, grower->max_leaves * (int64_t)sizeof(Selection));
    }
}

static void equip_coordinator(TreeGrower *grower, Grower kind)
{
    DeviceShard *member = grower->group->members;
    Shard *shard = &member->shard;

    ITEMS(shard->histograms,
          grower->steps[grower->step_count - 1].max_leaves * shard->histogram_words);
    ITEMS(shard->leaves, grower->max_leaves);
    ITEMS(shard->candidates, 2 * (int64_t)grower->max_entries * shard->feature_count);
    if (kind == GROWER_OBLIVIOUS) {
        ITEMS(shard->level_gains, (int64_t)shard->feature_count * LEVEL_PARTS * CHOICES);
        ITEMS(shard->level_order, (int64_t)shard->feature_count * BIN_LIMIT);
    }
}

TreeGrower *grower_create(DeviceGroup *group, const TreeParams *shape, Objective objective)
{
    TreeGrower *grower = ALLOCATE(TreeGrower, 1);
    const DeviceShard *last = &group->members[group->count - 1];

    grower->group = group;
    grower->renews_leaves = objective_table[objective].renews_leaves;
    grower->defers_leaves = last->shard.outputs == 1 && objective != OBJECTIVE_LAMBDARANK;
    schedule_steps(grower, shape);
    FOR_SHARDS (member, group)
        equip_shard(grower, member, last->first_row + last->shard.rows);
    equip_coordinator(grower, shape->grower);

    const int64_t others = GREATER((int64_t)sizeof(RoundStats), digit_bytes(grower));
    grower->collective = collective_open(
        group, &grower->buffers, GREATER(histogram_bytes(grower, grower->max_entries), others));
    grower->stats = group_allocate_pinned(group, &grower->buffers, sizeof(RoundStats));
    grower->nodes = group_allocate_pinned(group, &grower->buffers, node_bytes(grower));
    return grower;
}

void grower_destroy(TreeGrower *grower)
{
    group_release(grower->group, &grower->buffers);
    FOR_SHARDS (member, grower->group) {
        Shard *bare = &grower->bare[member - grower->group->members];
        bare->bins = member->shard.bins;
        member->shard = *bare;
    }
    memory_release(grower);
}

const RoundStats *grower_measure(TreeGrower *grower, const RoundParams *params)
{
    const Backend *backend = grower->group->backend;
    const DeviceShard *coordinator = grower->group->members;
    const int64_t bytes = params->metrics[SIDE_HELD_OUT] == METRIC_AUC ? sizeof(RoundStats)
                                                                       : offsetof(RoundStats, auc);
    RoundParams with_pending = *params;

    with_pending.pending_leaf_weight = grower->pending_leaf_weight;
    grower->pending_leaf_weight = 0.0;
    FOR_SHARDS (member, grower->group) {
        if (params->objective == OBJECTIVE_LAMBDARANK)
            backend->rank_queries(member->device, &member->shard, params);
        backend->compute_gradients(member->device, &member->shard, &with_pending);
    }
    collective_reduce(&grower->collective, SHARD_BUFFER(stats), bytes);
    backend->copy(coordinator->device, grower->stats, coordinator->shard.stats, bytes);
    backend->zero(coordinator->device, coordinator->shard.stats, bytes);
    return grower->stats;
}

void grower_wait(TreeGrower *grower)
{
    DeviceGroup *group = grower->group;
    const double start = clock_now();

    group->backend->wait(group->members[0].device);
    group->traffic.seconds_waited += clock_now() - start;
    group->traffic.host_waits++;
}

static void take_step(TreeGrower *grower, const TreeParams *params, GrowStep step)
{
    const Backend *backend = grower->group->backend;
    const DeviceShard *coordinator = grower->group->members;

    FOR_SHARDS (member, grower->group)
        backend->build_histograms(member->device, &member->shard, params->output, step);
    collective_reduce(&grower->collective, SHARD_BUFFER(fresh),
                      histogram_bytes(grower, step.max_entries));
    backend->plan_step(coordinator->device, &coordinator->shard, params, step);
    collective_broadcast(&grower->collective, SHARD_BUFFER(plan),
                         plan_bytes(grower, step.max_leaves));
    FOR_SHARDS (member, grower->group)
        backend->route_rows(member->device, &member->shard, params->output, step);
}

static void renew_leaves(TreeGrower *grower, const RoundParams *round, const TreeParams *params)
{
    const Backend *backend = grower->group->backend;
    const DeviceShard *coordinator = grower->group->members;

    for (int pass = 0; pass < renewal_passes(round->objective); pass++) {
        if (pass > 0)
            collective_broadcast(&grower->collective, SHARD_BUFFER(selections),
                                 grower->max_leaves * (int64_t)sizeof(Selection));
        FOR_SHARDS (member, grower->group)
            backend->count_residuals(member->device, &member->shard, round, pass);
        collective_reduce(&grower->collective, SHARD_BUFFER(digits), digit_bytes(grower));
        backend->renew_leaves(coordinator->device, &coordinator->shard, round, params, pass);
        backend->zero(coordinator->device, coordinator->shard.digits, digit_bytes(grower));
    }
}

static void add_pending_leaves(TreeGrower *grower, int32_t output)
{
    if (grower->pending_leaf_weight != 0.0)
        FOR_SHARDS (member, grower->group)
            grower->group->backend->add_leaf_values(member->device, &member->shard, output,
                                                    grower->pending_leaf_weight);
    grower->pending_leaf_weight = 0.0;
}

GrownTree grower_grow(TreeGrower *grower, const RoundParams *round, const TreeParams *params,
                      double weight)
{
    const Backend *backend = grower->group->backend;
    const DeviceShard *coordinator = grower->group->members;
    GrownTree tree = {.output = params->output, .node_count = 1, .weight = weight};

    for (int32_t step = 0; step < grower->step_count; step++)
        take_step(grower, params, grower->steps[step]);
    if (grower->renews_leaves)
        renew_leaves(grower, round, params);
    else
        backend->finish_leaves(coordinator->device, &coordinator->shard, params);

    collective_broadcast(&grower->collective, SHARD_BUFFER(leaf_values),
                         grower->max_leaves * (int64_t)sizeof(double));
    backend->copy(coordinator->device, grower->nodes, coordinator->shard.nodes, node_bytes(grower));
    grower->pending_leaf_weight = weight;
    if (!grower->defers_leaves)
        add_pending_leaves(grower, params->output);
    FOR_SHARDS (member, grower->group)
        backend->zero(member->device, member->shard.list_lengths, length_bytes(grower));
    grower_wait(grower);

    for (int32_t node = 0; node < tree.node_count; node++)
        tree.node_count =
            GREATER(tree.node_count, grower->nodes[node].left + 2 * (grower->nodes[node].left > 0));
    tree.nodes = ALLOCATE(GrownNode, tree.node_count);
    memcpy(tree.nodes, grower->nodes, (size_t)tree.node_count * sizeof(GrownNode));
    return tree;
}

void grower_apply(TreeGrower *grower, const GrownTree *tree, double factor)
{
    const Backend *backend = grower->group->backend;

    add_pending_leaves(grower, 0);
    FOR_SHARDS (member, grower->group) {
        backend->copy(member->device, member->shard.nodes, tree->nodes,
                      tree->node_count * (int64_t)sizeof(GrownNode));
        backend->add_tree(member->device, &member->shard, tree->output, factor);
    }
}
