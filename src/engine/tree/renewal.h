/*
 * Leaf renewal, for objectives whose gradients say which way to step but not how far.
 *
 * For mae and quantile a leaf takes a weighted quantile of its residuals. It is found without
 * sorting, from the top byte of the residual's float down: each pass sums the weight by the next
 * byte, and those sums add up across shards. For huber, one pass makes one step of reweighted least
 * squares, which never overshoots.
 */
#ifndef BONSAI_ENGINE_TREE_RENEWAL_H
#define BONSAI_ENGINE_TREE_RENEWAL_H

#include "engine/objective/gradient.h"
#include "engine/tree/tree.h"

PORTABLE int renewal_passes(LeafRule rule)
{
    return rule == LEAF_REWEIGHTED ? 1 : 4;
}

PORTABLE void count_residual(const ShardView *shard, const RoundParams *params, int pass,
                             int32_t row)
{
    if (shard->fit.gradients[row] == GRADIENT_SKIPPED)
        return;

    const int32_t leaf = shard->tree.leaf_of_row[row];
    const double residual = shard->data.labels[row] - shard->fit.scores[row];
    const double weight = shard_weight(shard, row);
    int64_t *digits = shard->tree.digits + (int64_t)leaf * RENEWAL_DIGITS;

    if (params->leaf_rule == LEAF_REWEIGHTED) {
        /* Only the leaf's total matters; using every digit spreads the contention. */
        const double delta = params->losses[SIDE_TRAINING].parameter;
        const double trust = delta / GREATER(fabs(residual), delta);
        shared_add(&digits[row % RENEWAL_DIGITS],
                   fixed_weight(params, SIDE_TRAINING, weight * trust));
        return;
    }

    const uint32_t bits = float_bits((float)residual);
    const uint64_t key = bits >> 31 ? ~bits : bits | 0x80000000U;
    if (pass == 0 || key >> (32 - 8 * pass) == shard->tree.selections[leaf].prefix)
        shared_add(&digits[key >> (24 - 8 * pass) & 0xff],
                   fixed_weight(params, SIDE_TRAINING, weight));
}

PORTABLE void renew_leaf(const ShardView *shard, const RoundParams *params, const TreeParams *tree,
                         int pass, int32_t leaf)
{
    const int64_t *digits = shard->tree.digits + (int64_t)leaf * RENEWAL_DIGITS;
    Selection *selection = &shard->tree.selections[leaf];
    int64_t total = 0;
    for (int digit = 0; digit < RENEWAL_DIGITS; digit++)
        total += digits[digit];

    if (params->leaf_rule == LEAF_REWEIGHTED) {
        const double pull = -grad_stats_of(tree, shard->tree.leaves[leaf].sums).gradient;
        set_leaf_weight(shard, tree, leaf,
                        total > 0 ? pull * params->weight_scales[SIDE_TRAINING] / (double)total
                                  : 0.0);
        return;
    }

    if (pass == 0) {
        const double alpha = params->leaf_quantile;
        /* A new row falls below the k-th of n with probability k / (n + 1), not k / n. */
        const double row_weight =
            (double)total / (double)GREATER(shard->tree.leaves[leaf].sums.count, 1);
        const int64_t target = (int64_t)ceil(alpha * (double)total + (alpha - 0.5) * row_weight);
        selection->remaining = LESSER(GREATER(target, 1), total);
        selection->prefix = 0;
    }
    int digit = 0;
    while (digits[digit] < selection->remaining)
        selection->remaining -= digits[digit++];
    selection->prefix = selection->prefix << 8 | (uint64_t)digit;

    if (pass == renewal_passes(params->leaf_rule) - 1) {
        const uint32_t key = (uint32_t)selection->prefix;
        const float residual = bits_float(key >> 31 ? key ^ 0x80000000U : ~key);
        set_leaf_weight(shard, tree, leaf, total > 0 ? residual : 0.0);
    }
}

#endif
