/*
 * The half of a block kernel that takes rows through trees: from masks to scores.
 *
 * The rows that reach a split are a mask too. An AND with the mask of its test gives those that go
 * right, and an XOR the others. What is wanted in the end is each row's leaf, and that is gathered
 * as planes. In a complete tree a leaf's number is its path, so a level's plane is the union of the
 * rows that went right there. In an oblivious tree that is the level's one mask. A listed tree
 * keeps a mask for each leaf, and ORs together those whose numbers have a bit in common.
 *
 * Leaves are then added to each row's sum in the order of the trees, in the model's precision, as a
 * walk would add them.
 */
#ifndef BONSAI_MODEL_BLOCK_TREES_H
#define BONSAI_MODEL_BLOCK_TREES_H

#include "model/block_vector.h"

/* Subtrees up to this height are unrolled. Their planes and pending rows fit in 16 registers. */
#define UNROLLED_HEIGHT 6

/* Of more leaves than this, a block's rows would miss most. */
#define MOST_PREFETCHED_LEAVES 1024

typedef float FourFloats __attribute__((vector_size(16), aligned(4), may_alias));
typedef double FourDoubles __attribute__((vector_size(32), aligned(8), may_alias));

/* One output's scores, by place. */
typedef union Sums {
    double values[BLOCK_ROWS];
    float singles[BLOCK_ROWS];
} Sums;

/* `masks` points to one part of mask 0. */
KERNEL_INLINE Bits going_right(const Bits *masks, size_t mask, Bits rows)
{
    return rows & masks[MASK_PARTS * mask];
}

KERNEL_INLINE void descend_0(const Bits *masks, const uint16_t *splits, Bits rows, Bits *planes)
{
}

/* A function cannot be inlined into itself, so each height has its own. */
#define DEFINE_DESCEND(height, below)                                                         \
    KERNEL_INLINE void descend_##height(const Bits *masks, const uint16_t *splits, Bits rows, \
                                        Bits *planes)                                         \
    {                                                                                         \
        const Bits right = going_right(masks, splits[0], rows);                               \
                                                                                              \
        planes[below] |= right;                                                               \
        KEEP_FLOATING(planes[below]);                                                         \
        descend_##below(masks, splits + 1, rows ^ right, planes);                             \
        descend_##below(masks, splits + (1 << below), right, planes);                         \
    }
DEFINE_DESCEND(1, 0)
DEFINE_DESCEND(2, 1)
DEFINE_DESCEND(3, 2)
DEFINE_DESCEND(4, 3)
DEFINE_DESCEND(5, 4)
DEFINE_DESCEND(6, 5)

/* Adds the paths of `rows` through a complete subtree to the planes. */
KERNEL void descend(const Bits *masks, const uint16_t *splits, int height, Bits rows, Bits *planes)
{
    Bits lowest[UNROLLED_HEIGHT] = {0};

    for (; height > UNROLLED_HEIGHT; height--) {
        const Bits right = going_right(masks, splits[0], rows);

        planes[height - 1] |= right;
        descend(masks, splits + 1, height - 1, rows ^ right, planes);
        splits += 1 << (height - 1);
        rows = right;
    }

    /* A tree of one level is oblivious. */
    if (height == 6)
        descend_6(masks, splits, rows, lowest);
    else if (height == 5)
        descend_5(masks, splits, rows, lowest);
    else if (height == 4)
        descend_4(masks, splits, rows, lowest);
    else if (height == 3)
        descend_3(masks, splits, rows, lowest);
    else
        descend_2(masks, splits, rows, lowest);
    UNROLLED
    for (int i = 0; i < UNROLLED_HEIGHT; i++)
        planes[i] |= lowest[i];
}

