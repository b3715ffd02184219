/* The values of a finished tree's leaves. */
#include "engine/tree/renewal.h"
#include "engine/tree/vector_leaves.h"
#include "launch.cuh"

static __global__ void finish_leaves(ARGUMENT Lanes lanes)
{
    const ShardView shard = own_lane(lanes);
    const int32_t leaf_count = shard.tree.plan->leaf_count;

    if (shard.fit.has_vector_leaves)
        FOR_EACH (item, (int64_t)leaf_count * shard.data.outputs)
            finish_vector(&shard, (int32_t)item % leaf_count, (int32_t)item / leaf_count);
    else
        FOR_EACH (leaf, leaf_count)
            finish_leaf(&shard, shard.tree.params, (int32_t)leaf);
}

void gpu_finish_leaves(Device *device, const Lanes *lanes)
{
    const ShardView &first = lanes->first;
    const int64_t values = first.fit.has_vector_leaves ? first.data.outputs : 1;

    launch(device, finish_leaves, spread(device, lanes, values * first.tree.max_leaves), *lanes);
}

static __global__ void count_residuals(ARGUMENT Lanes lanes, int pass)
{
    const ShardView shard = own_lane(lanes);
    const RoundParams params = shard.fit.control->round;
    if (shard.fit.control->has_stopped)
        return;

    FOR_EACH (row, shard.data.rows)
        count_residual(&shard, &params, pass, (int32_t)row);
}

void gpu_count_residuals(Device *device, const Lanes *lanes, int pass)
{
    launch(device, count_residuals, spread(device, lanes, lanes->first.data.rows), *lanes, pass);
}

/* The walk over a leaf's digits is serial, so each leaf gets a multiprocessor's cache to itself. */
static __global__ void renew_leaves(ARGUMENT Lanes lanes, int pass)
{
    const ShardView shard = own_lane(lanes);
    const int32_t leaf = (int32_t)blockIdx.x;
    if (leaf >= shard.tree.plan->leaf_count)
        return;

    if (threadIdx.x == 0)
        renew_leaf(&shard, &shard.fit.control->round, shard.tree.params, pass, leaf);
    __syncwarp();
    for (unsigned digit = threadIdx.x; digit < RENEWAL_DIGITS; digit += WARP)
        shard.tree.digits[(int64_t)leaf * RENEWAL_DIGITS + digit] = 0;
}

void gpu_renew_leaves(Device *device, const Lanes *lanes, int pass)
{
    launch(device, renew_leaves, {dim3(lanes->first.tree.max_leaves, 1, lane_count(lanes)), WARP},
           *lanes, pass);
}

/* With more leaves than this, a block's sums would not fit in shared memory, or would not pay. */
constexpr int32_t MOST_SHARED_LEAVES = 1024;
constexpr int32_t ROWS_A_LEAF = 16;

/* Shared memory adds only 32 bits at once, so a sum's carry is added by whoever caused it. */
static __device__ __forceinline__ void add_with_carry(int32_t *halves, int64_t amount)
{
    const uint32_t low = (uint32_t)amount;
    const uint32_t before = (uint32_t)atomicAdd(halves, (int32_t)low);

    atomicAdd(halves + 1, (int32_t)((uint32_t)((uint64_t)amount >> 32) + (before + low < low)));
}

/* A block takes some rows of one class. */
template <bool SHARED> static __global__ void sum_classes(ARGUMENT Lanes lanes)
{
    const ShardView shard = own_lane(lanes);
    const int32_t output = (int32_t)blockIdx.y;
    const int32_t words = 2 * shard.tree.plan->leaf_count;
    const double scale = class_sum_scale(&shard);
    int64_t *sums = &class_sums(&shard, output)->gradient;
    if (shard.fit.control->has_stopped)
        return;

    for (int32_t half = (int32_t)threadIdx.x; SHARED && half < 2 * words; half += BLOCK)
        dynamic_shared[half] = 0;
    __syncthreads();
    FOR_EACH (row, shard.data.rows) {
        const double weight = summed_weight(&shard, scale, (int32_t)row);
        const int64_t word = 2 * (int64_t)shard.tree.leaf_of_row[row];
        const ClassSums terms =
            class_terms(weight, shard.fit.probabilities[output_start(&shard, output) + row],
                        shard.data.labels[row] == output ? 1.0 : 0.0);

        if (weight != 0.0 && SHARED) {
            add_with_carry(dynamic_shared + 2 * word, terms.gradient);
            add_with_carry(dynamic_shared + 2 * word + 2, terms.hessian);
        } else if (weight != 0.0) {
            shared_add(sums + word, terms.gradient);
            shared_add(sums + word + 1, terms.hessian);
        }
    }
    __syncthreads();
    for (int64_t word = threadIdx.x; SHARED && word < words; word += BLOCK)
        shared_add(sums + word, (int64_t)((uint64_t)(uint32_t)dynamic_shared[2 * word + 1] << 32 |
                                          (uint32_t)dynamic_shared[2 * word]));
}

void gpu_sum_classes(Device *device, const Lanes *lanes)
{
    const ShardView &first = lanes->first;
    const int32_t leaves = first.tree.max_leaves;
    const bool shared = leaves <= MOST_SHARED_LEAVES && first.data.rows >= leaves * ROWS_A_LEAF;
    const int64_t block_rows = GREATER(shared ? leaves * ROWS_A_LEAF : 0, 4 * BLOCK);
    const unsigned blocks = blocks_a_lane(device, lanes, CEIL_DIV(first.data.rows, block_rows), 4);

    launch(device, shared ? sum_classes<true> : sum_classes<false>,
           {dim3(blocks, first.data.outputs, lane_count(lanes)), BLOCK,
            shared ? leaves * sizeof(ClassSums) : 0},
           *lanes);
}
