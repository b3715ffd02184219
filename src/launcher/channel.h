/*
 * The memory file and pipes of one job (see engine/protocol/wire.h), as one PostgreSQL process
 * holds them.
 *
 * The caller's backend creates them. The background worker and the parallel workers are children
 * of the postmaster and inherit nothing from the caller, so they reopen them through /proc. Being
 * anonymous, they need no room in /dev/shm and cannot outlive the processes that hold them.
 */
#ifndef BONSAI_LAUNCHER_CHANNEL_H
#define BONSAI_LAUNCHER_CHANNEL_H

#include "launcher/control_page.h"

typedef enum ChannelEnd {
    END_RING,
    END_REQUESTS,
    END_REPLIES,
    END_FREE_SLOTS,
    END_COUNT
} ChannelEnd;

typedef struct Channel {
    ControlPage *control;
    size_t mapped_bytes;
    FileAddress address;
    int fds[END_COUNT];

    /* The pipes' other ends, kept until the engine has its own so that none looks closed. */
    int far_fds[END_COUNT];
    int reserved_fds;

    /* How long this process has waited for an engine whose progress has stayed at this mark. */
    int64 progress_mark;
    int64 stalled_ms;
} Channel;

typedef enum ChannelSide {
    SIDE_PRODUCER,
    SIDE_ENGINE
} ChannelSide;

/* After channel_init, channel_close is safe even if creating or opening failed halfway. */
void channel_init(Channel *channel);
void channel_create(Channel *channel, int slot_count);
void channel_open(Channel *channel, const FileAddress *address, ChannelSide side);
void channel_close_far_ends(Channel *channel);
void channel_close(Channel *channel);

char *channel_slot(const Channel *channel, int slot);

/* These can be cancelled while they wait, and raise the engine's failure if it has gone. */
void channel_read(Channel *channel, ChannelEnd end, void *bytes, size_t length);
void channel_write(Channel *channel, const void *bytes, size_t length);

/*
 * Waits up to the given time for the pipe to be ready; returns early when the latch is set. Raises
 * an error once such waits add up to bonsai.stall_timeout with no progress of the engine.
 */
bool channel_poll(Channel *channel, ChannelEnd end, long milliseconds);

#endif
