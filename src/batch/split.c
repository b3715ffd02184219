/*
 * A scan or a join finds a row, filters it and projects it. Only the first can be done ahead, so
 * the plan node is split. The lower half keeps the harmless clauses at the start of its filter, and
 * returns plain columns. The batching node, above it, takes over the other clauses and the target
 * list, and evaluates them for one row at a time, when its parent asks.
 *
 *     Seq Scan on t                          Custom Scan (BonsaiBatch)
 *       Output: nextval('s'), f(t.*)           Output: nextval('s'), f(t.*)
 *       Filter: a > 0 AND 1 / b > 2            Filter: 1 / b > 2
 *                                              ->  Seq Scan on t
 *                                                    Output: b
 *                                                    Filter: a > 0
 *
 * A mark is a PlaceHolderVar, since a finished plan has none of its own. Its phid says whether the
 * row is to be attempted.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "batch/node.h"
#include "batch/plan_tree.h"
#include "batch/split.h"

typedef struct Split {
    CustomScan *node;
    Plan *child;
    bool projects; /* the child's target list is ours to make */
    List *scored_columns;
} Split;

Expr *split_mark(Expr *row, bool is_attempted)
{
    PlaceHolderVar *mark = makeNode(PlaceHolderVar);

    mark->phexpr = row;
    mark->phid = is_attempted;
    return &mark->xpr;
}

bool split_is_mark(const Node *node)
{
    return IsA(node, PlaceHolderVar);
}

static bool has_mark(Node *node, void *unused)
{
    return node != NULL && (split_is_mark(node) || expression_tree_walker(node, has_mark, NULL));
}

bool split_is_wanted(const Plan *plan)
{
    return has_mark((Node *)plan_expressions(plan), NULL);
}

/* How many clauses of a join filter can stay where they are, or -1 if the rest cannot be moved. */
static int kept_join_clauses(const Safety *safety, const Join *join)
{
    /* Unlike an inner join, these can return a row that has not been through the filter. */
    if (join->jointype != JOIN_INNER)
        return safety_cannot_fail(safety, (Node *)join->joinqual) ? list_length(join->joinqual)
                                                                  : -1;

    const int kept = safety_harmless_clauses(safety, join->joinqual);
    ListCell *cell;

    /* Such a join stops at the first match, and an equality may be what tells it. */
    for_each_from(cell, join->joinqual, kept)
    {
        const OpExpr *clause = lfirst(cell);

        if (join->inner_unique && IsA(clause, OpExpr) &&
            get_mergejoin_opfamilies(clause->opno) != NIL)
            return -1;
    }
    return kept;
}

/* The planner puts off costly columns until after a sort, if only some rows may be wanted. */
static bool projects_sorted_rows(const Plan *plan)
{
    return IsA(plan, Result) && ((const Result *)plan)->resconstantqual == NULL &&
           plan->qual == NIL && plan->lefttree != NULL && IsA(plan->lefttree, Sort);
}

bool split_is_safe(const Safety *safety, Plan *plan, Demand demand)
{
    /* Any other plan might search at length for one more row, which is then not wanted. */
    const bool has_rows_at_hand =
        plan_is_table_scan(plan) || (projects_sorted_rows(plan) && demand.limit != UNKNOWN_LIMIT);

    if (!plan_projects(plan) || (demand.may_stop_early && !has_rows_at_hand))
        return false;
    if (IsA(plan, Result) && plan->lefttree == NULL)
        return false;
    return safety_cannot_fail(safety, (Node *)vars_of((Node *)plan_expressions(plan))) &&
           safety_input_is_harmless(safety, plan) &&
           (!plan_is_join(plan) || kept_join_clauses(safety, (Join *)plan) >= 0);
}

static TargetEntry *entry_for(List **entries, Expr *expression)
{
    TargetEntry *entry = tlist_member(expression, *entries);

    if (entry == NULL) {
        entry = makeTargetEntry(expression, (AttrNumber)(list_length(*entries) + 1), NULL, false);
        *entries = lappend(*entries, entry);
    }
    return entry;
}

static Node *node_column(Split *split, Node *source)
{
    return (Node *)makeVarFromTargetEntry(
        INDEX_VAR, entry_for(&split->node->custom_scan_tlist, (Expr *)source));
}

