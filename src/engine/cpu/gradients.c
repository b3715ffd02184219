/*
 * Gradients and losses on the CPU. Rows go in blocks, so that the exponentials and logarithms have
 * loops of their own, which the compiler vectorises.
 */
#include "engine/cpu/cpu.h"

#include "engine/objective/ranking.h"
#include "engine/support/thread_pool.h"
#include "engine/support/threads.h"
#include "engine/tree/vector_leaves.h"

#define BLOCK_ROWS 256

/* Passed by value to the loops, so that the compiler knows that no store changes it. */
typedef struct Pass {
    ShardView shard;
    RoundParams params;
    RoundPass pass;
} Pass;

/* An insertion sort into the top ranks; among equal scores the earlier row stays ahead. */
static void find_top_rows(const ShardView *shard, const QueryRows *query)
{
    for (int32_t i = 0; i < query->size; i++) {
        const int32_t row = query->rows[i];
        int32_t rank = LESSER(i, TOP_RANKS);

        for (; rank > 0 && shard->fit.scores[row] > shard->fit.scores[query->top[rank - 1]]; rank--)
            if (rank < TOP_RANKS)
                query->top[rank] = query->top[rank - 1];
        if (rank < TOP_RANKS)
            query->top[rank] = row;
        shard->fit.ranks[row] = TOP_RANKS;
    }
    for (int32_t rank = 0; rank < query->top_size; rank++)
        shard->fit.ranks[query->top[rank]] = (uint8_t)rank;
}

VECTORISED static void rank_span(void *context, Span span)
{
    const Pass pass = *(const Pass *)context;
    double discounts[TOP_RANKS + 1];
    ThreadStats stats = {0};

    for (int rank = 0; rank <= TOP_RANKS; rank++)
        discounts[rank] = rank_discount(rank);
    for (int32_t index = span.first; index < span.end; index++) {
        const QueryRows query = shard_query(&pass.shard, index);
        find_top_rows(&pass.shard, &query);
        judge_query(&pass.shard, &pass.params, &query, discounts, &stats);
        if (row_side(&pass.shard, query.rows[0]) != SIDE_TRAINING)
            continue;
        for (int32_t i = 0; i < query.size; i++)
            rank_row(&pass.shard, &query, discounts, query.rows[i]);
    }
    publish_losses(pass.shard.fit.stats, &stats);
}

void cpu_rank_queries(Device *device, const Lanes *lanes)
{
    const ShardView *shard = &lanes->first;

    thread_pool_run(shard->data.query_count,
                    thread_pool_parts((int64_t)shard->data.rows * TOP_RANKS * 4), rank_span,
                    &(Pass){.shard = *shard, .params = shard->fit.control->round});
}

PORTABLE void visit_block(const Pass *pass, Objective objective, Link link, Metric metric,
                          int32_t first, int32_t count, ThreadStats *stats)
{
    const double *labels = pass->shard.data.labels + first;
    const double *scores = pass->shard.fit.scores + first;
    const Loss loss = {objective, link, metric, pass->params.losses[SIDE_TRAINING].parameter};
    double gradients[BLOCK_ROWS];
    double hessians[BLOCK_ROWS];
    double losses[BLOCK_ROWS];

    for (int32_t i = 0; i < count; i++) {
        const Derivatives exact = objective_derivatives(loss, labels[i], scores[i]);
        gradients[i] = exact.gradient;
        hessians[i] = exact.hessian;
        losses[i] = row_loss(loss, labels[i], scores[i]);
    }
    for (int32_t i = 0; i < count; i++)
        record_row(&pass->shard, &pass->params, first + i, (Derivatives){gradients[i], hessians[i]},
                   losses[i], stats);
}

PORTABLE void visit_multiclass_block(const Pass *pass, int32_t first, int32_t count,
                                     ThreadStats *stats)
{
    const ShardView *shard = &pass->shard;
    double tops[BLOCK_ROWS];
    double totals[BLOCK_ROWS];
    double inverses[BLOCK_ROWS];

    for (int32_t i = 0; i < count; i++) {
        tops[i] = -INFINITY;
        totals[i] = 0.0;
    }
    for (int64_t k = 0; k < shard->data.outputs; k++)
        for (int32_t i = 0; i < count; i++)
            tops[i] = GREATER(shard->fit.scores[output_start(shard, k) + first + i], tops[i]);
    for (int64_t k = 0; k < shard->data.outputs; k++)
        for (int32_t i = 0; i < count; i++)
            totals[i] += keep_class_share(shard, output_start(shard, k) + first + i, tops[i]);
    for (int32_t i = 0; i < count; i++) {
        judge_multiclass_row(shard, &pass->params, first + i, tops[i], totals[i], stats);
        inverses[i] = 1.0 / totals[i];
    }
    for (int32_t k = 0; k < shard->data.outputs; k++)
        for (int32_t i = 0; i < count; i++)
            store_class_gradient(shard, &pass->params, first + i, k, inverses[i], stats);
}

