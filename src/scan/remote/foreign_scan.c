/*
 * postgres_fdw never sends an expression of the select list to a shard. So a packed scan is given
 * the form of a pushed-down aggregate, whose columns are whatever its SQL returns:
 *
 *     SELECT public.bonsai_pack('real', c1, c2, c4, c5), c3 FROM (its own SQL) AS shard (c1, ...)
 *
 * and its select list and local conditions unpack what they used to read.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "common/execute.h"
#include "scan/remote/foreign_scan.h"
#include "scan/remote/packing.h"

static const char packer_query[] =
    "SELECT quote_ident(n.nspname) FROM pg_extension AS e"
    " JOIN pg_namespace AS n ON n.oid = e.extnamespace"
    " JOIN pg_proc AS p ON p.pronamespace = n.oid AND p.proowner = e.extowner"
    " WHERE e.extname = 'bonsai' AND p.proname = 'bonsai_pack'"
    " AND has_schema_privilege(n.oid, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')";

void foreign_scan_set(ForeignScan *scan, int item, void *value)
{
    scan->fdw_private = list_copy(scan->fdw_private);
    lfirst(list_nth_cell(scan->fdw_private, item)) = value;
}

List *foreign_scan_columns(const ForeignScan *scan)
{
    return pull_var_clause((Node *)list_make2(scan->scan.plan.targetlist, scan->scan.plan.qual), 0);
}

/* Gives the scan other SQL. `columns` has an expression of the right type for each column of the
 * SQL. */
static void replace_sql(ForeignScan *scan, const char *sql, const List *columns)
{
    List *attributes = NIL;
    const ListCell *cell;

    scan->scan.scanrelid = 0;
    scan->fdw_scan_tlist = scan->fdw_recheck_quals = NIL;
    foreach (cell, columns) {
        const AttrNumber number = (AttrNumber)(foreach_current_index(cell) + 1);

        attributes = lappend_int(attributes, number);
        scan->fdw_scan_tlist =
            lappend(scan->fdw_scan_tlist, makeTargetEntry(lfirst(cell), number, NULL, false));
    }
    foreign_scan_set(scan, PRIVATE_SQL, makeString(pstrdup(sql)));
    foreign_scan_set(scan, PRIVATE_ATTRIBUTES, attributes);
}

typedef struct TextReceiver {
    DestReceiver base;
    MemoryContext context;
    const char *text;
} TextReceiver;

static bool receive_text(TupleTableSlot *slot, DestReceiver *self)
{
    TextReceiver *receiver = (TextReceiver *)self;
    bool is_null;
    const Datum value = slot_getattr(slot, 1, &is_null);

    if (!is_null)
        receiver->text = MemoryContextStrdup(receiver->context, TextDatumGetCString(value));
    return true;
}

/*
 * Returns the quoted schema of bonsai_pack on the shard, or NULL if it cannot be called there. The
 * question is run as a copy of the scan with other SQL, so that it uses the scan's connection and
 * user mapping.
 */
static const char *schema_of_packer(const ForeignScan *scan, const PlannedStmt *statement)
{
    TextReceiver receiver = {.base = *None_Receiver, .context = CurrentMemoryContext};
    Var *column = makeVar(INDEX_VAR, 1, TEXTOID, -1, InvalidOid, 0);
    PlannedStmt question = *statement;
    ForeignScan asker = *scan;

    receiver.base.receiveSlot = receive_text;
    asker.scan.plan =
        (Plan){.type = T_ForeignScan,
               .targetlist = list_make1(makeTargetEntry(&column->xpr, 1, NULL, false))};
    asker.fdw_exprs = NIL;
    replace_sql(&asker, packer_query, list_make1(makeNullConst(TEXTOID, -1, InvalidOid)));
    question.planTree = &asker.scan.plan;
    question.subplans = NIL;
    question.parallelModeNeeded = false;

    QueryDesc *query = CreateQueryDesc(&question, packer_query, GetActiveSnapshot(),
                                       InvalidSnapshot, &receiver.base, NULL, NULL, 0);
    ExecutorStart(query, 0);
    execute_to_end(query);
    return receiver.text;
}

/* A scan's columns, in the order of its SQL. Those that nothing reads are left out. */
typedef struct Columns {
    List *values; /* Vars */
    Packing packing;
} Columns;

