/* The plan node that reads rows ahead of the calls that score them. */
#ifndef BONSAI_BATCH_NODE_H
#define BONSAI_BATCH_NODE_H

#include "nodes/extensible.h"

/*
 * The node is a CustomScan with one child, its lefttree. Each entry of its custom_scan_tlist is
 *
 * - an OUTER_VAR, for a column of the child;
 * - a row of the table that the child scans (is_table_row, is_row_of_columns); or
 * - an expression of earlier entries, which is NULL unless it has been attempted with success.
 *
 * Its custom_private has these members.
 */
enum {
    PRIVATE_MAY_STOP_EARLY, /* a Boolean: its parent may not want all the rows */
    PRIVATE_SORT_LIMIT,     /* an Integer: if positive, its child is a sort with this LIMIT */
    PRIVATE_EARLY_CLAUSES,  /* an Integer: how many clauses of its filter can be attempted */
    PRIVATE_SCORED_COLUMNS  /* an integer List: the entries, from 0, that calls take as their row */
};

extern const CustomScanMethods batch_node_methods;

#endif
