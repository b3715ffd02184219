#include "engine/device/group.h"

#include "engine/support/log.h"
#include "engine/support/memory.h"

#define PROBE_WORDS 4096

void group_wait(DeviceGroup *group)
{
    FOR_SHARDS (shard, group)
        group->backend->wait(shard->device);
}

/* Whether a pattern arrives when `copier`, which is one of the two, copies it across. */
static bool copy_arrives(DeviceGroup *group, DeviceShard *sender, DeviceShard *receiver,
                         DeviceShard *copier)
{
    static uint64_t probes;
    const Backend *backend = group->backend;
    uint64_t sent[PROBE_WORDS];
    uint64_t received[PROBE_WORDS];
    Buffers buffers = {0};

    /* A new pattern each time, since the last may still lie where this one fails to go. */
    probes++;
    for (int word = 0; word < PROBE_WORDS; word++)
        sent[word] = hash_pair(probes, (uint64_t)word);

    void *to = group_allocate_zeroed(group, &buffers, receiver, sizeof sent);
    void *from = group_upload(group, &buffers, sender, sent, sizeof sent);
    backend->wait(receiver->device);
    backend->wait(sender->device);
    backend->copy(copier->device, to, from, sizeof sent);
    backend->wait(copier->device);
    backend->copy(receiver->device, received, to, sizeof sent);
    group_release(group, &buffers);
    return memcmp(sent, received, sizeof sent) == 0;
}

/*
 * Some virtual machines claim peer access, and then lose the data or put it in the wrong place. A
 * round trip would not notice the second, so each card handles its own end. As in the exchanges,
 * `shard` both writes to the other and reads from it.
 */
static bool peer_copies_work(DeviceGroup *group, DeviceShard *shard, DeviceShard *other)
{
    return group->backend->connect(shard->device, other->device) &&
           copy_arrives(group, shard, other, shard) && copy_arrives(group, other, shard, shard);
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
