/*
 * A stored model is mostly a TOAST pointer, which gives its size. Statistics know only the width of
 * the pointer, so the size is taken from the first rows of the table, much as the planner looks
 * into an index for a column's true range.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "batch/model_size.h"
#include "batch/safety.h"
#include "common/attempt.h"
#include "common/lookup_names.h"
#include "scan/remote/catalog.h"

#define MOST_SAMPLED_ROWS 256
#define MOST_TABLE_PAGES 256

static bool has_parameter(Node *node, void *unused)
{
    return node != NULL && (IsA(node, Param) || expression_tree_walker(node, has_parameter, NULL));
}

/* Those of the table's conditions, such as name = 'churn', that can be tested now. */
static List *testable_conditions(const RelOptInfo *table)
{
    const Safety safety = {0};
    List *conditions = NIL;
    ListCell *cell;

    foreach (cell, table->baserestrictinfo) {
        Node *clause = copyObject((Node *)lfirst_node(RestrictInfo, cell)->clause);

        fix_opfuncids(clause);
        if (safety_cannot_fail(&safety, clause) && !has_parameter(clause, NULL))
            conditions = lappend(conditions, clause);
    }
    return conditions;
}

/* With a snapshot that takes no predicate locks. */
static double mean_size_in_table(Relation table, AttrNumber column, List *conditions)
{
    ExprState *filter = ExecInitQual(conditions, NULL);
    ExprContext *context = CreateStandaloneExprContext();
    TupleTableSlot *slot = context->ecxt_scantuple = table_slot_create(table, NULL);
    TableScanDesc scan = table_beginscan(table, SnapshotSelf, 0, NULL);
    double bytes = 0;
    int count = 0;

    for (int i = 0;
         i < MOST_SAMPLED_ROWS && table_scan_getnextslot(scan, ForwardScanDirection, slot); i++) {
        bool is_null;
        const Datum model = slot_getattr(slot, column, &is_null);

        if (!is_null && ExecQualAndReset(filter, context)) {
            bytes += (double)toast_raw_datum_size(model);
            count++;
        }
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    FreeExprContext(context, true);
    return count > 0 ? bytes / count : 0;
}

static double size_of_output(PlannerInfo *query, AttrNumber column)
{
    const TargetEntry *entry = list_nth(query->processed_tlist, column - 1);

    return query->parse->setOperations == NULL ? estimate_model_size(query, entry->expr) : 0;
}

static double size_of_column(PlannerInfo *root, const Var *column)
{
    if (column->varlevelsup > 0 || IS_SPECIAL_VARNO(column->varno) || column->varattno <= 0 ||
        column->varno >= root->simple_rel_array_size ||
        root->simple_rel_array[column->varno] == NULL)
        return 0;

    const RelOptInfo *source = root->simple_rel_array[column->varno];
    const RangeTblEntry *entry = root->simple_rte_array[column->varno];
    if (entry->securityQuals != NIL || entry->security_barrier)
        return 0;
    if (source->subroot != NULL)
        return size_of_output(source->subroot, column->varattno);
    if (entry->rtekind != RTE_RELATION || source->pages > MOST_TABLE_PAGES)
        return 0;

    Relation table = table_open(entry->relid, NoLock);
    const double size =
        table->rd_tableam != NULL && table->rd_rel->relam == HEAP_TABLE_AM_OID
            ? mean_size_in_table(table, column->varattno, testable_conditions(source))
            : 0;
    table_close(table, NoLock);
    return size;
}

/* For the result of a subquery that is run once. */
static double size_of_parameter(PlannerInfo *root, const Param *parameter)
{
    ListCell *cell;

    foreach (cell, parameter->paramkind == PARAM_EXEC ? root->init_plans : NIL) {
        const SubPlan *subquery = lfirst(cell);

        if (subquery->subLinkType == EXPR_SUBLINK &&
            list_member_int(subquery->setParam, parameter->paramid))
            return size_of_output(list_nth(root->glob->subroots, subquery->plan_id - 1), 1);
    }
    return 0;
}

typedef struct Lookup {
    const FuncExpr *call;
    double size;
} Lookup;

/* bonsai_model returns the TOAST pointer, which estimate_expression_value would follow. */
static void look_up(void *argument, int row)
{
    Lookup *lookup = argument;
    FmgrInfo function;
    LOCAL_FCINFO(call, 2);

    fmgr_info(lookup->call->funcid, &function);
    InitFunctionCallInfoData(*call, &function, function.fn_nargs, InvalidOid, NULL, NULL);
    for (int i = 0; i < function.fn_nargs; i++) {
        const Const *value = list_nth(lookup->call->args, i);

        call->args[i] = (NullableDatum){value->constvalue, value->constisnull};
    }

    const Datum model = FunctionCallInvoke(call);
    lookup->size = call->isnull ? 0 : (double)toast_raw_datum_size(model);
}

static double size_in_registry(const FuncExpr *call)
{
    Lookup lookup = {call, 0};
    bool is_wanted = true;

    if (is_registry_lookup(own_function_name(call->funcid)) && IsA(linitial(call->args), Const) &&
        IsA(llast(call->args), Const) && ActiveSnapshotSet())
        attempt_rows(1, &is_wanted, look_up, &lookup);
    return lookup.size;
}

double estimate_model_size(PlannerInfo *root, Expr *model)
{
    switch (nodeTag(model)) {
    case T_Const:
        return ((Const *)model)->constisnull
                   ? 0
                   : (double)toast_raw_datum_size(((Const *)model)->constvalue);
    case T_FuncExpr:
        return size_in_registry((FuncExpr *)model);
    case T_Param:
        return size_of_parameter(root, (Param *)model);
    case T_RelabelType:
        return estimate_model_size(root, ((RelabelType *)model)->arg);
    case T_Var:
        return size_of_column(root, (Var *)model);
    default:
        return 0;
    }
}
