/* The slots in shared memory behind the bonsai_progress view. */
#ifndef BONSAI_LAUNCHER_PROGRESS_VIEW_H
#define BONSAI_LAUNCHER_PROGRESS_VIEW_H

#include "engine/protocol/job.h"
#include "engine/protocol/progress.h"

/* A job that finds no slot runs unseen. The functions below accept this as a slot. */
#define NO_PROGRESS_SLOT (-1)

int progress_begin(Oid source, double expected_rows);
void progress_set_queued(int slot, bool queued);
void progress_set_execution(int slot, const Execution *execution);
void progress_end(int slot);

/* For the background worker, which passes the process that it works for. */
void progress_publish(int slot, int caller_pid, const Progress *progress);

#endif
