/* The worth of a split, and which splits a leaf may take. */
#ifndef BONSAI_SPLIT_H
#define BONSAI_SPLIT_H

#include "engine/math/shard.h"

/* A category's mean is pulled toward its leaf's by this many rows before categories are ordered. */
#define CATEGORY_SMOOTHING 10.0

/* Sums in real units. */
typedef struct Mass {
    double gradient;
    double hessian;
    double count;
} Mass;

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
PORTABLE int64_t feature_words(const Shard *shard, int32_t histogram, const BinnedFeature *feature)
{
    return histogram * shard->histogram_words + (int64_t)feature->first_cell * shard->cell_words;
}

/* One feature's histogram in one leaf or batch entry. */
typedef struct Cells {
    const BinnedFeature *feature;
    const int64_t *words;
    int cell_words;
} Cells;

PORTABLE Cells cells_of(const Shard *shard, const int64_t *histograms, int32_t index,
                        int32_t feature)
{
    const BinnedFeature *binned = &shard->features[feature];
    const Cells result = {binned, histograms + feature_words(shard, index, binned),
                          shard->cell_words};
    return result;
}

PORTABLE Mass mass_of(const TreeRules *rules, Sums sums)
{
    const Mass result = {(double)sums.gradient * rules->gradient_unit,
                         (double)sums.hessian * rules->hessian_unit, (double)sums.count};
    return result;
}

PORTABLE Mass mass_minus(Mass a, Mass b)
{
    const Mass result = {a.gradient - b.gradient, a.hessian - b.hessian, a.count - b.count};
    return result;
}

/* The Newton step, before the learning rate. */
PORTABLE double leaf_weight(const TreeRules *rules, Mass mass, double lower, double upper)
{
    const double shrunk = mass.gradient - clamp(mass.gradient, -rules->alpha, rules->alpha);
    const double curvature = GREATER(mass.hessian, rules->hessian_unit) + rules->lambda;
    return clamp(-shrunk / curvature, lower, upper);
}

/* Twice the fall in the regularised loss that a weight brings. */
PORTABLE double weight_score(const TreeRules *rules, Mass mass, double weight)
{
    return -(2.0 * (mass.gradient * weight + rules->alpha * fabs(weight)) +
             (mass.hessian + rules->lambda) * weight * weight);
}

/* What is the same for every split of one leaf on one feature. */
typedef struct SplitContext {
    Mass total;
    double lower;
    double upper;
    double monotone;
    double parent_score;
    double least_gain;
} SplitContext;

PORTABLE SplitContext split_context(const TreeRules *rules, const Leaf *leaf, Sums total,
                                    const BinnedFeature *feature)
{
    SplitContext context;
    context.total = mass_of(rules, total);
    context.lower = leaf->lower;
    context.upper = leaf->upper;
    context.monotone = feature->monotone;
    context.parent_score = weight_score(
        rules, context.total, leaf_weight(rules, context.total, leaf->lower, leaf->upper));

    /* The second term keeps rounding errors from splitting a leaf whose rows all agree. */
    context.least_gain = rules->min_gain + fabs(context.parent_score) * 0x1p-44;
    return context;
}

/* Positive, or 0 for a split that is not allowed. Without branches, so that loops vectorise. */
PORTABLE double split_gain(const TreeRules *rules, const SplitContext *context, bool plain,
                           Mass left)
{
    const Mass right = mass_minus(context->total, left);
    double score;

    if (plain) {
        const double left_curvature = left.hessian + rules->lambda;
        const double right_curvature = right.hessian + rules->lambda;
        score = (left.gradient * left.gradient * right_curvature +
                 right.gradient * right.gradient * left_curvature) /
                (left_curvature * right_curvature);
    } else {
        const double left_weight = leaf_weight(rules, left, context->lower, context->upper);
        const double right_weight = leaf_weight(rules, right, context->lower, context->upper);
        score = weight_score(rules, left, left_weight) + weight_score(rules, right, right_weight);
        score = context->monotone * (right_weight - left_weight) >= 0.0 ? score : -INFINITY;
    }

    double gain = score - context->parent_score;
    gain = gain > context->least_gain ? gain : 0.0;
    gain = LESSER(left.count, right.count) >= rules->min_rows ? gain : 0.0;
    return LESSER(left.hessian, right.hessian) >= rules->min_hessian ? gain : 0.0;
}

