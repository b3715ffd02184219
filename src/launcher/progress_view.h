/* The slots in shared memory behind the bonsai_progress view. */
#ifndef BONSAI_LAUNCHER_PROGRESS_VIEW_H
#define BONSAI_LAUNCHER_PROGRESS_VIEW_H

#include "engine/protocol/wire.h"

/* A job that finds no slot runs unseen. The functions below accept this as a slot. */
#define NO_PROGRESS_SLOT (-1)

/* A process can be stuck in a failing GPU driver as it exits; no session must be stuck with it. */
#define ENGINE_EXIT_WAIT_MS 30000

int progress_begin(Oid source, double expected_rows);
void progress_set_queued(int slot, bool queued);
void progress_set_execution(int slot, const Execution *execution);
void progress_end(int slot);

/*
 * Leaves the slot to the job's worker, which frees it once the engine has ended. Returns false if
 * there is no slot, or if that has happened already.
 */
bool progress_leave_to(int slot, int worker_pid, const RingHeader *ring);

/* Waits until every such engine has given back these GPUs. */
void progress_await_leaving(uint64 gpus);

/* Stops those that are only lingering, without waiting for them. */
void progress_dismiss_lingering(void);

/* For the background worker, which passes the process that it works for. */
void progress_publish(int slot, int caller_pid, const RingHeader *ring);

#endif
