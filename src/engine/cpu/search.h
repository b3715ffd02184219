/* Split search on the CPU. */
#ifndef BONSAI_ENGINE_CPU_SEARCH_H
#define BONSAI_ENGINE_CPU_SEARCH_H

#include "engine/cpu/prefixes.h"

/* A feature's best split of one leaf. */
Candidate search_leaf(const ShardView *shard, GrowStep step, int32_t leaf, int32_t feature);

/* The one split of a feature that gains most over all the leaves of an oblivious tree. */
Candidate search_level(const ShardView *shard, GrowStep step, int32_t feature);

/* Makes the best of all the features' candidates the leaf's split. */
void adopt_split(const ShardView *shard, GrowStep step, int32_t index, Candidate best);

#endif
