/* bonsai_schedule. pg_cron runs a job as the role that made it, so the caller makes it. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "registry/challenger.h"
#include "registry/store.h"

#define USE_CRONTAB "Or run \"bonsai retrain --scheduled\" from the system's crontab."

/* With to_regclass, a source that has gone is a failed run in the log like any other. */
static const char *job_command(const Request *request)
{
    const Datum options =
        DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(request->json),
                            JsonbPGetDatum(options_from_text("{\"scheduled\": true}")));

    return psprintf("SELECT outcome FROM %s.bonsai_retrain(%s::pg_catalog.text, "
                    "pg_catalog.to_regclass(%s), %s::pg_catalog.text, %s::pg_catalog.jsonb)",
                    request->schema, quote_literal_cstr(request->name),
                    quote_literal_cstr(request_source_name(request)),
                    quote_literal_cstr(request->label_name),
                    quote_literal_cstr(JsonbToCString(NULL, &DatumGetJsonbP(options)->root, -1)));
}

static void require_cron(const char *command)
{
    const char *here = get_database_name(MyDatabaseId);
    const char *home = GetConfigOption("cron.database_name", true, false);

    if (OidIsValid(get_extension_oid("pg_cron", true)))
        return;
    if (home != NULL && strcmp(home, here) != 0)
        ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                        errmsg("pg_cron keeps its jobs in another database"),
                        errdetail("The job's command is: %s", command),
                        errhint("Pass it to cron.schedule_in_database in the database that "
                                "cron.database_name names. " USE_CRONTAB)));
    ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("bonsai_schedule needs the extension pg_cron"),
                    errhint("Install it (on Debian, postgresql-%d-cron), add pg_cron to "
                            "shared_preload_libraries, set cron.database_name to %s, restart the "
                            "server and run CREATE EXTENSION pg_cron. " USE_CRONTAB,
                            PG_VERSION_NUM / 10000, quote_literal_cstr(here))));
}

static void require_cron_usage(void)
{
    const Datum allowed = DirectFunctionCall2(
        has_schema_privilege_name, CStringGetTextDatum("cron"), CStringGetTextDatum("USAGE"));

    if (!DatumGetBool(allowed))
        ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                        errmsg("permission denied to schedule jobs with pg_cron"),
                        errhint("A superuser can allow it with GRANT USAGE ON SCHEMA cron TO %s.",
                                quote_identifier(GetUserNameFromId(GetUserId(), false)))));
}

/* A mistake should show now, and not at the first tick. */
static void check_request(Request *request)
{
    const Incumbent incumbent = incumbent_read(request->name);
    const Rule rule = challenger_prepare(request, &incumbent);

    challenger_check(request, &incumbent, &rule);
    if (get_rel_persistence(request->relation) == RELPERSISTENCE_TEMP)
        ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
                        errmsg("cannot schedule retraining on a temporary relation"),
                        errhint("The job runs in another session; name a lasting table or view.")));
}

PG_FUNCTION_INFO_V1(bonsai_schedule);

Datum bonsai_schedule(PG_FUNCTION_ARGS)
{
    const Datum schedule = argument_not_null(fcinfo, 1, "schedule");
    const NullableDatum keep_callers = {BoolGetDatum(true), false};
    Request *request = request_read(fcinfo, 2);
    NullableDatum job;

    argument_not_null(fcinfo, 2, "source");
    store_call("admit", request->name, 0, NULL);
    check_request(request);

    const char *command = job_command(request);
    require_cron(command);
    require_cron_usage();
    store_call("remove_jobs", request->name, 1, &keep_callers);
    statement_run((Statement){.sql = "SELECT cron.schedule($1, $2, $3)",
                              .parameter_type = TEXTOID,
                              .parameter_count = 3,
                              .parameters = {store_call("job_name", request->name, 0, NULL).value,
                                             schedule, CStringGetTextDatum(command)}},
                  1, &job);
    return job.value;
}
