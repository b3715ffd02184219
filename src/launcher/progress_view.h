/* The slots in shared memory behind the bonsai_progress view. */
#ifndef BONSAI_LAUNCHER_PROGRESS_VIEW_H
#define BONSAI_LAUNCHER_PROGRESS_VIEW_H

#include "engine/protocol/job.h"
#include "engine/protocol/progress.h"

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
bool progress_leave_to(int slot, int worker_pid, const _Atomic bool *engine_ended);

/* Waits until no such engine is left on any of these GPUs. */
void progress_await_leaving(uint64 gpus);

/* For the background worker, which passes the process that it works for. */
void progress_publish(int slot, int caller_pid, const Progress *progress);

#endif
