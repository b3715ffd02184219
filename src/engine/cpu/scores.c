/* The CPU's passes over scores: gradients, losses and updates. */
#include "engine/cpu/cpu.h"

#include "engine/math/ranking.h"
#include "engine/math/renewal.h"
#include "engine/support/threads.h"

void cpu_fill_scores(Device *device, const Shard *shard, int32_t output, double score)
{
    double *scores = shard->scores + (int64_t)output * shard->rows;

#pragma omp parallel for num_threads(threads_for(shard->rows))
    for (int32_t row = 0; row < shard->rows; row++)
        scores[row] = score;
}

/* An insertion sort into the top ranks; among equal scores the earlier row stays ahead. */
static void find_top_rows(const Shard *shard, const Query *query)
{
    for (int32_t i = 0; i < query->size; i++) {
        const int32_t row = query->rows[i];
        int32_t rank = LESSER(i, TOP_RANKS);

        for (; rank > 0 && shard->scores[row] > shard->scores[query->top[rank - 1]]; rank--)
            if (rank < TOP_RANKS)
                query->top[rank] = query->top[rank - 1];
        if (rank < TOP_RANKS)
            query->top[rank] = row;
        shard->ranks[row] = TOP_RANKS;
    }
    for (int32_t rank = 0; rank < query->top_size; rank++)
        shard->ranks[query->top[rank]] = (uint8_t)rank;
}

void cpu_rank_queries(Device *device, const Shard *shard, const RoundRules *rules)
{
    double discounts[TOP_RANKS + 1];
    for (int rank = 0; rank <= TOP_RANKS; rank++)
        discounts[rank] = rank_discount(rank);

#pragma omp parallel num_threads(threads_for((int64_t)shard->rows *TOP_RANKS))
    {
        RowTally tally = {0};
#pragma omp for schedule(dynamic, 8) nowait
        for (int32_t index = 0; index < shard->query_count; index++) {
            const Query query = shard_query(shard, index);
            find_top_rows(shard, &query);
            judge_query(shard, rules, &query, discounts, &tally);
            if (shard->held_out && shard->held_out[query.rows[0]])
                continue;
            for (int32_t i = 0; i < query.size; i++)
                rank_row(shard, &query, discounts, query.rows[i]);
        }
        publish_losses(shard->tally, &tally);
    }
}

/* The arguments are copies, so that the compiler knows that no store changes them. */
VECTORISED static void visit_rows(Shard shard, RoundRules rules, int32_t first, int32_t end)
{
    uint32_t sizes[GRADIENT_SIZES + HESSIAN_SIZES] = {0};
    RowTally tally = {.sizes = sizes};

    if (rules.objective == OBJECTIVE_REGRESSION) {
        for (int32_t row = first; row < end; row++)
            visit_row(&shard, &rules, OBJECTIVE_REGRESSION, row, &tally);
    } else if (rules.objective == OBJECTIVE_BINARY) {
        for (int32_t row = first; row < end; row++)
            visit_row(&shard, &rules, OBJECTIVE_BINARY, row, &tally);
    } else {
        for (int32_t row = first; row < end; row++)
            visit_row(&shard, &rules, rules.objective, row, &tally);
    }

    publish_losses(shard.tally, &tally);
    for (int size = 0; size < GRADIENT_SIZES + HESSIAN_SIZES; size++)
        if (sizes[size])
            shared_add(&shard.tally->sizes[size], sizes[size]);
}

void cpu_compute_gradients(Device *device, const Shard *shard, const RoundRules *rules)
{
    const int parts = threads_for((int64_t)shard->rows * shard->outputs * 10);

#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++)
        visit_rows(*shard, *rules, (int32_t)part_start(shard->rows, part, parts),
                   (int32_t)part_start(shard->rows, part + 1, parts));
}

void cpu_tally_residuals(Device *device, const Shard *shard, const RoundRules *rules, int pass)
{
    const int64_t words = (int64_t)shard->plan->leaf_count * RENEWAL_DIGITS;
    const int parts = threads_for(shard->rows - words);
    int64_t *tallies = cpu_scratch(device, parts * words * (int64_t)sizeof(int64_t));

    /* Each thread has its own tally, or they would fight over a few cache lines. */
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        Shard own = *shard;
        own.digits = memset(tallies + part * words, 0, (size_t)words * sizeof(int64_t));
        for (int64_t row = part_start(shard->rows, part, parts);
             row < part_start(shard->rows, part + 1, parts); row++)
            tally_residual(&own, rules, pass, (int32_t)row);
    }
    cpu_backend.add_words(device, shard->digits, tallies, parts, words);
}

void cpu_add_leaf_values(Device *device, const Shard *shard, int32_t output, double factor)
{
    double *scores = shard->scores + (int64_t)output * shard->rows;
    const double *values = shard->leaf_values;
    uint16_t *leaf_of_row = shard->leaf_of_row;

#pragma omp parallel for num_threads(threads_for(shard->rows))
    for (int32_t row = 0; row < shard->rows; row++) {
        scores[row] += values[leaf_of_row[row]] * factor;
        leaf_of_row[row] = 0;
    }
}

void cpu_add_tree(Device *device, const Shard *shard, int32_t output, double factor)
{
    double *scores = shard->scores + (int64_t)output * shard->rows;

#pragma omp parallel for num_threads(threads_for((int64_t)shard->rows * 20))
    for (int32_t row = 0; row < shard->rows; row++)
        scores[row] += walk_grown_tree(shard, row) * factor;
}
