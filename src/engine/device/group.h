/* The shards of a job, each on its device. The first is the coordinator. */
#ifndef BONSAI_ENGINE_DEVICE_GROUP_H
#define BONSAI_ENGINE_DEVICE_GROUP_H

#include "engine/device/backend.h"

/* Memory that is released together. A zeroed list is empty. */
typedef struct Buffers {
    struct Buffer *items;
    int32_t count;
} Buffers;

typedef struct DeviceShard {
    Device *device;
    Shard shard;
    int64_t first_row; /* where its rows begin in the host's arrays */
    Buffers bin_columns;
    Buffers bin_rows;
} DeviceShard;

/* What the shards cost in traffic and in waiting, for the report. */
typedef struct Traffic {
    int64_t bytes_reduced;
    int64_t bytes_broadcast;
    int64_t exchanges;
    int64_t host_waits;
    double seconds_waited;
} Traffic;

typedef struct DeviceGroup {
    const Backend *backend;
    int32_t count;
    DeviceShard members[MAX_SHARDS];
    bool by_peer; /* else exchanges go through host memory */
    Traffic traffic;
} DeviceGroup;

/* The shard to which another sends its sums, once it has those of its own children. */
static inline int32_t parent_shard(int32_t shard)
{
    return shard & (shard - 1);
}

DeviceGroup *group_create(const Execution *execution);
void group_destroy(DeviceGroup *group);

bool group_has_room(const DeviceGroup *group, const DeviceShard *member, int64_t bytes);

/* These set the shard's bins, which any later allocation on its device may move. */
void group_allocate_bin_columns(DeviceGroup *group, DeviceShard *member);
void group_allocate_bin_rows(DeviceGroup *group, DeviceShard *member);

void *group_allocate(DeviceGroup *group, Buffers *buffers, DeviceShard *member, int64_t bytes);
void *group_allocate_zeroed(DeviceGroup *group, Buffers *buffers, DeviceShard *member,
                            int64_t bytes);
void *group_upload(DeviceGroup *group, Buffers *buffers, DeviceShard *member, const void *host,
                   int64_t bytes);

/* The member's part of an array that has an item for each of the job's rows; NULL for NULL. */
void *group_upload_rows(DeviceGroup *group, Buffers *buffers, DeviceShard *member, const void *host,
                        int64_t item_bytes);

/* Host memory that every device can copy to and from without the host's help. */
void *group_allocate_pinned(DeviceGroup *group, Buffers *buffers, int64_t bytes);

void group_release(DeviceGroup *group, Buffers *buffers);
void group_wait(DeviceGroup *group);

#define FOR_SHARDS(member, group)                                                              \
    for (DeviceShard *member = (group)->members; (member) < (group)->members + (group)->count; \
         (member)++)

#endif
