/*
 * One training, as the caller's backend runs it. The steps are:
 *
 *     1. Choose the columns (selection.c) and plan the scan (scan/plan.c).
 *     2. Choose the devices (launcher/devices.c), lock them (launcher/queue.c) and try them.
 *     3. Start the engine, which is a process of its own (launcher/engine_link.c).
 *     4. Send it the job and the rows (send_rows.c), and wait for the model.
 *
 * Planning comes first so that a bad column or a missing privilege is reported before any wait for
 * a GPU, and because the choice of devices needs the planner's estimate of the rows. Only the
 * engine can list the GPUs, so for a job that may use one it is started during step 2.
 *
 * Starting CUDA takes longer than a small table does to read and prepare. Such a table is therefore
 * sent before step 2, if nobody could tell that it was read. Should the job then have to wait for
 * its GPU, or get several, that engine is stopped and the table is read again.
 *
 * Ending CUDA is slow too, so a call that has its model does not wait for that. The next job on
 * the GPU does, and so finds the card's memory free. After an error the engine is stopped before
 * the lock is released.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "common/settings.h"
#include "launcher/cores.h"
#include "launcher/devices.h"
#include "launcher/engine_error.h"
#include "launcher/gpu_set.h"
#include "launcher/progress_view.h"
#include "launcher/queue.h"
#include "predict/model_support.h"
#include "train/last_run.h"
#include "train/run.h"
#include "train/selection.h"
#include "train/send_rows.h"

#define CLIENT_CHECK_MS 250

/* Roughly what a forecast's fits are given. It steers only the choice of a device. */
#define LAG_FIELDS 40

/* The host takes about as long to read and prepare this much as CUDA takes to start. */
#define MOST_EARLY_BYTES (128 << 20)

/* Under a lower limit on host memory, rows that are meant for a GPU should go straight to it. */
#define LEAST_EARLY_MEMORY (INT64CONST(8) * MOST_EARLY_BYTES)

/*
 * Each of CUDA's work queues adds 15 ms to its start, and it has eight unless told otherwise. Only
 * tuning, which runs several fits at once, can use more than one.
 */
#define GPU_QUEUES_FOR_TUNING 4

typedef struct Run {
    JobRequest job;
    ScanPlan plan;
    EngineLink engine;
    JobLock lock;
    int progress_slot;

    RunFigures figures;
    const bytea *report;
} Run;

static double seconds_since(instr_time began)
{
    instr_time now;

    INSTR_TIME_SET_CURRENT(now);
    INSTR_TIME_SUBTRACT(now, began);
    return INSTR_TIME_GET_DOUBLE(now);
}

/*
 * By default PostgreSQL notices a lost client only when it next writes to it, and a training could
 * hold its GPU for hours before that. The timer stops by itself once the setting is 0 again.
 */
static void watch_client(void)
{
    if (MyProcPort == NULL || client_connection_check_interval > 0)
        return;
    set_locally("client_connection_check_interval", CLIENT_CHECK_MS);
    enable_timeout_after(CLIENT_CONNECTION_CHECK_TIMEOUT, CLIENT_CHECK_MS);
}

/* About how many ordinary trainings' worth of fits the job makes. */
static int32 count_tunings(const Options *options)
{
    const SearchPlan *plan = &options->search;
    const int32 trials = plan->trials > 0 ? plan->trials : USUAL_TRIALS;

    return (plans_search(plan, &options->parameters) ? trials + 1 : 1) *
           (plan->cross_validates ? Max(plan->folds, USUAL_FOLDS) : 1);
}

static void start_engine(Run *run)
{
    const Options *options = run->job.options;
    const bool tunes = run->job.forecast == NULL &&
                       (options->parameters.n_estimators == UNSET || count_tunings(options) > 1);

    if (!run->engine.open)
        engine_start(&run->engine, scan_ring_slots(&run->plan), run->progress_slot,
                     tunes ? GPU_QUEUES_FOR_TUNING : 1);
}

static void discard_engine(Run *run)
{
    engine_stop(&run->engine);
    run->job.is_early = false;
}

/* Stops the engine that listed the devices, so that a waiting job holds no worker slot. */
static void wait_in_queue(Run *run)
{
    instr_time began;

    discard_engine(run);
    INSTR_TIME_SET_CURRENT(began);
    progress_set_queued(run->progress_slot, true);
    job_lock_wait(&run->lock);
    progress_set_queued(run->progress_slot, false);
    run->figures.queue_seconds += seconds_since(began);
}

