#include "engine/team.h"

#include "engine/support/memory.h"
#include "engine/support/outlet.h"

#define PROBE_WORDS 4096

void team_wait(Team *team)
{
    FOR_MEMBERS (member, team)
        team->backend->wait(member->device);
}

/* Some virtual machines claim peer access and then lose the data, so a pattern goes there and back.
 */
static bool peer_copies_work(Team *team, Member *member, Member *other)
{
    const Backend *backend = team->backend;
    uint64_t sent[PROBE_WORDS];
    uint64_t received[PROBE_WORDS];
    Buffers buffers = {0};

    if (!backend->connect(member->device, other->device))
        return false;
    for (int word = 0; word < PROBE_WORDS; word++)
        sent[word] = hash_pair((uint64_t)(member - team->members), (uint64_t)word);

    void *there = team_allocate_zeroed(team, &buffers, other, sizeof sent);
    void *here = team_upload(team, &buffers, member, sent, sizeof sent);
    backend->follow(member->device, other->device);
    backend->copy(member->device, there, here, sizeof sent);
    backend->zero(member->device, here, sizeof sent);
    backend->copy(member->device, here, there, sizeof sent);
    backend->copy(member->device, received, here, sizeof sent);
    team_release(team, &buffers);
    return memcmp(sent, received, sizeof sent) == 0;
}

static void probe_link(Team *team, const Execution *execution, int32_t shard, int32_t other)
{
    if (!team->by_peer || peer_copies_work(team, &team->members[shard], &team->members[other]))
        return;
    if (execution->reduce == REDUCE_PEER)
        fail(FAILURE_DEVICE, "Leave \"reduce\" out, or set it to \"host\".",
             "GPUs %d and %d cannot copy to each other, which \"reduce\": \"peer\" needs",
             execution->device_ids[other], execution->device_ids[shard]);
    team->by_peer = false;
}

static void choose_path(Team *team, const Execution *execution)
{
    team->by_peer = execution->reduce != REDUCE_HOST;
    for (int32_t shard = 1; shard < team->count; shard++) {
        probe_link(team, execution, shard, 0);
        if (parent_shard(shard) != 0)
            probe_link(team, execution, shard, parent_shard(shard));
    }
}

Team *team_create(const Execution *execution)
{
    Team *team = ALLOCATE(Team, 1);

    team->backend = execution->on_gpu ? cuda_backend() : &cpu_backend;
    if (!team->backend)
        fail(FAILURE_DEVICE, "Build bonsai again with nvcc on the PATH, or train on the CPU.",
             "bonsai was built without CUDA");

    team->count = execution->shard_count;
    for (int32_t i = 0; i < team->count; i++)
        team->members[i].device =
            team->backend->open(execution->device_ids[i], execution->device_memory_limit);
    choose_path(team, execution);
    return team;
}

void team_destroy(Team *team)
{
    FOR_MEMBERS (member, team) {
        team_release(team, &member->bin_columns);
        team_release(team, &member->bin_rows);
    }
    FOR_MEMBERS (member, team)
        team->backend->close(member->device);
    memory_release(team);
}
