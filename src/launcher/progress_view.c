/*
 * The bonsai_progress view reads an array of slots in PostgreSQL's shared memory. A backend claims
 * a slot for the length of a training. The engine cannot reach that memory, so it writes its
 * progress to the job's control page, and the background worker copies it to the slot.
 *
 * An engine may still be giving back its GPUs' memory when the call has returned. Its worker then
 * keeps the slot, hidden from the view, and that tells the GPUs' next job to wait a moment. Once
 * the slot lists no GPUs, the engine is only lingering, and any job may dismiss it.
 *
 * PostgreSQL allocates a little more shared memory than it needs. The slots are small enough to
 * come from that spare room, so the library need not be preloaded.
 */
#include "postgres.h"

#include <math.h>
#include <signal.h>

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/result_set.h"
#include "launcher/gpu_set.h"
#include "launcher/progress_view.h"

#define PROGRESS_SLOTS 128
#define LEAVING_POLL_MS 2

/* Sessions of an earlier release may share the slots, so their layout stays as it is. */
typedef struct JobStatus {
    int pid; /* 0 in a free slot */
    Oid database;
    Oid role;
    Oid source;
    bool queued;
    bool leaving; /* since phase_started; the pid is then the worker's */
    Phase phase;
    int32 round;
    int32 expected_rounds;
    int64 rows;
    double expected_rows;
    double loss;
    uint64 gpus;
    TimestampTz started;
    TimestampTz phase_started;
} JobStatus;

typedef struct ProgressBoard {
    slock_t lock;
    JobStatus jobs[PROGRESS_SLOTS];
} ProgressBoard;

/* How far the search in the slot of the same number is. The board's lock guards it too. */
typedef struct SearchStatus {
    TimestampTz started; /* of its job, which tells it from an earlier one's */
    int32 trial;
    int32 trials;
} SearchStatus;

static const char *const phase_names[PHASE_COUNT] = {
    [PHASE_STARTING] = "starting", [PHASE_READING] = "reading",     [PHASE_BINNING] = "binning",
    [PHASE_BOOSTING] = "boosting", [PHASE_RETURNING] = "returning",
};

static ProgressBoard *board;
static SearchStatus *searches;

static void free_own_slots(int code, Datum argument)
{
    SpinLockAcquire(&board->lock);
    for (int slot = 0; slot < PROGRESS_SLOTS; slot++)
        if (board->jobs[slot].pid == MyProcPid)
            board->jobs[slot].pid = 0;
    SpinLockRelease(&board->lock);
}

static void attach_board(void)
{
    bool found;

    if (board != NULL)
        return;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    searches = ShmemInitStruct("bonsai searches", PROGRESS_SLOTS * sizeof *searches, &found);
    if (!found)
        memset(searches, 0, PROGRESS_SLOTS * sizeof *searches);
    board = ShmemInitStruct("bonsai progress", sizeof(ProgressBoard), &found);
    if (!found) {
        memset(board, 0, sizeof(ProgressBoard));
        SpinLockInit(&board->lock);
    }
    LWLockRelease(AddinShmemInitLock);
    on_shmem_exit(free_own_slots, 0);
}

/*
 * A lock table that outgrows its size takes the spare shared memory, and keeps it until a restart.
 * Training must still work then, so the error is caught and the job runs without a slot.
 */
static bool try_attach_board(void)
{
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;

    if (board != NULL)
        return true;
    BeginInternalSubTransaction(NULL);
    PG_TRY();
    {
        attach_board();
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        ErrorData *error = CopyErrorData();

        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
        if (error->sqlerrcode != ERRCODE_OUT_OF_MEMORY)
            ReThrowError(error);
    }
    PG_END_TRY();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return board != NULL;
}

int progress_begin(Oid source, double expected_rows)
{
    const JobStatus job = {
        .pid = MyProcPid,
        .database = MyDatabaseId,
        .role = GetUserId(),
        .source = source,
        .expected_rows = expected_rows,
        .started = GetCurrentTimestamp(),
    };
    int slot = 0;

    if (!try_attach_board())
        return NO_PROGRESS_SLOT;
    SpinLockAcquire(&board->lock);
    while (slot < PROGRESS_SLOTS && board->jobs[slot].pid != 0)
        slot++;
    if (slot < PROGRESS_SLOTS)
        board->jobs[slot] = job;
    SpinLockRelease(&board->lock);
    return slot < PROGRESS_SLOTS ? slot : NO_PROGRESS_SLOT;
}

