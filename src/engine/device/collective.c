#include "engine/device/collective.h"

static void *buffer_of(const DeviceShard *member, size_t buffer)
{
    void *memory;
    memcpy(&memory, (const char *)&member->shard + buffer, sizeof memory);
    return memory;
}

Collective collective_open(DeviceGroup *group, Buffers *buffers, int64_t bytes)
{
    Collective collective = {.group = group, .room = bytes};

    for (int32_t i = 0; i + 1 < group->count; i += 2)
        collective.inboxes[i] = group_allocate(group, buffers, &group->members[i], bytes);
    if (group->count > 1 && !group->by_peer)
        collective.bounce = group_allocate_pinned(group, buffers, group->count / 2 * bytes);
    return collective;
}

static void add_to_parent(const Collective *collective, int32_t shard, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;
    const Backend *backend = group->backend;
    const int32_t parent = parent_shard(shard);
    const DeviceShard *sender = &group->members[shard];
    const DeviceShard *receiver = &group->members[parent];
    int64_t *inbox = collective->inboxes[parent];
    void *landing =
        group->by_peer ? (void *)inbox : collective->bounce + parent / 2 * collective->room;

    /* The sender may write once the receiver has read what came before. */
    backend->follow(sender->device, receiver->device);
    backend->copy(sender->device, landing, buffer_of(sender, buffer), bytes);
    backend->follow(receiver->device, sender->device);
    backend->zero(sender->device, buffer_of(sender, buffer), bytes);
    if (!group->by_peer)
        backend->copy(receiver->device, inbox, landing, bytes);
    backend->add_words(receiver->device, buffer_of(receiver, buffer), inbox, bytes / 8);
    group->traffic.bytes_reduced += bytes;
}

void collective_reduce(const Collective *collective, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;

    for (int32_t distance = 1; distance < group->count; distance *= 2)
        for (int32_t shard = distance; shard < group->count; shard += 2 * distance)
            add_to_parent(collective, shard, buffer, bytes);
    group->traffic.exchanges += group->count > 1;
}

void collective_broadcast(const Collective *collective, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;
    const Backend *backend = group->backend;
    const DeviceShard *coordinator = group->members;
    const void *source = buffer_of(coordinator, buffer);
    if (group->count == 1)
        return;

    if (!group->by_peer) {
        backend->copy(coordinator->device, collective->bounce, source, bytes);
        source = collective->bounce;
    }
    for (int32_t i = 1; i < group->count; i++) {
        const DeviceShard *member = &group->members[i];
        backend->follow(member->device, coordinator->device);
        backend->copy(member->device, buffer_of(member, buffer), source, bytes);
    }

    /* The coordinator may change the source once every shard has read it. */
    for (int32_t i = 1; i < group->count; i++)
        backend->follow(coordinator->device, group->members[i].device);
    group->traffic.bytes_broadcast += (group->count - 1) * bytes;
    group->traffic.exchanges++;
}
