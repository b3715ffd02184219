#include "engine/boost/replica.h"

#include "engine/data/binning.h"
#include "engine/objective/queries.h"
#include "engine/support/memory.h"

/* A label, a weight and a place in a query. */
#define NARROW_ROW_BYTES 40

struct Replicas {
    DeviceGroup *original;
    Dataset datasets[MAX_SHARDS];
};

int64_t replica_bytes(const Dataset *data)
{
    const Bins *bins = &data->group->shards[0].data.bins;

    return data->rows * (bins->column_count + bins->row_stride + NARROW_ROW_BYTES);
}

static Dataset open_replica(const Dataset *data, const DeviceShard *original)
{
    Dataset replica = *data;

    replica.on_shards = (Buffers){0};
    replica.group = ALLOCATE(DeviceGroup, 1);
    replica.group->backend = data->group->backend;
    replica.group->count = 1;

    DeviceShard *shard = replica.group->shards;
    Bins *bins = &shard->data.bins;
    shard->device = original->device;
    shard->data = original->data;
    shard->data.rows = (int32_t)data->rows;
    bins->columns = bins->rows = NULL;
    bins->columns_on_host = bins->rows_on_host = false;
    shard->shared_bins.bins = bins;
    group_allocate_bin_columns(replica.group, shard, &shard->shared_bins);
    return replica;
}

/* By way of the host, which works whether or not the cards can reach each other. */
static void copy_columns(Replicas *replicas, const DeviceShard *from)
{
    const Backend *backend = replicas->original->backend;
    const int64_t bytes = column_bytes(from, &from->data.bins);
    if (bytes == 0)
        return;

    uint8_t *columns = ALLOCATE(uint8_t, bytes);
    backend->copy(from->device, columns, from->data.bins.columns, bytes);
    for (int32_t rank = 0; rank < replicas->original->count; rank++) {
        const DeviceShard *to = replicas->datasets[rank].group->shards;

        backend->copy_lines(to->device, to->data.bins.columns + from->first_row, to->data.rows,
                            columns, from->data.rows, from->data.bins.column_count);
    }
    group_wait(replicas->original);
    memory_release(columns);
}

Replicas *replicas_create(const Dataset *data, int32_t ndcg_at)
{
    if (replica_bytes(data) > memory_available())
        return NULL;

    Replicas *replicas = ALLOCATE(Replicas, 1);
    replicas->original = data->group;
    for (int32_t rank = 0; rank < data->group->count; rank++)
        replicas->datasets[rank] = open_replica(data, &data->group->shards[rank]);
    FOR_SHARDS (shard, data->group)
        copy_columns(replicas, shard);
    for (int32_t rank = 0; rank < data->group->count; rank++) {
        Dataset *replica = &replicas->datasets[rank];

        upload_narrow_arrays(replica);
        if (data->queries.count > 0)
            upload_queries(replica, ndcg_at);
        transpose_shared_bins(replica);
    }
    return replicas;
}

void replicas_destroy(Replicas *replicas)
{
    for (int32_t rank = 0; rank < replicas->original->count; rank++) {
        Dataset *replica = &replicas->datasets[rank];
        DeviceGroup *group = replica->group;

        replicas->original->traffic.host_waits += group->traffic.host_waits;
        replicas->original->traffic.nanoseconds_waited += group->traffic.nanoseconds_waited;
        group_release(group, &replica->on_shards);
        group_release_bins(group, group->shards, &group->shards->shared_bins);
        memory_release(group);
    }
    memory_release(replicas);
}

const Dataset *replica_of(const Replicas *replicas, int32_t rank)
{
    return &replicas->datasets[rank];
}
