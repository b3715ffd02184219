/* Recognises the plans that only scan tables in sequence, which may be run more than once. */
#ifndef BONSAI_SCAN_TABLE_SCANS_H
#define BONSAI_SCAN_TABLE_SCANS_H

#include "nodes/plannodes.h"

/* They may still compute and filter by any expressions. */
bool only_scans_tables(const Plan *plan);

/* The same, but no expression has a side effect or can raise an error that depends on a row. */
bool scans_tables_harmlessly(const Plan *plan);

#endif
