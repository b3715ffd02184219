/* The CPU's passes that set scores, and those that find the values of leaves. */
#include "engine/cpu/cpu.h"

#include "engine/support/thread_pool.h"
#include "engine/support/threads.h"
#include "engine/tree/renewal.h"
#include "engine/tree/vector_leaves.h"

#define SUMMED_ROWS 512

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

void cpu_count_residuals(Device *device, const Lanes *lanes, int pass)
{
    const ShardView *shard = &lanes->first;
    const int64_t words = (int64_t)shard->tree.plan->leaf_count * RENEWAL_DIGITS;
    const int32_t wanted = thread_pool_parts(shard->data.rows);
    const int32_t parts = (int32_t)LESSER(wanted, shard->data.rows / words + 1);
    Renewal renewal = {shard, &shard->fit.control->round, pass, words,
                       thread_scratch(parts * words * (int64_t)sizeof(int64_t))};

    thread_pool_run(shard->data.rows, parts, count_span, &renewal);
    for (int32_t part = 0; part < parts; part++)
        cpu_backend.add_words(device, shard->tree.digits, renewal.counts + part * words, words);
}

/* Each thread takes whole classes, so no two add to one sum. */
VECTORISED static void sum_class_span(void *context, Span span)
{
    const ShardView shard = *(const ShardView *)context;
    const double scale = class_sum_scale(&shard);
    double weights[SUMMED_ROWS];
    ClassSums terms[SUMMED_ROWS];

    for (int32_t first = 0; first < shard.data.rows; first += SUMMED_ROWS) {
        const int32_t count = LESSER(SUMMED_ROWS, shard.data.rows - first);
        const double *labels = shard.data.labels + first;
        const uint16_t *leaves = shard.tree.leaf_of_row + first;

        for (int32_t i = 0; i < count; i++)
            weights[i] = summed_weight(&shard, scale, first + i);
        for (int32_t output = span.first; output < span.end; output++) {
            const float *shares = shard.fit.probabilities + output_start(&shard, output) + first;
            WordPair *sums = (WordPair *)class_sums(&shard, output);

            for (int32_t i = 0; i < count; i++) {
                const ClassSums own =
                    class_terms(weights[i], shares[i], labels[i] == output ? 1.0 : 0.0);
                terms[i].gradient = own.gradient;
                terms[i].hessian = own.hessian;
            }
#pragma GCC unroll 4
            for (int32_t i = 0; i < count; i++)
                sums[leaves[i]] += ((const WordPair *)terms)[i];
        }
    }
}

void cpu_sum_classes(Device *device, const Lanes *lanes)
{
    const BinnedData *data = &lanes->first.data;
    const int32_t parts = thread_pool_parts(2 * (int64_t)data->rows * data->outputs);

    thread_pool_run(data->outputs, LESSER(parts, data->outputs), sum_class_span,
                    (void *)&lanes->first);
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

void cpu_add_leaf_values(Device *device, const Lanes *lanes, double factor)
{
    const ShardView *shard = &lanes->first;

    thread_pool_run(
        shard->data.rows, thread_pool_parts(shard->data.rows / 2), add_leaf_values,
        &(Update){shard, shard->fit.scores + output_start(shard, shard->tree.output), factor});
}

static void add_tree(void *context, Span span)
{
    const Update update = *(const Update *)context;

    for (int32_t row = span.first; row < span.end; row++)
        update.scores[row] += walk_grown_tree(update.shard, row) * update.factor;
}

void cpu_add_tree(Device *device, const ShardView *shard, double factor)
{
    thread_pool_run(
        shard->data.rows, thread_pool_parts((int64_t)shard->data.rows * 20), add_tree,
        &(Update){shard, shard->fit.scores + output_start(shard, shard->tree.output), factor});
}
