/* What the processes of one job tell each other through shared memory. */
#ifndef BONSAI_LAUNCHER_CONTROL_PAGE_H
#define BONSAI_LAUNCHER_CONTROL_PAGE_H

#include "engine/protocol/wire.h"

/* An open file of another process. The inode tells it from a later file with the same number. */
typedef struct FileAddress {
    int32 pid;
    int32 fd;
    uint64 device;
    uint64 inode;
} FileAddress;

/* The first page of the memory file: the engine's header, then what only PostgreSQL uses. */
typedef struct ControlPage {
    RingHeader ring;
    FileAddress requests;
    FileAddress replies;
    FileAddress free_slots;
    int32 progress_slot;
    int32 gpu_queues;

    _Atomic int32 spawn_errno;
    _Atomic bool worker_terminated;

    /* Each producer adds to these as it finishes. */
    _Atomic int64 skipped_rows;
    _Atomic int64 direct_rows;
    _Atomic int32 scan_workers;

    /* One more than the number of an input whose guessed length has proved wrong; or 0. */
    _Atomic int32 varying_input;
} ControlPage;

#endif
