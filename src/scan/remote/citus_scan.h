/* A training's scan of Citus's tables. */
#ifndef BONSAI_SCAN_REMOTE_CITUS_SCAN_H
#define BONSAI_SCAN_REMOTE_CITUS_SCAN_H

#include "executor/execdesc.h"

/* Whether the plan's rows come straight from the shards, with no step on the coordinator. */
bool citus_plan_is_scan(const PlannedStmt *statement);

/* For such a plan: the rows that a shard's planner expects, times the shards. */
double citus_expected_rows(PlannedStmt *statement, const char *text);

/* For such a plan's query: one with the same rows, packed on the shards. NULL if none pays. */
PlannedStmt *citus_plan_packed(const Query *query, const char *text);

/* execute_to_end, but it is an error if Citus lost a node and went on with another. */
void citus_execute_to_end(QueryDesc *query);

#endif
