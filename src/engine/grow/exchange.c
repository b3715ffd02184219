#include "engine/grow/exchange.h"

static void *buffer_of(const Member *member, size_t buffer)
{
    void *memory;
    memcpy(&memory, (const char *)&member->shard + buffer, sizeof memory);
    return memory;
}

Exchange exchange_open(Team *team, Buffers *buffers, int64_t bytes)
{
    Exchange exchange = {.team = team, .room = bytes};

    for (int32_t i = 0; i + 1 < team->count; i += 2)
        exchange.inboxes[i] = team_allocate(team, buffers, &team->members[i], bytes);
    if (team->count > 1 && !team->by_peer)
        exchange.bounce = team_allocate_pinned(team, buffers, team->count / 2 * bytes);
    return exchange;
}

static void add_to_parent(const Exchange *exchange, int32_t shard, size_t buffer, int64_t bytes)
{
    Team *team = exchange->team;
    const Backend *backend = team->backend;
    const int32_t parent = parent_shard(shard);
    const Member *sender = &team->members[shard];
    const Member *receiver = &team->members[parent];
    int64_t *inbox = exchange->inboxes[parent];
    void *landing = team->by_peer ? (void *)inbox : exchange->bounce + parent / 2 * exchange->room;

    /* The sender may write once the receiver has read what came before. */
    backend->follow(sender->device, receiver->device);
    backend->copy(sender->device, landing, buffer_of(sender, buffer), bytes);
    backend->follow(receiver->device, sender->device);
    backend->zero(sender->device, buffer_of(sender, buffer), bytes);
    if (!team->by_peer)
        backend->copy(receiver->device, inbox, landing, bytes);
    backend->add_words(receiver->device, buffer_of(receiver, buffer), inbox, bytes / 8);
    team->traffic.bytes_reduced += bytes;
}

void exchange_sum(const Exchange *exchange, size_t buffer, int64_t bytes)
{
    Team *team = exchange->team;

    for (int32_t distance = 1; distance < team->count; distance *= 2)
        for (int32_t shard = distance; shard < team->count; shard += 2 * distance)
            add_to_parent(exchange, shard, buffer, bytes);
    team->traffic.exchanges += team->count > 1;
}

void exchange_broadcast(const Exchange *exchange, size_t buffer, int64_t bytes)
{
    Team *team = exchange->team;
    const Backend *backend = team->backend;
    const Member *coordinator = team->members;
    const void *source = buffer_of(coordinator, buffer);
    if (team->count == 1)
        return;

    if (!team->by_peer) {
        backend->copy(coordinator->device, exchange->bounce, source, bytes);
        source = exchange->bounce;
    }
    for (int32_t i = 1; i < team->count; i++) {
        const Member *member = &team->members[i];
        backend->follow(member->device, coordinator->device);
        backend->copy(member->device, buffer_of(member, buffer), source, bytes);
    }

    /* The coordinator may change the source once every shard has read it. */
    for (int32_t i = 1; i < team->count; i++)
        backend->follow(coordinator->device, team->members[i].device);
    team->traffic.bytes_broadcast += (team->count - 1) * bytes;
    team->traffic.exchanges++;
}