/* Locks the best devices, as far as is known. `present` is NULL for a job that stays on the CPU. */
static void lock_best_devices(Run *run, const DeviceList *present, JobSize size)
{
    Execution *execution = &run->job.execution;
    const int attempts = present != NULL ? Max(present->count, 1) : 1;
    bool locked = false;

    /* Jobs that start together may all see the same GPU as free; those that lose choose again. */
    for (int attempt = 0; !locked && attempt < attempts; attempt++) {
        if (present != NULL)
            choose_gpus(execution, &run->job.options->devices, present, size, 0);
        run->lock.gpus = gpus_of(execution);
        locked = job_lock_try(&run->lock);
    }
    progress_set_execution(run->progress_slot, execution);
    if (!locked)
        wait_in_queue(run);
    start_engine(run);
}

/* Whether the locked GPUs are still the best, once they have been tried. */
static bool choice_stands(Run *run, DeviceList *present, JobSize size)
{
    Execution again = run->job.execution;

    /* This job's engine has the driver open by now, so no other need keep it so. */
    progress_await_leaving(run->lock.gpus);
    progress_dismiss_lingering();
    if (!again.on_gpu || !try_gpus(&run->engine, run->lock.gpus, present))
        return true;
    choose_gpus(&again, &run->job.options->devices, present, size, run->lock.gpus);
    return gpus_of(&again) == run->lock.gpus;
}

/* Ends with the devices chosen and locked, and the engine running. */
static void lock_gpus(Run *run, JobSize size)
{
    start_engine(run);
    DeviceList *present = engine_list_devices(&run->engine, 0);

    lock_best_devices(run, present, size);
    while (!choice_stands(run, present, size)) {
        /* Trying none closes the engine's contexts, which the cards' next job must not meet. */
        try_gpus(&run->engine, 0, present);
        job_lock_release(&run->lock);
        lock_best_devices(run, present, size);
    }
    if (!run->job.execution.on_gpu)
        explain_cpu_fallback(present);
}

/* An array of integers had one length in the first rows, and then another. */
static void start_again_with_set(Run *run, Input *input)
{
    const Options *options = run->job.options;

    if (run->plan.is_volatile)
        ereport(ERROR, (errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
                        errmsg("column \"%s\" has arrays of different lengths",
                               options->source->columns[input->column].name),
                        errdetail("The first rows did not show that, and a source that may be "
                                  "volatile is read only once."),
                        errhint("To read it as a set, name it in option \"categorical\".")));
    input_use_as_document(input, DOCUMENT_LIST);
    engine_stop(&run->engine);
    run->plan = scan_plan(options->source, run->job.layout, options->scan_workers, usable_cores());
    start_engine(run);
}

static void scan(Run *run)
{
    instr_time began;

    INSTR_TIME_SET_CURRENT(began);
    for (;;) {
        send_rows(&run->plan, &run->job, &run->engine);

        const int32 varying = run->engine.channel.control->varying_input;
        if (varying == 0)
            break;
        start_again_with_set(run, &run->job.layout->inputs[varying - 1]);
    }
    engine_send(&run->engine, MESSAGE_END_OF_ROWS, NULL, 0);

    const ControlPage *control = run->engine.channel.control;
    run->figures.scan_seconds = seconds_since(began);
    run->figures.scan_workers = control->scan_workers;
    run->figures.skipped_rows = control->skipped_rows;
    if (control->direct_rows > 0)
        run->figures.scan_path = "direct";
    else
        run->figures.scan_path = control->scan_workers > 0 ? "parallel" : "serial";
}

/* Under bonsai.max_jobs, no work may begin before the job has its place. */
static bool may_read_early(const Run *run)
{
    const int64 memory_limit = run->job.execution.host_memory_limit;

    return run->job.forecast == NULL && run->plan.is_disposable && run->lock.job_limit == 0 &&
           list_length(run->job.options->devices.device_ids) <= 1 &&
           (memory_limit == 0 || memory_limit >= LEAST_EARLY_MEMORY) &&
           run->plan.expected_rows * layout_expected_row_bytes(run->job.layout) <= MOST_EARLY_BYTES;
}

