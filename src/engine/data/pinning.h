/*
 * A GPU copies pinned memory five times as fast as other memory. For a large array that pays for
 * pinning it, even for a single pass.
 */
#ifndef BONSAI_ENGINE_DATA_PINNING_H
#define BONSAI_ENGINE_DATA_PINNING_H

#include "engine/device/group.h"
#include "engine/support/memory.h"

/* A block of this size also has its pages to itself, as pinning needs. */
#define LEAST_PINNED_BYTES (4 * MEGABYTE)

/* Returns the block if it has been pinned, and otherwise NULL. */
static inline void *pin_if_large(DeviceGroup *group, void *block, int64_t bytes)
{
    const bool pinned = block && bytes >= LEAST_PINNED_BYTES &&
                        group->backend->pin(group->shards[0].device, block, bytes);
    return pinned ? block : NULL;
}

/* Given what pin_if_large returned. The copies to and from the block have then ended. */
static inline void unpin_after_copies(DeviceGroup *group, void *pinned)
{
    if (!pinned)
        return;
    group_wait(group);
    group->backend->unpin(group->shards[0].device, pinned);
}

#endif
