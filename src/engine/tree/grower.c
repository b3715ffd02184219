/*
 * A tree grows in steps, and each step splits a batch of leaves:
 *
 *  1. Every shard builds the histograms of the rows that the last step listed.
 *  2. They are summed on the coordinator, which searches the splits and plans the batch.
 *  3. Every shard gets the plan, moves rows to their new leaves, and lists them.
 *
 * All of it is queued on the devices without the host's seeing any result. Finished trees go to a
 * log, which the host fetches after a spell of rounds.
 */
#include "engine/tree/grower.h"

#include "engine/device/collective.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/thread_pool.h"
#include "engine/tree/renewal.h"
#include "engine/tree/vector_leaves.h"

struct TreeGrower {
    DeviceGroup *group;
    CohortShape shape;
    StepList steps;
    Device *queues[MAX_SHARDS];
    Lanes *lanes;
    Buffers buffers;
    Collective collective;
    int64_t stats_bytes;
    bool defers_leaves; /* a row's gradient needs no score but its own, so one pass can do both */
    double pending_leaf_weight; /* of the last tree's leaf values, while the scores lack them */
    char *log;                  /* the host's copy of one fit's */
};

/* Calls a back end's operation for each shard, with that shard's lanes. */
#define ON_SHARDS(operation, lanes, ...)                        \
    for (int32_t rank = 0; rank < grower->group->count; rank++) \
    grower->group->backend->operation(grower->queues[rank], &(lanes)[rank], ##__VA_ARGS__)

TreeGrower *grower_create(DeviceGroup *group, Lanes *lanes, const CohortShape *shape,
                          int64_t stats_bytes)
{
    TreeGrower *grower = ALLOCATE(TreeGrower, 1);
    const BinnedData *data = &group->shards[0].data;

    INVARIANT(shape->fit_count == 1 || (group->count == 1 && !group->backend->computes_on_host));
    INVARIANT(shape->trees_at_once == 1 || group->count == 1);
    *grower = (TreeGrower){.group = group,
                           .shape = *shape,
                           .steps = list_steps(shape),
                           .lanes = lanes,
                           .stats_bytes = stats_bytes};
    for (int32_t rank = 0; rank < group->count; rank++) {
        grower->queues[rank] = group->backend->open_queue(group->shards[rank].device);
        workspace_create(group, rank, shape, &grower->buffers, &lanes[rank]);
    }
    grower->defers_leaves =
        trees_a_round(&lanes->first) == 1 && data->objective != OBJECTIVE_LAMBDARANK;

    const int64_t others = GREATER(stats_bytes, digit_bytes(data, shape));
    const int64_t copied = GREATER(plan_bytes(&grower->steps, shape->max_leaves),
                                   GREATER(leaf_value_bytes(data, shape), others));
    grower->collective =
        collective_open(group, grower->queues, lanes, &grower->buffers,
                        GREATER(histogram_bytes(data, grower->steps.max_entries), copied));
    return grower;
}

void grower_destroy(TreeGrower *grower)
{
    for (int32_t rank = 0; rank < grower->group->count; rank++)
        grower->group->backend->close_queue(grower->queues[rank]);
    group_release(grower->group, &grower->buffers);
    memory_release(grower->log);
    memory_release(grower);
}

void grower_pass(TreeGrower *grower, RoundPass pass)
{
    Lanes *lanes = grower->lanes;

    pass.pending_leaf_weight = grower->pending_leaf_weight;
    grower->pending_leaf_weight = 0.0;
    if (lanes->first.data.objective == OBJECTIVE_LAMBDARANK)
        ON_SHARDS(rank_queries, lanes);
    ON_SHARDS(compute_gradients, lanes, pass);
    collective_reduce(&grower->collective, SHARD_BUFFER(fit.stats), grower->stats_bytes);
    grower->group->backend->close_pass(grower->queues[0], lanes, pass);
    collective_broadcast(&grower->collective, SHARD_BUFFER(fit.control), sizeof(FitControl));
}

static void take_step(const TreeGrower *grower, const Lanes *lanes, GrowStep step)
{
    ON_SHARDS(build_histograms, lanes, step);
    collective_reduce(&grower->collective, SHARD_BUFFER(tree.fresh),
                      histogram_bytes(&lanes->first.data, step.max_entries));
    grower->group->backend->plan_step(grower->queues[0], lanes, step);
    collective_broadcast(&grower->collective, SHARD_BUFFER(tree.plan),
                         plan_bytes(&grower->steps, step.max_leaves));
    ON_SHARDS(route_rows, lanes, step);
}

static void value_leaves(const TreeGrower *grower, const Lanes *lanes)
{
    const Backend *backend = grower->group->backend;
    const BinnedData *data = &grower->lanes->first.data;
    const LeafRule rule = objective_table[data->objective].leaves;
    const int64_t sum_bytes = digit_bytes(data, &grower->shape);

    if (grower->shape.has_vector_leaves) {
        ON_SHARDS(sum_classes, lanes);
        collective_reduce(&grower->collective, SHARD_BUFFER(tree.digits), sum_bytes);
    }
    if (rule == LEAF_NEWTON)
        backend->finish_leaves(grower->queues[0], lanes);
    for (int pass = 0; rule != LEAF_NEWTON && pass < renewal_passes(rule); pass++) {
        if (pass > 0)
            collective_broadcast(&grower->collective, SHARD_BUFFER(tree.selections),
                                 grower->shape.max_leaves * (int64_t)sizeof(Selection));
        ON_SHARDS(count_residuals, lanes, pass);
        collective_reduce(&grower->collective, SHARD_BUFFER(tree.digits), sum_bytes);
        backend->renew_leaves(grower->queues[0], lanes, pass);
    }
    collective_broadcast(&grower->collective, SHARD_BUFFER(tree.leaf_values),
                         leaf_value_bytes(data, &grower->shape));
}

typedef struct Round {
    const TreeGrower *grower;
    int32_t index;
    int32_t logged_trees; /* before this round's */
    double weight;
} Round;

/* Grows the trees of `count` outputs together, in as many workspaces from the given one on. */
static void grow_trees(const Round *round, int32_t workspace, int32_t output, int32_t count)
{
    const TreeGrower *grower = round->grower;
    Lanes lanes[MAX_SHARDS];

    for (int32_t rank = 0; rank < grower->group->count; rank++) {
        TreeWorkspace *tree = &lanes[rank].first.tree;

        lanes[rank] = grower->lanes[rank];
        lanes[rank].first = lane_view(&grower->lanes[rank], 0, workspace);
        lanes[rank].tree_count = count;
        tree->round = round->index;
        tree->output = output;
        MOVE(tree->nodes, (round->logged_trees + output - workspace) * lanes[rank].tree_log_stride);
    }
    for (int32_t step = 0; step < grower->steps.count; step++)
        take_step(grower, lanes, grower->steps.items[step]);
    value_leaves(grower, lanes);
    if (!grower->defers_leaves)
        ON_SHARDS(add_leaf_values, lanes, round->weight);
}

static void grow_span(void *context, Span span)
{
    for (int32_t output = span.first; output < span.end; output++)
        grow_trees(context, span.part, output, 1);
}

void grower_grow_round(TreeGrower *grower, int32_t index, int32_t round_in_spell, double weight)
{
    const int32_t trees = trees_a_round(&grower->lanes->first);
    const int32_t at_once = grower->shape.trees_at_once;
    const int32_t threads = thread_pool_size(); /* read once, since it can grow at any moment */
    Round round = {grower, index, grower->shape.logs_spell ? round_in_spell * trees : 0, weight};

    /* These trees overwrite the leaves, so the last ones' must be in the scores by now. */
    INVARIANT(grower->pending_leaf_weight == 0.0);
    if (grower->group->backend->computes_on_host)
        thread_pool_run(trees, LESSER(at_once, threads), grow_span, &round);
    else
        for (int32_t output = 0; output < trees; output += at_once)
            grow_trees(&round, 0, output, LESSER(at_once, trees - output));
    if (grower->defers_leaves)
        grower->pending_leaf_weight = weight;
}

void grower_apply(TreeGrower *grower, const GrownTree *tree, double factor)
{
    const Backend *backend = grower->group->backend;

    if (grower->pending_leaf_weight != 0.0)
        ON_SHARDS(add_leaf_values, grower->lanes, grower->pending_leaf_weight);
    grower->pending_leaf_weight = 0.0;

    /* The log may hold trees that have not been fetched, so this one goes after them. */
    for (int32_t rank = 0; rank < grower->group->count; rank++) {
        ShardView view = grower->lanes[rank].first;

        view.tree.output = tree->output;
        MOVE(view.tree.nodes, trees_a_round(&view) * grower->lanes[rank].tree_log_stride);
        backend->copy(grower->queues[rank], view.tree.nodes, tree->nodes,
                      tree->node_count * (int64_t)sizeof(GrownNode));
        backend->add_tree(grower->queues[rank], &view, factor);
    }
}

void grower_wait(TreeGrower *grower, FitControl *controls)
{
    DeviceGroup *group = grower->group;
    const double start = clock_now();

    group->backend->copy(grower->queues[0], controls, grower->lanes->first.fit.control,
                         grower->shape.fit_count * (int64_t)sizeof *controls);
    for (int32_t rank = 0; rank < group->count; rank++)
        group->backend->wait(grower->queues[rank]);
    if (!group->backend->computes_on_host) {
        group->traffic.nanoseconds_waited += (int64_t)((clock_now() - start) * 1e9);
        group->traffic.host_waits++;
    }
}

static GrownTree read_tree(const TreeGrower *grower, GrownNode *nodes, int32_t output)
{
    GrownTree tree = {.output = output, .node_count = 1, .weight = 1.0};

    for (int32_t node = 0; node < tree.node_count; node++)
        if (nodes[node].left > 0)
            tree.node_count = GREATER(tree.node_count, nodes[node].left + 2);
    INVARIANT(tree.node_count < 2 * grower->shape.max_leaves);
    tree.nodes = memcpy(ALLOCATE(GrownNode, tree.node_count), nodes,
                        (size_t)tree.node_count * sizeof *nodes);
    if (grower->shape.has_vector_leaves) {
        const int64_t count =
            (int64_t)(tree.node_count + 1) / 2 * grower->lanes->first.data.outputs;

        tree.output = TREE_ALL_OUTPUTS;
        tree.vectors =
            memcpy(ALLOCATE(float, count), logged_vectors(nodes, grower->shape.max_leaves),
                   (size_t)count * sizeof(float));
    }
    return tree;
}

void grower_fetch_trees(TreeGrower *grower, int32_t fit, int32_t rounds, GrownTree *trees)
{
    const Lanes *lanes = grower->lanes;
    const int32_t each_round = trees_a_round(&lanes->first);
    char *log = (char *)lane_view(lanes, fit, 0).tree.nodes;

    if (!grower->group->backend->computes_on_host) {
        RESERVE(grower->log, lanes->fit_log_stride);
        grower->group->backend->copy(grower->queues[0], grower->log, log,
                                     rounds * lanes->tree_log_stride * each_round);
        log = grower->log;
    }
    for (int32_t i = 0; i < rounds * each_round; i++)
        trees[i] =
            read_tree(grower, (GrownNode *)(log + i * lanes->tree_log_stride), i % each_round);
}
