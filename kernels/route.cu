/*
 * Sends the rows of split leaves to their children, and lists those of the smaller children.
 *
 * Rows are visited in their stored order, so every read is coalesced or nearly so. A block counts a
 * tile's rows for each list in shared memory, and reserves room in each with one global atomic. The
 * order within a list is a matter of chance, which integer sums do not notice.
 */
#include "engine/objective/gradient.h"
#include "launch.cuh"

constexpr int THREADS = 512;
constexpr int BLOCKS_EACH = 2;

/* A thread takes its rows in groups of ROW_GROUP neighbours, with one load for each group. */
constexpr int GROUPS = 2;
constexpr int GROUP_STRIDE = THREADS * ROW_GROUP;
constexpr int TILE = GROUPS * GROUP_STRIDE;

/* With more leaves than this, the routes stay in global memory. */
constexpr int32_t CACHED_LEAVES = 1024;

template <class T> struct alignas(ROW_GROUP * sizeof(T)) Group {
    T of[ROW_GROUP];
};

/* What a thread knows of a group of rows. */
struct Rows {
    uint32_t first;
    Group<uint16_t> leaves;
    Group<uint32_t> gradients;
    uint32_t bins[ROW_GROUP];
    int32_t entries[ROW_GROUP]; /* in the batch; -1 for a row that stays or is not listed */
    int32_t places[ROW_GROUP];  /* among the tile's rows of the same entry */
};

/*
 * In the first step every row is at the root, whatever the last tree left behind. The leaves stay
 * in one word, or the compiler would wait for the load in order to part them.
 */
static __device__ __forceinline__ uint64_t load_leaves(const ShardView &shard, int32_t step,
                                                       uint32_t first)
{
    static_assert(sizeof(Group<uint16_t>) == sizeof(uint64_t), "a word of leaves");
    if (step == 0 || first >= (uint32_t)shard.data.rows)
        return 0;
    return *(const uint64_t *)(shard.tree.leaf_of_row + first);
}

/*
 * Where bins are read. By row costs a whole sector for each, but far less than the host's columns.
 */
enum Source {
    SHARED_COLUMNS,
    ANY_COLUMNS,
    BY_ROW
};

template <Source SOURCE>
static __device__ __forceinline__ uint32_t load_bin(const ShardView &shard, int32_t feature,
                                                    uint32_t row)
{
    if (SOURCE == SHARED_COLUMNS)
        return __ldg(shard.data.bins.columns + (int64_t)feature * shard.data.rows + row);
    return __ldg(SOURCE == BY_ROW ? row_bins_at(feature_row_bins(&shard, feature), row)
                                  : feature_column_bins(&shard, feature) + row);
}

/* `gradients` is null if no list is wanted. */
template <Source SOURCE>
static __device__ __forceinline__ void load_rows(const ShardView &shard, const Route *routes,
                                                 const uint32_t *gradients, Rows &rows)
{
    bool any_split = false;

    UNROLLED
    for (int i = 0; i < ROW_GROUP; i++) {
        const RouteHead head = routes[rows.leaves.of[i]].head;
        const bool split = rows.first + i < (uint32_t)shard.data.rows && head.entry >= 0;

        rows.entries[i] = split ? head.entry : -1;
        rows.bins[i] = split ? load_bin<SOURCE>(shard, head.feature, rows.first + i) : 0;
        any_split |= split;
    }
    if (gradients && any_split)
        rows.gradients = *(const Group<uint32_t> *)(gradients + rows.first);
}

static __device__ __forceinline__ void move_rows(const ShardView &shard, const Route *routes,
                                                 int32_t step, int32_t first_new_leaf, Rows &rows)
{
    bool changed = step == 0 && rows.first < (uint32_t)shard.data.rows;

    UNROLLED
    for (int i = 0; i < ROW_GROUP; i++) {
        uint16_t &leaf = rows.leaves.of[i];

        rows.entries[i] = has_bin(routes[leaf].moving_bins, rows.bins[i]) ? rows.entries[i] : -1;
        leaf = rows.entries[i] >= 0 ? (uint16_t)(first_new_leaf + rows.entries[i]) : leaf;
        changed |= rows.entries[i] >= 0;
    }
    if (changed)
        *(Group<uint16_t> *)(shard.tree.leaf_of_row + rows.first) = rows.leaves;
}

static __device__ __forceinline__ void take_places(int32_t *counts, Rows &rows)
{
    UNROLLED
    for (int i = 0; i < ROW_GROUP; i++) {
        if (rows.entries[i] >= 0 && rows.gradients.of[i] != GRADIENT_SKIPPED)
            rows.places[i] = atomicAdd(&counts[rows.entries[i]], 1);
        else
            rows.entries[i] = -1;
    }
}

