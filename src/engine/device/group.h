/* The shards of a job, each on its device. The first is the coordinator, which searches splits. */
#ifndef BONSAI_ENGINE_DEVICE_GROUP_H
#define BONSAI_ENGINE_DEVICE_GROUP_H

#include "engine/device/backend.h"

/* Memory that is released together. A zeroed list is empty. */
typedef struct Buffers {
    struct Buffer *items;
    int32_t count;
} Buffers;

/* The memory of some Bins, which the group moves to the host when their device runs short. */
typedef struct BinStorage {
    Bins *bins;        /* told of each move */
    int32_t more_fits; /* each with a copy of its own, after the first's */
    Buffers columns;
    Buffers rows;
    struct BinStorage *next;
} BinStorage;

typedef struct DeviceShard {
    Device *device;
    int64_t first_row; /* where its rows begin in the host's arrays */
    BinnedData data;
    BinStorage shared_bins;
    BinStorage *movable; /* a list of those and of the fits' own */
} DeviceShard;

/* What the shards cost in traffic and in waiting, for the report. */
typedef struct Traffic {
    _Atomic int64_t bytes_reduced;
    _Atomic int64_t bytes_broadcast;
    _Atomic int64_t exchanges;
    _Atomic int64_t host_waits;
    _Atomic int64_t nanoseconds_waited;
} Traffic;

typedef struct DeviceGroup {
    const Backend *backend;
    int32_t count;
    DeviceShard shards[MAX_SHARDS];
    bool by_peer; /* else exchanges go through host memory */
    Traffic traffic;
    bool columns_went_to_host; /* on any shard, at any time */
    bool rows_went_to_host;
} DeviceGroup;

static inline int64_t column_bytes(const DeviceShard *shard, const Bins *bins)
{
    return (int64_t)bins->column_count * shard->data.rows;
}

static inline int64_t row_bytes(const DeviceShard *shard, const Bins *bins)
{
    return (int64_t)bins->row_stride * shard->data.rows;
}

/*
 * A shard's rank is its index. This is the shard to which another sends its sums, once it has those
 * of its own children.
 */
static inline int32_t parent_shard(int32_t rank)
{
    return rank & (rank - 1);
}

DeviceGroup *group_create(const Execution *execution);
void group_destroy(DeviceGroup *group);

bool group_has_room(const DeviceGroup *group, const DeviceShard *shard, int64_t bytes);

/*
 * The columns come first. Any later allocation on the shard's device may move either copy, so a
 * ShardView is taken only once its fit has all of its memory.
 */
void group_allocate_bin_columns(DeviceGroup *group, DeviceShard *shard, BinStorage *storage);
void group_allocate_bin_rows(DeviceGroup *group, DeviceShard *shard, BinStorage *storage);
void group_release_bins(DeviceGroup *group, DeviceShard *shard, BinStorage *storage);

void *group_allocate(DeviceGroup *group, Buffers *buffers, DeviceShard *shard, int64_t bytes);
void *group_allocate_zeroed(DeviceGroup *group, Buffers *buffers, DeviceShard *shard,
                            int64_t bytes);
void *group_upload(DeviceGroup *group, Buffers *buffers, DeviceShard *shard, const void *host,
                   int64_t bytes);

/* The shard's part of an array that has an item for each of the job's rows; NULL for NULL. */
void *group_upload_rows(DeviceGroup *group, Buffers *buffers, DeviceShard *shard, const void *host,
                        int64_t item_bytes);

/* Likewise, into the column of one of the bins' features. */
void group_upload_column(DeviceGroup *group, DeviceShard *shard, const Bins *bins, int32_t feature,
                         const uint8_t *host);

/* Host memory that every device can copy to and from without the host's help. */
void *group_allocate_pinned(DeviceGroup *group, Buffers *buffers, int64_t bytes);

void group_release(DeviceGroup *group, Buffers *buffers);
void group_wait(DeviceGroup *group);

#define FOR_SHARDS(shard, group)                                                           \
    for (DeviceShard *shard = (group)->shards; (shard) < (group)->shards + (group)->count; \
         (shard)++)

#endif
