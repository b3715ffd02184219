/*
 * Split search, and the plan that follows from it. engine/cpu/search.c and plan.c describe the
 * method.
 *
 * A step is three kernels, and five for an oblivious tree. The first has a block for each feature
 * of each split, and a warp for each child. The second has a block for each leaf, which picks the
 * best feature. The last is one block, which chooses the batch. The host sizes the grids for the
 * largest tree that there could be, and a block with nothing to do returns at once.
 */
#include "engine/tree/tree.h"
#include "search.cuh"

static_assert(BLOCK == BIN_LIMIT, "a thread for each bin");

/* A warp for each child of a split. */
constexpr int PAIR = 2 * WARP;

static __device__ __forceinline__ Candidate better_direction(int32_t feature, int32_t position,
                                                             double left, double right)
{
    const int direction = right > left;
    return {direction ? right : left, feature, 2 * position + direction};
}

static __global__ void start_tree(ARGUMENT Lanes lanes)
{
    const ShardView shard = own_lane(lanes);

    /* With an empty plan, the rest of the tree's kernels have nothing to do. */
    if (shard.fit.control->has_stopped) {
        if (threadIdx.x == 0)
            *shard.tree.plan = {};
        return;
    }

    const Sums total =
        block_total(bin_sums(cells_of(&shard, shard.tree.fresh, 0, 0), (int32_t)threadIdx.x),
                    shard.data.cell_words);
    if (threadIdx.x == 0)
        plant_root(&shard, total);
}

/* Gives the smaller child its histogram, and leaves the larger one's in its parent's place. */
static __device__ __forceinline__ void subtract_histogram(const ShardView &shard, int32_t entry,
                                                          int32_t feature)
{
    constexpr int IN_FLIGHT = 4;
    const BinnedFeature *binned = &shard.data.features[feature];
    const int32_t words = binned->bins * shard.data.cell_words;
    const int32_t parent = child_leaf(&shard, entry, 1);
    int64_t *fresh = shard.tree.fresh + feature_words(&shard, entry, binned);
    int64_t *smaller =
        shard.tree.histograms + feature_words(&shard, child_leaf(&shard, entry, 0), binned);
    int64_t *larger = shard.tree.histograms + feature_words(&shard, GREATER(parent, 0), binned);

    for (int32_t first = (int32_t)threadIdx.x; first < words; first += IN_FLIGHT * PAIR) {
        int64_t parts[IN_FLIGHT];
        int64_t wholes[IN_FLIGHT];

        UNROLLED
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int32_t word = first + i * PAIR;
            parts[i] = word < words ? fresh[word] : 0;
            wholes[i] = word < words && parent >= 0 ? larger[word] : 0;
        }
        UNROLLED
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int32_t word = first + i * PAIR;
            if (word >= words)
                break;
            if (parent >= 0)
                larger[word] = wholes[i] - parts[i];
            smaller[word] = parts[i];
            fresh[word] = 0;
        }
    }
}

/*
 * A block takes one feature of one batch entry. It searches it too, unless the tree is oblivious.
 */
static __global__ void __launch_bounds__(PAIR, 12)
    search_children(ARGUMENT Lanes lanes, GrowStep step)
{
    const ShardView shard = own_lane(lanes);
    __shared__ TreeParams params;
    __shared__ Ordering rooms[2];
    const int32_t feature = (int32_t)blockIdx.x;
    const int32_t entry = (int32_t)blockIdx.y;
    const int child = (int)(threadIdx.x / WARP);
    if (entry >= shard.tree.plan->build_count)
        return;

    const int32_t leaf = child_leaf(&shard, entry, child);
    if (threadIdx.x < sizeof params / sizeof(uint64_t))
        ((uint64_t *)&params)[threadIdx.x] = ((const uint64_t *)shard.tree.params)[threadIdx.x];
    subtract_histogram(shard, entry, feature);
    __syncthreads();
    if (leaf < 0)
        return;

    if (shard.tree.grower == GROWER_OBLIVIOUS) {
        if (step.index == 0 && shard.data.features[feature].is_set)
            order_categories<WARP>(params, cells_of(&shard, shard.tree.histograms, 0, feature),
                                   shard.tree.leaves[0].sums, rooms[0].pulls,
                                   shard.tree.level_order + (int64_t)feature * BIN_LIMIT);
        return;
    }

    Candidate best = {0.0, feature, 0};
    if (worth_searching(&shard, &params, step, leaf, feature))
        score_feature(shard, params, step, leaf, feature, rooms[child],
                      [&](int32_t position, double left, double right) {
                          const Candidate own = better_direction(feature, position, left, right);
                          best = own.gain > best.gain ? own : best;
                      });
    best = best_among_lanes(best, WARP);
    if (threadIdx.x % WARP == 0)
        shard.tree.candidates[(int64_t)(2 * entry + child) * shard.data.feature_count + feature] =
            best;
}

