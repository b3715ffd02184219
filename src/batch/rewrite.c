/*
 * Scoring in batches, in outline.
 *
 * A block of rows is scored many times faster than the same rows one by one, but PostgreSQL calls a
 * function for one row at a time. So a plan node (node.c) reads a block of rows ahead, and hands
 * them on singly. The query's expressions run for the same rows and in the same order as without
 * it. When a scoring function finds that its row is one of a block, it scores the whole block, and
 * answers the next calls from that (predict/lookahead.c). The model, the privileges, CASE and outer
 * joins are thus all left to PostgreSQL.
 *
 * The node is added to the finished plan, in a copy, when the executor starts. It cannot change the
 * choice of plan, and so the order of rows. And only then is it known whether the plan is for a
 * cursor, or may have to run backward. The library is loaded by that time, even in a connection's
 * first query, since the planner has called the support function in costs.c.
 *
 * placement.c chooses the places, safety.c says what may be run ahead, and split.c makes the node.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "tcop/pquery.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "batch/node.h"
#include "batch/placement.h"
#include "batch/plan_tree.h"
#include "batch/rewrite.h"
#include "batch/setting_changes.h"
#include "common/settings.h"

/* A plan that costs less, as a lookup by key does, makes too few calls to be worth a look. */
#define FEWEST_OPERATORS 6000

static ExecutorStart_hook_type next_start;

/* A subquery's result may be settled by its first row. */
static const Demand subquery_demand = {.may_stop_early = true};

void rewrite_define_setting(void)
{
    DefineCustomBoolVariable("bonsai.batch_scoring", "Lets queries score many rows at a time.",
                             NULL, &batch_scoring, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
                             NULL);
}

/* Whether the statement is being started for a portal from which other statements will fetch. */
static bool is_for_cursor(void)
{
    return ActivePortal != NULL && ActivePortal->status == PORTAL_DEFINED &&
           ActivePortal->visible && ActivePortal->name[0] != '\0';
}

static List *collect_plans(Plan *plan, List *plans)
{
    ListCell *cell;

    if (plan == NULL)
        return plans;
    plans = lappend(plans, plan);
    foreach (cell, plan_children(plan))
        plans = collect_plans(*(Plan **)lfirst(cell), plans);

    /* What plan_children leaves out. */
    if (IsA(plan, CustomScan) || IsA(plan, ForeignScan))
        plans = collect_plans(plan->righttree, collect_plans(plan->lefttree, plans));
    foreach (cell, IsA(plan, CustomScan)  ? ((CustomScan *)plan)->custom_plans
                   : IsA(plan, BitmapAnd) ? ((BitmapAnd *)plan)->bitmapplans
                   : IsA(plan, BitmapOr)  ? ((BitmapOr *)plan)->bitmapplans
                                          : NIL)
        plans = collect_plans(lfirst(cell), plans);
    return plans;
}

static List *all_plans(const PlannedStmt *statement)
{
    List *plans = collect_plans(statement->planTree, NIL);
    ListCell *cell;

    foreach (cell, statement->subplans)
        plans = collect_plans(lfirst(cell), plans);
    return plans;
}

static Safety safety_of(const PlannedStmt *statement)
{
    Safety safety = {statement, .settings_are_fixed = !is_for_cursor()};
    ListCell *cell;

    foreach (cell, all_plans(statement))
        if (plan_may_change_settings(statement, lfirst(cell)))
            safety.settings_are_fixed = false;
    foreach (cell, statement->rtable) {
        const RangeTblEntry *entry = lfirst(cell);

        safety.hides_rows |= entry->security_barrier ||
                             (entry->rtekind == RTE_RELATION &&
                              check_enable_rls(entry->relid, InvalidOid, true) != RLS_NONE);
    }
    return safety;
}

/* A parallel query reports to EXPLAIN by these numbers. */
static void number_new_plans(const PlannedStmt *statement)
{
    List *plans = all_plans(statement);
    int last = 0;
    ListCell *cell;

    foreach (cell, plans)
        last = Max(last, ((Plan *)lfirst(cell))->plan_node_id);
    foreach (cell, plans)
        if (((Plan *)lfirst(cell))->plan_node_id < 0)
            ((Plan *)lfirst(cell))->plan_node_id = ++last;
}

/* A quick look, which assumes the best of the statement as a whole. */
static bool may_have_places(const PlannedStmt *statement, Demand demand)
{
    const Safety safety = {statement, .settings_are_fixed = true};
    ListCell *cell;

    foreach (cell, statement->subplans)
        if (lfirst(cell) != NULL && placement_is_possible(&safety, lfirst(cell), subquery_demand))
            return true;
    return placement_is_possible(&safety, statement->planTree, demand);
}

static PlannedStmt *with_batching(const PlannedStmt *original, Demand demand)
{
    PlannedStmt *statement = memcpy(palloc(sizeof *original), original, sizeof *original);
    ListCell *cell;

    statement->planTree = copyObject(original->planTree);
    statement->subplans = copyObject(original->subplans);

    const Safety safety = safety_of(statement);
    placement_apply(&safety, &statement->planTree, demand);
    foreach (cell, statement->subplans)
        if (lfirst(cell) != NULL)
            placement_apply(&safety, (Plan **)&lfirst(cell), subquery_demand);
    number_new_plans(statement);
    return statement;
}

static void start(QueryDesc *query, int flags)
{
    PlannedStmt *original = query->plannedstmt;

    /*
     * A plan lists the functions that it calls, unless they are built in. The part of a plan that
     * is sent to a parallel worker lists none, and has been rewritten already.
     */
    if (!batch_scoring || original->invalItems == NIL ||
        original->planTree->total_cost < FEWEST_OPERATORS * cpu_operator_cost) {
        next_start(query, flags);
        return;
    }

    const Demand demand = {.may_stop_early = is_for_cursor(),
                           .may_go_back = (flags & EXEC_FLAG_BACKWARD) != 0};
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai plan", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);

    if (may_have_places(original, demand))
        query->plannedstmt = with_batching(original, demand);
    MemoryContextSwitchTo(outer);
    next_start(query, flags);

    /* The executor keeps the copy, which thus ends with it. */
    query->plannedstmt = original;
    MemoryContextSetParent(context, query->estate->es_query_cxt);
}

void rewrite_install_hook(void)
{
    RegisterCustomScanMethods(&batch_node_methods);
    next_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = start;
}
