/*
 * The planner's cost of a call is the function's declared COST, which covers reading the row and a
 * small model, and more in proportion to the model's size. It is the same with batching off, so
 * that the setting never changes a plan.
 *
 * A higher cost alone would not make a scan parallel: PostgreSQL counts workers by a table's pages.
 * So the scoring is reckoned in pages too, and gets a worker for each min_parallel_table_scan_size
 * of them. PostgreSQL adds one only when a table triples, but scoring is not bound by a disk.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "nodes/supportnodes.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/syscache.h"

#include "batch/calls.h"
#include "batch/costs.h"
#include "batch/model_size.h"

PG_FUNCTION_INFO_V1(bonsai_scoring_support);

/* In a block, a row takes about one operator's time for each this many bytes of the model. */
#define BYTES_AN_OPERATOR 4096

/* For fewer rows the size would not change the plan, and finding it would slow a lookup by key. */
#define FEWEST_ROWS 1000

/* Each worker parses the model and lays it out, so it needs more to do than a page's reading. */
#define OPERATORS_A_PAGE 20000

static set_rel_pathlist_hook_type next_pathlist;

static bool has_many_rows(PlannerInfo *root, const Bitmapset *tables)
{
    for (int i = bms_next_member(tables, 0); i > 0; i = bms_next_member(tables, i)) {
        const RelOptInfo *table =
            i < root->simple_rel_array_size ? root->simple_rel_array[i] : NULL;

        /* The rows that pass its filter may not have been estimated yet. */
        if (table != NULL && (table->rows > 0 ? table->rows : table->tuples) >= FEWEST_ROWS)
            return true;
    }
    return false;
}

static double model_operators(PlannerInfo *root, const ScoringCall *call)
{
    if (!IsA(*call->model, Const) && !has_many_rows(root, pull_varnos(root, (Node *)*call->row)))
        return 0;
    return estimate_model_size(root, *call->model) / BYTES_AN_OPERATOR;
}

static double declared_operators(Oid function)
{
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for function %u", function);

    const double operators = ((Form_pg_proc)GETSTRUCT(row))->procost;
    ReleaseSysCache(row);
    return operators;
}

/* It also gets the library loaded while a query is planned, in time for rewrite.c. */
Datum bonsai_scoring_support(PG_FUNCTION_ARGS)
{
    SupportRequestCost *request = (SupportRequestCost *)PG_GETARG_POINTER(0);

    if (!IsA(request, SupportRequestCost) || request->root == NULL)
        PG_RETURN_POINTER(NULL);

    /* For an aggregate's transition function, the planner does not say which call it means. */
    List *calls = scoring_calls(request->node != NULL ? request->node
                                                      : (Node *)request->root->processed_tlist);
    if (calls == NIL)
        PG_RETURN_POINTER(NULL);
    request->per_tuple =
        (declared_operators(request->funcid) + model_operators(request->root, linitial(calls))) *
        cpu_operator_cost;
    PG_RETURN_POINTER(request);
}

static bool comes_from(PlannerInfo *root, Expr *argument, const RelOptInfo *source)
{
    const Bitmapset *tables = pull_varnos(root, (Node *)argument);

    return bms_overlap(tables, source->relids) || bms_overlap(tables, source->top_parent_relids);
}

/* The calls of the query that score a relation's rows. */
static List *calls_for(PlannerInfo *root, const RelOptInfo *source)
{
    List *expressions = list_make1(root->processed_tlist);
    List *calls = NIL;
    ListCell *cell;

    foreach (cell, list_concat_copy(source->baserestrictinfo, source->joininfo))
        expressions = lappend(expressions, lfirst_node(RestrictInfo, cell)->clause);
    foreach (cell, scoring_calls((Node *)expressions))
        if (comes_from(root, *((ScoringCall *)lfirst(cell))->row, source))
            calls = lappend(calls, lfirst(cell));
    return calls;
}

static int workers_to_score(const RelOptInfo *table, double pages)
{
    const double workers = pages / Max(min_parallel_table_scan_size, 1);
    const int most = max_parallel_workers_per_gather;

    if (workers < 1)
        return 0;
    return table->rel_parallel_workers >= 0 ? Min(table->rel_parallel_workers, most)
                                            : (int)Min(workers, most);
}

static void add_heavy_scan(PlannerInfo *root, RelOptInfo *table, Index index, RangeTblEntry *entry)
{
    if (next_pathlist != NULL)
        next_pathlist(root, table, index, entry);
    if (!table->consider_parallel || table->lateral_relids != NULL || table->rows < FEWEST_ROWS ||
        entry->rtekind != RTE_RELATION || entry->inh || entry->tablesample != NULL ||
        (entry->relkind != RELKIND_RELATION && entry->relkind != RELKIND_MATVIEW))
        return;

    double pages = 0;
    ListCell *cell;

    foreach (cell, calls_for(root, table))
        pages += table->rows * model_operators(root, lfirst(cell)) / OPERATORS_A_PAGE;

    const int workers = workers_to_score(table, pages);
    if (workers > compute_parallel_worker(table, table->pages, -1, max_parallel_workers_per_gather))
        add_partial_path(table, create_seqscan_path(root, table, NULL, workers));
}

#if PG_VERSION_NUM < 180000
static set_join_pathlist_hook_type next_join_pathlist;

/*
 * In a parallel "FROM rows, models", these releases can only scan `models` again for every row,
 * which costs more than the workers would save. This offers the join with `models` materialized.
 */
static void add_join_to_models(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer,
                               RelOptInfo *inner, JoinType type, JoinPathExtraData *extra)
{
    bool has_models = false;
    ListCell *cell;

    if (next_join_pathlist != NULL)
        next_join_pathlist(root, join, outer, inner, type, extra);
    if (type != JOIN_INNER || !enable_material || !join->consider_parallel ||
        outer->partial_pathlist == NIL || outer->lateral_relids != NULL ||
        inner->lateral_relids != NULL)
        return;
    foreach (cell, calls_for(root, outer))
        has_models |= comes_from(root, *((ScoringCall *)lfirst(cell))->model, inner);

    Path *rows = linitial(outer->partial_pathlist);
    Path *models = get_cheapest_parallel_safe_total_inner(inner->pathlist);
    if (!has_models || models == NULL || ExecMaterializesOutput(models->pathtype))
        return;

    JoinCostWorkspace workspace;
    models = &create_material_path(inner, models)->path;
    initial_cost_nestloop(root, &workspace, type, rows, models, extra);
    add_partial_path(join, (Path *)create_nestloop_path(root, join, type, &workspace, extra, rows,
                                                        models, extra->restrictlist, NIL, NULL));
}
#endif

void costs_install_hook(void)
{
#if PG_VERSION_NUM < 180000
    next_join_pathlist = set_join_pathlist_hook;
    set_join_pathlist_hook = add_join_to_models;
#endif
    next_pathlist = set_rel_pathlist_hook;
    set_rel_pathlist_hook = add_heavy_scan;
}
