/* The snapshot under which a source is read. */
#ifndef BONSAI_SCAN_SNAPSHOT_H
#define BONSAI_SCAN_SNAPSHOT_H

#include "nodes/plannodes.h"
#include "utils/snapshot.h"

#include "scan/source.h"

/* Each pushes an active snapshot, which the caller pops. */

/* For one scan that has been planned, and so holds its locks. */
void snapshot_push_for_plan(const PlannedStmt *statement);

/* Locks all that a SELECT from the source would, through views and down to partitions, first. */
void snapshot_push_for_source(const Source *source);

/* The same, but as a new statement would: under READ COMMITTED it sees all that has committed. */
void snapshot_push_fresh(const Source *source);

#endif