static JobSize expected_size(const Run *run)
{
    const Options *options = run->job.options;
    Parameters parameters = options->parameters;
    JobSize size;

    if (run->job.forecast != NULL) {
        parameters.n_estimators = MOST_FORECAST_ROUNDS;
        size = job_size(Min(run->plan.expected_rows * LAG_ROWS_PER_VALUE, MOST_LAG_ROWS),
                        LAG_FIELDS, LAG_FIELDS * sizeof(float), &parameters);
        size.repeats = 2 * Max(run->job.forecast->windows, 1);
    } else {
        size = job_size(run->plan.expected_rows, layout_expected_fields(run->job.layout),
                        layout_expected_row_bytes(run->job.layout), &parameters);
        size.repeats = count_tunings(options);
    }
    return size;
}

/* Ends with the devices locked, and an engine that has all it needs. */
static void hand_over_job(Run *run)
{
    const Options *options = run->job.options;
    const Execution *execution = &run->job.execution;
    const JobSize size = expected_size(run);

    run->lock.job_limit = settings_for_training()->max_jobs;
    if (wants_gpu(&options->devices, execution, size)) {
        run->job.is_early = may_read_early(run);
        if (run->job.is_early) {
            start_engine(run);
            scan(run);
        }
        lock_gpus(run, size);
    } else {
        lock_best_devices(run, NULL, size);
    }

    if (run->job.is_early && execution->shard_count > 1) {
        discard_engine(run);
        start_engine(run);
    }
    if (run->job.is_early)
        engine_send(&run->engine, MESSAGE_EXECUTION, execution, sizeof(*execution));
    else
        scan(run);
    report_omissions(&run->job, run->figures.skipped_rows);
}

/*
 * The engine settles how many trials there are, perhaps by the clock. The model records that number
 * as if it had been given, so that giving it gives the same bytes.
 */
static bytea *with_trials_recorded(const bytea *stored, Options *options)
{
    bytea *volatile again = NULL;
    Model *model;
    const ModelStatus status =
        model_load((const uint8_t *)VARDATA(stored), VARSIZE(stored) - VARHDRSZ, &model);

    if (status != MODEL_OK)
        report_model_status(status);
    PG_TRY();
    {
        if (model->trial_count > 0)
            options_set_trials(options, model->trial_count);
        model->given_options = options_canonical(options);

        const size_t size = VARHDRSZ + model_stored_size(model);
        again = palloc(size);
        SET_VARSIZE(again, size);
        model_store(model, (uint8_t *)VARDATA(again));
    }
    PG_FINALLY();
    {
        model_destroy(model);
    }
    PG_END_TRY();
    return again;
}

void run_job(JobRequest job, ReplyReader *read_reply, void *context, instr_time began)
{
    const Options *options = job.options;
    const int cores = usable_cores();
    const int settings_level = NewGUCNestLevel();
    Run *run = palloc0(sizeof(Run));

    watch_client();
    run->job = job;
    run->job.execution = execution_on_cpu(&options->devices, cores);
    run->plan = scan_plan(options->source, run->job.layout, options->scan_workers, cores);
    run->progress_slot = progress_begin(options->source->relation, run->plan.expected_rows);

    /* After an error, the abort releases the lock only once PG_FINALLY has stopped the engine. */
    PG_TRY();
    {
        hand_over_job(run);
        read_reply(&run->engine, context);
        run->report = engine_receive(&run->engine, MESSAGE_REPORT);
        if (run->job.execution.on_gpu)
            engine_let_go(&run->engine);
    }
    PG_FINALLY();
    {
        engine_stop(&run->engine);
        progress_end(run->progress_slot);
    }
    PG_END_TRY();
    job_lock_release(&run->lock);
    AtEOXact_GUC(true, settings_level);

    run->figures.total_seconds = seconds_since(began);
    last_run_record(engine_text(VARDATA(run->report), VARSIZE(run->report) - VARHDRSZ),
                    &run->figures);
}

static void read_model(EngineLink *engine, void *model)
{
    *(bytea **)model = engine_receive(engine, MESSAGE_MODEL);
}

static void read_fold_scores(EngineLink *engine, void *scores)
{
    *(bytea **)scores = engine_receive(engine, MESSAGE_FOLD_SCORES);
}

bytea *run_training(Options *options, const Model *base, instr_time began)
{
    const SearchPlan *plan = &options->search;
    bytea *reply = NULL;

    options_check_search(options);
    run_job((JobRequest){.options = options, .layout = select_inputs(options, base), .base = base},
            plan->cross_validates ? read_fold_scores : read_model, &reply, began);
    if (plans_search(plan, &options->parameters) && plan->trials == 0 && !plan->cross_validates)
        return with_trials_recorded(reply, options);
    return reply;
}
