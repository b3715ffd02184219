/*
 * LambdaRank: each pair of rows with different labels pulls apart, in proportion to the change in
 * NDCG that swapping them would make. NDCG is cut off at TOP_RANKS, so only pairs with a row in
 * the top matter and a query costs time linear in its size.
 */
#ifndef BONSAI_ENGINE_OBJECTIVE_RANKING_H
#define BONSAI_ENGINE_OBJECTIVE_RANKING_H

#include "engine/objective/gradient.h"

#define TOP_RANKS MAX_NDCG_AT

typedef struct QueryRows {
    const int32_t *rows;
    int32_t *top;
    int32_t size;
    int32_t top_size;
    const double *ideal_dcg;
} QueryRows;

PORTABLE QueryRows shard_query(const ShardView *shard, int32_t index)
{
    const int32_t start = shard->data.query_starts[index];
    const int32_t size = shard->data.query_starts[index + 1] - start;
    const QueryRows query = {shard->data.query_rows + start, shard->fit.top_rows + start, size,
                             LESSER(size, TOP_RANKS), shard->data.ideal_dcg + 2 * (int64_t)index};
    return query;
}

PORTABLE void judge_query(const ShardView *shard, const RoundParams *params, const QueryRows *query,
                          const double *discounts, ThreadStats *stats)
{
    double dcg = 0.0;
    for (int rank = 0; rank < LESSER(query->top_size, params->ndcg_at); rank++)
        dcg += relevance_gain(shard->data.labels[query->top[rank]]) * discounts[rank];

    const double ndcg = query->ideal_dcg[1] > 0.0 ? dcg / query->ideal_dcg[1] : 1.0;
    const Side side = row_side(shard, query->rows[0]);

    if (side == SIDE_HELD_OUT)
        add_loss(&stats->held_out, params, SIDE_HELD_OUT, ndcg);
    else if (side == SIDE_TRAINING)
        add_loss(&stats->training, params, SIDE_TRAINING, ndcg);
}

/* The sum runs in an order that depends only on scores and identities, so it is reproducible. */
PORTABLE void rank_row(const ShardView *shard, const QueryRows *query, const double *discounts,
                       int32_t row)
{
    const int rank = shard->fit.ranks[row];
    const int32_t *others = rank < TOP_RANKS ? query->rows : query->top;
    const int32_t other_count = rank < TOP_RANKS ? query->size : query->top_size;
    const double label = shard->data.labels[row];
    const double score = shard->fit.scores[row];
    double gradient = 0.0;
    double hessian = 0.0;

    for (int32_t i = 0; i < other_count; i++) {
        const int32_t other = others[i];
        if (shard->data.labels[other] == label)
            continue;

        const double gain = relevance_gain(label) - relevance_gain(shard->data.labels[other]);
        const double stake = gain * fabs(discounts[rank] - discounts[shard->fit.ranks[other]]);
        const double lead = score - shard->fit.scores[other];
        const double wrong = portable_sigmoid(gain > 0.0 ? -lead : lead);
        gradient -= stake * wrong;
        hessian += fabs(stake) * wrong * (1.0 - wrong);
    }

    const double scale = query->ideal_dcg[0] > 0.0 ? 1.0 / query->ideal_dcg[0] : 0.0;
    shard->fit.wide[row].gradient = (float)(gradient * scale);
    shard->fit.wide[row].hessian = (float)(hessian * scale);
}

#endif
