/*
 * Reading ahead runs part of a plan for rows that the query may never reach. Two kinds of work can
 * be done so without changing what the query does.
 *
 * *Harmless* work cannot fail and has no side effect: reading a table, comparing numbers, joining
 * on such comparisons. Nothing is read ahead until the plan has returned its first row, so whatever
 * it does before that, such as a sort or the building of a hash table, need not be harmless. Here
 * such a plan is called *started*.
 *
 * *Pure* expressions may fail, but only compute: built-in functions of plain values. They can be
 * attempted, as common/attempt.c describes.
 *
 * Both are lists of what is allowed. Whatever is not named here is left to run in its own time.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "batch/plan_tree.h"
#include "batch/safety.h"
#include "columns/column_type.h"

typedef struct Scope {
    const Safety *safety;
    bool is_started;
    Bitmapset *loop_parameters; /* unlike other parameters, these run no subquery when read */
} Scope;

static bool is_built_in(Oid object)
{
    return object < FirstGenbkiObjectId;
}

static bool is_plain_scalar(Oid type)
{
    const ColumnType *column = column_type_lookup(type);

    return column != NULL && column->kind != COLUMN_ARRAY &&
           (is_built_in(getBaseType(type)) || type_is_enum(getBaseType(type)));
}

/* Whether built-in functions handle the type without calling anyone else's code. */
static bool is_plain_type(Oid type)
{
    type = getBaseType(type);
    if (type == JSONBOID || type == JSONOID)
        return true;
    if (OidIsValid(get_element_type(type)))
        return is_plain_type(get_element_type(type));
    if (get_typtype(type) != TYPTYPE_COMPOSITE)
        return is_plain_scalar(type) &&
               !SearchSysCacheExists2(CASTSOURCETARGET, ObjectIdGetDatum(type),
                                      ObjectIdGetDatum(JSONOID));

    TupleDesc columns = lookup_rowtype_tupdesc_copy(type, -1);
    for (int i = 0; i < columns->natts; i++)
        if (!TupleDescAttr(columns, i)->attisdropped &&
            !is_plain_type(TupleDescAttr(columns, i)->atttypid))
            return false;
    return true;
}

static bool has_plain_type(Node *value)
{
    ListCell *cell;

    if (!IsA(value, RowExpr))
        return is_plain_type(exprType(value));
    foreach (cell, ((RowExpr *)value)->args)
        if (!has_plain_type(lfirst(cell)))
            return false;
    return true;
}

static bool is_about_time(Oid type)
{
    return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == INTERVALOID;
}

/* Other stable functions read the catalogs, or run queries. */
static bool depends_only_on_settings(Oid function, Oid result, List *arguments)
{
    static const Oid known[] = {F_TO_JSON,
                                F_TO_JSONB,
                                F_ROW_TO_JSON_RECORD,
                                F_JSON_BUILD_OBJECT_ANY,
                                F_JSONB_BUILD_OBJECT_ANY,
                                F_CONCAT,
                                F_CONCAT_WS,
                                F_CURRENT_SETTING_TEXT,
                                F_CURRENT_SETTING_TEXT_BOOL};
    ListCell *cell;

    for (size_t i = 0; i < lengthof(known); i++)
        if (function == known[i])
            return true;
    foreach (cell, arguments)
        if (is_about_time(exprType(lfirst(cell))))
            return true;
    return is_about_time(result);
}

static bool is_pure_call(const Safety *safety, Oid function, Oid result, List *arguments)
{
    ListCell *cell;

    if (!is_built_in(function) || !is_plain_type(result))
        return false;
    foreach (cell, arguments)
        if (!has_plain_type(lfirst(cell)))
            return false;
    return func_volatile(function) == PROVOLATILE_IMMUTABLE ||
           (func_volatile(function) == PROVOLATILE_STABLE && safety->settings_are_fixed &&
            depends_only_on_settings(function, result, arguments));
}

