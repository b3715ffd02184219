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
 * A mark is a PlaceHolderVar, since a finished plan has none of its own.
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

Expr *split_mark(Expr *row)
{
    PlaceHolderVar *mark = makeNode(PlaceHolderVar);

    mark->phexpr = row;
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

bool split_is_safe(const Safety *safety, Plan *plan, bool may_stop_early)
{
    /* Any other plan might search at length for one more row, which is then not wanted. */
    if (!plan_projects(plan) || (may_stop_early && !plan_is_table_scan(plan)))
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

    Node *row = lift((Node *)((PlaceHolderVar *)node)->phexpr, split);
    if (!IsA(row, Var))
        row = node_column(split, row);
    split->scored_columns =
        list_append_unique_int(split->scored_columns, ((Var *)row)->varattno - 1);
    return row;
}

/* The columns of its outer child that a plan uses. False if that is not known. */
static bool find_used_columns(const Plan *plan, Bitmapset **used)
{
    List *expressions = plan_expressions(plan);
    ListCell *cell;

    if (IsA(plan, Agg) && ((const Agg *)plan)->groupingSets == NIL) {
        for (int i = 0; i < ((const Agg *)plan)->numCols; i++)
            *used = bms_add_member(*used, ((const Agg *)plan)->grpColIdx[i]);
    } else if (IsA(plan, HashJoin)) {
        expressions = lappend(expressions, ((const HashJoin *)plan)->hashclauses);
    } else if (IsA(plan, MergeJoin)) {
        expressions = lappend(expressions, ((const MergeJoin *)plan)->mergeclauses);
    } else if (IsA(plan, NestLoop)) {
        foreach (cell, ((const NestLoop *)plan)->nestParams)
            expressions = lappend(expressions, lfirst_node(NestLoopParam, cell)->paramval);
    } else {
        return false;
    }
    foreach (cell, vars_of((Node *)expressions))
        if (lfirst_node(Var, cell)->varno == OUTER_VAR)
            *used = bms_add_member(*used, lfirst_node(Var, cell)->varattno);
    return true;
}

/*
 * The planner lets a scan return every column of its table, since that costs nothing if the tuple
 * is passed on as it is. Here each column would be extracted and copied.
 */
static void blank_unused_columns(Plan *plan, const Plan *parent)
{
    Bitmapset *used = NULL;
    ListCell *cell;

    if (parent == NULL || parent->lefttree != plan || !find_used_columns(parent, &used))
        return;
    foreach (cell, plan->targetlist) {
        TargetEntry *entry = lfirst(cell);
        const Var *column = (Var *)entry->expr;

        if (IsA(column, Var) && !bms_is_member(entry->resno, used))
            entry->expr =
                (Expr *)makeNullConst(column->vartype, column->vartypmod, column->varcollid);
    }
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

Plan *split_plan(const Safety *safety, Plan *plan, const Plan *parent, bool may_stop_early)
{
    /* Nothing would be left of such a Result. */
    const bool is_replaced = IsA(plan, Result) && ((Result *)plan)->resconstantqual == NULL;
    Split split = {makeNode(CustomScan), is_replaced ? plan->lefttree : plan, !is_replaced, NIL};
    Plan *node = &split.node->scan.plan;

    blank_unused_columns(plan, parent);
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
    node->qual = (List *)lift((Node *)take_filter(safety, plan, may_stop_early), &split);
    node->targetlist = (List *)lift((Node *)node->targetlist, &split);

    /* A bitmap scan that is asked for no column does not fetch its rows. */
    if (IsA(plan, BitmapHeapScan) && plan->targetlist == NIL)
        entry_for(&plan->targetlist,
                  (Expr *)makeVar((int)((Scan *)plan)->scanrelid, SelfItemPointerAttributeNumber,
                                  TIDOID, -1, InvalidOid, 0));
    split.node->methods = &batch_node_methods;
    split.node->custom_private = list_make2(makeBoolean(may_stop_early), split.scored_columns);
    return node;
}
