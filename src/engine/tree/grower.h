/* Grows trees over any number of shards, with one wait of the host for each tree. */
#ifndef BONSAI_ENGINE_TREE_GROWER_H
#define BONSAI_ENGINE_TREE_GROWER_H

#include "engine/device/group.h"

typedef struct GrownTree {
    int32_t output;
    int32_t node_count;
    GrownNode *nodes;
    double weight; /* of its values; not 1 under DART */
} GrownTree;

typedef struct TreeGrower TreeGrower;

/* Gives each of the fit's views, one a shard, a workspace for trees of this shape. */
TreeGrower *grower_create(DeviceGroup *group, ShardView *views, const TreeParams *shape,
                          Objective objective);
void grower_destroy(TreeGrower *grower);

/*
 * Starts computing gradients and losses. The statistics are there after the next tree or
 * grower_wait.
 */
const RoundStats *grower_measure(TreeGrower *grower, const RoundParams *params);
void grower_wait(TreeGrower *grower);

/*
 * Grows a tree on the last gradients. The scores have it by the time that they are next used. The
 * caller releases its nodes.
 */
GrownTree grower_grow(TreeGrower *grower, const RoundParams *round, const TreeParams *params,
                      double weight);

/* Adds an earlier tree to the scores again, or with a negative factor takes it out. */
void grower_apply(TreeGrower *grower, const GrownTree *tree, double factor);

#endif
