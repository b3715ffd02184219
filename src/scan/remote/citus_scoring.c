/*
 * Citus sends a function in a SELECT to the shards as it is written. Three things would go wrong
 * there, so they are rewritten before its planner sees them:
 *
 * - Only this node has the registry. bonsai_model(...) becomes a subquery of a local catalog, which
 *   Citus runs here, with the caller's snapshot and rights, and copies once to each node.
 * - Citus cannot split an aggregate whose state is `internal`, and would fetch the model along with
 *   every row. bonsai_evaluate(m, r) becomes bonsai_evaluate_answers(bonsai_answer(m, r)).
 * - Where it can, Citus prints the query after views and subqueries were flattened. Their rows are
 *   then ROW(...), without names. A subquery in the condition makes it print the original.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"

#include "common/lookup_names.h"
#include "scan/remote/catalog.h"
#include "scan/remote/citus_scoring.h"

static planner_hook_type next_planner;

static bool is_own(Oid function, const char *name)
{
    const char *own = own_function_name(function);

    return own != NULL && strcmp(own, name) == 0;
}

/* `sql` selects one column, which becomes `value`. */
static Node *subquery_of(Query *level, const char *sql, Node *value)
{
    RawStmt *statement = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));
    Query *query = parse_sub_analyze(statement->stmt, make_parsestate(NULL), NULL, false, true);
    SubLink *link = makeNode(SubLink);

    linitial_node(TargetEntry, query->targetList)->expr = (Expr *)value;
    link->subLinkType = EXPR_SUBLINK;
    link->subselect = (Node *)query;
    link->location = -1;
    level->hasSubLinks = true;
    return (Node *)link;
}

static bool depends_on_rows(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    if (IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
        IsA(node, SubLink) || (IsA(node, FuncExpr) && ((FuncExpr *)node)->funcretset))
        return true;
    return expression_tree_walker(node, depends_on_rows, NULL);
}

static bool is_row_of_subquery(const Node *node)
{
    if (!IsA(node, Var) || ((const Var *)node)->varattno != InvalidAttrNumber)
        return false;

    const Oid type = ((const Var *)node)->vartype;
    return type == RECORDOID || get_rel_relkind(get_typ_typrelid(type)) == RELKIND_VIEW;
}

typedef struct Level {
    Query *query;
    bool needs_names;
} Level;

static Node *rewrite_call(FuncExpr *call, Level *level)
{
    const char *name = own_function_name(call->funcid);
    const ListCell *cell;

    if (name == NULL)
        return (Node *)call;
    if (is_registry_lookup(name) && !depends_on_rows((Node *)call, NULL) &&
        !contain_volatile_functions((Node *)call))
        return subquery_of(level->query, "SELECT NULL AS model FROM pg_catalog.pg_am LIMIT 1",
                           (Node *)call);
    foreach (cell, call->args)
        level->needs_names |= is_row_of_subquery(IsA(lfirst(cell), NamedArgExpr)
                                                     ? (Node *)((NamedArgExpr *)lfirst(cell))->arg
                                                     : lfirst(cell));
    return (Node *)call;
}

static void split_evaluation(Aggref *aggregate, Level *level)
{
    Oid *types;
    int count;

    get_func_signature(aggregate->aggfnoid, &types, &count);

    FuncExpr *answer = makeFuncExpr(own_function("bonsai_answer", types[count - 1]), BYTEAOID,
                                    get_tlist_exprs(aggregate->args, false), InvalidOid,
                                    aggregate->inputcollid, COERCE_EXPLICIT_CALL);
    aggregate->aggfnoid = own_function("bonsai_evaluate_answers", BYTEAOID);
    aggregate->aggargtypes = list_make1_oid(BYTEAOID);
    aggregate->args =
        list_make1(makeTargetEntry((Expr *)rewrite_call(answer, level), 1, NULL, false));
}

static Query *rewrite_query(Query *query);

static Node *rewrite(Node *node, void *context)
{
    Level *level = context;

    if (node == NULL)
        return NULL;
    if (IsA(node, Query))
        return (Node *)rewrite_query((Query *)node);

    /* In INSERT, UPDATE and DELETE themselves, Citus evaluates stable functions here. */
    Node *copy = expression_tree_mutator(node, rewrite, context);
    if (level->query->commandType != CMD_SELECT)
        return copy;
    if (IsA(copy, FuncExpr))
        return rewrite_call((FuncExpr *)copy, level);

    /* An item of FROM must stay a function. */
    if (IsA(copy, RangeTblFunction) && IsA(((RangeTblFunction *)copy)->funcexpr, SubLink))
        return node;

    Aggref *aggregate = (Aggref *)copy;
    if (IsA(copy, Aggref) && aggregate->aggdistinct == NIL && aggregate->aggorder == NIL &&
        is_own(aggregate->aggfnoid, "bonsai_evaluate"))
        split_evaluation(aggregate, level);
    return copy;
}

static Query *rewrite_query(Query *query)
{
    Level level = {.query = query};

    query_tree_mutator(query, rewrite, &level, QTW_DONT_COPY_QUERY);
    if (level.needs_names)
        query->jointree->quals = make_and_qual(
            query->jointree->quals, subquery_of(query, "SELECT NULL", makeBoolConst(true, false)));
    return query;
}

static bool calls_bonsai(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, calls_bonsai, NULL, 0);
    if ((IsA(node, FuncExpr) && own_function_name(((FuncExpr *)node)->funcid) != NULL) ||
        (IsA(node, Aggref) && own_function_name(((Aggref *)node)->aggfnoid) != NULL))
        return true;
    return expression_tree_walker(node, calls_bonsai, NULL);
}

static PlannedStmt *plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
    if (calls_bonsai((Node *)query, NULL) && reads_citus_table(query))
        query = rewrite_query(query);
    return next_planner(query, text, options, parameters);
}

/* Citus must be the first library to load, so this hook runs before its own. */
void citus_scoring_install_hook(void)
{
    if (!citus_is_loaded() || planner_hook == NULL)
        return;

    /* A statement loads the library only after it has been planned, so it has missed the hook. */
    if (debug_query_string != NULL)
        ereport(WARNING,
                (errmsg("bonsai is not preloaded on a server with Citus"),
                 errdetail("A session's first query that scores a distributed table may "
                           "fail, or match a view's columns by position."),
                 errhint("Set shared_preload_libraries = 'citus, bonsai' on every node.")));
    next_planner = planner_hook;
    planner_hook = plan;
}
