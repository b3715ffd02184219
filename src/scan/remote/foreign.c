/*
 * With its default options, postgres_fdw reads one shard after another, 100 rows at a time, and
 * every number as text. All three are changed here for the one statement, in its plan; connections,
 * user mappings and remote transactions stay postgres_fdw's own.
 */
#include "postgres.h"

#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"

#include "columns/column_type.h"
#include "scan/remote/catalog.h"
#include "scan/remote/foreign.h"
#include "scan/remote/foreign_scan.h"

/*
 * All foreign scans hold a batch at the same time, so the total is limited. So is each batch, since
 * one larger than the shard's work_mem would spill to its disk.
 */
#define BYTES_IN_ALL_BATCHES (64 * 1024 * 1024)
#define MOST_BATCH_BYTES (2 * 1024 * 1024)
#define FEWEST_BATCH_ROWS 100
#define MOST_BATCH_ROWS 10000
#define ROW_OVERHEAD_BYTES 64

/* Without statistics, the planner takes any array or document for 32 bytes. */
#define WIDE_VALUE_BYTES 4096

/* postgres_fdw's own guess, ten pages, would leave a table of any size to the CPU. */
#define UNANALYZED_ROWS 1e6
#define UNANALYZED_PAGES 20000

static get_relation_info_hook_type next_hook;
static bool planning_training;

static bool has_option(const List *options, const char *name)
{
    const ListCell *cell;

    foreach (cell, options)
        if (strcmp(((const DefElem *)lfirst(cell))->defname, name) == 0)
            return true;
    return false;
}

static bool option_is_set(Oid relation, const char *name)
{
    const ForeignTable *table = GetForeignTable(relation);

    return has_option(table->options, name) ||
           has_option(GetForeignServer(table->serverid)->options, name);
}

static bool always_asynchronous(ForeignPath *path)
{
    return true;
}

/* Each RelOptInfo has its own copy of the FdwRoutine, so changing it affects only this plan. */
static void adjust_relation(PlannerInfo *root, Oid relation, bool is_parent, RelOptInfo *info)
{
    if (next_hook != NULL)
        next_hook(root, relation, is_parent, info);
    if (!planning_training || info->fdwroutine == NULL || !is_postgres_fdw_server(info->serverid))
        return;
    if (!option_is_set(relation, "async_capable"))
        info->fdwroutine->IsForeignPathAsyncCapable = always_asynchronous;
    if (info->tuples < 0) {
        info->tuples = UNANALYZED_ROWS;
        info->pages = UNANALYZED_PAGES;
    }
}

void foreign_install_hook(void)
{
    next_hook = get_relation_info_hook;
    get_relation_info_hook = adjust_relation;
}

PlannedStmt *foreign_plan_query(Query *query, const char *text, int cursor_options)
{
    PlannedStmt *volatile statement = NULL;
    const bool outer = planning_training;

    planning_training = true;
    PG_TRY();
    {
        statement = pg_plan_query(query, text, cursor_options, NULL);
    }
    PG_FINALLY();
    {
        planning_training = outer;
    }
    PG_END_TRY();
    return statement;
}

static bool is_postgres_fdw_scan(const Plan *plan)
{
    if (!IsA(plan, ForeignScan) || !is_postgres_fdw_server(((const ForeignScan *)plan)->fs_server))
        return false;

    /* fdw_private is no public interface, so check its shape in case a later release changes it. */
    const List *items = ((const ForeignScan *)plan)->fdw_private;
    return list_length(items) > PRIVATE_FETCH_SIZE && IsA(list_nth(items, PRIVATE_SQL), String) &&
           list_nth(items, PRIVATE_ATTRIBUTES) != NIL &&
           IsA(list_nth(items, PRIVATE_ATTRIBUTES), IntList) &&
           IsA(list_nth(items, PRIVATE_FETCH_SIZE), Integer);
}

static List *children_of(Plan *plan)
{
    if (IsA(plan, Append))
        return ((Append *)plan)->appendplans;
    if (IsA(plan, MergeAppend))
        return ((MergeAppend *)plan)->mergeplans;
    if (IsA(plan, SubqueryScan))
        return list_make1(((SubqueryScan *)plan)->subplan);
    return list_make2(plan->lefttree, plan->righttree);
}

static List *add_foreign_scans(List *scans, const List *plans)
{
    const ListCell *cell;

    check_stack_depth();
    foreach (cell, plans) {
        Plan *plan = lfirst(cell);

        if (plan != NULL && is_postgres_fdw_scan(plan))
            scans = lappend(scans, plan);
        else if (plan != NULL)
            scans = add_foreign_scans(scans, children_of(plan));
    }
    return scans;
}

static Oid first_table(const ForeignScan *scan, const PlannedStmt *statement)
{
#if PG_VERSION_NUM >= 160000
    const Bitmapset *tables = scan->fs_base_relids;
#else
    const Bitmapset *tables = scan->fs_relids;
#endif
    return rt_fetch(bms_next_member(tables, -1), statement->rtable)->relid;
}

static void size_batches(ForeignScan *scan, int scan_count)
{
    const int64 bytes = Min(BYTES_IN_ALL_BATCHES / scan_count, MOST_BATCH_BYTES);
    int64 row_bytes = ROW_OVERHEAD_BYTES + scan->scan.plan.plan_width;
    const ListCell *cell;

    foreach (cell, foreign_scan_columns(scan)) {
        const ColumnType *type = column_type_lookup(exprType(lfirst(cell)));

        if (type == NULL || type->kind == COLUMN_ARRAY)
            row_bytes += WIDE_VALUE_BYTES;
    }

    const int64 rows = Min(Max(bytes / row_bytes, FEWEST_BATCH_ROWS), MOST_BATCH_ROWS);
    foreign_scan_set(scan, PRIVATE_FETCH_SIZE, makeInteger((int)rows));
}

void foreign_tune_scans(PlannedStmt *statement)
{
    const List *scans = add_foreign_scans(add_foreign_scans(NIL, statement->subplans),
                                          list_make1(statement->planTree));
    const ListCell *cell;

    foreach (cell, scans) {
        ForeignScan *scan = lfirst(cell);

        if (!option_is_set(first_table(scan, statement), "fetch_size"))
            size_batches(scan, list_length(scans));
        if (statement->rowMarks == NIL)
            foreign_scan_pack(scan, statement);
    }
}