/* Returns in `tops` each row's highest score, after adding the last tree. */
PORTABLE void update_vector_scores(const Pass *pass, int32_t first, int32_t count,
                                   double *restrict tops)
{
    const ShardView *shard = &pass->shard;
    const uint16_t *restrict leaves = shard->tree.leaf_of_row + first;

    for (int32_t i = 0; i < count; i++)
        tops[i] = -INFINITY;
    for (int32_t k = 0; k < shard->data.outputs; k++) {
        double *restrict scores = shard->fit.scores + output_start(shard, k) + first;
        const double *restrict values = vector_values(shard, k);

        for (int32_t i = 0; i < count; i++) {
            scores[i] += values[leaves[i]];
            tops[i] = GREATER(scores[i], tops[i]);
        }
    }
}

PORTABLE void visit_vector_block(const Pass *pass, int32_t first, int32_t count, ThreadStats *stats)
{
    const ShardView *shard = &pass->shard;
    const double *direction = shard->fit.directions + drawn_round(shard, pass->pass.round);
    double tops[BLOCK_ROWS];
    float totals[BLOCK_ROWS] = {0};
    float firsts[BLOCK_ROWS] = {0};
    float seconds[BLOCK_ROWS] = {0};
    float inverses[BLOCK_ROWS];

    update_vector_scores(pass, first, count, tops);
    for (int32_t k = 0; k < shard->data.outputs; k++) {
        const double *scores = shard->fit.scores + output_start(shard, k) + first;
        float *restrict shares = shard->fit.probabilities + output_start(shard, k) + first;
        const float way = (float)direction[k];

        for (int32_t i = 0; i < count; i++) {
            shares[i] = class_share(scores[i], tops[i]);

            const Moments sums =
                moments_plus((Moments){totals[i], firsts[i], seconds[i]}, shares[i], way);
            totals[i] = sums.total;
            firsts[i] = sums.first;
            seconds[i] = sums.second;
        }
    }
    for (int32_t i = 0; i < count; i++)
        inverses[i] = 1.0F / totals[i];
    for (int32_t k = 0; k < shard->data.outputs; k++) {
        float *restrict shares = shard->fit.probabilities + output_start(shard, k) + first;

        for (int32_t i = 0; i < count; i++)
            shares[i] *= inverses[i];
    }
    for (int32_t i = 0; i < count; i++) {
        judge_multiclass_row(shard, &pass->params, first + i, tops[i], totals[i], stats);
        store_directed_gradient(shard, &pass->params, direction, first + i,
                                (Moments){totals[i], firsts[i], seconds[i]}, stats);
    }
}

/* The objectives that are named get loops of their own. Any other is right too, only slower. */
PORTABLE void visit_any_block(const Pass *pass, int32_t first, int32_t count, ThreadStats *stats)
{
    const Objective objective = pass->params.losses[SIDE_TRAINING].objective;

    switch (objective) {
    case OBJECTIVE_REGRESSION:
        visit_block(pass, OBJECTIVE_REGRESSION, LINK_IDENTITY, METRIC_RMSE, first, count, stats);
        break;
    case OBJECTIVE_BINARY:
        visit_block(pass, OBJECTIVE_BINARY, LINK_SIGMOID, METRIC_LOGLOSS, first, count, stats);
        break;
    case OBJECTIVE_POISSON:
    case OBJECTIVE_SURVIVAL:
        visit_block(pass, OBJECTIVE_POISSON, LINK_EXP, METRIC_DEVIANCE, first, count, stats);
        break;
    case OBJECTIVE_GAMMA:
        visit_block(pass, OBJECTIVE_GAMMA, LINK_EXP, METRIC_DEVIANCE, first, count, stats);
        break;
    case OBJECTIVE_TWEEDIE:
        visit_block(pass, OBJECTIVE_TWEEDIE, LINK_EXP, METRIC_DEVIANCE, first, count, stats);
        break;
    case OBJECTIVE_MULTICLASS:
        visit_multiclass_block(pass, first, count, stats);
        break;
    default:
        for (int32_t row = first; row < first + count; row++)
            visit_row(&pass->shard, &pass->params, objective, row, pass->shard.data.labels[row],
                      stats);
    }
}

VECTORISED static void visit_span(void *context, Span span)
{
    const Pass pass = *(const Pass *)context;
    uint32_t sizes[GRADIENT_SIZES + HESSIAN_SIZES] = {0};
    ThreadStats stats = {.sizes = sizes};

    for (int32_t first = span.first; first < span.end; first += BLOCK_ROWS) {
        const int32_t count = LESSER(BLOCK_ROWS, span.end - first);

        if (pass.shard.fit.has_vector_leaves) {
            visit_vector_block(&pass, first, count, &stats);
            continue;
        }
        if (pass.pass.pending_leaf_weight != 0.0)
            for (int32_t row = first; row < first + count; row++)
                add_leaf_value(&pass.shard, pass.shard.fit.scores, row,
                               pass.pass.pending_leaf_weight);
        visit_any_block(&pass, first, count, &stats);
    }
    publish_losses(pass.shard.fit.stats, &stats);
    for (int size = 0; size < GRADIENT_SIZES + HESSIAN_SIZES; size++)
        if (sizes[size])
            shared_add(&pass.shard.fit.stats->sizes[size], sizes[size]);
}

void cpu_compute_gradients(Device *device, const Lanes *lanes, RoundPass pass)
{
    const ShardView *shard = &lanes->first;

    thread_pool_run(shard->data.rows,
                    thread_pool_parts((int64_t)shard->data.rows * shard->data.outputs * 8),
                    visit_span, &(Pass){*shard, round_params(shard, pass.round), pass});
}