/* Leaves the rows of each leaf in `reached`. */
KERNEL_INLINE void follow_list(const BlockTree *tree, const Mask *masks, Mask *reached)
{
    const uint16_t *split = tree->splits;
    const Mask *last = reached + tree->split_count;

    memset(reached, 0xff, sizeof *reached);
#pragma GCC unroll 2
    for (Mask *added = reached + 1; added <= last; added++, split += 2) {
        const Mask *test = &masks[split[0]];
        Mask *divided = &reached[split[1]];

        UNROLLED
        for (int part = 0; part < MASK_PARTS; part++) {
            const Bits rows = PART(*divided, part);
            const Bits right = rows & PART(*test, part);

            PART(*divided, part) = rows ^ right;
            PART(*added, part) = right;
        }
    }
}

/*
 * Each pass takes the leaves eight at a time. It finds three planes, and leaves the union of each
 * eight to stand for a leaf in the next pass.
 */
KERNEL_INLINE void number_leaves(Mask *reached, size_t count, int part, Bits *planes)
{
    for (; count > 1; count = CEIL_DIV(count, 8), planes += 3) {
        Bits ones = {0};
        Bits twos = {0};
        Bits fours = {0};

        UNROLLED
        for (size_t i = 0; i < 7; i++)
            PART(reached[count + i], part) = (Bits){0};
        for (size_t first = 0; first < count; first += 8) {
            Bits pairs[4];

            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                const Bits odd = PART(reached[first + 2 * i + 1], part);

                ones |= odd;
                pairs[i] = odd | PART(reached[first + 2 * i], part);
            }
            twos |= pairs[1] | pairs[3];
            fours |= pairs[2] | pairs[3];
            PART(reached[first / 8], part) = (pairs[0] | pairs[1]) | (pairs[2] | pairs[3]);
        }
        planes[0] = ones;
        planes[1] = twos;
        planes[2] = fours;
    }
}

/* A tree is wide if it has more than 256 leaves. */
KERNEL_INLINE void find_leaves(const BlockWork *work, const BlockTree *tree, bool is_wide,
                               ByPlace *leaves)
{
    const int plane_count = is_wide ? 16 : 8;

    if (tree->shape == TREE_LISTED)
        follow_list(tree, work->masks, work->scratch);
    for (int part = 0; part < MASK_PARTS; part++) {
        const Bits *masks = &PART(*work->masks, part);
        Bits planes[16];

        UNROLLED
        for (int i = 0; i < plane_count; i++)
            planes[i] = (Bits){0};
        if (tree->shape == TREE_LISTED) {
            number_leaves(work->scratch, tree->split_count + 1, part, planes);
        } else if (tree->shape == TREE_COMPLETE) {
            descend(masks, tree->splits, tree->depth, ~(Bits){0}, planes);
        } else {
            UNROLLED
            for (int i = 0; i < plane_count; i++)
                planes[i] = going_right(masks, tree->splits[i], ~(Bits){0});
        }
        planes_to_numbers(planes, is_wide, part, leaves);
    }
}

/* The trees of a group, and each row's leaf in each. */
typedef struct Group {
    const BlockLeaf *leaves[GROUP_TREES];
    ByPlace reached[GROUP_TREES];
} Group;

/* A large model's leaves are not in the cache, and can arrive while the rows' leaves are found. */
KERNEL_INLINE void prefetch_leaves(const BlockTree *tree)
{
    const size_t count = LESSER(tree->split_count + 1, MOST_PREFETCHED_LEAVES);

    for (size_t i = 0; i < count; i += CACHE_LINE / sizeof(BlockLeaf))
        __builtin_prefetch(&tree->leaves[i]);
}

KERNEL void fill_group(const BlockWork *work, const BlockTree *trees, int count, Group *group)
{
    for (int t = 0; t < count; t++) {
        group->leaves[t] = trees[t].leaves;
        prefetch_leaves(&trees[t]);
        if (trees[t].split_count >= 256)
            find_leaves(work, &trees[t], true, &group->reached[t]);
        else
            find_leaves(work, &trees[t], false, &group->reached[t]);
    }
}

