/* Plans the one scan of the source. */
#ifndef BONSAI_SCAN_PLAN_H
#define BONSAI_SCAN_PLAN_H

#include "scan/feed.h"
#include "scan/source.h"

typedef struct ScanPlan {
    PlannedStmt *statement;
    const char *text;
    Feeds feeds;
    int workers; /* that will be asked for, to feed the engine beside the caller */
    bool reads_citus;
    bool is_volatile;
    double expected_rows;

    /* It reads little, and has no side effects or errors of its own, so it may be run in vain. */
    bool is_disposable;
} ScanPlan;

/*
 * Raises an error if the caller may not read the inputs. May fill in the lengths of arrays.
 * `wanted_workers` may be UNSET.
 */
ScanPlan scan_plan(const Source *source, RowLayout *layout, int32 wanted_workers, int cores);

/* Under the snapshot that snapshot.c chooses. The producer may be NULL if the plan has no feeds. */
void scan_plan_execute(const ScanPlan *plan, DestReceiver *receiver, Producer *producer);

int scan_ring_slots(const ScanPlan *plan);

#endif
