#include "engine/device/collective.h"

#include "engine/support/log.h"

static void *buffer_of(const Collective *collective, int32_t rank, size_t buffer)
{
    void *memory;

    memcpy(&memory, (const char *)&collective->lanes[rank] + buffer, sizeof memory);
    return memory;
}

Collective collective_open(DeviceGroup *group, Device *const *queues, const Lanes *lanes,
                           Buffers *buffers, int64_t bytes)
{
    Collective collective = {.group = group, .queues = queues, .lanes = lanes, .room = bytes};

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
    Device *sender = collective->queues[rank];
    Device *receiver = collective->queues[parent];
    int64_t *inbox = collective->inboxes[parent];
    void *landing =
        group->by_peer ? (void *)inbox : collective->bounce + parent / 2 * collective->room;

    /* The sender may write once the receiver has read what came before. */
    backend->follow(sender, receiver);
    backend->copy(sender, landing, buffer_of(collective, rank, buffer), bytes);
    backend->follow(receiver, sender);
    backend->zero(sender, buffer_of(collective, rank, buffer), bytes);
    if (!group->by_peer)
        backend->copy(receiver, inbox, landing, bytes);
    backend->add_words(receiver, buffer_of(collective, parent, buffer), inbox, bytes / 8);
    group->traffic.bytes_reduced += bytes;
}

void collective_reduce(const Collective *collective, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;

    if (group->count == 1)
        return;
    INVARIANT(bytes <= collective->room && bytes % 8 == 0);
    for (int32_t distance = 1; distance < group->count; distance *= 2)
        for (int32_t rank = distance; rank < group->count; rank += 2 * distance)
            add_to_parent(collective, rank, buffer, bytes);
    group->traffic.exchanges++;
}

void collective_broadcast(const Collective *collective, size_t buffer, int64_t bytes)
{
    DeviceGroup *group = collective->group;
    const Backend *backend = group->backend;
    Device *coordinator = collective->queues[0];
    const void *source = buffer_of(collective, 0, buffer);
    if (group->count == 1)
        return;

    if (!group->by_peer) {
        backend->copy(coordinator, collective->bounce, source, bytes);
        source = collective->bounce;
    }
    for (int32_t i = 1; i < group->count; i++) {
        backend->follow(collective->queues[i], coordinator);
        backend->copy(collective->queues[i], buffer_of(collective, i, buffer), source, bytes);
    }

    /* The coordinator may change the source once every shard has read it. */
    for (int32_t i = 1; i < group->count; i++)
        backend->follow(coordinator, collective->queues[i]);
    group->traffic.bytes_broadcast += (group->count - 1) * bytes;
    group->traffic.exchanges++;
}
