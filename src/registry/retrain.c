/*
 * bonsai_retrain. The source is read as the caller, under the caller's search_path; only the
 * registry's own functions run as its owner. The work (trial.c) is done in a subtransaction, so
 * that an error leaves nothing but its row in the log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "registry/run_log.h"
#include "registry/store.h"
#include "registry/verdict.h"
#include "train/last_run.h"

/* SQL's advisory locks have 1 or 2 here and the GPUs' 3 or 4, so no role can hold these by hand. */
#define RETRAINING_LOCK_KIND 5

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

static void run_trial(Attempt *attempt)
{
    attempt->incumbent = incumbent_read(attempt->request->name);
    attempt->trial = trial_run(attempt->request, &attempt->incumbent);
    attempt->outcome = attempt->trial->promoted ? "promoted" : "rejected";
    attempt->reason = verdict_reason(attempt->trial);
}

static void note_failure(Attempt *attempt, ErrorData *error)
{
    const char *detail = error->detail;

    if (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
        error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
        ReThrowError(error);
    attempt->trial = NULL;
    attempt->outcome = "failed";
    attempt->reason = detail != NULL ? psprintf("%s (%s)", error->message, detail) : error->message;
    report_again(
        WARNING, error,
        psprintf("retraining of model \"%s\" failed: %s", attempt->request->name, error->message));
}

static void try_trial(Attempt *attempt)
{
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        run_trial(attempt);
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
        try_trial(&attempt);

    const Datum run = run_log_record(&attempt);
    MemoryContextSwitchTo(outer);
    const Datum result = datumCopy(run, false, -1);
    MemoryContextDelete(context);
    return result;
}
