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

/* One of the two copies of a shard's bins. */
typedef struct BinCopy {
    uint8_t **address;
    bool *on_host;
    Buffers *memory;
    int64_t bytes;
} BinCopy;

static BinCopy by_column(DeviceShard *member)
{
    Shard *shard = &member->shard;
    return (BinCopy){&shard->bins.columns, &shard->bins.columns_on_host, &member->bin_columns,
                     column_bytes(shard)};
}

static BinCopy by_row(DeviceShard *member)
{
    Shard *shard = &member->shard;
    return (BinCopy){&shard->bins.rows, &shard->bins.rows_on_host, &member->bin_rows,
                     (int64_t)shard->rows * shard->row_stride};
}

/* Gives the copy a place in pinned memory, and takes along what it holds so far. */
static void put_on_host(DeviceGroup *group, const DeviceShard *member, BinCopy bins)
{
    Buffers memory = {0};
    void *pinned = group_allocate_pinned(group, &memory, bins.bytes);
    void *address = group->backend->reach(member->device, pinned);

    if (!address)
        fail(FAILURE_MEMORY,
             "Add GPUs with \"device_ids\", train on fewer rows or columns, or train with "
             "{\"device\": \"cpu\"}.",
             "%" PRId64 " MB of bins do not fit on the GPU, and the system refused to pin them "
             "in host memory",
             CEIL_DIV(bins.bytes, MEGABYTE));
    if (*bins.address)
        group->backend->copy(member->device, pinned, *bins.address, bins.bytes);
    group_release(group, bins.memory);
    *bins.memory = memory;
    *bins.address = address;
    *bins.on_host = true;
}

bool group_has_room(const DeviceGroup *group, const DeviceShard *member, int64_t bytes)
{
    return group->backend->available(member->device) >= bytes;
}

/* The columns go first: routing can do without them, and histograms read far more. */
static void make_room(DeviceGroup *group, DeviceShard *member, int64_t bytes)
{
    const BinCopy copies[] = {by_column(member), by_row(member)};

    for (int i = 0; i < 2 && !group->backend->computes_on_host; i++)
        if (!group_has_room(group, member, bytes) && *copies[i].address && !*copies[i].on_host)
            put_on_host(group, member, copies[i]);
}

static void allocate_bins(DeviceGroup *group, DeviceShard *member, BinCopy bins)
{
    make_room(group, member, bins.bytes);
    if (group->backend->computes_on_host || group_has_room(group, member, bins.bytes))
        *bins.address = group_allocate(group, bins.memory, member, bins.bytes);
    else
        put_on_host(group, member, bins);
}

void group_allocate_bin_columns(DeviceGroup *group, DeviceShard *member)
{
    allocate_bins(group, member, by_column(member));
}

void group_allocate_bin_rows(DeviceGroup *group, DeviceShard *member)
{
    allocate_bins(group, member, by_row(member));
}

void *group_allocate(DeviceGroup *group, Buffers *buffers, DeviceShard *member, int64_t bytes)
{
    make_room(group, member, bytes);

    void *memory = group->backend->allocate(member->device, bytes);
    return remember(buffers, (Buffer){member->device, memory, bytes, false});
}

void *group_allocate_zeroed(DeviceGroup *group, Buffers *buffers, DeviceShard *member,
                            int64_t bytes)
{
    void *memory = group_allocate(group, buffers, member, bytes);
    group->backend->zero(member->device, memory, bytes);
    return memory;
}

void *group_upload(DeviceGroup *group, Buffers *buffers, DeviceShard *member, const void *host,
                   int64_t bytes)
{
    void *memory = group_allocate(group, buffers, member, bytes);
    group->backend->copy(member->device, memory, host, bytes);
    return memory;
}

void *group_upload_rows(DeviceGroup *group, Buffers *buffers, DeviceShard *member, const void *host,
                        int64_t item_bytes)
{
    if (!host)
        return NULL;
    return group_upload(group, buffers, member, (const char *)host + member->first_row * item_bytes,
                        member->shard.rows * item_bytes);
}

void *group_allocate_pinned(DeviceGroup *group, Buffers *buffers, int64_t bytes)
{
    void *memory = memory_allocate_pages(bytes);
    const bool pinned = group->backend->pin(group->members[0].device, memory, bytes);
    return remember(buffers, (Buffer){NULL, memory, bytes, pinned});
}

void group_release(DeviceGroup *group, Buffers *buffers)
{
    group_wait(group);
    for (Buffer *buffer = buffers->items; buffers->count > 0; buffers->count--, buffer++) {
        if (buffer->pinned)
            group->backend->unpin(group->members[0].device, buffer->memory);
        if (buffer->device)
            group->backend->release(buffer->device, buffer->memory, buffer->bytes);
        else
            memory_release(buffer->memory);
    }
    memory_release(buffers->items);
    buffers->items = NULL;
}