/* Categories are ordered by this and then by bin; the best set is a prefix of that order. */
PORTABLE double category_pull(const TreeRules *rules, Sums category, Sums leaf)
{
    const Mass part = mass_of(rules, category);
    const Mass total = mass_of(rules, leaf);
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

PORTABLE uint64_t tree_draw(uint64_t tree_seed, int32_t draw)
{
    return hash_pair(tree_seed, (uint64_t)draw);
}

/* The leaves of an oblivious tree's level share their draws. */
PORTABLE uint64_t node_seed(const TreeRules *rules, const Leaf *leaf, int32_t step)
{
    return hash_pair(~rules->seed,
                     (uint64_t)(rules->grower == GROWER_OBLIVIOUS ? step : leaf->node));
}

PORTABLE bool feature_is_allowed(const TreeRules *rules, const Leaf *leaf, int32_t step,
                                 const BinnedFeature *feature)
{
    if (leaf->depth >= rules->max_depth ||
        tree_draw(rules->seed, feature->draw) > rules->tree_draw_limit)
        return false;
    if (rules->has_interactions && leaf->depth > 0 && feature->column != leaf->sole_column &&
        !(feature->interaction_groups & leaf->interaction_groups))
        return false;
    if (rules->node_rate >= 1.0)
        return true;

    /* One feature is always drawn, so that chance does not leave a node with none. */
    const uint64_t seed = node_seed(rules, leaf, step);
    return (int32_t)(seed % (uint64_t)rules->draw_count) == feature->draw ||
           hash_fraction(hash_pair(seed, (uint64_t)feature->draw)) < rules->node_rate;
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

PORTABLE Grid threshold_grid(const TreeRules *rules, const Leaf *leaf, int32_t step,
                             const BinnedFeature *feature)
{
    Grid grid = {0, 0, feature->bins - 1};

    if (rules->thresholds > 0 && !feature->is_set && grid.last > rules->thresholds + 1) {
        const uint64_t draw =
            hash_pair(~node_seed(rules, leaf, step), (uint64_t)feature->first_cell);
        grid.stride = CEIL_DIV(grid.last - 1, rules->thresholds);
        grid.start = (int32_t)((uint32_t)draw % (uint32_t)grid.stride);
    }
    return grid;
}

/* The last position is always tried, since it parts the missing values from the rest. */
PORTABLE bool grid_has(Grid grid, int32_t position, bool has_rows)
{
    return grid.stride == 0 ? has_rows
                            : position % grid.stride == grid.start || position == grid.last;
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
    return position == 0 && !feature->is_set ? choice % 2 == 0 : position <= choice / 2;
}

/* Missing values and categories that the leaf has not seen follow the heavier child. */
PORTABLE bool bin_follows_heavier(const BinnedFeature *feature, int32_t bin, int64_t rows_in_bin)
{
    return rows_in_bin == 0 && (bin == 0 || feature->is_set);
}

PORTABLE bool left_is_heavier(Sums left, Sums total)
{
    return 2 * left.count >= total.count;
}

/* Moves a threshold to the middle of the empty bins that follow it; no training row changes side.
 */
PORTABLE int32_t centre_choice(Cells cells, int32_t choice)
{
    const BinnedFeature *feature = cells.feature;
    int32_t next = choice / 2 + 1;
    if (feature->is_set)
        return choice;

    while (next < feature->bins && cells.words[next * cells.cell_words + WORD_COUNT] == 0)
        next++;
    const int32_t last_left = next == feature->bins ? next - 1 : (choice / 2 + next - 1) / 2;
    return 2 * last_left + choice % 2;
}

#endif