/* Nodes that add nothing to what their arguments do. */
static bool is_inert(const Node *node)
{
    switch (nodeTag(node)) {
    case T_Var:
        /* The other system columns can change while a row waits. */
        return ((const Var *)node)->varattno >= SelfItemPointerAttributeNumber ||
               ((const Var *)node)->varattno == TableOidAttributeNumber;
    case T_ArrayExpr:
        return !((const ArrayExpr *)node)->multidims;
    case T_Param:
        return ((const Param *)node)->paramkind == PARAM_EXTERN;
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_CoalesceExpr:
    case T_Const:
    case T_ConvertRowtypeExpr:
    case T_List:
    case T_NullTest:
    case T_RelabelType:
    case T_RowExpr:
    case T_TargetEntry:
        return true;
    default:
        return false;
    }
}

static bool is_pure_node(const Safety *safety, Node *node)
{
    const OpExpr *operation = (OpExpr *)node;
    const FuncExpr *call = (FuncExpr *)node;

    switch (nodeTag(node)) {
    case T_FuncExpr:
        return !call->funcretset &&
               is_pure_call(safety, call->funcid, call->funcresulttype, call->args);
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_OpExpr:
        return is_pure_call(safety, operation->opfuncid, operation->opresulttype, operation->args);
    case T_ScalarArrayOpExpr:
        return is_pure_call(safety, ((ScalarArrayOpExpr *)node)->opfuncid, BOOLOID,
                            ((ScalarArrayOpExpr *)node)->args);
    case T_CoerceViaIO:
        return safety->settings_are_fixed && is_built_in(exprType(node)) && has_plain_type(node) &&
               has_plain_type((Node *)((CoerceViaIO *)node)->arg);
    case T_SubscriptingRef:
        return ((SubscriptingRef *)node)->refassgnexpr == NULL &&
               is_plain_type(((SubscriptingRef *)node)->refcontainertype);
    case T_SQLValueFunction:
        /* With a precision, it may warn. */
        return safety->settings_are_fixed && ((SQLValueFunction *)node)->typmod < 0;
    case T_MinMaxExpr:
        return has_plain_type(node);
    case T_ArrayCoerceExpr:
    case T_FieldSelect:
        return true;
    default:
        return is_inert(node);
    }
}

static bool is_impure(Node *node, void *safety)
{
    return node != NULL &&
           (!is_pure_node(safety, node) || expression_tree_walker(node, is_impure, safety));
}

static bool is_comparison(Oid operator_id, Oid operand_type)
{
    const Oid estimator = get_oprrest(operator_id);

    return is_plain_scalar(operand_type) &&
           (estimator == F_EQSEL || estimator == F_NEQSEL || estimator == F_SCALARLTSEL ||
            estimator == F_SCALARLESEL || estimator == F_SCALARGTSEL || estimator == F_SCALARGESEL);
}

/* As in "id % 10 = 0". */
static bool is_remainder_by_constant(Oid function, List *arguments)
{
    const Const *divisor = llast(arguments);

    return (function == F_INT2MOD || function == F_INT4MOD || function == F_INT8MOD) &&
           IsA(divisor, Const) && divisor->constvalue != 0;
}

/* `operator_id` is InvalidOid for a plain function. */
static bool call_cannot_fail(const Safety *safety, Oid operator_id, Oid function, Oid collation,
                             List *arguments)
{
    if (!is_built_in(function) || arguments == NIL)
        return false;

    const Oid type = exprType(linitial(arguments));
    if ((type_is_collatable(type) && !OidIsValid(collation)) ||
        (func_volatile(function) != PROVOLATILE_IMMUTABLE && !safety->settings_are_fixed))
        return false;
    return get_func_leakproof(function) || is_remainder_by_constant(function, arguments) ||
           (OidIsValid(operator_id) && is_built_in(operator_id) &&
            is_comparison(operator_id, type));
}

static bool node_cannot_fail(const Scope *scope, Node *node)
{
    const OpExpr *operation = (OpExpr *)node;
    const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *)node;
    const FuncExpr *call = (FuncExpr *)node;

    switch (nodeTag(node)) {
    case T_FuncExpr:
        return call_cannot_fail(scope->safety, InvalidOid, call->funcid, call->inputcollid,
                                call->args);
    case T_DistinctExpr:
    case T_NullIfExpr:
    case T_OpExpr:
        return call_cannot_fail(scope->safety, operation->opno, operation->opfuncid,
                                operation->inputcollid, operation->args);
    case T_ScalarArrayOpExpr:
        return call_cannot_fail(scope->safety, any->opno, any->opfuncid, any->inputcollid,
                                any->args);
    case T_Param:
        return is_inert(node) || bms_is_member(((Param *)node)->paramid, scope->loop_parameters);
    default:
        return is_inert(node);
    }
}

