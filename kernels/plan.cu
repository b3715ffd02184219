/*
 * Split search, and the plan that follows from it. In the search a block takes one feature of one
 * leaf, and each thread one bin.
 */
#include "block.cuh"
#include "engine/math/renewal.h"

static_assert(BLOCK == BIN_LIMIT, "a thread for each bin");

/* This thread's bin of a histogram. */
static __device__ __forceinline__ Sums own_sums(const Shard &shard, const int64_t *histograms,
                                                int32_t index, const BinnedFeature *feature)
{
    if ((int32_t)threadIdx.x >= feature->bins)
        return {};
    return cell_sums(histograms + feature_words(&shard, index, feature) +
                         threadIdx.x * shard.cell_words,
                     shard.cell_words);
}

static __device__ __forceinline__ void store_sums(const Shard &shard, int64_t *histograms,
                                                  int32_t index, const BinnedFeature *feature,
                                                  Sums sums)
{
    if ((int32_t)threadIdx.x >= feature->bins)
        return;
    int64_t *cell =
        histograms + feature_words(&shard, index, feature) + threadIdx.x * shard.cell_words;
    cell[WORD_GRADIENT] = sums.gradient;
    cell[WORD_COUNT] = sums.count;
    if (shard.cell_words == 3)
        cell[WORD_HESSIAN] = sums.hessian;
}

static __device__ __forceinline__ int32_t order_categories(const TreeRules &rules,
                                                           const BinnedFeature *feature, Sums own,
                                                           Sums total)
{
    __shared__ double pulls[BIN_LIMIT];
    const int32_t bin = (int32_t)threadIdx.x;

    __syncthreads();
    pulls[bin] = category_pull(&rules, own, total);
    __syncthreads();
    return bin < feature->bins ? category_position(pulls, feature->bins, bin) : bin;
}

/* Where this thread's bin stands in the order in which the feature is split. */
static __device__ __forceinline__ int32_t own_position(const Shard &shard, const TreeRules &rules,
                                                       int32_t leaf, int32_t feature, Sums own)
{
    if (!shard.features[feature].is_set)
        return (int32_t)threadIdx.x;
    if (rules.grower == GROWER_OBLIVIOUS)
        return shard.level_order[feature * BIN_LIMIT + threadIdx.x];
    return order_categories(rules, &shard.features[feature], own, shard.leaves[leaf].sums);
}

/* The gains of splitting after this thread's position, with missing values left and right. */
struct Gains {
    double by_direction[2];
};

static __device__ __forceinline__ Gains score_feature(const Shard &shard, const TreeRules &rules,
                                                      Step step, int32_t leaf, int32_t feature,
                                                      Sums own)
{
    __shared__ Sums ordered[BIN_LIMIT];
    __shared__ SplitContext context;
    __shared__ Mass missing;
    const BinnedFeature *binned = &shard.features[feature];

    if (binned->is_set) {
        const int32_t place = own_position(shard, rules, leaf, feature, own);
        __syncthreads();
        ordered[place] = own;
        __syncthreads();
        own = ordered[threadIdx.x];
    }
    if (threadIdx.x == 0) {
        context = split_context(&rules, &shard.leaves[leaf], shard.leaves[leaf].sums, binned);
        missing = binned->is_set ? Mass{} : mass_of(&rules, own);
    }

    const Mass prefix = mass_of(&rules, block_prefix(own, shard.cell_words, nullptr));
    const int32_t position = (int32_t)threadIdx.x;
    const Grid grid = threshold_grid(&rules, &shard.leaves[leaf], step.index, binned);
    Gains gains = {};

    if (position < binned->bins && (position > 0 || binned->is_set) &&
        grid_has(grid, position, own.count != 0 || rules.grower == GROWER_OBLIVIOUS)) {
        gains.by_direction[0] = split_gain(&rules, &context, rules.plain_gain, prefix);
        gains.by_direction[1] =
            missing.count == 0.0
                ? gains.by_direction[0]
                : split_gain(&rules, &context, rules.plain_gain, mass_minus(prefix, missing));
    }
    return gains;
}

static __device__ __forceinline__ Candidate best_choice(int32_t feature, const double gains[2])
{
    const int direction = gains[1] > gains[0];
    return block_best(
        {direction ? gains[1] : gains[0], feature, 2 * (int32_t)threadIdx.x + direction});
}

static __global__ void start_tree(ARGUMENT Shard shard, ARGUMENT TreeRules rules)
{
    const Sums total =
        block_total(own_sums(shard, shard.fresh, 0, shard.features), shard.cell_words);
    if (threadIdx.x == 0)
        plant_root(&shard, &rules, total);
}

