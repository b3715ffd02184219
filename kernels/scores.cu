/* The passes over scores: gradients, losses and updates. */
#include "block.cuh"
#include "engine/objective/ranking.h"
#include "engine/tree/renewal.h"

static __global__ void fill_scores(double *scores, int32_t rows, double score)
{
    FOR_EACH (row, rows)
        scores[row] = score;
}

void gpu_fill_scores(Device *device, const ShardView *shard, int32_t output, double score)
{
    launch(device, fill_scores, spread(device, shard->data.rows),
           shard->fit.scores + output_start(shard, output), shard->data.rows, score);
}

static __device__ __forceinline__ LossSum block_loss(LossSum own)
{
    const Sums total = block_total({own.whole, own.fraction, 0}, 3);
    return {total.gradient, total.hessian};
}

static __device__ __forceinline__ void publish_block_losses(RoundStats *stats, ThreadStats own)
{
    own.training = block_loss(own.training);
    own.held_out = block_loss(own.held_out);
    if (threadIdx.x == 0)
        publish_losses(stats, &own);
}

/* OBJECTIVE_COUNT stands for any objective that has no kernel of its own. */
template <Objective OBJECTIVE>
static __global__ void compute_gradients(ARGUMENT ShardView shard, ARGUMENT RoundParams params)
{
    constexpr int SIZES = GRADIENT_SIZES + HESSIAN_SIZES;
    __shared__ uint32_t sizes[SIZES];
    ThreadStats stats = {{}, {}, sizes};

    for (int size = (int)threadIdx.x; size < SIZES; size += BLOCK)
        sizes[size] = 0;
    __syncthreads();
    FOR_EACH (row, shard.data.rows) {
        /* Read before the score is stored, so that the loads overlap. */
        const double label = shard.data.labels[row];

        if (params.pending_leaf_weight != 0.0)
            add_leaf_value(&shard, shard.fit.scores, (int32_t)row, params.pending_leaf_weight);
        visit_row(&shard, &params,
                  OBJECTIVE == OBJECTIVE_COUNT ? params.losses[SIDE_TRAINING].objective : OBJECTIVE,
                  (int32_t)row, label, &stats);
    }
    __syncthreads();
    for (int size = (int)threadIdx.x; size < SIZES; size += BLOCK)
        if (sizes[size])
            shared_add(&shard.fit.stats->sizes[size], sizes[size]);
    publish_block_losses(shard.fit.stats, stats);
}

void gpu_compute_gradients(Device *device, const ShardView *shard, const RoundParams *params)
{
    const Objective objective = params->losses[SIDE_TRAINING].objective;
    const auto kernel = objective == OBJECTIVE_REGRESSION ? compute_gradients<OBJECTIVE_REGRESSION>
                        : objective == OBJECTIVE_BINARY   ? compute_gradients<OBJECTIVE_BINARY>
                                                          : compute_gradients<OBJECTIVE_COUNT>;
    launch(device, kernel, spread(device, shard->data.rows, 12), *shard, *params);
}

/* Each rank goes to the best row that comes after the last; among equals, to the earlier row. */
static __device__ __forceinline__ void find_top_rows(const ShardView &shard, const QueryRows &query)
{
    const int32_t lane = (int32_t)threadIdx.x % WARP;
    Candidate last = {INFINITY, -1, 0};

    for (int32_t i = lane; i < query.size; i += WARP)
        shard.fit.ranks[query.rows[i]] = TOP_RANKS;
    __syncwarp();

    for (int32_t rank = 0; rank < query.top_size; rank++) {
        Candidate best = {-INFINITY, INT32_MAX, 0};
        for (int32_t i = lane; i < query.size; i += WARP) {
            const Candidate own = {shard.fit.scores[query.rows[i]], i, 0};
            best = candidate_beats(last, own) && candidate_beats(own, best) ? own : best;
        }
        last = best_among_lanes(best, WARP);
        if (lane == 0) {
            query.top[rank] = query.rows[last.feature];
            shard.fit.ranks[query.rows[last.feature]] = (uint8_t)rank;
        }
    }
    __syncwarp();
}

/* A warp takes a query. Its top rows, which each meet every other row, go side by side. */
static __global__ void rank_queries(ARGUMENT ShardView shard, ARGUMENT RoundParams params)
{
    static_assert(TOP_RANKS <= WARP, "a lane for each top row");
    __shared__ double discounts[TOP_RANKS + 1];
    const int32_t lane = (int32_t)threadIdx.x % WARP;
    ThreadStats stats = {};

    if (threadIdx.x <= TOP_RANKS)
        discounts[threadIdx.x] = rank_discount((int)threadIdx.x);
    __syncthreads();

    FOR_EACH (thread, (int64_t)shard.data.query_count * WARP) {
        const QueryRows query = shard_query(&shard, (int32_t)(thread / WARP));
        find_top_rows(shard, query);
        if (lane == 0)
            judge_query(&shard, &params, &query, discounts, &stats);
        if (row_side(&shard, query.rows[0]) != SIDE_TRAINING)
            continue;
        if (lane < query.top_size)
            rank_row(&shard, &query, discounts, query.top[lane]);
        for (int32_t i = lane; i < query.size; i += WARP)
            if (shard.fit.ranks[query.rows[i]] == TOP_RANKS)
                rank_row(&shard, &query, discounts, query.rows[i]);
    }
    publish_block_losses(shard.fit.stats, stats);
}

void gpu_rank_queries(Device *device, const ShardView *shard, const RoundParams *params)
{
    launch(device, rank_queries, spread(device, (int64_t)shard->data.query_count * WARP, 32),
           *shard, *params);
}

static __global__ void count_residuals(ARGUMENT ShardView shard, ARGUMENT RoundParams params,
                                       int pass)
{
    FOR_EACH (row, shard.data.rows)
        count_residual(&shard, &params, pass, (int32_t)row);
}

void gpu_count_residuals(Device *device, const ShardView *shard, const RoundParams *params,
                         int pass)
{
    launch(device, count_residuals, spread(device, shard->data.rows), *shard, *params, pass);
}

static __global__ void add_leaf_values(ARGUMENT ShardView shard, double *scores, double factor)
{
    FOR_EACH (row, shard.data.rows)
        add_leaf_value(&shard, scores, (int32_t)row, factor);
}

void gpu_add_leaf_values(Device *device, const ShardView *shard, int32_t output, double factor)
{
    launch(device, add_leaf_values, spread(device, shard->data.rows), *shard,
           shard->fit.scores + output_start(shard, output), factor);
}

static __global__ void add_tree(ARGUMENT ShardView shard, double *scores, double factor)
{
    FOR_EACH (row, shard.data.rows)
        scores[row] += walk_grown_tree(&shard, (int32_t)row) * factor;
}

void gpu_add_tree(Device *device, const ShardView *shard, int32_t output, double factor)
{
    launch(device, add_tree, spread(device, shard->data.rows), *shard,
           shard->fit.scores + output_start(shard, output), factor);
}
