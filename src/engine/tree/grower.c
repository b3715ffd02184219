/*
 * A tree grows in steps, and each step splits a batch of leaves:
 *
 *  1. Every shard builds the histograms of the rows that the last step listed.
 *  2. They are summed on the coordinator, which searches the splits and plans the batch.
 *  3. Every shard gets the plan, moves rows to their new leaves, and lists them.
 *
 * All of it is queued on the devices without the host's seeing any result. The host waits once,
 * for the finished tree's nodes.
 */
#include "engine/tree/grower.h"

#include "engine/device/collective.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/tree/renewal.h"

#define MAX_STEPS MAX_DEPTH

/* Lets a leafwise tree catch up after steps in which too few leaves could be split. */
#define SPARE_STEPS 2

struct TreeGrower {
    DeviceGroup *group;
    ShardView *views;
    Buffers buffers;
    Collective collective;
    bool renews_leaves;
    bool defers_leaves; /* a row's gradient needs no score but its own, so one pass can do both */
    double pending_leaf_weight; /* of the last tree's leaf values, while the scores lack them */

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
    return count * grower->group->shards[0].data.histogram_words * (int64_t)sizeof(int64_t);
}

#define ITEMS(array, count)                                           \
    ((array) = group_allocate(grower->group, &grower->buffers, shard, \
                              (int64_t)(count) * (int64_t)sizeof *(array)))
#define ZEROED(array, bytes) \
    ((array) = group_allocate_zeroed(grower->group, &grower->buffers, shard, (bytes)))

/* The fit's view of a shard. */
#define VIEW(shard) (&grower->views[(shard)-grower->group->shards])

static void allocate_workspace(TreeGrower *grower, DeviceShard *shard, int64_t all_rows)
{
    TreeWorkspace *tree = &VIEW(shard)->tree;

    ITEMS(tree->leaf_of_row, padded_rows(VIEW(shard)));
    /* The coordinator places the lists by their lengths over all shards: at most half the rows. */
    ITEMS(tree->listed, all_rows / 2);
    tree->max_batch = grower->max_batch;
    ZEROED(tree->list_lengths, length_bytes(grower));
    ZEROED(tree->fresh, histogram_bytes(grower, grower->max_entries));
    ZEROED(tree->plan, plan_bytes(grower, grower->max_leaves));
    tree->batch = (BatchEntry *)(tree->plan + 1);
    tree->routes = (Route *)(tree->batch + grower->max_batch);
    ZEROED(tree->leaf_values, grower->max_leaves * (int64_t)sizeof(double));
    ZEROED(tree->nodes, node_bytes(grower));
    if (grower->renews_leaves) {
        ZEROED(tree->digits, digit_bytes(grower));
        ZEROED(tree->selections, grower->max_leaves * (int64_t)sizeof(Selection));
    }
}

static void allocate_search(TreeGrower *grower, Grower kind)
{
    DeviceShard *shard = grower->group->shards;
    TreeWorkspace *tree = &VIEW(shard)->tree;
    const int64_t features = shard->data.feature_count;

    ITEMS(tree->histograms,
          grower->steps[grower->step_count - 1].max_leaves * shard->data.histogram_words);
    ITEMS(tree->leaves, grower->max_leaves);
    ITEMS(tree->candidates, 2 * features * grower->max_entries);
    if (kind == GROWER_OBLIVIOUS) {
        ITEMS(tree->level_gains, features * LEVEL_PARTS * CHOICES);
        ITEMS(tree->level_order, features * BIN_LIMIT);
    }
}

TreeGrower *grower_create(DeviceGroup *group, ShardView *views, const TreeParams *shape,
                          Objective objective)
{
    TreeGrower *grower = ALLOCATE(TreeGrower, 1);
    const DeviceShard *last = &group->shards[group->count - 1];

    INVARIANT(shape->max_leaves >= 2 && shape->max_leaves <= MAX_LEAVES);
    INVARIANT(shape->max_depth >= 1 && shape->max_depth <= MAX_STEPS);
    grower->group = group;
    grower->views = views;
    grower->renews_leaves = objective_table[objective].leaves != LEAF_NEWTON;
    grower->defers_leaves = last->data.outputs == 1 && objective != OBJECTIVE_LAMBDARANK;
    schedule_steps(grower, shape);

    FOR_SHARDS (shard, group)
        allocate_workspace(grower, shard, last->first_row + last->data.rows);
    allocate_search(grower, shape->grower);

    const int64_t others = GREATER((int64_t)sizeof(RoundStats), digit_bytes(grower));
    grower->collective =
        collective_open(group, views, &grower->buffers,
                        GREATER(histogram_bytes(grower, grower->max_entries), others));
    grower->stats = group_allocate_pinned(group, &grower->buffers, sizeof(RoundStats));
    grower->nodes = group_allocate_pinned(group, &grower->buffers, node_bytes(grower));
    return grower;
}

void grower_destroy(TreeGrower *grower)
{
    group_release(grower->group, &grower->buffers);
    memory_release(grower);
}

