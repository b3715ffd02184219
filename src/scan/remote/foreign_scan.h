/* Changes one planned scan of postgres_fdw's. */
#ifndef BONSAI_SCAN_REMOTE_FOREIGN_SCAN_H
#define BONSAI_SCAN_REMOTE_FOREIGN_SCAN_H

#include "nodes/plannodes.h"

/* The items of postgres_fdw's ForeignScan.fdw_private. */
enum {
    PRIVATE_SQL,
    PRIVATE_ATTRIBUTES, /* for each column of the SQL, its number in the scanned row */
    PRIVATE_FETCH_SIZE
};

void foreign_scan_set(ForeignScan *scan, int item, void *value);

/* The columns of the scanned row that the node reads, as Vars; some more than once. */
List *foreign_scan_columns(const ForeignScan *scan);

/* Has the shard pack its rows, if that pays and it has bonsai. This connects to it. */
void foreign_scan_pack(ForeignScan *scan, const PlannedStmt *statement);

#endif
