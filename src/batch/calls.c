/*
 * Functions are known by their names alone. Taking someone's namesake for one of them does no harm,
 * since a rewritten plan still calls the same function with the same values.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "batch/calls.h"

/*
 * Each takes a model and then a row, and asks predict/lookahead.h for the row's scores. In SQL it
 * has SUPPORT bonsai_scoring_support.
 */
static const char *const batched_functions[] = {
    "bonsai_answer",           "bonsai_evaluate",         "bonsai_predict",
    "bonsai_predict_class",    "bonsai_predict_proba",    "bonsai_predict_raw",
    "bonsai_predict_interval", "bonsai_predict_survival",
};

static bool is_batched(Oid function)
{
    char *name = get_func_name(function);
    bool found = false;

    for (size_t i = 0; name != NULL && i < lengthof(batched_functions); i++)
        found |= strcmp(name, batched_functions[i]) == 0;
    return found;
}

static Expr **argument_at(List *arguments, int index)
{
    ListCell *cell = list_nth_cell(arguments, index);

    return IsA(lfirst(cell), TargetEntry) ? &lfirst_node(TargetEntry, cell)->expr
                                          : (Expr **)&lfirst(cell);
}

static bool is_scoring_call(Node *node, ScoringCall *call)
{
    Oid function = InvalidOid;
    List *arguments = NIL;

    if (IsA(node, FuncExpr)) {
        function = ((FuncExpr *)node)->funcid;
        arguments = ((FuncExpr *)node)->args;
    } else if (IsA(node, Aggref)) {
        const Aggref *aggregate = (Aggref *)node;

        /* These sort their arguments first, and so get copies of the rows. */
        if (aggregate->aggdistinct != NIL || aggregate->aggorder != NIL)
            return false;
        function = aggregate->aggfnoid;
        arguments = aggregate->args;
    }
    if (function < FirstNormalObjectId || list_length(arguments) < 2)
        return false;
    *call = (ScoringCall){argument_at(arguments, 0), argument_at(arguments, 1)};
    return exprType((Node *)*call->model) == BYTEAOID && is_batched(function);
}

static bool collect_calls(Node *node, void *context)
{
    List **calls = context;
    ScoringCall call;

    if (node == NULL)
        return false;
    if (is_scoring_call(node, &call))
        *calls = lappend(*calls, memcpy(palloc(sizeof call), &call, sizeof call));
    return expression_tree_walker(node, collect_calls, context);
}

List *scoring_calls(Node *expression)
{
    List *calls = NIL;

    collect_calls(expression, &calls);
    return calls;
}