const RoundStats *grower_measure(TreeGrower *grower, const RoundParams *params)
{
    const Backend *backend = grower->group->backend;
    Device *coordinator = grower->group->shards->device;
    const int64_t bytes = params->losses[SIDE_HELD_OUT].metric == METRIC_AUC
                              ? sizeof(RoundStats)
                              : offsetof(RoundStats, auc);
    RoundParams with_pending = *params;

    with_pending.pending_leaf_weight = grower->pending_leaf_weight;
    grower->pending_leaf_weight = 0.0;
    FOR_SHARDS (shard, grower->group) {
        if (params->losses[SIDE_TRAINING].objective == OBJECTIVE_LAMBDARANK)
            backend->rank_queries(shard->device, VIEW(shard), params);
        backend->compute_gradients(shard->device, VIEW(shard), &with_pending);
    }
    collective_reduce(&grower->collective, SHARD_BUFFER(fit.stats), bytes);
    backend->copy(coordinator, grower->stats, grower->views->fit.stats, bytes);
    backend->zero(coordinator, grower->views->fit.stats, bytes);
    return grower->stats;
}

void grower_wait(TreeGrower *grower)
{
    DeviceGroup *group = grower->group;
    const double start = clock_now();

    group->backend->wait(group->shards[0].device);
    group->traffic.seconds_waited += clock_now() - start;
    group->traffic.host_waits++;
}

static void take_step(TreeGrower *grower, const TreeParams *params, GrowStep step)
{
    const Backend *backend = grower->group->backend;

    FOR_SHARDS (shard, grower->group)
        backend->build_histograms(shard->device, VIEW(shard), params->output, step);
    collective_reduce(&grower->collective, SHARD_BUFFER(tree.fresh),
                      histogram_bytes(grower, step.max_entries));
    backend->plan_step(grower->group->shards->device, grower->views, params, step);
    collective_broadcast(&grower->collective, SHARD_BUFFER(tree.plan),
                         plan_bytes(grower, step.max_leaves));
    FOR_SHARDS (shard, grower->group)
        backend->route_rows(shard->device, VIEW(shard), params->output, step);
}

static void renew_leaves(TreeGrower *grower, const RoundParams *round, const TreeParams *params)
{
    const Backend *backend = grower->group->backend;
    Device *coordinator = grower->group->shards->device;

    for (int pass = 0; pass < renewal_passes(round->leaf_rule); pass++) {
        if (pass > 0)
            collective_broadcast(&grower->collective, SHARD_BUFFER(tree.selections),
                                 grower->max_leaves * (int64_t)sizeof(Selection));
        FOR_SHARDS (shard, grower->group)
            backend->count_residuals(shard->device, VIEW(shard), round, pass);
        collective_reduce(&grower->collective, SHARD_BUFFER(tree.digits), digit_bytes(grower));
        backend->renew_leaves(coordinator, grower->views, round, params, pass);
        backend->zero(coordinator, grower->views->tree.digits, digit_bytes(grower));
    }
}

static void add_pending_leaves(TreeGrower *grower, int32_t output)
{
    if (grower->pending_leaf_weight != 0.0)
        FOR_SHARDS (shard, grower->group)
            grower->group->backend->add_leaf_values(shard->device, VIEW(shard), output,
                                                    grower->pending_leaf_weight);
    grower->pending_leaf_weight = 0.0;
}

GrownTree grower_grow(TreeGrower *grower, const RoundParams *round, const TreeParams *params,
                      double weight)
{
    const Backend *backend = grower->group->backend;
    Device *coordinator = grower->group->shards->device;
    GrownTree tree = {.output = params->output, .node_count = 1, .weight = weight};

    /* This tree overwrites the leaves, so the last one's must be in the scores by now. */
    INVARIANT(grower->pending_leaf_weight == 0.0);
    for (int32_t step = 0; step < grower->step_count; step++)
        take_step(grower, params, grower->steps[step]);
    if (grower->renews_leaves)
        renew_leaves(grower, round, params);
    else
        backend->finish_leaves(coordinator, grower->views, params);

    collective_broadcast(&grower->collective, SHARD_BUFFER(tree.leaf_values),
                         grower->max_leaves * (int64_t)sizeof(double));
    backend->copy(coordinator, grower->nodes, grower->views->tree.nodes, node_bytes(grower));
    grower->pending_leaf_weight = weight;
    if (!grower->defers_leaves)
        add_pending_leaves(grower, params->output);
    FOR_SHARDS (shard, grower->group)
        backend->zero(shard->device, VIEW(shard)->tree.list_lengths, length_bytes(grower));
    grower_wait(grower);

    for (int32_t node = 0; node < tree.node_count; node++)
        if (grower->nodes[node].left > 0)
            tree.node_count = GREATER(tree.node_count, grower->nodes[node].left + 2);
    INVARIANT(tree.node_count < 2 * grower->max_leaves);
    tree.nodes = ALLOCATE(GrownNode, tree.node_count);
    memcpy(tree.nodes, grower->nodes, (size_t)tree.node_count * sizeof(GrownNode));
    return tree;
}

void grower_apply(TreeGrower *grower, const GrownTree *tree, double factor)
{
    const Backend *backend = grower->group->backend;

    add_pending_leaves(grower, 0);
    FOR_SHARDS (shard, grower->group) {
        backend->copy(shard->device, VIEW(shard)->tree.nodes, tree->nodes,
                      tree->node_count * (int64_t)sizeof(GrownNode));
        backend->add_tree(shard->device, VIEW(shard), tree->output, factor);
    }
}