/* The blocks that share a multiprocessor, which holds only 1,024 threads on sm_75. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr int SEARCH_BLOCKS = 4;
#else
constexpr int SEARCH_BLOCKS = 5;
#endif

/*
 * Gives the smaller child its histogram, leaves the larger one's in its parent's place, and unless
 * the tree is oblivious searches both.
 */
static __global__ void __launch_bounds__(BLOCK, SEARCH_BLOCKS)
    search_children(ARGUMENT Shard shard, ARGUMENT TreeRules rules, Step step)
{
    const int32_t feature = (int32_t)blockIdx.x;
    const int32_t entry = (int32_t)blockIdx.y;
    if (entry >= shard.plan->build_count)
        return;

    const BinnedFeature *binned = &shard.features[feature];
    const int32_t parent = child_leaf(&shard, entry, 1);
    const Sums smaller = own_sums(shard, shard.fresh, entry, binned);
    Sums larger = {};

    if (parent >= 0) {
        larger = sums_minus(own_sums(shard, shard.histograms, parent, binned), smaller);
        store_sums(shard, shard.histograms, parent, binned, larger);
    }
    store_sums(shard, shard.histograms, child_leaf(&shard, entry, 0), binned, smaller);
    store_sums(shard, shard.fresh, entry, binned, {});

    if (rules.grower == GROWER_OBLIVIOUS) {
        if (step.index == 0 && binned->is_set)
            shard.level_order[feature * BIN_LIMIT + threadIdx.x] =
                (uint8_t)order_categories(rules, binned, smaller, shard.leaves[0].sums);
        return;
    }

    for (int child = 0; child < (parent < 0 ? 1 : 2); child++) {
        const int32_t leaf = child_leaf(&shard, entry, child);
        Candidate best = {0.0, feature, 0};

        if (worth_searching(&shard, &rules, step, leaf, feature)) {
            const Gains gains =
                score_feature(shard, rules, step, leaf, feature, child ? larger : smaller);
            best = best_choice(feature, gains.by_direction);
        }
        if (threadIdx.x == 0)
            shard.candidates[(int64_t)(2 * entry + child) * shard.feature_count + feature] = best;
    }
}

static __device__ __forceinline__ double *level_gains(const Shard &shard, int32_t feature, int part)
{
    return shard.level_gains + ((int64_t)feature * LEVEL_PARTS + part) * CHOICES + 2 * threadIdx.x;
}

static __global__ void __launch_bounds__(BLOCK, SEARCH_BLOCKS)
    search_level_part(ARGUMENT Shard shard, ARGUMENT TreeRules rules, Step step)
{
    const int32_t feature = (int32_t)blockIdx.x;
    double sums[2] = {0.0, 0.0};
    if (shard.plan->build_count == 0)
        return;

    for (int32_t leaf = (int32_t)blockIdx.y; leaf < shard.plan->leaf_count; leaf += LEVEL_PARTS) {
        if (!worth_searching(&shard, &rules, step, leaf, feature))
            continue;
        const Sums own = own_sums(shard, shard.histograms, leaf, &shard.features[feature]);
        const Gains gains = score_feature(shard, rules, step, leaf, feature, own);
        sums[0] += gains.by_direction[0];
        sums[1] += gains.by_direction[1];
        __syncthreads();
    }
    level_gains(shard, feature, (int)blockIdx.y)[0] = sums[0];
    level_gains(shard, feature, (int)blockIdx.y)[1] = sums[1];
}

static __global__ void search_level(ARGUMENT Shard shard, int parts)
{
    const int32_t feature = (int32_t)blockIdx.x;
    double totals[2] = {0.0, 0.0};
    if (shard.plan->build_count == 0)
        return;

    for (int part = 0; part < parts; part++) {
        totals[0] += level_gains(shard, feature, part)[0];
        totals[1] += level_gains(shard, feature, part)[1];
    }
    const Candidate best = best_choice(feature, totals);
    if (threadIdx.x == 0)
        shard.candidates[feature] = best;
}

