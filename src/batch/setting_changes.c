#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "batch/plan_tree.h"
#include "batch/setting_changes.h"

/* From the catalog, since a partition is not locked until a row is routed to it. */
static bool has_trigger_between_rows(Oid table)
{
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    ScanKeyData key;
    HeapTuple row;
    bool found = false;

    ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(table));

    SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
    while (!found && (row = systable_getnext(scan)) != NULL) {
        const int16 type = ((Form_pg_trigger)GETSTRUCT(row))->tgtype;

        /* The others, such as a foreign key's, wait for the end of the statement. */
        found = TRIGGER_FOR_ROW(type) && !TRIGGER_FOR_AFTER(type);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
}

static bool writing_may_change_settings(const PlannedStmt *statement, const ModifyTable *plan)
{
    const Oid target = rt_fetch(plan->nominalRelation, statement->rtable)->relid;
    ListCell *cell;

    if (contain_volatile_functions_not_nextval(
            (Node *)list_make4(plan->withCheckOptionLists, plan->onConflictSet,
                               plan->onConflictWhere, plan->mergeActionLists)))
        return true;
    foreach (cell, find_all_inheritors(target, NoLock, NULL))
        if (has_trigger_between_rows(lfirst_oid(cell)))
            return true;
    return false;
}

/* What plan_expressions leaves out. */
static List *own_expressions(const Plan *plan)
{
    switch (nodeTag(plan)) {
    case T_FunctionScan:
        return ((const FunctionScan *)plan)->functions;
    case T_ValuesScan:
        return ((const ValuesScan *)plan)->values_lists;
    case T_TableFuncScan:
        return list_make1(((const TableFuncScan *)plan)->tablefunc);
    case T_Limit:
        return list_make2(((const Limit *)plan)->limitOffset, ((const Limit *)plan)->limitCount);
    default:
        return NIL;
    }
}

bool plan_may_change_settings(const PlannedStmt *statement, const Plan *plan)
{
    return contain_volatile_functions_not_nextval(
               (Node *)list_make2(plan_expressions(plan), own_expressions(plan))) ||
           (IsA(plan, ModifyTable) &&
            writing_may_change_settings(statement, (const ModifyTable *)plan));
}
