#include "engine/device/collective.h"

#include "engine/support/log.h"

static void *buffer_of(const Collective *collective, const DeviceShard *shard, size_t buffer)
{
    const ShardView *view = &collective->views[shard - collective->group->shards];
    void *memory;

    memcpy(&memory, (const char *)view + buffer, sizeof memory);
    return memory;
}

Collective collective_open(DeviceGroup *group, const ShardView *views, Buffers *buffers,
                           int64_t bytes)
{
    Collective collective = {.group = group, .views = views, .room = bytes};

    for (int32_t i = 0; i + 1 < group->count; i += 2)
        collective.inboxes[i] = group_allocate(group, buffers, &group->shards[i], bytes);
    if (group->count > 1 && !group->by_peer)
        collective.bounce = group_allocate_pinned(group, buffers, group->count / 2 * bytes);
    return collective;
}

static void add_to_parent(const Collective *collective, int32_t rank, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;
    const Backend *backend = group->backend;
    const int32_t parent = parent_shard(rank);
    const DeviceShard *sender = &group->shards[rank];
    const DeviceShard *receiver = &group->shards[parent];
    int64_t *inbox = collective->inboxes[parent];
    void *landing =
        group->by_peer ? (void *)inbox : collective->bounce + parent / 2 * collective->room;

    /* The sender may write once the receiver has read what came before. */
    backend->follow(sender->device, receiver->device);
    backend->copy(sender->device, landing, buffer_of(collective, sender, buffer), bytes);
    backend->follow(receiver->device, sender->device);
    backend->zero(sender->device, buffer_of(collective, sender, buffer), bytes);
    if (!group->by_peer)
        backend->copy(receiver->device, inbox, landing, bytes);
    backend->add_words(receiver->device, buffer_of(collective, receiver, buffer), inbox, bytes / 8);
    group->traffic.bytes_reduced += bytes;
}

void collective_reduce(const Collective *collective, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;

    INVARIANT(bytes <= collective->room && bytes % 8 == 0);
    for (int32_t distance = 1; distance < group->count; distance *= 2)
        for (int32_t rank = distance; rank < group->count; rank += 2 * distance)
            add_to_parent(collective, rank, buffer, bytes);
    group->traffic.exchanges += group->count > 1;
}

void collective_broadcast(const Collective *collective, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;
    const Backend *backend = group->backend;
    const DeviceShard *coordinator = group->shards;
    const void *source = buffer_of(collective, coordinator, buffer);
    if (group->count == 1)
        return;

    if (!group->by_peer) {
        backend->copy(coordinator->device, collective->bounce, source, bytes);
        source = collective->bounce;
    }
    for (int32_t i = 1; i < group->count; i++) {
        const DeviceShard *shard = &group->shards[i];
        backend->follow(shard->device, coordinator->device);
        backend->copy(shard->device, buffer_of(collective, shard, buffer), source, bytes);
    }

    /* The coordinator may change the source once every shard has read it. */
    for (int32_t i = 1; i < group->count; i++)
        backend->follow(coordinator->device, group->shards[i].device);
    group->traffic.bytes_broadcast += (group->count - 1) * bytes;
    group->traffic.exchanges++;
}
