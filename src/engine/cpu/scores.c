/* The CPU's passes that set scores, and that of leaf renewal. */
#include "engine/cpu/cpu.h"

#include "engine/cpu/thread_pool.h"
#include "engine/tree/renewal.h"

void cpu_fill_scores(Device *device, const ShardView *shard, int32_t output, double score)
{
    for (int32_t row = 0; row < shard->data.rows; row++)
        shard->fit.scores[output_start(shard, output) + row] = score;
}

typedef struct Renewal {
    const ShardView *shard;
    const RoundParams *params;
    int pass;
    int64_t words;
    int64_t *counts; /* one a part, or threads would fight over a few cache lines */
} Renewal;

static void count_span(void *context, Span span)
{
    const Renewal *renewal = context;
    ShardView own = *renewal->shard;

    own.tree.digits = renewal->counts + span.part * renewal->words;
    memset(own.tree.digits, 0, (size_t)renewal->words * sizeof(int64_t));
    for (int32_t row = span.first; row < span.end; row++)
        count_residual(&own, renewal->params, renewal->pass, row);
}

void cpu_count_residuals(Device *device, const ShardView *shard, const RoundParams *params,
                         int pass)
{
    const int64_t words = (int64_t)shard->tree.plan->leaf_count * RENEWAL_DIGITS;
    const int32_t parts =
        (int32_t)LESSER(thread_pool_parts(shard->data.rows), shard->data.rows / words + 1);
    Renewal renewal = {shard, params, pass, words,
                       cpu_scratch(device, parts * words * (int64_t)sizeof(int64_t))};

    thread_pool_run(shard->data.rows, parts, count_span, &renewal);
    for (int32_t part = 0; part < parts; part++)
        cpu_backend.add_words(device, shard->tree.digits, renewal.counts + part * words, words);
}

typedef struct Update {
    const ShardView *shard;
    double *scores;
    double factor;
} Update;

static void add_leaf_values(void *context, Span span)
{
    const Update update = *(const Update *)context;

    for (int32_t row = span.first; row < span.end; row++)
        add_leaf_value(update.shard, update.scores, row, update.factor);
}

void cpu_add_leaf_values(Device *device, const ShardView *shard, int32_t output, double factor)
{
    thread_pool_run(shard->data.rows, thread_pool_parts(shard->data.rows / 2), add_leaf_values,
                    &(Update){shard, shard->fit.scores + output_start(shard, output), factor});
}

static void add_tree(void *context, Span span)
{
    const Update update = *(const Update *)context;

    for (int32_t row = span.first; row < span.end; row++)
        update.scores[row] += walk_grown_tree(update.shard, row) * update.factor;
}

void cpu_add_tree(Device *device, const ShardView *shard, int32_t output, double factor)
{
    thread_pool_run(shard->data.rows, thread_pool_parts((int64_t)shard->data.rows * 20), add_tree,
                    &(Update){shard, shard->fit.scores + output_start(shard, output), factor});
}
