/*
 * Plans the SELECT that reads a training's rows, and runs it.
 *
 * A serial plan is made first. It serves to check privileges, to estimate the rows, and to decide
 * how many workers the scan is worth. With workers, the query is planned again with parallelism
 * priced at zero, and feed nodes are put in (feed.c). If no feed ends up inside a worker, that
 * price was wrong, and a third plan is made at the session's own costs.
 *
 * Feeds need the length of every array column before their first row. A plain scan of tables is
 * probed for them (array_lengths.c); any other source with an unknown length gets no feeds. Nor do
 * Citus's tables (remote/citus_scan.c).
 */
#include "postgres.h"

#include "jit/jit.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "common/execute.h"
#include "common/settings.h"
#include "scan/array_lengths.h"
#include "scan/plan.h"
#include "scan/remote/catalog.h"
#include "scan/remote/citus_scan.h"
#include "scan/remote/foreign.h"
#include "scan/snapshot.h"
#include "scan/table_scans.h"

/* A producer fills one slot while the engine empties another. The spare ones carry texts. */
#define SLOTS_PER_PRODUCER 2
#define SPARE_SLOTS 4
#define MAX_SCAN_WORKERS ((MAX_RING_SLOTS - SPARE_SLOTS) / SLOTS_PER_PRODUCER - 1)

/* In the planner's units. A worker takes some 10 ms to start, so each needs that much to do. */
#define COST_PER_CELL 0.0025
#define COST_PER_WORKER 5000

/* That of a table of a few hundred megabytes, or a few million rows. */
#define MOST_DISPOSABLE_COST 50000

static PlannedStmt *plan_copy(const Query *query, const Source *source, int cursor_options)
{
    PlannedStmt *statement =
        foreign_plan_query((Query *)copyObject(query), source->query, cursor_options);

    /* JIT compilation would take each process longer than most scans do. */
    statement->jitFlags = PGJIT_NONE;
    return statement;
}

/* The planner charges for each row that passes through a Gather, but with feeds none does. */
static PlannedStmt *plan_for_workers(const Query *query, const Source *source, int workers)
{
    const int level = NewGUCNestLevel();

    set_locally("max_parallel_workers_per_gather", workers);
    set_locally("parallel_setup_cost", 0);
    set_locally("parallel_tuple_cost", 0);
    set_locally("min_parallel_table_scan_size", 0);
    set_locally("min_parallel_index_scan_size", 0);
    PlannedStmt *statement = plan_copy(query, source, CURSOR_OPT_PARALLEL_OK);
    AtEOXact_GUC(true, level);
    return statement;
}

static int choose_workers(int32 wanted, const RowLayout *layout, const Plan *serial, int cores)
{
    const int thread_limit = settings_for_training()->max_threads;
    double workers = wanted;

    if (wanted == UNSET) {
        const double cost =
            serial->total_cost + serial->plan_rows * layout_expected_fields(layout) * COST_PER_CELL;
        workers = max_parallel_workers_per_gather > 0 ? Min(cost / COST_PER_WORKER, cores - 1) : 0;
    }
    if (thread_limit > 0)
        workers = Min(workers, thread_limit - 1);
    return (int)Min(workers, Min(max_parallel_workers, MAX_SCAN_WORKERS));
}

/* The executor checks again, but by then the job may have waited long for a GPU. */
static void check_statement(PlannedStmt *statement, const Source *source)
{
#if PG_VERSION_NUM >= 160000
    ExecCheckPermissions(statement->rtable, statement->permInfos, true);
#else
    ExecCheckRTPerms(statement->rtable, true);
#endif
    if (!OidIsValid(source->relation) && !CommandIsReadOnly(statement))
        refuse_query("It locks rows.");
}

static void plan_for_citus(ScanPlan *plan, const Query *query)
{
    if (!citus_plan_is_scan(plan->statement))
        return;
    plan->expected_rows = citus_expected_rows(plan->statement, plan->text);

    PlannedStmt *packed = citus_plan_packed(query, plan->text);
    if (packed != NULL)
        plan->statement = packed;
}

ScanPlan scan_plan(const Source *source, RowLayout *layout, int32 wanted_workers, int cores)
{
    List *columns = NIL;

    for (int i = 0; i < layout->input_count; i++)
        columns = lappend_int(columns, layout->inputs[i].column);

    const Query *query = source_select(source, columns);
    ScanPlan plan = {.statement = plan_copy(query, source, 0), .text = source->query};
    check_statement(plan.statement, source);
    plan.expected_rows = plan.statement->planTree->plan_rows;
    plan.is_volatile = contain_volatile_functions((Node *)query);
    plan.reads_citus = reads_citus_table(query);
    if (plan.reads_citus) {
        plan_for_citus(&plan, query);
        return plan;
    }

    if (layout_has_unknown_lengths(layout) && can_probe_array_lengths(plan.statement, query)) {
        scan_plan_execute(&plan, array_length_probe(layout), NULL);
        if (layout->probed_rows > 0)
            settle_integer_arrays(layout);
    }

    /* Feeds need the layout before their first row. */
    if (!layout_has_unknown_lengths(layout)) {
        const int workers = choose_workers(wanted_workers, layout, plan.statement->planTree, cores);

        plan.is_disposable = plan.statement->planTree->total_cost <= MOST_DISPOSABLE_COST &&
                             scans_tables_harmlessly(plan.statement->planTree);
        if (workers > 0)
            plan.statement = plan_for_workers(query, source, workers);
        plan.feeds = feeds_insert(plan.statement, layout->input_count, workers);

        /* No feed is in a worker, so the rows do pass through the Gather. Plan at its real cost. */
        if (workers > 0 && plan.feeds.parallel_count == 0) {
            plan.statement = plan_copy(query, source, CURSOR_OPT_PARALLEL_OK);
            plan.feeds = feeds_insert(plan.statement, layout->input_count, workers);
        }
        plan.workers = plan.feeds.parallel_count > 0 ? workers : 0;
    }
    foreign_tune_scans(plan.statement);
    return plan;
}

void scan_plan_execute(const ScanPlan *plan, DestReceiver *receiver, Producer *producer)
{
    ParamListInfo parameters = plan->workers > 0 ? feeds_parameters(producer) : NULL;

    snapshot_push_for_plan(plan->statement);
    QueryDesc *query = CreateQueryDesc(plan->statement, plan->text, GetActiveSnapshot(),
                                       InvalidSnapshot, receiver, parameters, NULL, 0);

    ExecutorStart(query, 0);
    if (plan->feeds.count > 0)
        feeds_attach(&plan->feeds, query, producer);
    if (plan->reads_citus)
        citus_execute_to_end(query);
    else
        execute_to_end(query);
    PopActiveSnapshot();
}

int scan_ring_slots(const ScanPlan *plan)
{
    return (plan->workers + 1) * SLOTS_PER_PRODUCER + SPARE_SLOTS;
}
