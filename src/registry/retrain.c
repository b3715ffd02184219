/*
 * bonsai_retrain. The source is read as the caller, under the caller's search_path; only the
 * registry's own functions run as its owner. The training and the comparison share one snapshot,
 * and a subtransaction, so that an error leaves nothing but its row in the log.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/jsonb_builder.h"
#include "common/utf8.h"
#include "registry/store.h"
#include "registry/verdict.h"
#include "scan/snapshot.h"
#include "train/last_run.h"

/* SQL's advisory locks have 1 or 2 here and the GPUs' 3 or 4, so no role can hold these by hand. */
#define RETRAINING_LOCK_KIND 5

typedef struct Attempt {
    Request *request;
    TimestampTz started;
    Incumbent incumbent;
    Comparison *comparison; /* NULL unless it came to an end */
    const char *outcome;
    const char *reason;
} Attempt;

/* The lock lasts until the transaction ends, when the next run can see this one's result. */
static bool lock_name(const char *name, bool wait)
{
    const uint64 hash = category_key(name, strlen(name));
    LOCKTAG tag;

    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, hash >> 32, (uint32)hash, RETRAINING_LOCK_KIND);
    return LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

/* Waits for its turn, or says why a scheduled call has none. */
static const char *reason_to_skip(const Request *request)
{
    if (!lock_name(request->name, !request->scheduled))
        return "another run of this model is in progress";
    if (request->scheduled &&
        DatumGetBool(store_call("tick_was_overrun", request->name, 0, NULL).value))
        return "this tick was queued behind a run";
    return NULL;
}

static void run_comparison(Attempt *attempt)
{
    attempt->incumbent = incumbent_read(attempt->request->name);

    request_open_source(attempt->request);

    /* The statement's own snapshot may be from before a long wait for another run. */
    snapshot_push_fresh(attempt->request->source);
    attempt->comparison = comparison_run(attempt->request, &attempt->incumbent);
    PopActiveSnapshot();
    attempt->outcome = attempt->comparison->promoted ? "promoted" : "rejected";
    attempt->reason = attempt->comparison->reason;
}

static void note_failure(Attempt *attempt, ErrorData *error)
{
    const char *detail = error->detail;

    if (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
        error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
        ReThrowError(error);
    attempt->comparison = NULL;
    attempt->outcome = "failed";
    attempt->reason = detail != NULL ? psprintf("%s (%s)", error->message, detail) : error->message;
    report_again(
        WARNING, error,
        psprintf("retraining of model \"%s\" failed: %s", attempt->request->name, error->message));
}

static void try_comparison(Attempt *attempt)
{
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        run_comparison(attempt);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    if (error != NULL)
        note_failure(attempt, error);
}

static void report_comparison(JsonbBuilder *report, const Comparison *comparison)
{
    Jsonb *scores = comparison->challenger.scores;

    builder_add_text(report, "comparison", comparison_basis_name(comparison->basis));
    builder_add_text(report, "metric", metric_table[comparison->metric].name);
    builder_add_number(report, "score", score_of(scores, comparison->metric));
    builder_add_number(report, "live_score", score_of(comparison->live_scores, comparison->metric));
    builder_add_number(report, "rows", score_named(scores, "rows"));
    if (scores != NULL)
        builder_add_jsonb(report, "scores", scores);
    if (comparison->stored_rule != NULL)
        builder_add_jsonb(report, "hold_out", comparison->stored_rule);
}

static Jsonb *report_of(const Attempt *attempt)
{
    const Request *request = attempt->request;
    const char *source = request_source_name(request);
    JsonbBuilder report = {0};

    builder_open_object(&report, NULL);
    builder_add_text(&report, "outcome", attempt->outcome);
    builder_add_text(&report, "reason", utf8_string_from_server(attempt->reason));
    builder_add_text(&report, "source", source != NULL ? utf8_string_from_server(source) : NULL);
    builder_add_text(&report, "scheduled", request->scheduled ? "true" : "false");
    builder_add_number(&report, "keep_versions", request->keep_versions);
    if (attempt->incumbent.version > 0)
        builder_add_number(&report, "live_version", attempt->incumbent.version);
    if (attempt->comparison != NULL)
        report_comparison(&report, attempt->comparison);
    return builder_finish(&report);
}

static Datum record(const Attempt *attempt)
{
    const Comparison *comparison = attempt->comparison;
    const double boundary = comparison != NULL ? comparison->rule.boundary : NAN;
    const NullableDatum arguments[] = {
        {JsonbPGetDatum(report_of(attempt)), false},
        {TimestampTzGetDatum(attempt->started), false},
        {comparison != NULL ? comparison->challenger.bytes : (Datum)0, comparison == NULL},
        {Float8GetDatum(boundary), isnan(boundary)},
    };

    return store_call("record_run", attempt->request->name, lengthof(arguments), arguments).value;
}

PG_FUNCTION_INFO_V1(bonsai_retrain);

/* All but the result is freed at once, since one statement may retrain many models. */
Datum bonsai_retrain(PG_FUNCTION_ARGS)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai retraining", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    Attempt attempt = {.request = request_read(fcinfo, 1), .outcome = "skipped"};

    last_run_forget();
    store_call("admit", attempt.request->name, 0, NULL);
    attempt.reason = reason_to_skip(attempt.request);
    attempt.started = GetCurrentTimestamp();
    if (attempt.reason == NULL)
        try_comparison(&attempt);

    const Datum run = record(&attempt);
    MemoryContextSwitchTo(outer);
    const Datum result = datumCopy(run, false, -1);
    MemoryContextDelete(context);
    return result;
}