KERNEL_INLINE void add_leaves(const Group *group, int count, size_t place_count, bool is_single,
                              Sums *restrict sums)
{
    const BlockLeaf *leaves[GROUP_TREES];

    UNROLLED
    for (int t = 0; t < count; t++)
        leaves[t] = group->leaves[t];
    for (size_t place = 0; place < place_count; place += 4) {
        double values[4];
        float singles[4];

        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            if (is_single)
                singles[i] = sums->singles[place + i];
            else
                values[i] = sums->values[place + i];
        }
        UNROLLED
        for (int t = 0; t < count; t++) {
            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                const BlockLeaf *leaf = &leaves[t][group->reached[t].numbers[place + i]];

                if (is_single) {
                    singles[i] += leaf->single;
                    KEEP_FLOATING(singles[i]);
                } else {
                    values[i] += leaf->value;
                    KEEP_FLOATING(values[i]);
                }
            }
        }
        UNROLLED
        for (size_t i = 0; i < 4; i++) {
            if (is_single)
                sums->singles[place + i] = singles[i];
            else
                sums->values[place + i] = values[i];
        }
    }
}

/* A row's sums are consecutive, so they are added four outputs at a time. */
KERNEL_INLINE void add_vector_leaves(const BlockWork *work, const Group *group, int count)
{
    const size_t outputs = work->model->output_count;
    const bool is_single = work->model->float_sums;

    for (size_t row = 0; row < (size_t)work->row_count; row++) {
        double *scores = work->scores + row * outputs;
        const float *values[GROUP_TREES];
        size_t output = 0;

        UNROLLED
        for (int t = 0; t < count; t++)
            values[t] = group->leaves[t][group->reached[t].numbers[place_of(row)]].values;
        for (; !is_single && output + 4 <= outputs; output += 4) {
            FourDoubles sums = *(FourDoubles *)(scores + output);

            UNROLLED
            for (int t = 0; t < count; t++) {
                const FourFloats v = *(const FourFloats *)(values[t] + output);

                sums += (FourDoubles){v[0], v[1], v[2], v[3]};
            }
            *(FourDoubles *)(scores + output) = sums;
        }
        for (; output < outputs; output++) {
            double sum = scores[output];

            UNROLLED
            for (int t = 0; t < count; t++)
                sum = is_single ? (float)sum + values[t][output] : sum + values[t][output];
            scores[output] = sum;
        }
    }
}

/* `count` is a constant wherever this is inlined, so the loops over the trees are unrolled. */
KERNEL_INLINE void add_group(const BlockWork *work, const BlockTree *trees, int count, Sums *sums)
{
    const size_t place_count = ROUND_UP(work->row_count, RUN_ROWS);
    Group group;

    if (work->check != NULL)
        work->check();
    fill_group(work, trees, count, &group);
    if (trees->output == TREE_ALL_OUTPUTS)
        add_vector_leaves(work, &group, count);
    else if (work->model->float_sums)
        add_leaves(&group, count, place_count, true, sums);
    else
        add_leaves(&group, count, place_count, false, sums);
}

KERNEL void add_groups(const BlockWork *work, const BlockTree *trees, int32_t count, Sums *sums)
{
    int32_t done = 0;

    for (; count - done >= GROUP_TREES; done += GROUP_TREES)
        add_group(work, trees + done, GROUP_TREES, sums);
    for (; done < count; done++)
        add_group(work, trees + done, 1, sums);
}

KERNEL void add_trees(const BlockWork *work, const BlockTree *trees, int32_t count)
{
    if (trees->output == TREE_ALL_OUTPUTS) {
        add_groups(work, trees, count, NULL);
        return;
    }

    const size_t outputs = work->model->output_count;
    const bool is_single = work->model->float_sums;
    double *scores = work->scores + trees->output;
    Sums sums = {0};

    for (int32_t row = 0; row < work->row_count; row++) {
        if (is_single)
            sums.singles[place_of(row)] = (float)scores[row * outputs];
        else
            sums.values[place_of(row)] = scores[row * outputs];
    }
    add_groups(work, trees, count, &sums);
    for (int32_t row = 0; row < work->row_count; row++)
        scores[row * outputs] =
            is_single ? sums.singles[place_of(row)] : sums.values[place_of(row)];
}

#endif
