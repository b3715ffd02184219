/* The memory in which a cohort's fits run: how much it takes, and where each part lies. */
#ifndef BONSAI_ENGINE_TREE_WORKSPACE_H
#define BONSAI_ENGINE_TREE_WORKSPACE_H

#include "engine/device/group.h"

/* What the fits of a cohort have in common, and all that their memory and steps depend on. */
typedef struct CohortShape {
    Grower grower;
    int32_t max_depth;
    int32_t max_leaves;
    bool has_vector_leaves;

    int32_t fit_count;
    int32_t trees_at_once; /* of each fit */
    int32_t spell_rounds;
    bool has_sides;
    bool logs_spell; /* else each round's trees overwrite the last one's */
} CohortShape;

/* The host cannot see how a tree grows, so it queues the steps of the largest that could. */
typedef struct StepList {
    GrowStep items[MAX_DEPTH];
    int32_t count;
    int32_t max_batch;
    int32_t max_entries;
} StepList;

StepList list_steps(const CohortShape *shape);

int64_t plan_bytes(const StepList *steps, int32_t leaves);
int64_t histogram_bytes(const BinnedData *data, int32_t count);
int64_t digit_bytes(const BinnedData *data, const CohortShape *shape);
int64_t leaf_value_bytes(const BinnedData *data, const CohortShape *shape);

/* What workspace_create takes on the group's first shard, which is the most. */
int64_t workspace_bytes(const DeviceGroup *group, const CohortShape *shape);

/* Gives the lanes of a shard their memory, zeroed, and all their members but the bins. */
void workspace_create(DeviceGroup *group, int32_t rank, const CohortShape *shape, Buffers *buffers,
                      Lanes *lanes);

#endif