void progress_set_queued(int slot, bool queued)
{
    if (slot == NO_PROGRESS_SLOT)
        return;
    SpinLockAcquire(&board->lock);
    board->jobs[slot].queued = queued;
    SpinLockRelease(&board->lock);
}

void progress_set_execution(int slot, const Execution *execution)
{
    const uint64 gpus = gpus_of(execution);

    if (slot == NO_PROGRESS_SLOT)
        return;
    SpinLockAcquire(&board->lock);
    board->jobs[slot].gpus = gpus;
    SpinLockRelease(&board->lock);
}

void progress_end(int slot)
{
    if (slot == NO_PROGRESS_SLOT)
        return;
    SpinLockAcquire(&board->lock);
    if (board->jobs[slot].pid == MyProcPid)
        board->jobs[slot].pid = 0;
    SpinLockRelease(&board->lock);
}

bool progress_leave_to(int slot, int worker_pid, const RingHeader *ring)
{
    const TimestampTz now = GetCurrentTimestamp();

    if (slot == NO_PROGRESS_SLOT)
        return false;

    /* The worker sets the flag before it frees its slots, so it cannot miss this one. */
    SpinLockAcquire(&board->lock);
    const bool leaves = !ring->engine_ended;
    if (leaves) {
        board->jobs[slot].pid = worker_pid;
        board->jobs[slot].leaving = true;
        board->jobs[slot].phase_started = now;
        if (ring->gpus_are_free)
            board->jobs[slot].gpus = 0;
    }
    SpinLockRelease(&board->lock);
    return leaves;
}

static JobStatus job_in(int slot)
{
    SpinLockAcquire(&board->lock);
    const JobStatus job = board->jobs[slot];
    SpinLockRelease(&board->lock);
    return job;
}

static bool is_leaving(JobStatus job, uint64 gpus)
{
    return job.pid != 0 && job.leaving && (job.gpus & gpus) != 0 &&
           !TimestampDifferenceExceeds(job.phase_started, GetCurrentTimestamp(),
                                       ENGINE_EXIT_WAIT_MS);
}

void progress_await_leaving(uint64 gpus)
{
    if (gpus == 0 || !try_attach_board())
        return;
    for (int slot = 0; slot < PROGRESS_SLOTS; slot++)
        while (is_leaving(job_in(slot), gpus)) {
            WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, LEAVING_POLL_MS,
                      PG_WAIT_EXTENSION);
            ResetLatch(MyLatch);
            CHECK_FOR_INTERRUPTS();
        }
}

/* The worker may exit just before the signal, but as in pg_terminate_backend, that does no harm. */
void progress_dismiss_lingering(void)
{
    for (int slot = 0; board != NULL && slot < PROGRESS_SLOTS; slot++) {
        const JobStatus job = job_in(slot);

        if (job.pid != 0 && job.leaving && job.gpus == 0)
            kill(job.pid, SIGTERM);
    }
}

/* The slot and the progress come from memory that the engine can write, so both are checked. */
void progress_publish(int slot, int caller_pid, const RingHeader *ring)
{
    const Progress *progress = &ring->progress;
    const TimestampTz now = GetCurrentTimestamp();
    const int32 phase = progress->phase;

    if (slot < 0 || slot >= PROGRESS_SLOTS || phase < 0 || phase >= PHASE_COUNT)
        return;
    attach_board();

    JobStatus *job = &board->jobs[slot];
    SpinLockAcquire(&board->lock);
    if (job->pid == caller_pid) {
        if (job->phase != (Phase)phase)
            job->phase_started = now;
        job->phase = phase;
        job->rows = progress->rows;
        job->round = progress->round;
        job->expected_rounds = progress->expected_rounds;
        job->loss = progress->loss;
        searches[slot] = (SearchStatus){job->started, progress->trial, progress->trials};
    }
    if (job->pid == MyProcPid && ring->gpus_are_free)
        job->gpus = 0;
    SpinLockRelease(&board->lock);
}

