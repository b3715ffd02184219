/* The coordinator's bookkeeping: which leaves a step splits, and what the leaves are worth. */
#ifndef BONSAI_ENGINE_TREE_TREE_H
#define BONSAI_ENGINE_TREE_TREE_H

#include "engine/tree/split.h"

/*
 * The most leaves that one step splits. Leafwise growth takes the best quarter at a time: nearly
 * the tree of one leaf at a time, in a number of steps that the host knows beforehand.
 */
PORTABLE int32_t batch_limit(Grower grower, int32_t leaf_count, int32_t max_leaves)
{
    const int32_t wanted = grower == GROWER_LEAFWISE ? CEIL_DIV(leaf_count, 4) : leaf_count;
    return LESSER(wanted, max_leaves - leaf_count);
}

/* Also makes the tree's parameters from the fit's. */
PORTABLE void plant_root(const ShardView *shard, Sums sums)
{
    const TreeWorkspace *tree = &shard->tree;
    TreeParams *params = tree->params;
    Leaf *root = &tree->leaves[0];

    *params = shard->fit.control->tree;
    params->seed = tree_seed(params->seed, tree->round, trees_a_round(shard), tree->output);
    if (shard->fit.control->draws_features)
        params->tree_draw_limit =
            shard->fit.draw_limits[drawn_round(shard, tree->round) + tree->output];

    memset(root, 0, sizeof *root);
    root->sums = sums;
    root->lower = -params->max_step;
    root->upper = params->max_step;
    root->interaction_groups = ~(uint64_t)0;

    shard->tree.plan->leaf_count = 1;
    shard->tree.plan->split_count = 1;
    shard->tree.plan->build_count = 1;
    shard->tree.batch[0].parent = -1;
}

/* Child 0 of a batch entry is the smaller, and child 1 the larger: -1 for the root's entry. */
PORTABLE int32_t child_leaf(const ShardView *shard, int32_t entry, int child)
{
    return child == 0 ? shard->tree.plan->leaf_count - shard->tree.plan->split_count + entry
                      : shard->tree.batch[entry].parent;
}

PORTABLE bool worth_searching(const ShardView *shard, const TreeParams *params, GrowStep step,
                              int32_t leaf, int32_t feature)
{
    return (double)shard->tree.leaves[leaf].sums.count >= 2 * params->min_rows &&
           feature_is_allowed(params, &shard->tree.leaves[leaf], step.index,
                              &shard->data.features[feature]);
}

/* The gain is the leaf's own: in an oblivious tree the level's split may be worth nothing here. */
PORTABLE void record_split(const TreeParams *params, Leaf *leaf, const BinnedFeature *binned,
                           int32_t feature, int32_t choice, Sums left)
{
    const SplitContext context = split_context(params, leaf, leaf->sums, binned);
    leaf->left = left;
    leaf->split.feature = feature;
    leaf->split.last_left_bin = choice / 2;
    leaf->split.gain =
        split_gain(params, &context, params->plain_gain, grad_stats_of(params, left));
}

PORTABLE int32_t smaller_child_rows(const Leaf *leaf)
{
    return (int32_t)LESSER(leaf->left.count, leaf->sums.count - leaf->left.count);
}

/* Leaves enter the batch best first. `gains` and `smaller_rows` hold each leaf's. */
PORTABLE int32_t place_in_batch(const double *gains, const int32_t *smaller_rows,
                                int32_t leaf_count, int32_t leaf, int32_t *list_start)
{
    int32_t place = 0;
    int32_t rows_before = 0;
    for (int32_t other = 0; other < leaf_count; other++) {
        const int before = (int)(gains[other] > gains[leaf]) |
                           ((int)(gains[other] == gains[leaf]) & (int)(other < leaf));
        place += before;
        rows_before += smaller_rows[other] & -before;
    }
    *list_start = rows_before;
    return place;
}

/* Under a monotone constraint, the children's descendants stay on their sides of the midpoint. */
PORTABLE void bound_children(const TreeParams *params, int monotone, Leaf *left, Leaf *right)
{
    const double middle =
        0.5 * (leaf_weight(params, grad_stats_of(params, left->sums), left->lower, left->upper) +
               leaf_weight(params, grad_stats_of(params, right->sums), right->lower, right->upper));
    if (monotone > 0)
        left->upper = right->lower = middle;
    else
        left->lower = right->upper = middle;
}

