/* Plans the one scan of the source. */
#ifndef BONSAI_SCAN_PLAN_H
#define BONSAI_SCAN_PLAN_H

#include "train/feed.h"
#include "train/options.h"

typedef struct ScanPlan {
    PlannedStmt *statement;
    Feeds feeds;
    int workers; /* that will be asked for, to feed the engine beside the caller */
    double expected_rows;
} ScanPlan;

/* Raises an error if the caller may not read the inputs. */
ScanPlan scan_plan(const Options *options, const RowLayout *layout, int cores);

int scan_ring_slots(const ScanPlan *plan);

#endif
