/*
 * Sends the rows of split leaves to their children, and lists those of the smaller children.
 *
 * Rows are visited in their stored order, so every read is coalesced or nearly so. A block counts a
 * tile's rows for each list in shared memory, and reserves room in each with one global atomic. The
 * order within a list is a matter of chance, which integer sums do not notice.
 */
#include "engine/math/gradient.h"
#include "launch.cuh"
#include "strip.cuh"

constexpr int THREADS = 512;
constexpr int ROWS_A_THREAD = 8;
constexpr int TILE = THREADS * ROWS_A_THREAD;
constexpr int BLOCKS_EACH = 3;

/* With more leaves than this, the routes stay in global memory. */
constexpr int32_t CACHED_LEAVES = 1024;

/* BY_ROW costs a whole sector for each row, but far less than reading columns from the host. */
template <bool BY_ROW>
static __device__ __forceinline__ uint32_t load_bin(const Shard &shard, int32_t feature,
                                                    int32_t row)
{
    return __ldg(BY_ROW ? shard.bins.rows + (int64_t)row * shard.row_stride +
                              place_in_row(shard.strip_width, feature)
                        : feature_column(&shard, feature) + row);
}

/* Relabels this thread's rows of a tile, and gives the batch entry of each that moved, or -1. */
template <bool BY_ROW>
static __device__ __forceinline__ void move_rows(const Shard &shard, const Route *routes,
                                                 int32_t first_new_leaf, int32_t first,
                                                 int32_t entries[ROWS_A_THREAD])
{
    int32_t leaves[ROWS_A_THREAD];
    uint32_t bins[ROWS_A_THREAD];

    UNROLLED
    for (int i = 0; i < ROWS_A_THREAD; i++) {
        const int32_t row = first + i * THREADS;
        leaves[i] = row < shard.rows && first_new_leaf > 1 ? shard.leaf_of_row[row] : 0;
    }
    UNROLLED
    for (int i = 0; i < ROWS_A_THREAD; i++) {
        const int32_t row = first + i * THREADS;
        const Route *route = &routes[leaves[i]];
        entries[i] = row < shard.rows ? route->entry : -1;
        bins[i] = entries[i] >= 0 ? load_bin<BY_ROW>(shard, route->feature, row) : 0;
    }
    UNROLLED
    for (int i = 0; i < ROWS_A_THREAD; i++) {
        if (entries[i] >= 0 && has_bin(routes[leaves[i]].moving_bins, bins[i]))
            shard.leaf_of_row[first + i * THREADS] = (uint16_t)(first_new_leaf + entries[i]);
        else
            entries[i] = -1;
    }
}

template <bool CACHED, bool BY_ROW>
static __global__ void __launch_bounds__(THREADS, 2)
    route_rows(ARGUMENT Shard shard, int32_t output, int32_t step)
{
    const Plan plan = *shard.plan;
    const int32_t first_new_leaf = plan.leaf_count - plan.split_count;
    if (plan.split_count == 0)
        return;

    int32_t *counts = dynamic_shared;
    int32_t *starts = counts + plan.split_count;
    int32_t *cached = starts + plan.split_count;
    const Route *routes = CACHED ? (const Route *)cached : shard.routes;
    const uint32_t *gradients = shard.gradients + (int64_t)output * shard.rows;
    int32_t *lengths = step_list_lengths(&shard, step + 1);

    for (unsigned i = threadIdx.x; CACHED && i < first_new_leaf * sizeof(Route) / 4; i += THREADS)
        cached[i] = ((const int32_t *)shard.routes)[i];
    for (int32_t entry = (int32_t)threadIdx.x; entry < plan.build_count; entry += THREADS)
        counts[entry] = 0;
    __syncthreads();

    for (int64_t tile = blockIdx.x; tile * TILE < shard.rows; tile += gridDim.x) {
        const int32_t first = (int32_t)(tile * TILE + threadIdx.x);
        int32_t entries[ROWS_A_THREAD];
        uint32_t packed[ROWS_A_THREAD];
        int32_t places[ROWS_A_THREAD];

        UNROLLED
        for (int i = 0; i < ROWS_A_THREAD; i++)
            packed[i] = plan.build_count > 0 && first + i * THREADS < shard.rows
                            ? __ldg(gradients + first + i * THREADS)
                            : GRADIENT_SKIPPED;
        move_rows<BY_ROW>(shard, routes, first_new_leaf, first, entries);
        if (plan.build_count == 0)
            continue;

        UNROLLED
        for (int i = 0; i < ROWS_A_THREAD; i++)
            places[i] = entries[i] >= 0 && packed[i] != GRADIENT_SKIPPED
                            ? atomicAdd(&counts[entries[i]], 1)
                            : -1;
        __syncthreads();
        for (int32_t entry = (int32_t)threadIdx.x; entry < plan.build_count; entry += THREADS) {
            if (counts[entry] > 0)
                starts[entry] =
                    shard.batch[entry].list_start + atomicAdd(&lengths[entry], counts[entry]);
            counts[entry] = 0;
        }
        __syncthreads();
        UNROLLED
        for (int i = 0; i < ROWS_A_THREAD; i++)
            if (places[i] >= 0)
                shard.listed[starts[entries[i]] + places[i]] = {first + i * THREADS, packed[i]};
    }
}

void gpu_route_rows(Device *device, const Shard *shard, int32_t output, Step step)
{
    const bool cached = step.max_leaves <= CACHED_LEAVES;
    const size_t lists = 2 * sizeof(int32_t) * LESSER(step.max_leaves, shard->max_batch);
    const Shape shape = {
        dim3(LESSER(CEIL_DIV(shard->rows, TILE), device->multiprocessors * 2 * BLOCKS_EACH)),
        THREADS, lists + (cached ? step.max_leaves * sizeof(Route) : 0)};

    const auto by_column = cached ? route_rows<true, false> : route_rows<false, false>;
    const auto by_row = cached ? route_rows<true, true> : route_rows<false, true>;

    launch(device, shard->bins.columns_on_host && !shard->bins.rows_on_host ? by_row : by_column,
           shape, *shard, output, step.index);
}
