/* The passes over scores: gradients, losses and updates. */
#include "block.cuh"
#include "engine/objective/ranking.h"
#include "engine/objective/round_stats.h"
#include "engine/tree/vector_leaves.h"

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
template <Objective OBJECTIVE, bool VECTOR_LEAVES = false>
static __global__ void compute_gradients(ARGUMENT Lanes lanes, RoundPass pass)
{
    const ShardView shard = own_lane(lanes);
    __shared__ RoundParams params;
    constexpr int SIZES = GRADIENT_SIZES + HESSIAN_SIZES;
    __shared__ uint32_t sizes[SIZES];
    ThreadStats stats = {{}, {}, sizes};
    if (shard.fit.control->has_stopped)
        return;

    if (threadIdx.x == 0)
        params = round_params(&shard, pass.round);
    for (int size = (int)threadIdx.x; size < SIZES; size += BLOCK)
        sizes[size] = 0;
    __syncthreads();
    FOR_EACH (row, shard.data.rows) {
        if (VECTOR_LEAVES) {
            visit_vector_row(&shard, &params, pass, (int32_t)row, &stats);
            continue;
        }

        /* Read before the score is stored, so that the loads overlap. */
        const double label = shard.data.labels[row];

        if (pass.pending_leaf_weight != 0.0)
            add_leaf_value(&shard, shard.fit.scores, (int32_t)row, pass.pending_leaf_weight);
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

void gpu_compute_gradients(Device *device, const Lanes *lanes, RoundPass pass)
{
    const Objective objective = lanes->first.data.objective;
    const auto kernel =
        lanes->first.fit.has_vector_leaves  ? compute_gradients<OBJECTIVE_MULTICLASS, true>
        : objective == OBJECTIVE_REGRESSION ? compute_gradients<OBJECTIVE_REGRESSION>
        : objective == OBJECTIVE_BINARY     ? compute_gradients<OBJECTIVE_BINARY>
                                            : compute_gradients<OBJECTIVE_COUNT>;
    launch(device, kernel, spread(device, lanes, lanes->first.data.rows, 12), *lanes, pass);
}

static __global__ void close_passes(ARGUMENT Lanes lanes, RoundPass pass)
{
    __shared__ RoundSummary summary;
    const ShardView shard = own_lane(lanes);
    const int64_t words = round_stats_bytes(&shard.fit.control->round) / (int64_t)sizeof(int64_t);
    if (shard.fit.control->has_stopped)
        return;

    summarise_part(&shard, (int)threadIdx.x, &summary);
    __syncthreads();
    if (threadIdx.x == 0)
        close_pass(&shard, &summary, pass);
    __syncthreads();
    for (int64_t word = threadIdx.x; word < words; word += SUMMARY_PARTS)
        ((int64_t *)shard.fit.stats)[word] = 0;
}

void gpu_close_pass(Device *device, const Lanes *lanes, RoundPass pass)
{
    launch(device, close_passes, {dim3(1, 1, lane_count(lanes)), SUMMARY_PARTS}, *lanes, pass);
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
static __global__ void rank_queries(ARGUMENT Lanes lanes)
{
    const ShardView shard = own_lane(lanes);
    const RoundParams &params = shard.fit.control->round;
    static_assert(TOP_RANKS <= WARP, "a lane for each top row");
    __shared__ double discounts[TOP_RANKS + 1];
    const int32_t lane = (int32_t)threadIdx.x % WARP;
    ThreadStats stats = {};
    if (shard.fit.control->has_stopped)
        return;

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

void gpu_rank_queries(Device *device, const Lanes *lanes)
{
    launch(device, rank_queries,
           spread(device, lanes, (int64_t)lanes->first.data.query_count * WARP, 32), *lanes);
}

static __global__ void add_leaf_values(ARGUMENT Lanes lanes, double factor)
{
    const ShardView shard = own_lane(lanes);
    double *scores = shard.fit.scores + output_start(&shard, shard.tree.output);
    if (shard.fit.control->has_stopped)
        return;

    FOR_EACH (row, shard.data.rows)
        add_leaf_value(&shard, scores, (int32_t)row, factor);
}

void gpu_add_leaf_values(Device *device, const Lanes *lanes, double factor)
{
    launch(device, add_leaf_values, spread(device, lanes, lanes->first.data.rows), *lanes, factor);
}

static __global__ void add_tree(ARGUMENT ShardView shard, double *scores, double factor)
{
    FOR_EACH (row, shard.data.rows)
        scores[row] += walk_grown_tree(&shard, (int32_t)row) * factor;
}

void gpu_add_tree(Device *device, const ShardView *shard, double factor)
{
    launch(device, add_tree, spread(device, shard->data.rows), *shard,
           shard->fit.scores + output_start(shard, shard->tree.output), factor);
}