PORTABLE void split_leaf(const ShardView *shard, const TreeParams *params, int32_t leaf_count,
                         int32_t index, int32_t entry, int32_t list_start)
{
    const Leaf parent = shard->tree.leaves[index];
    const BinnedFeature *feature = &shard->data.features[parent.split.feature];
    const int32_t left_node = 2 * (leaf_count + entry) - 1;

    GrownNode *node = &shard->tree.nodes[parent.node];
    node->split = parent.split;
    node->left = left_node;
    node->rows = (int32_t)parent.sums.count;
    node->value = 0.0;

    Leaf left = parent;
    left.split.gain = 0.0;
    left.depth++;
    left.interaction_groups &= feature->interaction_groups;
    left.sole_column =
        parent.depth == 0 || parent.sole_column == feature->column ? feature->column : -1;
    Leaf right = left;
    left.node = left_node;
    left.sums = parent.left;
    right.node = left_node + 1;
    right.sums = sums_minus(parent.sums, parent.left);
    if (feature->monotone != 0)
        bound_children(params, feature->monotone, &left, &right);

    const bool right_moves = left_is_heavier(parent.left, parent.sums);
    shard->tree.leaves[right_moves ? index : leaf_count + entry] = left;
    shard->tree.leaves[right_moves ? leaf_count + entry : index] = right;

    Route *route = &shard->tree.routes[index];
    route->head.feature = (uint16_t)parent.split.feature;
    route->head.entry = (int16_t)entry;
    for (int word = 0; word < BIN_WORDS; word++)
        route->moving_bins[word] = parent.split.left_bins[word] ^ (right_moves ? ~0U : 0U);
    shard->tree.batch[entry].parent = index;
    shard->tree.batch[entry].list_start = list_start;
}

/* Splits the leaf if it makes the batch, and says whether it did. */
PORTABLE bool plan_leaf(const ShardView *shard, const TreeParams *params, const double *gains,
                        const int32_t *smaller_rows, int32_t leaf_count, int32_t leaf)
{
    if (gains[leaf] > 0.0) {
        int32_t list_start;
        const int32_t entry = place_in_batch(gains, smaller_rows, leaf_count, leaf, &list_start);
        if (entry < batch_limit(params->grower, leaf_count, params->max_leaves)) {
            split_leaf(shard, params, leaf_count, leaf, entry, list_start);
            return true;
        }
    }
    shard->tree.routes[leaf].head.entry = -1;
    return false;
}

PORTABLE void close_plan(Plan *plan, const TreeParams *params, GrowStep step, int32_t split_count)
{
    plan->leaf_count += split_count;
    plan->split_count = split_count;
    plan->build_count = step.is_last || plan->leaf_count == params->max_leaves ? 0 : split_count;
}

PORTABLE void set_leaf_weight(const ShardView *shard, const TreeParams *params, int32_t index,
                              double weight)
{
    const Leaf *leaf = &shard->tree.leaves[index];
    GrownNode *node = &shard->tree.nodes[leaf->node];
    node->left = 0;
    node->rows = (int32_t)leaf->sums.count;
    node->value = clamp(weight, leaf->lower, leaf->upper) * params->learning_rate + 0.0;
    shard->tree.leaf_values[index] = node->value;
}

PORTABLE void finish_leaf(const ShardView *shard, const TreeParams *params, int32_t index)
{
    const Leaf *leaf = &shard->tree.leaves[index];
    set_leaf_weight(
        shard, params, index,
        leaf_weight(params, grad_stats_of(params, leaf->sums), leaf->lower, leaf->upper));
}

/* The value that the tree in shard->tree.nodes gives a row. */
PORTABLE double walk_grown_tree(const ShardView *shard, int32_t row)
{
    const GrownNode *node = shard->tree.nodes;
    while (node->left != 0) {
        const uint8_t bin = feature_column_bins(shard, node->split.feature)[row];
        node = &shard->tree.nodes[node->left + !has_bin(node->split.left_bins, bin)];
    }
    return node->value;
}

#endif