static __device__ __forceinline__ double *level_gains(const ShardView &shard, int32_t feature,
                                                      int part)
{
    return shard.tree.level_gains + ((int64_t)feature * LEVEL_PARTS + part) * CHOICES;
}

/* A block is one warp, which sums a feature's gains over a part of an oblivious level's leaves. */
static __global__ void search_level_part(ARGUMENT Lanes lanes, GrowStep step)
{
    const ShardView shard = own_lane(lanes);
    const TreeParams &params = *shard.tree.params;
    __shared__ Ordering room;
    __shared__ double sums[2][BIN_LIMIT];
    const int32_t feature = (int32_t)blockIdx.x;
    double *gains = level_gains(shard, feature, (int)blockIdx.y);
    if (shard.tree.plan->build_count == 0)
        return;

    for (unsigned position = threadIdx.x; position < BIN_LIMIT; position += WARP)
        sums[0][position] = sums[1][position] = 0.0;
    for (int32_t leaf = (int32_t)blockIdx.y; leaf < shard.tree.plan->leaf_count;
         leaf += LEVEL_PARTS)
        if (worth_searching(&shard, &params, step, leaf, feature))
            score_feature(shard, params, step, leaf, feature, room,
                          [&](int32_t position, double left, double right) {
                              sums[0][position] += left;
                              sums[1][position] += right;
                          });
    for (unsigned position = threadIdx.x; position < BIN_LIMIT; position += WARP) {
        gains[position] = sums[0][position];
        gains[BIN_LIMIT + position] = sums[1][position];
    }
}

static __global__ void search_level(ARGUMENT Lanes lanes, int parts)
{
    const ShardView shard = own_lane(lanes);
    const int32_t feature = (int32_t)blockIdx.x;
    double totals[2] = {0.0, 0.0};
    if (shard.tree.plan->build_count == 0)
        return;

    for (int part = 0; part < parts; part++) {
        totals[0] += level_gains(shard, feature, part)[threadIdx.x];
        totals[1] += level_gains(shard, feature, part)[BIN_LIMIT + threadIdx.x];
    }
    const Candidate best =
        block_best(better_direction(feature, (int32_t)threadIdx.x, totals[0], totals[1]));
    if (threadIdx.x == 0)
        shard.tree.candidates[feature] = best;
}

static __device__ __forceinline__ int32_t next_bin_with_rows(const Cells &cells, int32_t bin)
{
    do
        bin++;
    while (bin < cells.feature->bins && cells.words[bin * cells.cell_words + WORD_COUNT] == 0);
    return bin;
}