static __device__ __forceinline__ void list_rows(const ShardView &shard, const int32_t *starts,
                                                 const Rows &rows)
{
    UNROLLED
    for (int i = 0; i < ROW_GROUP; i++)
        if (rows.entries[i] >= 0)
            shard.tree.listed[starts[rows.entries[i]] + rows.places[i]] = {
                (int32_t)(rows.first + i), rows.gradients.of[i]};
}

template <bool CACHED, Source SOURCE>
static __global__ void __launch_bounds__(THREADS, BLOCKS_EACH)
    route_rows(ARGUMENT Lanes lanes, int32_t step)
{
    const ShardView shard = own_lane(lanes);
    const Plan plan = *shard.tree.plan;
    const int32_t first_new_leaf = plan.leaf_count - plan.split_count;
    if (plan.leaf_count == 0 || (plan.split_count == 0 && step > 0))
        return;

    int32_t *counts = dynamic_shared;
    int32_t *starts = counts + plan.split_count;
    int32_t *cached = starts + plan.split_count;
    const Route *routes = CACHED ? (const Route *)cached : shard.tree.routes;
    const uint32_t *gradients = plan.build_count > 0
                                    ? shard.fit.gradients + output_start(&shard, shard.tree.output)
                                    : nullptr;
    int32_t *lengths = step_list_lengths(&shard, step + 1);

    for (unsigned i = threadIdx.x; CACHED && i < first_new_leaf * sizeof(Route) / 4; i += THREADS)
        cached[i] = ((const int32_t *)shard.tree.routes)[i];
    for (int32_t entry = (int32_t)threadIdx.x; entry < plan.build_count; entry += THREADS)
        counts[entry] = 0;
    __syncthreads();

    /* Leaves are read a tile ahead, since the bins to read depend on them. */
    const uint32_t own = threadIdx.x * ROW_GROUP;
    const uint32_t leap = gridDim.x * TILE;
    uint64_t next[GROUPS];

    UNROLLED
    for (int group = 0; group < GROUPS; group++)
        next[group] = load_leaves(shard, step, blockIdx.x * TILE + group * GROUP_STRIDE + own);

    for (uint32_t tile = blockIdx.x * TILE; tile < (uint32_t)shard.data.rows; tile += leap) {
        Rows groups[GROUPS] = {};

        UNROLLED
        for (int group = 0; group < GROUPS; group++) {
            groups[group].first = tile + group * GROUP_STRIDE + own;
            memcpy(&groups[group].leaves, &next[group], sizeof(uint64_t));
            load_rows<SOURCE>(shard, routes, gradients, groups[group]);
            next[group] = load_leaves(shard, step, groups[group].first + leap);
        }
        UNROLLED
        for (Rows &rows : groups)
            move_rows(shard, routes, step, first_new_leaf, rows);
        if (plan.build_count == 0)
            continue;

        UNROLLED
        for (Rows &rows : groups)
            take_places(counts, rows);
        __syncthreads();
        ROLLED
        for (int32_t entry = (int32_t)threadIdx.x; entry < plan.build_count; entry += THREADS) {
            if (counts[entry] > 0)
                starts[entry] =
                    shard.tree.batch[entry].list_start + atomicAdd(&lengths[entry], counts[entry]);
            counts[entry] = 0;
        }
        __syncthreads();
        UNROLLED
        for (const Rows &rows : groups)
            list_rows(shard, starts, rows);
    }
}

template <Source SOURCE> static auto routing_kernel(bool cached)
{
    return cached ? route_rows<true, SOURCE> : route_rows<false, SOURCE>;
}

void gpu_route_rows(Device *device, const Lanes *lanes, GrowStep step)
{
    const ShardView *shard = &lanes->first;
    const bool cached = step.max_leaves <= CACHED_LEAVES;
    const size_t lists = 2 * sizeof(int32_t) * LESSER(step.max_leaves, shard->tree.max_batch);
    const LaunchShape shape = {
        dim3(blocks_a_lane(device, lanes, CEIL_DIV(shard->data.rows, TILE), BLOCKS_EACH), 1,
             lane_count(lanes)),
        THREADS, lists + (cached ? step.max_leaves * sizeof(Route) : 0)};

    const Bins &shared = shard->data.bins;
    const Bins &own = shard->fit.bins;
    const bool rows_are_nearer = (shared.columns_on_host || own.columns_on_host) &&
                                 !shared.rows_on_host && !own.rows_on_host;
    const auto pick = rows_are_nearer        ? routing_kernel<BY_ROW>
                      : own.column_count > 0 ? routing_kernel<ANY_COLUMNS>
                                             : routing_kernel<SHARED_COLUMNS>;

    launch(device, pick(cached), shape, *lanes, step.index);
}
