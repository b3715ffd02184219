/*
 * A SELECT locks its tables and then takes its snapshot. A function that is given a source locks
 * it later, when the calling statement has a snapshot already. If a table was truncated and
 * reloaded, or rewritten, in between, it looks empty to that snapshot.
 *
 * So everything that reads a source follows one rule: lock first, and then keep the caller's
 * snapshot unless one of the locked tables was altered since it was taken. Under REPEATABLE READ
 * there is no other snapshot to take, and such a table looks empty as it does to a SELECT.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "scan/snapshot.h"

static bool altered_since(Oid relation, Snapshot snapshot)
{
    HeapTuple entry = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

    if (!HeapTupleIsValid(entry))
        return false;
    const TransactionId writer = HeapTupleHeaderGetXmin(entry->t_data);
    ReleaseSysCache(entry);
    return !TransactionIdIsCurrentTransactionId(writer) && XidInMVCCSnapshot(writer, snapshot);
}

static Snapshot snapshot_for(const PlannedStmt *statement)
{
    const ListCell *cell;

    if (!IsolationUsesXactSnapshot())
        foreach (cell, statement->relationOids)
            if (altered_since(lfirst_oid(cell), GetActiveSnapshot()))
                return GetTransactionSnapshot();
    return GetActiveSnapshot();
}

/* The rewriter locks what views read, and the planner locks partitions and children. */
static PlannedStmt *lock_by_planning(const Source *source)
{
    List *columns = NIL;

    for (int column = 0; column < source->column_count; column++)
        if (!source->columns[column].hidden)
            columns = lappend_int(columns, column);
    return pg_plan_query(source_select(source, columns), source->query, 0, NULL);
}

void snapshot_push_for_plan(const PlannedStmt *statement)
{
    PushCopiedSnapshot(snapshot_for(statement));
}

void snapshot_push_for_source(const Source *source)
{
    snapshot_push_for_plan(lock_by_planning(source));
}

void snapshot_push_fresh(const Source *source)
{
    lock_by_planning(source);
    PushCopiedSnapshot(GetTransactionSnapshot());
}
