/* Queues the passes and the trees of a cohort's fits, over any number of shards. It never waits. */
#ifndef BONSAI_ENGINE_TREE_GROWER_H
#define BONSAI_ENGINE_TREE_GROWER_H

#include "engine/tree/workspace.h"

typedef struct GrownTree {
    int32_t output; /* or TREE_ALL_OUTPUTS */
    int32_t node_count;
    GrownNode *nodes;
    float *vectors; /* [leaf][output]; or NULL */
    double weight;  /* of its values; not 1 under DART */
} GrownTree;

typedef struct TreeGrower TreeGrower;

/* Gives the lanes, one for each shard, their memory. `stats_bytes` is round_stats_bytes. */
TreeGrower *grower_create(DeviceGroup *group, Lanes *lanes, const CohortShape *shape,
                          int64_t stats_bytes);
void grower_destroy(TreeGrower *grower);

/* Computes the gradients and the losses, and acts on them. */
void grower_pass(TreeGrower *grower, RoundPass pass);

/* Grows a round's trees on the last gradients. The scores have them by their next use. */
void grower_grow_round(TreeGrower *grower, int32_t index, int32_t round_in_spell, double weight);

/* Adds an earlier tree to the first fit's scores again, or with a negative factor takes it out. */
void grower_apply(TreeGrower *grower, const GrownTree *tree, double factor);

/* Waits for all that was queued, and fetches each fit's control. */
void grower_wait(TreeGrower *grower, FitControl *controls);

/* Then fetches a fit's trees of the spell's first rounds. The caller releases their arrays. */
void grower_fetch_trees(TreeGrower *grower, int32_t fit, int32_t rounds, GrownTree *trees);

#endif
