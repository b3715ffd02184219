#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "foreign/foreign.h"
#include "nodes/nodeFuncs.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "scan/remote/catalog.h"

#define OWN_PREFIX "bonsai_"

static bool belongs_to_bonsai(Oid function)
{
    const Oid extension = getExtensionOfObject(ProcedureRelationId, function);

    return OidIsValid(extension) && extension == get_extension_oid("bonsai", true);
}

const char *own_function_name(Oid function)
{
    const char *name = function >= FirstNormalObjectId ? get_func_name(function) : NULL;

    if (name == NULL || strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) != 0)
        return NULL;
    return belongs_to_bonsai(function) ? name : NULL;
}

Oid own_function(const char *name, Oid last_argument)
{
    CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    Oid found = InvalidOid;

    for (int i = 0; i < candidates->n_members; i++) {
        Form_pg_proc function = (Form_pg_proc)GETSTRUCT(&candidates->members[i]->tuple);

        if (function->pronargs > 0 &&
            function->proargtypes.values[function->pronargs - 1] == last_argument &&
            belongs_to_bonsai(function->oid))
            found = function->oid;
    }
    ReleaseSysCacheList(candidates);
    if (!OidIsValid(found))
        ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION), errmsg("function %s is missing", name),
                        errhint("The library may be newer than the extension's objects; run "
                                "ALTER EXTENSION bonsai UPDATE.")));
    return found;
}

bool citus_is_loaded(void)
{
    return GetConfigOption("citus.version", true, false) != NULL;
}

static bool is_citus_table(Oid relation)
{
    const Oid list = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
    const Oid index =
        get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
    ScanKeyData key;

    if (relation < FirstNormalObjectId || !OidIsValid(list))
        return false;
    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));

    Relation table = table_open(list, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, index, OidIsValid(index), NULL, 1, &key);
    const bool found = systable_getnext(scan) != NULL;
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    return found;
}

static bool names_citus_table(Node *node, void *unused)
{
    if (node == NULL)
        return false;
    if (IsA(node, RangeTblEntry)) {
        const RangeTblEntry *entry = (const RangeTblEntry *)node;
        return entry->rtekind == RTE_RELATION && is_citus_table(entry->relid);
    }
    if (IsA(node, Query))
        return query_tree_walker((Query *)node, names_citus_table, NULL, QTW_EXAMINE_RTES_BEFORE);
    return expression_tree_walker(node, names_citus_table, NULL);
}

bool reads_citus_table(const Query *query)
{
    return citus_is_loaded() && names_citus_table((Node *)query, NULL);
}

/* By its handler, since a wrapper may have any name. */
bool is_postgres_fdw_server(Oid server)
{
    const Oid handler = GetForeignDataWrapper(GetForeignServer(server)->fdwid)->fdwhandler;

    return OidIsValid(handler) && strcmp(get_func_name(handler), "postgres_fdw_handler") == 0;
}
