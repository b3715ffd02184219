#include "engine/device/group.h"

#include "engine/support/log.h"
#include "engine/support/memory.h"

#define PROBE_WORDS 4096

void group_wait(DeviceGroup *group)
{
    FOR_SHARDS (shard, group)
        group->backend->wait(shard->device);
}

/*
 * Some virtual machines claim peer access and then lose the data, so a pattern goes there and back.
 */
static bool peer_copies_work(DeviceGroup *group, DeviceShard *shard, DeviceShard *other)
{
    const Backend *backend = group->backend;
    uint64_t sent[PROBE_WORDS];
    uint64_t received[PROBE_WORDS];
    Buffers buffers = {0};

    if (!backend->connect(shard->device, other->device))
        return false;
    for (int word = 0; word < PROBE_WORDS; word++)
        sent[word] = hash_pair((uint64_t)(shard - group->shards), (uint64_t)word);

    void *there = group_allocate_zeroed(group, &buffers, other, sizeof sent);
    void *here = group_upload(group, &buffers, shard, sent, sizeof sent);
    backend->follow(shard->device, other->device);
    backend->copy(shard->device, there, here, sizeof sent);
    backend->zero(shard->device, here, sizeof sent);
    backend->copy(shard->device, here, there, sizeof sent);
    backend->copy(shard->device, received, here, sizeof sent);
    group_release(group, &buffers);
    return memcmp(sent, received, sizeof sent) == 0;
}

static void probe_link(DeviceGroup *group, const Execution *execution, int32_t rank, int32_t other)
{
    if (!group->by_peer || peer_copies_work(group, &group->shards[rank], &group->shards[other]))
        return;
    if (execution->reduce == REDUCE_PEER)
        fail(FAILURE_DEVICE, "Leave \"reduce\" out, or set it to \"host\".",
             "GPUs %d and %d cannot copy to each other, which \"reduce\": \"peer\" needs",
             execution->device_ids[other], execution->device_ids[rank]);
    group->by_peer = false;
}

static void choose_path(DeviceGroup *group, const Execution *execution)
{
    group->by_peer = execution->reduce != REDUCE_HOST;
    for (int32_t rank = 1; rank < group->count; rank++) {
        probe_link(group, execution, rank, 0);
        if (parent_shard(rank) != 0)
            probe_link(group, execution, rank, parent_shard(rank));
    }
}

DeviceGroup *group_create(const Execution *execution)
{
    DeviceGroup *group = ALLOCATE(DeviceGroup, 1);

    group->backend = execution->on_gpu ? cuda_backend() : &cpu_backend;
    if (!group->backend)
        fail(FAILURE_DEVICE, "Build bonsai again with nvcc on the PATH, or train on the CPU.",
             "bonsai was built without CUDA");

    group->count = execution->shard_count;
    for (int32_t i = 0; i < group->count; i++)
        group->shards[i].device =
            group->backend->open(execution->device_ids[i], execution->device_memory_limit);
    choose_path(group, execution);
    return group;
}

void group_destroy(DeviceGroup *group)
{
    FOR_SHARDS (shard, group)
        group_release_bins(group, shard, &shard->shared_bins);
    FOR_SHARDS (shard, group)
        group->backend->close(shard->device);
    memory_release(group);
}
