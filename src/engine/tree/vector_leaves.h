/*
 * Trees with a vector in each leaf, of which one a round serves all the classes.
 *
 * Searching splits for every class would cost as much as a tree for each. So each round draws a
 * *direction*, a number for each class, and its tree is grown as an ordinary one on the gradient
 * and the hessian of the loss along that direction. Once the rows are in their leaves, each leaf
 * sums every class's own gradient and hessian, and takes a Newton step for each.
 */
#ifndef BONSAI_ENGINE_TREE_VECTOR_LEAVES_H
#define BONSAI_ENGINE_TREE_VECTOR_LEAVES_H

#include "engine/objective/gradient.h"
#include "engine/tree/tree.h"

/* A row's sums over the classes: of their shares, and of those times the direction and its square.
 */
typedef struct Moments {
    float total;
    float first;
    float second;
} Moments;

PORTABLE float class_share(double score, double top_score)
{
    return portable_expf((float)GREATER(score - top_score, -40.0));
}

PORTABLE Moments moments_plus(Moments sums, float share, float direction)
{
    const Moments result = {sums.total + share, sums.first + share * direction,
                            sums.second + share * (direction * direction)};
    return result;
}

/* The last tree's, by leaf, which each pass adds to the scores. Before the first they are zeros. */
PORTABLE double *vector_values(const ShardView *shard, int32_t output)
{
    return shard->tree.leaf_values + (int64_t)output * shard->tree.max_leaves;
}

PORTABLE void store_directed_gradient(const ShardView *shard, const RoundParams *params,
                                      const double *direction, int32_t row, Moments sums,
                                      ThreadStats *stats)
{
    if (row_side(shard, row) != SIDE_TRAINING) {
        shard->fit.gradients[row] = GRADIENT_SKIPPED;
        return;
    }

    const double weight = shard_weight(shard, row);
    const double mean = (double)sums.first / sums.total;
    const Derivatives exact = {weight * (mean - direction[(int32_t)shard->data.labels[row]]),
                               weight *
                                   GREATER((double)sums.second / sums.total - mean * mean, 0.0)};
    store_gradient(shard, params, row, row, exact, stats->sizes);
}

/* A row's part in a pass. The CPU does the same for a block of rows, a class at a time. */
PORTABLE void visit_vector_row(const ShardView *shard, const RoundParams *params, RoundPass pass,
                               int32_t row, ThreadStats *stats)
{
    const double *direction = shard->fit.directions + drawn_round(shard, pass.round);
    double top = -INFINITY;
    Moments sums = {0.0F, 0.0F, 0.0F};

    for (int32_t k = 0; k < shard->data.outputs; k++) {
        double *score = &shard->fit.scores[output_start(shard, k) + row];

        *score += vector_values(shard, k)[shard->tree.leaf_of_row[row]];
        top = GREATER(*score, top);
    }
    for (int32_t k = 0; k < shard->data.outputs; k++) {
        const int64_t index = output_start(shard, k) + row;
        const float share = class_share(shard->fit.scores[index], top);

        shard->fit.probabilities[index] = share;
        sums = moments_plus(sums, share, (float)direction[k]);
    }

    const float inverse = 1.0F / sums.total;
    for (int32_t k = 0; k < shard->data.outputs; k++)
        shard->fit.probabilities[output_start(shard, k) + row] *= inverse;
    judge_multiclass_row(shard, params, row, top, sums.total, stats);
    store_directed_gradient(shard, params, direction, row, sums, stats);
}

/* The scale of the leaves' fixed-point sums, at which all the rows weigh less than 2^50. */
PORTABLE double class_sum_scale(const ShardView *shard)
{
    return shard->fit.control->round.weight_scales[SIDE_TRAINING] * 0x1p-10;
}

/* A row's weight in them: 0 if the round does not learn from it. */
PORTABLE double summed_weight(const ShardView *shard, double scale, int32_t row)
{
    return shard->fit.gradients[row] == GRADIENT_SKIPPED ? 0.0 : shard_weight(shard, row) * scale;
}

/* For sizes under 2^51. Unlike a cast, it vectorises with AVX2. */
PORTABLE int64_t nearest_integer(double value)
{
    return (int64_t)(double_bits(value + 0x1.8p52) - double_bits(0x1.8p52));
}

typedef struct ClassSums {
    int64_t gradient;
    int64_t hessian;
} ClassSums;

PORTABLE ClassSums class_terms(double weight, double probability, double is_label)
{
    const ClassSums terms = {nearest_integer(weight * (probability - is_label)),
                             nearest_integer(weight * (probability * (1.0 - probability)))};
    return terms;
}

PORTABLE ClassSums *class_sums(const ShardView *shard, int32_t output)
{
    return (ClassSums *)shard->tree.digits + (int64_t)output * shard->tree.max_leaves;
}

/* In the log of trees: [leaf][output]. */
PORTABLE float *logged_vectors(GrownNode *nodes, int32_t max_leaves)
{
    return (float *)(nodes + 2 * (int64_t)max_leaves - 1);
}

PORTABLE void finish_vector(const ShardView *shard, int32_t index, int32_t output)
{
    const TreeWorkspace *tree = &shard->tree;
    const RoundParams *round = &shard->fit.control->round;
    const Leaf *leaf = &tree->leaves[index];
    const double unit = 1.0 / class_sum_scale(shard);
    ClassSums *sums = &class_sums(shard, output)[index];
    const GradStats stats = {(double)sums->gradient * unit,
                             (double)sums->hessian * unit * round->class_damping, 0.0};
    const double weight = leaf_weight(tree->params, stats, leaf->lower, leaf->upper);
    const float value = (float)(weight * tree->params->learning_rate) + 0.0F;

    sums->gradient = sums->hessian = 0;
    vector_values(shard, output)[index] = value;
    logged_vectors(tree->nodes, tree->max_leaves)[(int64_t)index * shard->data.outputs + output] =
        value;
    if (output == 0) {
        GrownNode *node = &tree->nodes[leaf->node];

        node->left = 0;
        node->rows = (int32_t)leaf->sums.count;
        node->split.feature = index;
    }
}

#endif
