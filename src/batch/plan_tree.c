#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "batch/plan_tree.h"

static List *places_in(List *plans)
{
    List *places = NIL;
    ListCell *cell;

    foreach (cell, plans)
        places = lappend(places, &lfirst(cell));
    return places;
}

List *plan_children(Plan *plan)
{
    switch (nodeTag(plan)) {
    case T_Append:
        return places_in(((Append *)plan)->appendplans);
    case T_MergeAppend:
        return places_in(((MergeAppend *)plan)->mergeplans);
    case T_SubqueryScan:
        return list_make1(&((SubqueryScan *)plan)->subplan);
    case T_CustomScan:
    case T_ForeignScan:
        return NIL;
    default:
        if (plan->righttree != NULL)
            return list_make2(&plan->lefttree, &plan->righttree);
        return plan->lefttree != NULL ? list_make1(&plan->lefttree) : NIL;
    }
}

bool plan_is_table_scan(const Plan *plan)
{
    return IsA(plan, SeqScan) || IsA(plan, SampleScan) || IsA(plan, IndexScan) ||
           IsA(plan, BitmapHeapScan) || IsA(plan, TidRangeScan);
}

bool plan_is_join(const Plan *plan)
{
    return IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, MergeJoin);
}

bool plan_projects(const Plan *plan)
{
    return plan_is_table_scan(plan) || plan_is_join(plan) || IsA(plan, Result) ||
           IsA(plan, IndexOnlyScan) || IsA(plan, SubqueryScan) || IsA(plan, CteScan) ||
           IsA(plan, FunctionScan) || IsA(plan, ValuesScan);
}

List *plan_expressions(const Plan *plan)
{
    return list_make3(plan->targetlist, plan->qual,
                      plan_is_join(plan) ? ((const Join *)plan)->joinqual : NIL);
}

Plan *plan_under_result(Plan *plan)
{
    Plan *result = &makeNode(Result)->plan;
    ListCell *cell;

    foreach (cell, plan->targetlist) {
        TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

        entry->expr = (Expr *)makeVarFromTargetEntry(OUTER_VAR, entry);
        result->targetlist = lappend(result->targetlist, entry);
    }
    result->startup_cost = plan->startup_cost;
    result->total_cost = plan->total_cost;
    result->plan_rows = plan->plan_rows;
    result->plan_width = plan->plan_width;
    result->parallel_safe = plan->parallel_safe;
    result->plan_node_id = -1;
    result->lefttree = plan;
    result->extParam = bms_copy(plan->extParam);
    result->allParam = bms_copy(plan->allParam);
    return result;
}

void plan_add_column(Plan *plan, Expr *expression)
{
    TargetEntry *entry =
        makeTargetEntry(expression, (AttrNumber)(list_length(plan->targetlist) + 1), NULL, true);

    plan->targetlist = lappend(plan->targetlist, entry);
}

bool is_table_row(const Node *expression)
{
    while (IsA(expression, ConvertRowtypeExpr))
        expression = (const Node *)((const ConvertRowtypeExpr *)expression)->arg;
    return IsA(expression, Var) && ((const Var *)expression)->varattno == InvalidAttrNumber;
}

bool is_row_of_columns(const Node *expression)
{
    if (!IsA(expression, RowExpr))
        return false;

    const RowExpr *row = (const RowExpr *)expression;
    TupleDesc type =
        row->row_typeid != RECORDOID ? lookup_rowtype_tupdesc_copy(row->row_typeid, -1) : NULL;
    ListCell *cell;

    /* A named type may have been altered since the plan was made. */
    if (row->args == NIL || (type != NULL && type->natts != list_length(row->args)))
        return false;
    foreach (cell, row->args) {
        const Var *column = lfirst(cell);

        if (!IsA(column, Var) || IS_SPECIAL_VARNO(column->varno) || column->varattno <= 0 ||
            (type != NULL &&
             TupleDescAttr(type, foreach_current_index(cell))->atttypid != column->vartype))
            return false;
    }
    return true;
}

static bool collect_vars(Node *node, void *context)
{
    List **vars = context;

    if (node == NULL)
        return false;
    if (IsA(node, Var))
        *vars = lappend(*vars, node);
    return expression_tree_walker(node, collect_vars, context);
}

List *vars_of(Node *expression)
{
    List *vars = NIL;

    collect_vars(expression, &vars);
    return vars;
}
