#include "engine/grow/exchange.h"

static void *buffer_of(const Member *member, size_t buffer)
{
    void *memory;
    memcpy(&memory, (const char *)&member->shard + buffer, sizeof memory);
    return memory;
}

Exchange exchange_open(Team *team, Buffers *buffers, int64_t bytes)
{
    Exchange exchange = {.team = team};
    const int64_t parts = (team->count - 1) * bytes;

    if (parts > 0)
        exchange.inbox = team_allocate(team, buffers, team->members, parts);
    if (parts > 0 && !team->by_peer)
        exchange.bounce = team_allocate_pinned(team, buffers, parts);
    return exchange;
}

void exchange_sum(const Exchange *exchange, size_t buffer, int64_t bytes)
{
    Team *team = exchange->team;
    const Backend *backend = team->backend;
    const Member *coordinator = team->members;
    const int32_t others = team->count - 1;
    uint8_t *inbox = (uint8_t *)exchange->inbox;
    uint8_t *landing = team->by_peer ? inbox : exchange->bounce;
    if (others == 0)
        return;

    /* A shard may write its part once the coordinator has read the last one. */
    for (int32_t i = 0; i < others; i++) {
        const Member *member = &team->members[i + 1];
        backend->follow(member->device, coordinator->device);
        backend->copy(member->device, landing + i * bytes, buffer_of(member, buffer), bytes);
    }
    for (int32_t i = 0; i < others; i++) {
        const Member *member = &team->members[i + 1];
        backend->follow(coordinator->device, member->device);
        backend->zero(member->device, buffer_of(member, buffer), bytes);
        if (!team->by_peer)
            backend->copy(coordinator->device, inbox + i * bytes, landing + i * bytes, bytes);
    }
    backend->add_words(coordinator->device, buffer_of(coordinator, buffer), exchange->inbox, others,
                       bytes / 8);
    team->traffic.bytes_reduced += others * bytes;
    team->traffic.exchanges++;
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