typedef enum ProgressColumn {
    SHOW_PID,
    SHOW_DATABASE,
    SHOW_ROLE,
    SHOW_SOURCE, /* this and the later ones are hidden from other roles */
    SHOW_STARTED,
    SHOW_PHASE,
    SHOW_ROWS,
    SHOW_EXPECTED_ROWS,
    SHOW_ROUND,
    SHOW_EXPECTED_ROUNDS,
    SHOW_LOSS,
    SHOW_DEVICES,
    SHOW_SECONDS_LEFT,
    SHOW_COUNT
} ProgressColumn;

/* Only boosting has a steady pace and a known end. */
static double seconds_left(const JobStatus *job)
{
    if (job->phase != PHASE_BOOSTING || job->round <= 0)
        return NAN;
    const double elapsed = (double)(GetCurrentTimestamp() - job->phase_started) / USECS_PER_SEC;
    return elapsed * Max(job->expected_rounds - job->round, 0) / job->round;
}

static bool may_see(const JobStatus *job)
{
    return has_privs_of_role(GetUserId(), job->role) ||
           has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

static void show_job(const JobStatus *job, ReturnSetInfo *result)
{
    const double left = seconds_left(job);
    Datum values[SHOW_COUNT] = {
        [SHOW_PID] = Int32GetDatum(job->pid),
        [SHOW_DATABASE] = ObjectIdGetDatum(job->database),
        [SHOW_ROLE] = ObjectIdGetDatum(job->role),
        [SHOW_SOURCE] = ObjectIdGetDatum(job->source),
        [SHOW_STARTED] = TimestampTzGetDatum(job->started),
        [SHOW_PHASE] = CStringGetTextDatum(job->queued ? "queued" : phase_names[job->phase]),
        [SHOW_ROWS] = Int64GetDatum(job->rows),
        [SHOW_EXPECTED_ROWS] = Int64GetDatum((int64)Min(job->expected_rows, 1e18)),
        [SHOW_ROUND] = Int32GetDatum(job->round),
        [SHOW_EXPECTED_ROUNDS] = Int32GetDatum(job->expected_rounds),
        [SHOW_LOSS] = Float8GetDatum(job->loss),
        [SHOW_DEVICES] = gpu_set_to_array(job->gpus),
        [SHOW_SECONDS_LEFT] = Float8GetDatum(left),
    };
    bool nulls[SHOW_COUNT] = {
        [SHOW_SOURCE] = !OidIsValid(job->source),
        [SHOW_EXPECTED_ROUNDS] = job->expected_rounds <= 0,
        [SHOW_LOSS] = job->round <= 0 || isnan(job->loss),
        [SHOW_SECONDS_LEFT] = isnan(left),
    };

    if (!may_see(job)) {
        for (int column = SHOW_SOURCE; column < SHOW_COUNT; column++)
            nulls[column] = column != SHOW_PHASE;
        values[SHOW_PHASE] = CStringGetTextDatum("<insufficient privilege>");
    }
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(bonsai_progress_rows);
Datum bonsai_progress_rows(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    attach_board();
    for (int slot = 0; slot < PROGRESS_SLOTS; slot++) {
        const JobStatus job = job_in(slot);

        if (job.pid != 0 && !job.leaving)
            show_job(&job, (ReturnSetInfo *)fcinfo->resultinfo);
    }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(bonsai_progress_trials);
Datum bonsai_progress_trials(PG_FUNCTION_ARGS)
{
    ResultSet result;

    result_begin(&result, fcinfo);
    attach_board();
    for (int slot = 0; slot < PROGRESS_SLOTS; slot++) {
        SpinLockAcquire(&board->lock);
        const JobStatus job = board->jobs[slot];
        const SearchStatus search = searches[slot];
        SpinLockRelease(&board->lock);

        if (job.pid == 0 || job.leaving || search.started != job.started || search.trials <= 0 ||
            !may_see(&job))
            continue;
        result_add(&result, Int32GetDatum(job.pid), false);
        result_add(&result, TimestampTzGetDatum(job.started), false);
        result_add(&result, Int32GetDatum(search.trial), false);
        result_add(&result, Int32GetDatum(search.trials), false);
    }
    return (Datum)0;
}
