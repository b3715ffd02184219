/* The gains of a feature's splits in one leaf, which a warp finds 32 positions at a time. */
#ifndef BONSAI_SEARCH_CUH
#define BONSAI_SEARCH_CUH

#include "block.cuh"

static __device__ __forceinline__ Sums bin_sums(const Cells &cells, int32_t bin)
{
    return bin < cells.feature->bins
               ? cell_sums(cells.words + bin * cells.cell_words, cells.cell_words)
               : Sums{};
}

/* Shared memory in which a warp, or a block, orders categories. */
struct Ordering {
    double pulls[BIN_LIMIT];
    uint8_t positions[BIN_LIMIT];
    uint8_t bins[BIN_LIMIT]; /* the inverse */
};

/* Each of the THREADS, a warp's or a block's, finds the positions of every THREADS-th bin. */
template <int THREADS>
static __device__ __forceinline__ void order_categories(const TreeParams &params,
                                                        const Cells &cells, Sums total,
                                                        double *pulls, uint8_t *positions)
{
    constexpr int EACH = BIN_LIMIT / THREADS;
    const int32_t first = (int32_t)(threadIdx.x % THREADS);
    const int32_t bins = cells.feature->bins;
    double own[EACH];
    int32_t ahead[EACH] = {};

    ROLLED
    for (int32_t bin = first; bin < bins; bin += THREADS)
        pulls[bin] = category_pull(&params, bin_sums(cells, bin), total);
    if (THREADS == WARP)
        __syncwarp();
    else
        __syncthreads();

    UNROLLED
    for (int i = 0; i < EACH; i++)
        own[i] = first + i * THREADS < bins ? pulls[first + i * THREADS] : 0.0;
    for (int32_t other = 0; other < bins; other++) {
        UNROLLED
        for (int i = 0; i < EACH; i++)
            ahead[i] += category_precedes(pulls[other], other, own[i], first + i * THREADS);
    }
    UNROLLED
    for (int i = 0; i < EACH; i++)
        if (first + i * THREADS < bins)
            positions[first + i * THREADS] = (uint8_t)ahead[i];
}

/* Each category's position, in `room` or in the tree's shared order. A thread may read its own. */
template <int THREADS>
static __device__ __forceinline__ const uint8_t *
category_positions(const ShardView &shard, const TreeParams &params, int32_t leaf, int32_t feature,
                   Ordering &room)
{
    if (params.grower == GROWER_OBLIVIOUS)
        return shard.tree.level_order + (int64_t)feature * BIN_LIMIT;
    order_categories<THREADS>(params, cells_of(&shard, shard.tree.histograms, leaf, feature),
                              shard.tree.leaves[leaf].sums, room.pulls, room.positions);
    return room.positions;
}

/*
 * Calls `take(position, left, right)` for every 32nd position where a split may fall, from the
 * lane's own on, with the gains of sending missing values to either side.
 */
template <class Take>
static __device__ __forceinline__ void
score_feature(const ShardView &shard, const TreeParams &params, GrowStep step, int32_t leaf,
              int32_t feature, Ordering &room, Take take)
{
    const Cells cells = cells_of(&shard, shard.tree.histograms, leaf, feature);
    const Leaf *state = &shard.tree.leaves[leaf];
    const int32_t lane = (int32_t)(threadIdx.x % WARP);
    const int32_t bins = cells.feature->bins;
    const bool is_set = cells.feature->is_set;
    const bool is_bundle = cells.feature->is_bundle;

    if (is_set) {
        const uint8_t *positions = category_positions<WARP>(shard, params, leaf, feature, room);
        __syncwarp();
        for (int32_t bin = lane; bin < bins; bin += WARP)
            room.bins[positions[bin]] = (uint8_t)bin;
        __syncwarp();
    }
    const auto sums_at = [&](int32_t position) {
        return bin_sums(cells, is_set && position < bins ? room.bins[position] : position);
    };

    Sums next = sums_at(lane);
    Sums before = {};
    const GradStats missing =
        is_set || is_bundle ? GradStats{} : grad_stats_of(&params, bin_sums(cells, 0));
    const SplitContext context = split_context(&params, state, state->sums, cells.feature);
    const Grid grid = threshold_grid(&params, state, step.index, cells.feature);

    for (int32_t position = lane; position - lane < bins; position += WARP) {
        const Sums own = next;
        next = sums_at(position + WARP);

        const Sums prefix = sums_plus(before, warp_prefix(own, cells.cell_words));
        before = last_lanes_sums(prefix, cells.cell_words);
        if (position >= bins || (position == 0 && !is_set) ||
            !grid_has(grid, position, own.count != 0 || params.grower == GROWER_OBLIVIOUS))
            continue;

        const GradStats stats = grad_stats_of(&params, is_bundle ? own : prefix);
        const double left = split_gain(&params, &context, params.plain_gain, stats);
        take(position, left,
             missing.count == 0.0 ? left
                                  : split_gain(&params, &context, params.plain_gain,
                                               grad_stats_minus(stats, missing)));
    }
}

#endif