/* Restates an expression of the plan in terms of the node's columns, which it adds as it goes. */
static Node *lift(Node *node, void *context)
{
    Split *split = context;

    if (node == NULL)
        return NULL;
    if (plan_is_table_scan(split->child) && split->projects && is_table_row(node))
        return node_column(split, node);
    if (IsA(node, Var) && !split->projects)
        return node_column(split, node);
    if (IsA(node, Var))
        return node_column(split,
                           (Node *)makeVarFromTargetEntry(
                               OUTER_VAR, entry_for(&split->child->targetlist, (Expr *)node)));
    if (!split_is_mark(node))
        return expression_tree_mutator(node, lift, context);

    const PlaceHolderVar *mark = (PlaceHolderVar *)node;
    Node *row = (Node *)mark->phexpr;

    if (mark->phid != 0 || !IsA(row, RowExpr))
        row = lift(row, split);
    if (!IsA(row, Var))
        row = node_column(split, row);
    split->scored_columns =
        list_append_unique_int(split->scored_columns, ((Var *)row)->varattno - 1);
    return row;
}

/* Takes from the plan the clauses that must wait, in the order in which it would test them. */
static List *take_filter(const Safety *safety, Plan *plan, bool may_stop_early)
{
    /* With no filter below it, the node knows how far it reads ahead. */
    int kept = may_stop_early ? 0 : safety_harmless_clauses(safety, plan->qual);
    List *taken = NIL;

    if (plan_is_join(plan)) {
        Join *join = (Join *)plan;
        const int kept_by_join = kept_join_clauses(safety, join);

        Assert(kept_by_join >= 0);
        taken = list_copy_tail(join->joinqual, kept_by_join);
        join->joinqual = list_truncate(join->joinqual, kept_by_join);
        kept = taken != NIL ? 0 : kept;
    }
    taken = list_concat(taken, list_copy_tail(plan->qual, kept));
    plan->qual = list_truncate(plan->qual, kept);
    return taken;
}

/* How many clauses at the start of the node's filter are pure, and need only the child's columns.
 */
static int count_early_clauses(const Safety *safety, List *clauses)
{
    ListCell *clause;
    ListCell *cell;

    foreach (clause, clauses) {
        bool is_early = safety_can_attempt(safety, lfirst(clause));

        foreach (cell, vars_of(lfirst(clause)))
            is_early &= !is_table_row(lfirst(cell));
        if (!is_early)
            return foreach_current_index(clause);
    }
    return list_length(clauses);
}

Plan *split_plan(const Safety *safety, Plan *plan, Demand demand)
{
    const int sort_limit = projects_sorted_rows(plan) ? (int)demand.limit : NO_LIMIT;

    /* Nothing would be left of such a Result. */
    const bool is_replaced = IsA(plan, Result) && ((Result *)plan)->resconstantqual == NULL;
    Split split = {makeNode(CustomScan), is_replaced ? plan->lefttree : plan, !is_replaced, NIL};
    Plan *node = &split.node->scan.plan;

    *node = *plan;
    node->type = T_CustomScan;
    node->parallel_aware = false;
    node->plan_node_id = -1;
    node->lefttree = split.child;
    node->righttree = NULL;
    node->extParam = bms_copy(plan->extParam);
    node->allParam = bms_copy(plan->allParam);
    plan->initPlan = NIL;
    plan->targetlist = NIL;

    List *filter = take_filter(safety, plan, demand.may_stop_early);
    node->qual = (List *)lift((Node *)filter, &split);
    node->targetlist = (List *)lift((Node *)node->targetlist, &split);

    /* A bitmap scan that is asked for no column does not fetch its rows. */
    if (IsA(plan, BitmapHeapScan) && plan->targetlist == NIL)
        entry_for(&plan->targetlist,
                  (Expr *)makeVar((int)((Scan *)plan)->scanrelid, SelfItemPointerAttributeNumber,
                                  TIDOID, -1, InvalidOid, 0));
    split.node->methods = &batch_node_methods;
    split.node->custom_private =
        list_make4(makeBoolean(demand.may_stop_early), makeInteger(sort_limit),
                   makeInteger(count_early_clauses(safety, filter)), split.scored_columns);
    return node;
}
