/*
 * All that crosses between shards: sums onto the coordinator, and copies from it. Both are ordered
 * by the devices themselves, so the host never waits. With one shard they do nothing. With
 * several there is only one lane.
 *
 * A buffer is named by where its pointer lies in a ShardView, so that one name serves on every
 * shard.
 */
#ifndef BONSAI_ENGINE_DEVICE_COLLECTIVE_H
#define BONSAI_ENGINE_DEVICE_COLLECTIVE_H

#include "engine/device/group.h"

#define SHARD_BUFFER(member) offsetof(Lanes, first.member)

typedef struct Collective {
    DeviceGroup *group;
    Device *const *queues; /* this and the next have one for each shard */
    const Lanes *lanes;
    int64_t room;
    int64_t *inboxes[MAX_SHARDS]; /* on each shard that is a parent */
    uint8_t *bounce;              /* room for each in pinned memory, unless shards copy directly */
} Collective;

/* For buffers of at most `bytes`. */
Collective collective_open(DeviceGroup *group, Device *const *queues, const Lanes *lanes,
                           Buffers *buffers, int64_t bytes);

/*
 * Adds every shard's 64-bit words to the coordinator's, and leaves the others' zero. Shards add in
 * pairs, side by side, so that of 2^n shards only n wait their turn on the coordinator's link.
 */
void collective_reduce(const Collective *collective, size_t buffer, int64_t bytes);

void collective_broadcast(const Collective *collective, size_t buffer, int64_t bytes);

#endif