static int find_column(const List *vars, AttrNumber attribute)
{
    const ListCell *cell;

    foreach (cell, vars)
        if (((const Var *)lfirst(cell))->varattno == attribute)
            return foreach_current_index(cell);
    return -1;
}

static Columns plan_columns(const ForeignScan *scan)
{
    const List *used = foreign_scan_columns(scan);
    Columns columns = {0};
    const ListCell *cell;

    /* Only the scan of a table can make whole rows and system columns; a packed scan cannot. */
    foreach (cell, used)
        if (((const Var *)lfirst(cell))->varattno <= 0 || exprType(lfirst(cell)) == RECORDOID)
            return columns;
    foreach (cell, (const List *)list_nth(scan->fdw_private, PRIVATE_ATTRIBUTES)) {
        const int found = find_column(used, (AttrNumber)lfirst_int(cell));

        if (found >= 0)
            columns.values = lappend(columns.values, list_nth(used, found));
    }
    columns.packing = packing_plan(columns.values, INDEX_VAR);
    return columns;
}

static void append_sent(StringInfo sql, const Node *value, const char *schema)
{
    const ListCell *cell;

    if (IsA(value, Var)) {
        appendStringInfo(sql, "c%d", ((const Var *)value)->varattno);
        return;
    }

    const List *arguments = ((const FuncExpr *)value)->args;
    appendStringInfo(sql, "%s.bonsai_pack('%s'::regtype", schema,
                     format_type_be(exprType(lsecond(arguments))));
    for_each_from(cell, arguments, 1)
    {
        appendStringInfoString(sql, ", ");
        append_sent(sql, lfirst(cell), schema);
    }
    appendStringInfoChar(sql, ')');
}

static const char *packed_sql(const ForeignScan *scan, const Columns *columns, const char *schema)
{
    const ListCell *cell;
    StringInfoData sql;

    initStringInfo(&sql);
    foreach (cell, columns->packing.sent) {
        appendStringInfoString(&sql, foreach_current_index(cell) == 0 ? "SELECT " : ", ");
        append_sent(&sql, lfirst(cell), schema);
    }
    appendStringInfo(&sql, " FROM (%s) AS shard ",
                     strVal(list_nth(scan->fdw_private, PRIVATE_SQL)));
    foreach (cell, (const List *)list_nth(scan->fdw_private, PRIVATE_ATTRIBUTES))
        appendStringInfo(&sql, "%sc%d", foreach_current_index(cell) == 0 ? "(" : ", ",
                         lfirst_int(cell));
    appendStringInfoChar(&sql, ')');
    return sql.data;
}

/* A select list may name all of a table's columns; those that are not fetched are NULL. */
static Node *restore_columns(Node *node, void *context)
{
    const Columns *columns = context;

    if (node == NULL || !IsA(node, Var))
        return expression_tree_mutator(node, restore_columns, context);

    const Var *var = (const Var *)node;
    const int column = find_column(columns->values, var->varattno);
    if (column < 0)
        return (Node *)makeNullConst(var->vartype, var->vartypmod, var->varcollid);
    return copyObject((Node *)list_nth(columns->packing.restored, column));
}

/*
 * When postgres_fdw cannot convert a value, its error names the column that fdw_scan_tlist has in
 * that position. So an unpacked column keeps its own Var there.
 */
static Node *describe_sent(const ForeignScan *scan, Node *value)
{
    if (!IsA(value, Var))
        return (Node *)makeNullConst(BYTEAOID, -1, InvalidOid);
    if (scan->scan.scanrelid > 0)
        return value;
    return (Node *)get_tle_by_resno(scan->fdw_scan_tlist, ((Var *)value)->varattno)->expr;
}

void foreign_scan_pack(ForeignScan *scan, const PlannedStmt *statement)
{
    Columns columns = plan_columns(scan);
    const char *schema = columns.packing.sent != NIL ? schema_of_packer(scan, statement) : NULL;
    Plan *plan = &scan->scan.plan;
    List *described = NIL;
    const ListCell *cell;

    if (schema == NULL)
        return;
    foreach (cell, columns.packing.sent)
        described = lappend(described, describe_sent(scan, lfirst(cell)));
    replace_sql(scan, packed_sql(scan, &columns, schema), described);
    plan->targetlist = (List *)restore_columns((Node *)plan->targetlist, &columns);
    plan->qual = (List *)restore_columns((Node *)plan->qual, &columns);
}
