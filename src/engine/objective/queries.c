#include "engine/objective/queries.h"

#include "engine/objective/ranking.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* A shard's rows are dealt into this many heaps by query, which are sorted side by side. */
#define HEAPS 1024

static void sort_heap(const Dataset *data, const uint64_t *groups, int32_t *rows, int64_t count)
{
    uint64_t *keys = ALLOCATE(uint64_t, count);

    for (int64_t i = 0; i < count; i++)
        keys[i] = data->identities[rows[i]];
    sort_keys(keys, rows, count);
    for (int64_t i = 0; i < count; i++)
        keys[i] = groups[rows[i]];
    sort_keys(keys, rows, count);
    memory_release(keys);
}

static void sort_shard(const Dataset *data, const uint64_t *groups, const DeviceShard *shard)
{
    const int64_t end = shard->first_row + shard->data.rows;
    int32_t *sorted = data->queries.rows + shard->first_row;
    int64_t starts[HEAPS + 2] = {0};

    for (int64_t row = shard->first_row; row < end; row++)
        starts[hash_mix(groups[row]) % HEAPS + 2]++;
    for (int heap = 0; heap < HEAPS; heap++)
        starts[heap + 2] += starts[heap + 1];
    for (int64_t row = shard->first_row; row < end; row++)
        sorted[starts[hash_mix(groups[row]) % HEAPS + 1]++] = (int32_t)row;

#pragma omp parallel for schedule(dynamic) num_threads(threads_for(shard->data.rows *INT64_C(30)))
    for (int heap = 0; heap < HEAPS; heap++)
        sort_heap(data, groups, sorted + starts[heap], starts[heap + 1] - starts[heap]);
}

void find_queries(Dataset *data)
{
    uint64_t *groups = store_field_bits(data->store, role_field(data->job, ROLE_GROUP));
    Queries *queries = &data->queries;

    memory_release(queries->rows);
    queries->count = 0;
    queries->rows = ALLOCATE(int32_t, data->rows);
    FOR_SHARDS (shard, data->group)
        sort_shard(data, groups, shard);

    for (int32_t i = 0; i < data->rows; i++)
        if (i == 0 || groups[queries->rows[i]] != groups[queries->rows[i - 1]]) {
            RESERVE(queries->starts, queries->count + 2);
            queries->starts[queries->count++] = i;
        }
    queries->starts[queries->count] = (int32_t)data->rows;
    memory_release(groups);
}

static void find_ideal_dcg(const Dataset *data, int32_t query, const double *discounts,
                           int32_t ndcg_at, double ideal[2])
{
    int32_t counts[MAX_RELEVANCE + 1] = {0};
    int rank = 0;

    for (int32_t i = data->queries.starts[query]; i < data->queries.starts[query + 1]; i++)
        counts[(int)data->labels[data->queries.rows[i]]]++;
    for (int label = MAX_RELEVANCE; label > 0; label--)
        for (; counts[label] > 0 && rank < TOP_RANKS; counts[label]--, rank++) {
            ideal[0] += relevance_gain(label) * discounts[rank];
            ideal[1] = rank < ndcg_at ? ideal[0] : ideal[1];
        }
}

void upload_queries(Dataset *data, int32_t ndcg_at)
{
    const Queries *queries = &data->queries;
    DeviceGroup *group = data->group;
    Buffers *buffers = &data->on_shards;
    double discounts[TOP_RANKS];
    int32_t first = 0;

    for (int rank = 0; rank < TOP_RANKS; rank++)
        discounts[rank] = rank_discount(rank);

    FOR_SHARDS (shard, group) {
        int64_t count = 0;
        while (queries->starts[first + count] < shard->first_row + shard->data.rows)
            count++;

        int32_t *starts = ALLOCATE(int32_t, count + 1);
        int32_t *rows = ALLOCATE(int32_t, shard->data.rows);
        double *ideal = ALLOCATE(double, 2 * count);

        for (int32_t i = 0; i <= count; i++)
            starts[i] = queries->starts[first + i] - (int32_t)shard->first_row;
        for (int32_t i = 0; i < shard->data.rows; i++)
            rows[i] = queries->rows[shard->first_row + i] - (int32_t)shard->first_row;
#pragma omp parallel for num_threads(threads_for(shard->data.rows))
        for (int64_t i = 0; i < count; i++)
            find_ideal_dcg(data, first + (int32_t)i, discounts, ndcg_at, ideal + 2 * i);

        shard->data.query_count = (int32_t)count;
        shard->data.query_starts = group_upload(group, buffers, shard, starts, (count + 1) * 4);
        shard->data.query_rows =
            group_upload(group, buffers, shard, rows, shard->data.rows * INT64_C(4));
        shard->data.ideal_dcg = group_upload(group, buffers, shard, ideal, 2 * count * 8);
        first += (int32_t)count;
        memory_release(ideal);
        memory_release(rows);
        memory_release(starts);
    }
}
