/* The memory of a group's devices. What does not fit on a GPU pushes its bins out to the host. */
#include "engine/device/group.h"

#include <inttypes.h>

#include "engine/support/log.h"
#include "engine/support/memory.h"

typedef struct Buffer {
    Device *device; /* NULL for host memory */
    void *memory;
    int64_t bytes;
    bool pinned;
} Buffer;

static void *remember(Buffers *buffers, Buffer buffer)
{
    RESERVE(buffers->items, buffers->count + 1);
    buffers->items[buffers->count++] = buffer;
    return buffer.memory;
}

/* One of the two copies of some bins. */
typedef struct BinCopy {
    uint8_t **address;
    bool *on_host;
    bool *any_on_host;
    Buffers *memory;
    int64_t bytes;
} BinCopy;

static BinCopy by_column(DeviceGroup *group, const DeviceShard *shard, BinStorage *storage)
{
    Bins *bins = storage->bins;
    return (BinCopy){&bins->columns, &bins->columns_on_host, &group->columns_went_to_host,
                     &storage->columns, column_bytes(shard, bins) * (1 + storage->more_fits)};
}

static BinCopy by_row(DeviceGroup *group, const DeviceShard *shard, BinStorage *storage)
{
    Bins *bins = storage->bins;
    return (BinCopy){&bins->rows, &bins->rows_on_host, &group->rows_went_to_host, &storage->rows,
                     row_bytes(shard, bins) * (1 + storage->more_fits)};
}

/* Gives the copy a place in pinned memory, and takes along what it holds so far. */
static void put_on_host(DeviceGroup *group, const DeviceShard *shard, BinCopy bins)
{
    Buffers memory = {0};
    void *pinned = group_allocate_pinned(group, &memory, bins.bytes);
    void *address = group->backend->reach(shard->device, pinned);

    if (!address)
        fail(FAILURE_MEMORY,
             "Add GPUs with \"device_ids\", train on fewer rows or columns, or train with "
             "{\"device\": \"cpu\"}.",
             "%" PRId64 " MB of bins do not fit on the GPU, and the system refused to pin them "
             "in host memory",
             CEIL_DIV(bins.bytes, MEGABYTE));
    if (*bins.address)
        group->backend->copy(shard->device, pinned, *bins.address, bins.bytes);
    group_release(group, bins.memory);
    *bins.memory = memory;
    *bins.address = address;
    *bins.on_host = *bins.any_on_host = true;
}

bool group_has_room(const DeviceGroup *group, const DeviceShard *shard, int64_t bytes)
{
    return group->backend->available(shard->device) >= bytes;
}

/* The columns go first: routing can do without them, and histograms read far more. */
static void make_room(DeviceGroup *group, DeviceShard *shard, int64_t bytes)
{
    for (int rows = 0; rows < 2; rows++)
        for (BinStorage *storage = shard->movable; storage; storage = storage->next) {
            const BinCopy copy = (rows ? by_row : by_column)(group, shard, storage);

            if (*copy.address && !*copy.on_host && !group_has_room(group, shard, bytes))
                put_on_host(group, shard, copy);
        }
}

static void allocate_bins(DeviceGroup *group, DeviceShard *shard, BinCopy bins)
{
    INVARIANT(!*bins.address);
    if (bins.bytes == 0)
        return;
    if (group->backend->computes_on_host || group_has_room(group, shard, bins.bytes))
        *bins.address = group_allocate(group, bins.memory, shard, bins.bytes);
    else
        put_on_host(group, shard, bins);
}

void group_allocate_bin_columns(DeviceGroup *group, DeviceShard *shard, BinStorage *storage)
{
    allocate_bins(group, shard, by_column(group, shard, storage));
    if (group->backend->computes_on_host)
        return;
    storage->next = shard->movable;
    shard->movable = storage;
}

void group_allocate_bin_rows(DeviceGroup *group, DeviceShard *shard, BinStorage *storage)
{
    const BinCopy bins = by_row(group, shard, storage);

    make_room(group, shard, bins.bytes);
    allocate_bins(group, shard, bins);
}

void group_release_bins(DeviceGroup *group, DeviceShard *shard, BinStorage *storage)
{
    BinStorage **link = &shard->movable;

    while (*link && *link != storage)
        link = &(*link)->next;
    if (*link)
        *link = storage->next;
    group_release(group, &storage->columns);
    group_release(group, &storage->rows);
}

void *group_allocate(DeviceGroup *group, Buffers *buffers, DeviceShard *shard, int64_t bytes)
{
    make_room(group, shard, bytes);

    void *memory = group->backend->allocate(shard->device, bytes);
    return remember(buffers, (Buffer){shard->device, memory, bytes, false});
}

void *group_allocate_zeroed(DeviceGroup *group, Buffers *buffers, DeviceShard *shard, int64_t bytes)
{
    void *memory = group_allocate(group, buffers, shard, bytes);

    /* The host's comes zeroed, and its pages cost nothing until they are touched. */
    if (!group->backend->computes_on_host)
        group->backend->zero(shard->device, memory, bytes);
    return memory;
}

void *group_upload(DeviceGroup *group, Buffers *buffers, DeviceShard *shard, const void *host,
                   int64_t bytes)
{
    void *memory = group_allocate(group, buffers, shard, bytes);
    group->backend->copy(shard->device, memory, host, bytes);
    return memory;
}

void *group_upload_rows(DeviceGroup *group, Buffers *buffers, DeviceShard *shard, const void *host,
                        int64_t item_bytes)
{
    if (!host)
        return NULL;
    return group_upload(group, buffers, shard, (const char *)host + shard->first_row * item_bytes,
                        shard->data.rows * item_bytes);
}

void group_upload_column(DeviceGroup *group, DeviceShard *shard, const Bins *bins, int32_t feature,
                         const uint8_t *host)
{
    const int64_t column = feature - bins->first_column;

    INVARIANT(column >= 0 && column < bins->column_count);
    if (shard->data.rows > 0)
        group->backend->copy(shard->device, bins->columns + column * shard->data.rows,
                             host + shard->first_row, shard->data.rows);
}

void *group_allocate_pinned(DeviceGroup *group, Buffers *buffers, int64_t bytes)
{
    void *memory = memory_allocate_pages(bytes);
    const bool pinned = group->backend->pin(group->shards[0].device, memory, bytes);
    return remember(buffers, (Buffer){NULL, memory, bytes, pinned});
}

void group_release(DeviceGroup *group, Buffers *buffers)
{
    group_wait(group);
    for (Buffer *buffer = buffers->items; buffers->count > 0; buffers->count--, buffer++) {
        if (buffer->pinned)
            group->backend->unpin(group->shards[0].device, buffer->memory);
        if (buffer->device)
            group->backend->release(buffer->device, buffer->memory, buffer->bytes);
        else
            memory_release(buffer->memory);
    }
    memory_release(buffers->items);
    buffers->items = NULL;
}
