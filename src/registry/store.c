#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "registry/store.h"

#define STORE_SCHEMA "bonsai_registry"

Oid store_relation(const char *name)
{
    return get_relname_relid(name, get_namespace_oid(STORE_SCHEMA, false));
}

/* The parser's own search would ask for the caller's right to use the schema. */
static Oid find_function(const char *name, int argument_count)
{
    const Oid schema = get_namespace_oid(STORE_SCHEMA, false);
    CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    Oid found = InvalidOid;

    for (int i = 0; i < candidates->n_members; i++) {
        Form_pg_proc function = (Form_pg_proc)GETSTRUCT(&candidates->members[i]->tuple);
        if (function->pronamespace == schema && function->pronargs == argument_count)
            found = function->oid;
    }
    ReleaseSysCacheList(candidates);
    return found;
}

bool store_has(const char *function, int count)
{
    return OidIsValid(find_function(function, count + 2));
}

static Oid store_function(const char *name, int argument_count)
{
    const Oid found = find_function(name, argument_count);

    if (!OidIsValid(found))
        ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION),
                        errmsg("function " STORE_SCHEMA ".%s is missing", name),
                        errhint("The library may be newer than the extension's objects; run "
                                "ALTER EXTENSION bonsai UPDATE.")));
    return found;
}

void report_again(int level, const ErrorData *error, const char *message)
{
    ereport(level, (errcode(error->sqlerrcode), errmsg("%s", message),
                    error->detail != NULL ? errdetail("%s", error->detail) : 0,
                    error->hint != NULL ? errhint("%s", error->hint) : 0));
}

/* What the caller did wrong is not explained by the lines of plpgsql that noticed it. */
static Datum invoke_without_traceback(FunctionCallInfo call)
{
    MemoryContext context = CurrentMemoryContext;
    volatile Datum result = 0;

    PG_TRY();
    {
        result = FunctionCallInvoke(call);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        const ErrorData *error = CopyErrorData();
        if (error->domain == NULL || strcmp(error->domain, PG_TEXTDOMAIN("plpgsql")) != 0)
            PG_RE_THROW();
        FlushErrorState();
        report_again(ERROR, error, error->message);
    }
    PG_END_TRY();
    return result;
}

NullableDatum store_call(const char *function, const char *name, int count,
                         const NullableDatum *arguments)
{
    LOCAL_FCINFO(call, FUNC_MAX_ARGS);
    FmgrInfo lookup;

    fmgr_info(store_function(function, count + 2), &lookup);
    InitFunctionCallInfoData(*call, &lookup, count + 2, C_COLLATION_OID, NULL, NULL);
    call->args[0] = (NullableDatum){ObjectIdGetDatum(GetUserId()), false};
    call->args[1] = (NullableDatum){CStringGetTextDatum(name), false};
    for (int i = 0; i < count; i++)
        call->args[i + 2] = arguments[i];

    const Datum result = invoke_without_traceback(call);
    return (NullableDatum){result, call->isnull};
}

Datum argument_not_null(FunctionCallInfo fcinfo, int index, const char *title)
{
    if (PG_ARGISNULL(index))
        ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                        errmsg("argument \"%s\" must not be NULL", title)));
    return PG_GETARG_DATUM(index);
}

char *name_to_change(FunctionCallInfo fcinfo)
{
    PreventCommandIfReadOnly(psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
    return TextDatumGetCString(argument_not_null(fcinfo, 0, "name"));
}

const char *extension_schema(FunctionCallInfo fcinfo)
{
    return quote_identifier(get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid)));
}

void statement_run(Statement statement, int columns, NullableDatum *row)
{
    Oid types[lengthof(statement.parameters)];

    for (size_t i = 0; i < lengthof(types); i++)
        types[i] = statement.parameter_type;
    SPI_connect();

    const int status = SPI_execute_with_args(statement.sql, statement.parameter_count, types,
                                             statement.parameters, NULL, statement.read_only, 0);
    if (status != SPI_OK_SELECT)
        elog(ERROR, "SPI_execute_with_args failed: %s", SPI_result_code_string(status));
    for (int i = 0; i < columns; i++) {
        TupleDesc descriptor = SPI_tuptable->tupdesc;
        Form_pg_attribute column = TupleDescAttr(descriptor, i);

        row[i].isnull = true;
        if (SPI_processed > 0)
            row[i].value = SPI_getbinval(SPI_tuptable->vals[0], descriptor, i + 1, &row[i].isnull);
        if (!row[i].isnull)
            row[i].value = SPI_datumTransfer(row[i].value, column->attbyval, column->attlen);
    }
    SPI_finish();
}
