#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "scan/table_scans.h"

static bool has_harmless_expressions(const Plan *plan)
{
    List *expressions = list_copy(plan->qual);
    const ListCell *cell;

    foreach (cell, plan->targetlist)
        expressions = lappend(expressions, lfirst_node(TargetEntry, cell)->expr);
    return !contain_leaked_vars((Node *)expressions) &&
           !contain_volatile_functions((Node *)expressions);
}

static bool scans_tables(const Plan *plan, bool harmlessly)
{
    const ListCell *cell;

    check_stack_depth();
    if (plan->initPlan != NIL || (harmlessly && !has_harmless_expressions(plan)))
        return false;
    if (IsA(plan, SubqueryScan))
        return scans_tables(((const SubqueryScan *)plan)->subplan, harmlessly);
    if (!IsA(plan, Append))
        return IsA(plan, SeqScan);
    foreach (cell, ((const Append *)plan)->appendplans)
        if (!scans_tables(lfirst(cell), harmlessly))
            return false;
    return true;
}

bool only_scans_tables(const Plan *plan)
{
    return scans_tables(plan, false);
}

bool scans_tables_harmlessly(const Plan *plan)
{
    return scans_tables(plan, true);
}
