/*
 * Citus reads all shards at once by itself, into a tuplestore that spills past work_mem. So its
 * plan gets no feed nodes, and the rows go to the top of the plan. Three things are added here: an
 * estimate of the rows, packing on the shards (packing.c), and an error if a failed node may have
 * made Citus repeat rows.
 */
#include "postgres.h"

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "optimizer/tlist.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "common/execute.h"
#include "scan/remote/citus_scan.h"
#include "scan/remote/packing.h"

bool citus_plan_is_scan(const PlannedStmt *statement)
{
    const Plan *top = statement->planTree;

    return IsA(top, CustomScan) &&
           strcmp(((const CustomScan *)top)->methods->CustomName, "Citus Adaptive") == 0;
}

static const char *explain_as_json(PlannedStmt *statement, const char *text)
{
    QueryDesc *query = CreateQueryDesc(statement, text, GetActiveSnapshot(), InvalidSnapshot,
                                       None_Receiver, NULL, NULL, 0);
    ExplainState *explain = NewExplainState();

    explain->format = EXPLAIN_FORMAT_JSON;
    ExecutorStart(query, EXEC_FLAG_EXPLAIN_ONLY);
    ExplainBeginOutput(explain);
    ExplainPrintPlan(explain, query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
    return explain->str->data;
}

/*
 * Citus's own estimate is a constant, but its EXPLAIN shows one shard's plan. So this multiplies
 * that plan's rows by the number of tasks. Subplans are printed first, so the last task count is
 * the main query's.
 */
double citus_expected_rows(PlannedStmt *statement, const char *text)
{
    static const char tasks_key[] = "\"Task Count\": ";
    static const char rows_key[] = "\"Plan Rows\": ";
    const char *tasks = NULL;

    for (const char *next = explain_as_json(statement, text); (next = strstr(next, tasks_key));)
        tasks = next += strlen(tasks_key);

    const char *rows = tasks != NULL ? strstr(tasks, rows_key) : NULL;
    if (rows == NULL)
        return statement->planTree->plan_rows;
    return strtod(tasks, NULL) * strtod(rows + strlen(rows_key), NULL);
}

static List *select_list(const List *values)
{
    List *entries = NIL;
    const ListCell *cell;

    foreach (cell, values) {
        const AttrNumber number = (AttrNumber)(foreach_current_index(cell) + 1);

        entries =
            lappend(entries, makeTargetEntry(lfirst(cell), number, psprintf("c%d", number), false));
    }
    return entries;
}

PlannedStmt *citus_plan_packed(const Query *query, const char *text)
{
    Query *packed = (Query *)copyObject(query);
    const Packing packing = packing_plan(get_tlist_exprs(packed->targetList, true), OUTER_VAR);

    if (packing.sent == NIL)
        return NULL;
    packed->targetList = select_list(packing.sent);

    PlannedStmt *statement = pg_plan_query(packed, text, 0, NULL);
    Result *unpack = makeNode(Result);

    unpack->plan.targetlist = select_list(packing.restored);
    unpack->plan.lefttree = statement->planTree;
    statement->planTree = &unpack->plan;
    statement->jitFlags = 0;
    return statement;
}

static void notice_lost_node(void *lost)
{
    if (geterrcode() == ERRCODE_CONNECTION_FAILURE)
        *(bool *)lost = true;
}

/*
 * When a node dies and a shard has another copy, Citus warns and reads that copy from its start,
 * but keeps the rows that it already has. The warning is the only sign of them.
 */
void citus_execute_to_end(QueryDesc *query)
{
    bool lost = false;
    ErrorContextCallback watch = {error_context_stack, notice_lost_node, &lost};
    const int level = NewGUCNestLevel();

    if (!message_level_is_interesting(WARNING))
        set_config_option("client_min_messages", "warning", PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
    error_context_stack = &watch;
    execute_to_end(query);
    error_context_stack = watch.previous;
    AtEOXact_GUC(true, level);
    if (lost)
        ereport(ERROR,
                (errcode(ERRCODE_CONNECTION_FAILURE),
                 errmsg("a node failed while training read its shards"),
                 errdetail("Citus turned to other copies, and may have repeated rows."),
                 errhint("Train again when the node is back, or after citus_disable_node.")));
}
