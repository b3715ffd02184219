/* The memory of a team's devices. What does not fit on a GPU pushes its bins out to the host. */
#include "engine/team.h"

#include <inttypes.h>

#include "engine/support/memory.h"
#include "engine/support/outlet.h"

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

static BinCopy by_column(Member *member)
{
    Shard *shard = &member->shard;
    return (BinCopy){&shard->bins.columns, &shard->bins.columns_on_host, &member->bin_columns,
                     column_bytes(shard)};
}

static BinCopy by_row(Member *member)
{
    Shard *shard = &member->shard;
    return (BinCopy){&shard->bins.rows, &shard->bins.rows_on_host, &member->bin_rows,
                     (int64_t)shard->rows * shard->row_stride};
}

/* Gives the copy a place in pinned memory, and takes along what it holds so far. */
static void put_on_host(Team *team, const Member *member, BinCopy bins)
{
    Buffers memory = {0};
    void *pinned = team_allocate_pinned(team, &memory, bins.bytes);
    void *address = team->backend->reach(member->device, pinned);

    if (!address)
        fail(FAILURE_MEMORY,
             "Add GPUs with \"device_ids\", train on fewer rows or columns, or train with "
             "{\"device\": \"cpu\"}.",
             "%" PRId64 " MB of bins do not fit on the GPU, and the system refused to pin them "
             "in host memory",
             CEIL_DIV(bins.bytes, MEGABYTE));
    if (*bins.address)
        team->backend->copy(member->device, pinned, *bins.address, bins.bytes);
    team_release(team, bins.memory);
    *bins.memory = memory;
    *bins.address = address;
    *bins.on_host = true;
}

bool team_has_room(const Team *team, const Member *member, int64_t bytes)
{
    return team->backend->available(member->device) >= bytes;
}

/* The columns go first: routing can do without them, and histograms read far more. */
static void make_room(Team *team, Member *member, int64_t bytes)
{
    const BinCopy copies[] = {by_column(member), by_row(member)};

    for (int i = 0; i < 2 && !team->backend->computes_on_host; i++)
        if (!team_has_room(team, member, bytes) && *copies[i].address && !*copies[i].on_host)
            put_on_host(team, member, copies[i]);
}

static void allocate_bins(Team *team, Member *member, BinCopy bins)
{
    make_room(team, member, bins.bytes);
    if (team->backend->computes_on_host || team_has_room(team, member, bins.bytes))
        *bins.address = team_allocate(team, bins.memory, member, bins.bytes);
    else
        put_on_host(team, member, bins);
}

void team_allocate_bin_columns(Team *team, Member *member)
{
    allocate_bins(team, member, by_column(member));
}

void team_allocate_bin_rows(Team *team, Member *member)
{
    allocate_bins(team, member, by_row(member));
}

void *team_allocate(Team *team, Buffers *buffers, Member *member, int64_t bytes)
{
    make_room(team, member, bytes);

    void *memory = team->backend->allocate(member->device, bytes);
    return remember(buffers, (Buffer){member->device, memory, bytes, false});
}

void *team_allocate_zeroed(Team *team, Buffers *buffers, Member *member, int64_t bytes)
{
    void *memory = team_allocate(team, buffers, member, bytes);
    team->backend->zero(member->device, memory, bytes);
    return memory;
}

void *team_upload(Team *team, Buffers *buffers, Member *member, const void *host, int64_t bytes)
{
    void *memory = team_allocate(team, buffers, member, bytes);
    team->backend->copy(member->device, memory, host, bytes);
    return memory;
}

void *team_upload_rows(Team *team, Buffers *buffers, Member *member, const void *host,
                       int64_t item_bytes)
{
    if (!host)
        return NULL;
    return team_upload(team, buffers, member, (const char *)host + member->first_row * item_bytes,
                       member->shard.rows * item_bytes);
}

void *team_allocate_pinned(Team *team, Buffers *buffers, int64_t bytes)
{
    void *memory = memory_allocate_pages(bytes);
    const bool pinned = team->backend->pin(team->members[0].device, memory, bytes);
    return remember(buffers, (Buffer){NULL, memory, bytes, pinned});
}

void team_release(Team *team, Buffers *buffers)
{
    team_wait(team);
    for (Buffer *buffer = buffers->items; buffers->count > 0; buffers->count--, buffer++) {
        if (buffer->pinned)
            team->backend->unpin(team->members[0].device, buffer->memory);
        if (buffer->device)
            team->backend->release(buffer->device, buffer->memory, buffer->bytes);
        else
            memory_release(buffer->memory);
    }
    memory_release(buffers->items);
    buffers->items = NULL;
}