static bool may_fail(Node *node, void *scope)
{
    return node != NULL &&
           (!node_cannot_fail(scope, node) || expression_tree_walker(node, may_fail, scope));
}

/* As is_impure, for an expression whose subqueries have already been run. */
static bool may_vary(Node *node, void *safety)
{
    if (node == NULL || IsA(node, Param))
        return false;
    return IsA(node, Var) || !is_pure_node(safety, node) ||
           expression_tree_walker(node, may_vary, safety);
}

/* Whether an operand is the same in every row, and has been evaluated for the first. */
static bool is_settled(Scope *scope, Node *operand)
{
    return scope->is_started && !may_vary(operand, (void *)scope->safety);
}

static bool operands_are_harmless(Scope *scope, Node *clause)
{
    List *operands =
        IsA(clause, OpExpr) ? ((OpExpr *)clause)->args : ((ScalarArrayOpExpr *)clause)->args;
    ListCell *cell;

    foreach (cell, operands)
        if (may_fail(lfirst(cell), scope) && !is_settled(scope, lfirst(cell)))
            return false;
    return true;
}

static bool is_operation(const Node *clause)
{
    return IsA(clause, OpExpr) || IsA(clause, ScalarArrayOpExpr);
}

static int harmless_clauses(Scope *scope, List *clauses)
{
    ListCell *cell;

    foreach (cell, clauses) {
        Node *clause = lfirst(cell);

        if (is_operation(clause)
                ? !node_cannot_fail(scope, clause) || !operands_are_harmless(scope, clause)
                : may_fail(clause, scope))
            return foreach_current_index(cell);
    }
    return list_length(clauses);
}

static bool filter_is_harmless(Scope *scope, List *clauses)
{
    return harmless_clauses(scope, clauses) == list_length(clauses);
}

/* A recheck repeats a test that the index has made, so any built-in operator will do. */
static bool index_search_is_harmless(Scope *scope, List *clauses)
{
    ListCell *cell;

    foreach (cell, clauses) {
        Node *clause = lfirst(cell);

        if (IsA(clause, OpExpr) && is_built_in(((OpExpr *)clause)->opfuncid)
                ? !operands_are_harmless(scope, clause)
                : !filter_is_harmless(scope, list_make1(clause)))
            return false;
    }
    return true;
}

static bool plan_is_harmless(Scope scope, Plan *plan);

static bool join_input_is_harmless(Scope scope, Join *join)
{
    Plan *plan = &join->plan;
    Scope inner = scope;
    Scope clauses = scope;
    ListCell *cell;

    /* An outer join can return a row before it has run its inner side, or tested anything. */
    inner.is_started &= IsA(plan, HashJoin) || join->jointype == JOIN_INNER;
    clauses.is_started &= join->jointype == JOIN_INNER;
    if (IsA(plan, NestLoop)) {
        inner.is_started = false;
        inner.loop_parameters = bms_copy(inner.loop_parameters);
        foreach (cell, ((NestLoop *)plan)->nestParams)
            inner.loop_parameters =
                bms_add_member(inner.loop_parameters, lfirst_node(NestLoopParam, cell)->paramno);
    } else if (!filter_is_harmless(&clauses, IsA(plan, HashJoin)
                                                 ? ((HashJoin *)plan)->hashclauses
                                                 : ((MergeJoin *)plan)->mergeclauses)) {
        return false;
    }
    scope.is_started &= IsA(plan, NestLoop) || IsA(plan, HashJoin) || join->jointype == JOIN_INNER;
    return plan_is_harmless(scope, plan->lefttree) && plan_is_harmless(inner, plan->righttree);
}

