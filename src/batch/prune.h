/* Takes out of a plan the columns that nothing uses. */
#ifndef BONSAI_BATCH_PRUNE_H
#define BONSAI_BATCH_PRUNE_H

#include "nodes/plannodes.h"

/* Drops what it can of a child's columns that the plan does not use, and renumbers the rest. */
void prune_columns(Plan *plan, Plan **child);

#endif
