/*
 * The worth of a split, and which splits a leaf may take. Both back ends compile this.
 *
 * With gradients summing to G and hessians to H, a leaf's best weight is -G / (H + lambda), and it
 * lowers the loss by half of G^2 / (H + lambda). A split's gain is that score of its children less
 * that of their parent, as in XGBoost. An L1 penalty, a limit on the step or a monotone constraint
 * changes the weight, and the score is then computed from the weight itself.
 *
 * A *position* is a place in the order of a feature's bins. A split sends left every bin up to some
 * position. In a bundle it sends left every bin but the one at that position.
 */
#ifndef BONSAI_ENGINE_TREE_SPLIT_H
#define BONSAI_ENGINE_TREE_SPLIT_H

#include "engine/device/shard.h"

/* A category's mean is pulled toward its leaf's by this many rows before categories are ordered. */
#define CATEGORY_SMOOTHING 10.0

/* Sums in real units. */
typedef struct GradStats {
    double gradient;
    double hessian;
    double count;
} GradStats;

PORTABLE Sums sums_plus(Sums a, Sums b)
{
    const Sums result = {a.gradient + b.gradient, a.hessian + b.hessian, a.count + b.count};
    return result;
}

PORTABLE Sums sums_minus(Sums a, Sums b)
{
    const Sums result = {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
    return result;
}

PORTABLE Sums cell_sums(const int64_t *cell, int cell_words)
{
    const Sums result = {cell[WORD_GRADIENT], cell[cell_words - 1], cell[WORD_COUNT]};
    return result;
}

/* Where a feature's cells are in the histogram of a leaf, or of a batch entry. */
PORTABLE int64_t feature_words(const ShardView *shard, int32_t histogram,
                               const BinnedFeature *feature)
{
    return histogram * shard->data.histogram_words +
           (int64_t)feature->first_cell * shard->data.cell_words;
}

/* One feature's histogram in one leaf or batch entry. */
typedef struct Cells {
    const BinnedFeature *feature;
    const int64_t *words;
    int cell_words;
} Cells;

PORTABLE Cells cells_of(const ShardView *shard, const int64_t *histograms, int32_t index,
                        int32_t feature)
{
    const BinnedFeature *binned = &shard->data.features[feature];
    const Cells result = {binned, histograms + feature_words(shard, index, binned),
                          shard->data.cell_words};
    return result;
}

PORTABLE GradStats grad_stats_of(const TreeParams *params, Sums sums)
{
    const GradStats result = {(double)sums.gradient * params->gradient_unit,
                              (double)sums.hessian * params->hessian_unit, (double)sums.count};
    return result;
}

PORTABLE GradStats grad_stats_minus(GradStats a, GradStats b)
{
    const GradStats result = {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
    return result;
}

/* The Newton step, before the learning rate. */
PORTABLE double leaf_weight(const TreeParams *params, GradStats stats, double lower, double upper)
{
    const double shrunk = stats.gradient - clamp(stats.gradient, -params->alpha, params->alpha);
    const double curvature = GREATER(stats.hessian, params->hessian_unit) + params->lambda;
    return clamp(-shrunk / curvature, lower, upper);
}

/* Twice the fall in the regularised loss that a weight brings. */
PORTABLE double weight_score(const TreeParams *params, GradStats stats, double weight)
{
    return -(2.0 * (stats.gradient * weight + params->alpha * fabs(weight)) +
             (stats.hessian + params->lambda) * weight * weight);
}

/* What is the same for every split of one leaf on one feature. */
typedef struct SplitContext {
    GradStats total;
    double lower;
    double upper;
    double monotone;
    double parent_score;
    double least_gain;
} SplitContext;

PORTABLE SplitContext split_context(const TreeParams *params, const Leaf *leaf, Sums total,
                                    const BinnedFeature *feature)
{
    SplitContext context;
    context.total = grad_stats_of(params, total);
    context.lower = leaf->lower;
    context.upper = leaf->upper;
    context.monotone = feature->monotone;
    context.parent_score = weight_score(
        params, context.total, leaf_weight(params, context.total, leaf->lower, leaf->upper));

    /* The second term keeps rounding errors from splitting a leaf whose rows all agree. */
    context.least_gain = params->min_gain + fabs(context.parent_score) * 0x1p-44;
    return context;
}

/* Positive, or 0 for a split that is not allowed. Without branches, so that loops vectorise. */
PORTABLE double split_gain(const TreeParams *params, const SplitContext *context, bool plain,
                           GradStats left)
{
    const GradStats right = grad_stats_minus(context->total, left);
    double score;

    if (plain) {
        const double left_curvature = left.hessian + params->lambda;
        const double right_curvature = right.hessian + params->lambda;
        score = (left.gradient * left.gradient * right_curvature +
                 right.gradient * right.gradient * left_curvature) /
                (left_curvature * right_curvature);
    } else {
        const double left_weight = leaf_weight(params, left, context->lower, context->upper);
        const double right_weight = leaf_weight(params, right, context->lower, context->upper);
        score = weight_score(params, left, left_weight) + weight_score(params, right, right_weight);
        score = context->monotone * (right_weight - left_weight) >= 0.0 ? score : -INFINITY;
    }

    double gain = score - context->parent_score;
    gain = gain > context->least_gain ? gain : 0.0;
    gain = LESSER(left.count, right.count) >= params->min_rows ? gain : 0.0;
    return LESSER(left.hessian, right.hessian) >= params->min_hessian ? gain : 0.0;
}

/* Categories are ordered by this and then by bin; the best set is a prefix of that order. */
PORTABLE double category_pull(const TreeParams *params, Sums category, Sums leaf)
{
    const GradStats part = grad_stats_of(params, category);
    const GradStats total = grad_stats_of(params, leaf);
    if (leaf.hessian == 0)
        return 0.0;

    return (part.gradient - part.hessian * (total.gradient / total.hessian)) /
           (part.hessian + CATEGORY_SMOOTHING * (total.hessian / total.count));
}

/* 1 or 0, without a branch. */
PORTABLE int category_precedes(double pull, int32_t bin, double later_pull, int32_t later_bin)
{
    return (int)(pull < later_pull) | ((int)(pull == later_pull) & (int)(bin < later_bin));
}

PORTABLE uint64_t tree_seed(uint64_t fit_seed, int32_t round, int32_t trees_a_round, int32_t tree)
{
    return hash_pair(fit_seed, (uint64_t)round * (uint64_t)trees_a_round + (uint64_t)tree);
}

PORTABLE uint64_t tree_draw(uint64_t seed, int32_t draw)
{
    return hash_pair(seed, (uint64_t)draw);
}

/* The leaves of an oblivious tree's level share their draws. */
PORTABLE uint64_t node_seed(const TreeParams *params, const Leaf *leaf, int32_t step)
{
    return hash_pair(~params->seed,
                     (uint64_t)(params->grower == GROWER_OBLIVIOUS ? step : leaf->node));
}

PORTABLE bool feature_is_in_tree(const TreeParams *params, const BinnedFeature *feature)
{
    return params->tree_draw_limit == UINT64_MAX ||
           tree_draw(params->seed, feature->draw) <= params->tree_draw_limit;
}

PORTABLE bool feature_is_drawn(const TreeParams *params, const Leaf *leaf, int32_t step,
                               const BinnedFeature *feature)
{
    if (!feature_is_in_tree(params, feature))
        return false;
    if (params->node_rate >= 1.0)
        return true;

    /* One feature is always drawn, so that chance does not leave a node with none. */
    const uint64_t seed = node_seed(params, leaf, step);
    return (int32_t)(seed % (uint64_t)params->draw_count) == feature->draw ||
           hash_fraction(hash_pair(seed, (uint64_t)feature->draw)) < params->node_rate;
}

PORTABLE bool feature_is_allowed(const TreeParams *params, const Leaf *leaf, int32_t step,
                                 const BinnedFeature *feature)
{
    if (params->has_interactions && leaf->depth > 0 && feature->column != leaf->sole_column &&
        !(feature->interaction_groups & leaf->interaction_groups))
        return false;
    return leaf->depth < params->max_depth && feature_is_drawn(params, leaf, step, feature);
}

/*
 * The positions that a node tries. With a stride, an even grid from a random start: trees then put
 * their steps in different places, and add up to a smooth function where rows are few.
 */
typedef struct Grid {
    int32_t stride; /* or 0, for every position that has rows */
    int32_t start;
    int32_t last;
} Grid;

PORTABLE Grid threshold_grid(const TreeParams *params, const Leaf *leaf, int32_t step,
                             const BinnedFeature *feature)
{
    Grid grid = {0, 0, feature->bins - 1};

    if (params->thresholds > 0 && !feature->is_set && !feature->is_bundle &&
        grid.last > params->thresholds + 1) {
        const uint64_t draw =
            hash_pair(~node_seed(params, leaf, step), (uint64_t)feature->first_cell);
        grid.stride = CEIL_DIV(grid.last - 1, params->thresholds);
        grid.start = (int32_t)((uint32_t)draw % (uint32_t)grid.stride);
    }
    return grid;
}

/*
 * The first and last positions are always tried. One parts the least value, which is often a zero
 * that means "none", from the rest, and the other the missing values.
 */
PORTABLE bool grid_has(Grid grid, int32_t position, bool has_rows)
{
    return grid.stride == 0
               ? has_rows
               : position % grid.stride == grid.start || position == 1 || position == grid.last;
}

/* A total order, so that the best does not depend on the order of comparison. */
PORTABLE bool candidate_beats(Candidate a, Candidate b)
{
    if (a.gain != b.gain)
        return a.gain > b.gain;
    return a.feature != b.feature ? a.feature < b.feature : a.choice < b.choice;
}

/* A number's position is its bin. */
PORTABLE bool position_goes_left(const BinnedFeature *feature, int32_t choice, int32_t position)
{
    if (feature->is_bundle)
        return position != choice / 2;
    return position == 0 && !feature->is_set ? choice % 2 == 0 : position <= choice / 2;
}

/* Missing values and categories that the leaf has not seen follow the heavier child. */
PORTABLE bool bin_follows_heavier(const BinnedFeature *feature, int32_t bin, int64_t rows_in_bin)
{
    return rows_in_bin == 0 && !feature->is_bundle && (bin == 0 || feature->is_set);
}

PORTABLE bool left_is_heavier(Sums left, Sums total)
{
    return 2 * left.count >= total.count;
}

/*
 * Moves a number's threshold to the middle of the empty bins that follow it; no training row
 * changes side. `next` is the first later bin that has rows, or the number of bins.
 */
PORTABLE int32_t centre_choice(const BinnedFeature *feature, int32_t choice, int32_t next)
{
    const int32_t last_left = next == feature->bins ? next - 1 : (choice / 2 + next - 1) / 2;
    return 2 * last_left + choice % 2;
}

#endif