static bool children_are_harmless(Scope scope, Plan *plan)
{
    ListCell *cell;

    foreach (cell, plan_children(plan))
        if (!plan_is_harmless(scope, *(Plan **)lfirst(cell)))
            return false;
    return true;
}

static bool keys_are_harmless(const Scope *scope, const Unique *plan)
{
    for (int i = 0; i < plan->numCols; i++) {
        const TargetEntry *key = list_nth(plan->plan.lefttree->targetlist, plan->uniqColIdx[i] - 1);
        const Oid equality = plan->uniqOperators[i];

        if (!call_cannot_fail(scope->safety, equality, get_opcode(equality),
                              plan->uniqCollations[i], list_make2(key->expr, key->expr)))
            return false;
    }
    return true;
}

static bool input_is_harmless(Scope scope, Plan *plan)
{
    switch (nodeTag(plan)) {
    case T_SeqScan:
        return true;
    case T_FunctionScan:
    case T_SampleScan:
    case T_TidRangeScan:
        return scope.is_started;
    case T_IndexScan:
        return ((IndexScan *)plan)->indexorderby == NIL &&
               index_search_is_harmless(&scope, ((IndexScan *)plan)->indexqualorig);
    case T_IndexOnlyScan:
        return ((IndexOnlyScan *)plan)->indexorderby == NIL &&
               index_search_is_harmless(&scope, ((IndexOnlyScan *)plan)->recheckqual);
    case T_BitmapHeapScan:
        return index_search_is_harmless(&scope, ((BitmapHeapScan *)plan)->bitmapqualorig);
    case T_ValuesScan:
        return !may_fail((Node *)((ValuesScan *)plan)->values_lists, &scope);
    case T_CteScan:
        return plan_is_harmless(
            scope, list_nth(scope.safety->statement->subplans, ((CteScan *)plan)->ctePlanId - 1));
    case T_HashJoin:
    case T_MergeJoin:
    case T_NestLoop:
        return join_input_is_harmless(scope, (Join *)plan);
    case T_Sort:
        return scope.is_started;
    case T_Hash:
        return scope.is_started || children_are_harmless(scope, plan);
    case T_Result:
        return (scope.is_started || !may_fail(((Result *)plan)->resconstantqual, &scope)) &&
               children_are_harmless(scope, plan);
    case T_Limit:
        return scope.is_started && children_are_harmless(scope, plan);
    case T_Unique:
        return keys_are_harmless(&scope, (Unique *)plan) && children_are_harmless(scope, plan);
    case T_Append:
    case T_MergeAppend:
        scope.is_started = false;
        return children_are_harmless(scope, plan);
    case T_Material:
    case T_Memoize:
    case T_SubqueryScan:
        return children_are_harmless(scope, plan);
    default:
        return false;
    }
}

static bool plan_is_harmless(Scope scope, Plan *plan)
{
    Scope join_filter = scope;

    if (plan_is_join(plan)) {
        join_filter.is_started &= ((Join *)plan)->jointype == JOIN_INNER;
        if (!filter_is_harmless(&join_filter, ((Join *)plan)->joinqual))
            return false;
    }
    return !may_fail((Node *)plan->targetlist, &scope) && filter_is_harmless(&scope, plan->qual) &&
           input_is_harmless(scope, plan);
}

bool safety_cannot_fail(const Safety *safety, Node *expression)
{
    Scope scope = {.safety = safety};

    return !may_fail(expression, &scope);
}

bool safety_can_attempt(const Safety *safety, Node *expression)
{
    /* The time that a function takes, or its running out of memory, could betray a hidden row. */
    return safety_cannot_fail(safety, expression) ||
           (!safety->hides_rows && !is_impure(expression, (void *)safety));
}

int safety_harmless_clauses(const Safety *safety, List *clauses)
{
    Scope scope = {.safety = safety, .is_started = true};

    return harmless_clauses(&scope, clauses);
}

bool safety_plan_is_harmless(const Safety *safety, Plan *plan)
{
    return plan_is_harmless((Scope){.safety = safety, .is_started = true}, plan);
}

bool safety_input_is_harmless(const Safety *safety, Plan *plan)
{
    return input_is_harmless((Scope){.safety = safety, .is_started = true}, plan);
}
