/*
 * The planner lets a scan return every column of its table, since that costs nothing if the tuple
 * is passed on as it is. And once a row is made at the scan, its columns need not travel up to the
 * call any more. The batching node would extract and copy each of them.
 */
#include "postgres.h"

#include "batch/plan_tree.h"
#include "batch/prune.h"

/* An AttrNumber * for each mention of a column of the child. False if they are not all known. */
static bool find_mentions(Plan *plan, int varno, List **mentions)
{
    List *expressions = plan_expressions(plan);
    ListCell *cell;

    if (IsA(plan, Agg) && ((Agg *)plan)->groupingSets == NIL) {
        for (int i = 0; i < ((Agg *)plan)->numCols; i++)
            *mentions = lappend(*mentions, &((Agg *)plan)->grpColIdx[i]);
    } else if (IsA(plan, HashJoin) && varno == OUTER_VAR) {
        expressions = lappend(expressions, ((HashJoin *)plan)->hashclauses);
        expressions = lappend(expressions, ((HashJoin *)plan)->hashkeys);
    } else if (IsA(plan, MergeJoin)) {
        expressions = lappend(expressions, ((MergeJoin *)plan)->mergeclauses);
    } else if (IsA(plan, NestLoop)) {
        foreach (cell, ((NestLoop *)plan)->nestParams)
            expressions = lappend(expressions, lfirst_node(NestLoopParam, cell)->paramval);
    } else {
        return false;
    }
    foreach (cell, vars_of((Node *)expressions))
        if (lfirst_node(Var, cell)->varno == varno)
            *mentions = lappend(*mentions, &lfirst_node(Var, cell)->varattno);
    return true;
}

void prune_columns(Plan *plan, Plan **child)
{
    List *mentions = NIL;
    List *kept = NIL;
    ListCell *cell;

    if (!plan_projects(*child) ||
        !find_mentions(plan, child == &plan->lefttree ? OUTER_VAR : INNER_VAR, &mentions))
        return;

    /* By the old number: at first whether it is used, and then the new number. */
    AttrNumber *numbers = palloc0((list_length((*child)->targetlist) + 1) * sizeof *numbers);
    foreach (cell, mentions)
        numbers[*(AttrNumber *)lfirst(cell)] = 1;
    foreach (cell, (*child)->targetlist) {
        TargetEntry *entry = lfirst(cell);

        /* Any other expression might fail, and so must still be evaluated. */
        if (numbers[entry->resno] != 0 || !IsA(entry->expr, Var)) {
            kept = lappend(kept, entry);
            numbers[entry->resno] = (AttrNumber)list_length(kept);
            entry->resno = numbers[entry->resno];
        }
    }
    (*child)->targetlist = kept;

    /* Two mentions may be one node, which must be renumbered once. */
    AttrNumber *renumbered = palloc(list_length(mentions) * sizeof *renumbered);
    foreach (cell, mentions)
        renumbered[foreach_current_index(cell)] = numbers[*(AttrNumber *)lfirst(cell)];
    foreach (cell, mentions)
        *(AttrNumber *)lfirst(cell) = renumbered[foreach_current_index(cell)];
}