/* A block takes the best of the features' candidates as one leaf's split. */
static __global__ void adopt_splits(ARGUMENT Lanes lanes, GrowStep step)
{
    const ShardView shard = own_lane(lanes);
    const TreeParams &params = *shard.tree.params;
    __shared__ Ordering room;
    const bool oblivious = shard.tree.grower == GROWER_OBLIVIOUS;
    const int32_t block = (int32_t)blockIdx.x;
    const int32_t bin = (int32_t)threadIdx.x;
    if (shard.tree.plan->build_count == 0 ||
        block >= (oblivious ? shard.tree.plan->leaf_count : 2 * shard.tree.plan->build_count))
        return;

    const int32_t index = oblivious ? block : child_leaf(&shard, block / 2, block % 2);
    const Candidate *candidates =
        shard.tree.candidates + (oblivious ? 0 : (int64_t)block) * shard.data.feature_count;
    Leaf *leaf = &shard.tree.leaves[index];
    Candidate best = {};

    for (int32_t feature = bin; feature < shard.data.feature_count; feature += BLOCK)
        best = candidate_beats(candidates[feature], best) ? candidates[feature] : best;
    best = block_best(best);
    if (best.gain == 0.0 || !worth_searching(&shard, &params, step, index, best.feature)) {
        if (bin == 0)
            leaf->split.gain = 0.0;
        return;
    }

    const Cells cells = cells_of(&shard, shard.tree.histograms, index, best.feature);
    const BinnedFeature *feature = cells.feature;
    const Sums own = bin_sums(cells, bin);
    const int32_t choice =
        oblivious || feature->is_set || feature->is_bundle
            ? best.choice
            : centre_choice(feature, best.choice, next_bin_with_rows(cells, best.choice / 2));
    const uint8_t *positions =
        feature->is_set ? category_positions<BLOCK>(shard, params, index, best.feature, room)
                        : nullptr;
    bool goes_left = position_goes_left(feature, choice,
                                        positions && bin < feature->bins ? positions[bin] : bin);
    const Sums left = block_total(goes_left ? own : Sums{}, shard.data.cell_words);

    if (bin_follows_heavier(feature, bin, own.count))
        goes_left = left_is_heavier(left, leaf->sums);
    const uint32_t word = __ballot_sync(ALL_LANES, goes_left && bin < feature->bins);
    if (bin % WARP == 0)
        leaf->split.left_bins[bin / WARP] = word;
    if (bin == 0)
        record_split(&params, leaf, feature, best.feature, choice, left);
}

static __global__ void choose_batch(ARGUMENT Lanes lanes, GrowStep step)
{
    const ShardView shard = own_lane(lanes);
    const TreeParams &params = *shard.tree.params;
    __shared__ double gains[MAX_LEAVES];
    __shared__ int32_t smaller_rows[MAX_LEAVES];
    const int32_t leaf_count = shard.tree.plan->build_count == 0 ? 0 : shard.tree.plan->leaf_count;
    int32_t split_count = 0;

    for (int32_t leaf = (int32_t)threadIdx.x; leaf < leaf_count; leaf += BLOCK) {
        gains[leaf] = shard.tree.leaves[leaf].split.gain;
        smaller_rows[leaf] = smaller_child_rows(&shard.tree.leaves[leaf]);
    }
    __syncthreads();
    for (int32_t first = 0; first < leaf_count; first += BLOCK) {
        const int32_t leaf = first + (int32_t)threadIdx.x;
        split_count += __syncthreads_count(
            leaf < leaf_count && plan_leaf(&shard, &params, gains, smaller_rows, leaf_count, leaf));
    }
    if (threadIdx.x == 0)
        close_plan(shard.tree.plan, &params, step, split_count);
}

void gpu_plan_step(Device *device, const Lanes *lanes, GrowStep step)
{
    const unsigned features = lanes->first.data.feature_count;
    const unsigned count = lane_count(lanes);
    int32_t searched_leaves = step.index == 0 ? 1 : 2 * step.max_entries;

    if (step.index == 0)
        launch(device, start_tree, {dim3(1, 1, count)}, *lanes);
    launch(device, search_children, {dim3(features, step.max_entries, count), PAIR}, *lanes, step);
    if (lanes->first.tree.grower == GROWER_OBLIVIOUS) {
        const int parts = LESSER(step.max_leaves, LEVEL_PARTS);
        launch(device, search_level_part, {dim3(features, parts, count), WARP}, *lanes, step);
        launch(device, search_level, {dim3(features, 1, count)}, *lanes, parts);
        searched_leaves = step.max_leaves;
    }
    launch(device, adopt_splits, {dim3(searched_leaves, 1, count)}, *lanes, step);
    launch(device, choose_batch, {dim3(1, 1, count)}, *lanes, step);
}