/* A block takes the best of the features' candidates as one leaf's split. */
static __global__ void adopt_splits(ARGUMENT Shard shard, ARGUMENT TreeRules rules, Step step)
{
    const bool oblivious = rules.grower == GROWER_OBLIVIOUS;
    const int32_t block = (int32_t)blockIdx.x;
    const int32_t bin = (int32_t)threadIdx.x;
    if (shard.plan->build_count == 0 ||
        block >= (oblivious ? shard.plan->leaf_count : 2 * shard.plan->build_count))
        return;

    const int32_t index = oblivious ? block : child_leaf(&shard, block / 2, block % 2);
    const Candidate *candidates =
        shard.candidates + (oblivious ? 0 : (int64_t)block) * shard.feature_count;
    Leaf *leaf = &shard.leaves[index];
    Candidate best = {};

    for (int32_t feature = bin; feature < shard.feature_count; feature += BLOCK)
        best = candidate_beats(candidates[feature], best) ? candidates[feature] : best;
    best = block_best(best);
    if (best.gain == 0.0 || !worth_searching(&shard, &rules, step, index, best.feature)) {
        if (bin == 0)
            leaf->split.gain = 0.0;
        return;
    }

    const BinnedFeature *feature = &shard.features[best.feature];
    const Sums own = own_sums(shard, shard.histograms, index, feature);
    const int32_t choice =
        oblivious ? best.choice
                  : centre_choice(feature, shard.histograms + feature_words(&shard, index, feature),
                                  shard.cell_words, best.choice);
    bool goes_left =
        position_goes_left(feature, choice, own_position(shard, rules, index, best.feature, own));
    const Sums left = block_total(goes_left ? own : Sums{}, shard.cell_words);

    if (bin_follows_heavier(feature, bin, own.count))
        goes_left = left_is_heavier(left, leaf->sums);
    const uint32_t word = __ballot_sync(ALL_LANES, goes_left && bin < feature->bins);
    if (bin % WARP == 0)
        leaf->split.left_bins[bin / WARP] = word;
    if (bin == 0)
        record_split(&rules, leaf, feature, best.feature, choice, left);
}

static __global__ void choose_batch(ARGUMENT Shard shard, ARGUMENT TreeRules rules, Step step)
{
    __shared__ double gains[MAX_LEAVES];
    __shared__ int32_t smaller_rows[MAX_LEAVES];
    const int32_t leaf_count = shard.plan->build_count == 0 ? 0 : shard.plan->leaf_count;
    int32_t split_count = 0;

    for (int32_t leaf = (int32_t)threadIdx.x; leaf < leaf_count; leaf += BLOCK) {
        gains[leaf] = shard.leaves[leaf].split.gain;
        smaller_rows[leaf] = smaller_child_rows(&shard.leaves[leaf]);
    }
    __syncthreads();
    for (int32_t first = 0; first < leaf_count; first += BLOCK) {
        const int32_t leaf = first + (int32_t)threadIdx.x;
        split_count += __syncthreads_count(
            leaf < leaf_count && plan_leaf(&shard, &rules, gains, smaller_rows, leaf_count, leaf));
    }
    if (threadIdx.x == 0)
        close_plan(shard.plan, &rules, step, split_count);
}

void gpu_plan_step(Device *device, const Shard *shard, const TreeRules *rules, Step step)
{
    const unsigned features = shard->feature_count;
    int32_t searched_leaves = step.index == 0 ? 1 : 2 * step.max_entries;

    if (step.index == 0)
        launch(device, start_tree, {1}, *shard, *rules);
    launch(device, search_children, {dim3(features, step.max_entries)}, *shard, *rules, step);
    if (rules->grower == GROWER_OBLIVIOUS) {
        const int parts = LESSER(step.max_leaves, LEVEL_PARTS);
        launch(device, search_level_part, {dim3(features, parts)}, *shard, *rules, step);
        launch(device, search_level, {features}, *shard, parts);
        searched_leaves = step.max_leaves;
    }
    launch(device, adopt_splits, {(unsigned)searched_leaves}, *shard, *rules, step);
    launch(device, choose_batch, {1}, *shard, *rules, step);
}

static __global__ void finish_leaves(ARGUMENT Shard shard, ARGUMENT TreeRules rules)
{
    FOR_EACH (leaf, shard.plan->leaf_count)
        finish_leaf(&shard, &rules, (int32_t)leaf);
}

void gpu_finish_leaves(Device *device, const Shard *shard, const TreeRules *rules)
{
    launch(device, finish_leaves, spread(device, rules->max_leaves), *shard, *rules);
}

static __global__ void renew_leaves(ARGUMENT Shard shard, ARGUMENT RoundRules rules,
                                    ARGUMENT TreeRules tree, int pass)
{
    if ((int32_t)blockIdx.x < shard.plan->leaf_count)
        renew_leaf(&shard, &rules, &tree, pass, (int32_t)blockIdx.x);
}

/* The walk over a leaf's digits is serial, so each leaf gets a multiprocessor's cache to itself. */
void gpu_renew_leaves(Device *device, const Shard *shard, const RoundRules *rules,
                      const TreeRules *tree, int pass)
{
    launch(device, renew_leaves, {(unsigned)tree->max_leaves, 1}, *shard, *rules, *tree, pass);
}
