/* Makes a training's scans of postgres_fdw tables concurrent, batched and packed. */
#ifndef BONSAI_SCAN_REMOTE_FOREIGN_H
#define BONSAI_SCAN_REMOTE_FOREIGN_H

#include "nodes/plannodes.h"

/* For _PG_init. */
void foreign_install_hook(void);

/* pg_plan_query, except that foreign tables are asynchronous unless their options forbid it. */
PlannedStmt *foreign_plan_query(Query *query, const char *text, int cursor_options);

/* Sizes the batches of the plan's foreign scans, and packs rows on the shards that can. */
void foreign_tune_scans(PlannedStmt *statement);

#endif
