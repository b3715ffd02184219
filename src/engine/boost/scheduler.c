/*
 * On a GPU a small tree costs its kernels' launches rather than their work. So fits whose trees
 * have one shape form a cohort and share their launches, and each cohort has its own queue. One
 * thread goes round the cohorts, collecting a spell of rounds from each and queueing the next.
 *
 * On the CPU a tree does best to stay in one core's cache. So each thread takes a fit of its own,
 * and those that are left over help the others; see thread_pool.h.
 *
 * With several GPUs the rows are sharded, and every histogram crosses between cards. Where there
 * are fits enough and each card can hold all the rows, the fits are dealt out instead.
 */
#include "engine/boost/scheduler.h"

#include "engine/boost/cohort.h"
#include "engine/boost/dart.h"
#include "engine/boost/replica.h"
#include "engine/support/memory.h"
#include "engine/support/thread_pool.h"
#include "engine/support/threads.h"

/* A spell is short enough to show progress, and for a GPU's queue to take it without blocking. */
#define SPELL_CELLS (INT64_C(1) << 35)
#define SPELL_STEPS 128
#define SPELL_LOG_BYTES (16 * MEGABYTE)

/* More cells than this fill a GPU, so that further lanes would only take memory. */
#define GPU_LANE_CELLS (INT64_C(1) << 29)

/* Up to this size, a CPU's threads do better with a class each than with a part of each tree. */
#define CPU_LANE_CELLS (1 << 17)

/* From this size on, sharding a fit pays about as well as dealing it out. */
#define SHARDED_CELLS (INT64_C(1) << 28)

#define MOST_GPU_COHORTS 16
#define THREAD_SCRATCH_BYTES MEGABYTE

struct Scheduler {
    const Dataset *data;
    Progress *progress;
    Replicas *replicas; /* made when they are first of use */
};

/* One call of scheduler_run. Its threads share it under critical(scheduler). */
typedef struct Run {
    Scheduler *scheduler;
    FitWatcher watcher;
    Fit **waiting;
    int32_t waiting_count;
    int64_t room; /* on the CPU, for the fits that run beside the first */
    int32_t running;
} Run;

typedef struct Admission {
    Fit *fits[MOST_COHORT_FITS];
    CohortShape shape;
} Admission;

Scheduler *scheduler_create(const Dataset *data, Progress *progress)
{
    Scheduler *scheduler = ALLOCATE(Scheduler, 1);

    *scheduler = (Scheduler){.data = data, .progress = progress};
    return scheduler;
}

void scheduler_destroy(Scheduler *scheduler)
{
    if (scheduler->replicas)
        replicas_destroy(scheduler->replicas);
    memory_release(scheduler);
}

static int64_t cells_of_data(const Dataset *data)
{
    return data->rows * data->feature_count;
}

static void note_endings(Run *run, Fit *const *fits, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        fits[i]->has_ended = true;
    if (count > 0 && run->watcher.notice)
        run->watcher.notice(run->watcher.context);
}

/* Takes off the list the admitted fits, if any, and those that are no longer wanted. */
static void shorten_list(Run *run, const Admission *admitted)
{
    int32_t kept = 0;

    for (int32_t i = 0, next = 0; i < run->waiting_count; i++)
        if (admitted && next < admitted->shape.fit_count && run->waiting[i] == admitted->fits[next])
            next++;
        else if (run->waiting[i]->round_limit == 0)
            run->waiting[i]->has_ended = true;
        else
            run->waiting[kept++] = run->waiting[i];
    run->waiting_count = kept;
}

static int32_t most_trees_at_once(const Dataset *data, const Fit *fit)
{
    const int64_t trees = LESSER(fit_trees_a_round(data, fit), MOST_TREES_AT_ONCE);

    if (data->group->count > 1)
        return 1;
    if (!data->group->backend->computes_on_host)
        return (int32_t)LESSER(trees, CEIL_DIV(GPU_LANE_CELLS, cells_of_data(data)));
    return cells_of_data(data) <= CPU_LANE_CELLS * trees
               ? (int32_t)LESSER(trees, data->job->header.execution.threads + 1)
               : 1;
}

static int32_t spell_rounds(const Dataset *data, const Fit *fit, const CohortShape *shape)
{
    const int64_t trees = fit_trees_a_round(data, fit);
    const int64_t steps = list_steps(shape).count * CEIL_DIV(trees, shape->trees_at_once);
    const int64_t log_bytes =
        shape->max_leaves * (2 * trees * (int64_t)sizeof(GrownNode) +
                             data->model->output_count * (int64_t)sizeof(float));
    const int64_t by_work =
        LESSER(SPELL_CELLS / (cells_of_data(data) * trees), SPELL_STEPS / steps);

    if (data->group->backend->computes_on_host)
        return 1;
    return (int32_t)GREATER(LESSER(LESSER(by_work, SPELL_LOG_BYTES / log_bytes), MOST_SPELL_ROUNDS),
                            1);
}

/* The first waiting fit alone, with as many trees at once as `room` allows. */
static Admission admit_first(const Run *run, const Dataset *data, int64_t room)
{
    Fit *fit = run->waiting[0];
    Admission admission = {{fit}, fit_shape(data, fit)};
    CohortShape *shape = &admission.shape;

    shape->trees_at_once = most_trees_at_once(data, fit);
    shape->spell_rounds = spell_rounds(data, fit, shape);
    while (cohort_bytes(data, shape) > room && shape->trees_at_once > 1)
        shape->trees_at_once = CEIL_DIV(shape->trees_at_once, 2);
    if (cohort_bytes(data, shape) > room)
        shape->spell_rounds = 1;

    /* DART takes one round at a time, and needs a second's room in the log for a dropped tree. */
    if (uses_dart(&fit->parameters)) {
        shape->spell_rounds = 2;
        shape->logs_spell = true;
    }
    return admission;
}

/* Adds the waiting fits that can share the first one's launches. */
static void admit_alike(const Run *run, const Dataset *data, int64_t room, int32_t most,
                        Admission *admission)
{
    const int64_t lane_cells = cells_of_data(data) * admission->shape.trees_at_once;

    most = (int32_t)LESSER(LESSER(most, MOST_COHORT_FITS), GPU_LANE_CELLS / lane_cells);
    if (data->group->count > 1 || uses_dart(&admission->fits[0]->parameters))
        return;
    for (int32_t i = 1; i < run->waiting_count && admission->shape.fit_count < most; i++) {
        const CohortShape own = fit_shape(data, run->waiting[i]);
        CohortShape joint = admission->shape;

        joint.fit_count++;
        joint.has_sides |= own.has_sides;
        joint.logs_spell |= own.logs_spell;
        if (own.grower == joint.grower && own.max_depth == joint.max_depth &&
            own.max_leaves == joint.max_leaves &&
            own.has_vector_leaves == joint.has_vector_leaves &&
            !uses_dart(&run->waiting[i]->parameters) && cohort_bytes(data, &joint) <= room) {
            admission->fits[admission->shape.fit_count] = run->waiting[i];
            admission->shape = joint;
        }
    }
}

/* False if no fit is waiting, or if memory has no room for one beside those that run. */
static bool take_cpu_fit(Run *run, Admission *admission, int64_t *bytes)
{
    const Dataset *data = run->scheduler->data;

    shorten_list(run, NULL);
    if (run->waiting_count == 0)
        return false;
    *admission = admit_first(run, data, run->room);

    /* Every shard has about as much as the first. */
    const int64_t needed = cohort_bytes(data, &admission->shape) * data->group->count;
    if (run->running > 0 && needed > run->room)
        return false;
    *bytes = needed;
    run->room -= needed;
    run->running++;
    shorten_list(run, admission);
    return true;
}

static void lead_cpu_fits(void *context)
{
    Run *run = context;
    Admission admission;
    int64_t bytes = 0;
    Fit *ended = NULL;

    for (bool has_fit;;) {
#pragma omp critical(scheduler)
        {
            if (ended) {
                run->room += bytes;
                run->running--;
                note_endings(run, &ended, 1);
            }
            has_fit = take_cpu_fit(run, &admission, &bytes);
        }
        if (!has_fit)
            return;

        Cohort *cohort = cohort_create(run->scheduler->data, admission.fits, &admission.shape);
        do
            cohort_advance(cohort);
        while (cohort_collect(cohort, run->scheduler->progress, &ended) == 0);
        cohort_destroy(cohort);
    }
}

/* The cohorts on one card, or on all the shards. */
typedef struct Site {
    const Dataset *data;
    Cohort *cohorts[MOST_GPU_COHORTS];
    int32_t count;
} Site;

static int64_t least_room(const DeviceGroup *group)
{
    int64_t room = INT64_MAX;

    for (int32_t rank = 0; rank < group->count; rank++)
        room = LESSER(room, group->backend->available(group->shards[rank].device));
    return room;
}

/* Only a cohort that runs alone may push bins out to the host, since others would lose them. */
static bool start_gpu_cohort(Run *run, Site *site, int32_t most_fits)
{
    const Dataset *data = site->data;
    const bool is_filled = data->group->count > 1 || cells_of_data(data) >= GPU_LANE_CELLS;

    shorten_list(run, NULL);
    if (run->waiting_count == 0 || site->count == (is_filled ? 1 : MOST_GPU_COHORTS))
        return false;

    const int64_t room = least_room(data->group);
    Admission admission = admit_first(run, data, room);
    if (site->count > 0 && cohort_bytes(data, &admission.shape) > room)
        return false;
    admit_alike(run, data, room, most_fits, &admission);
    shorten_list(run, &admission);
    site->cohorts[site->count] = cohort_create(data, admission.fits, &admission.shape);
    cohort_advance(site->cohorts[site->count++]);
    return true;
}

static void visit_site(Run *run, Site *site)
{
    int32_t kept = 0;

    for (int32_t i = 0; i < site->count; i++) {
        Cohort *cohort = site->cohorts[i];
        Fit *ended[MOST_COHORT_FITS];

        note_endings(run, ended, cohort_collect(cohort, run->scheduler->progress, ended));
        if (cohort_is_running(cohort))
            cohort_advance(site->cohorts[kept++] = cohort);
        else
            cohort_destroy(cohort);
    }
    site->count = kept;
}

/* Whether the cards each have all the rows, and so take fits of their own. */
static bool deals_fits(const Run *run)
{
    Scheduler *scheduler = run->scheduler;
    const Dataset *data = scheduler->data;
    const int32_t cards = data->group->count;
    int64_t bytes = 0;

    if (cards == 1 || run->waiting_count < (cells_of_data(data) < SHARDED_CELLS ? 2 : cards))
        return false;
    for (int32_t i = 0; i < run->waiting_count; i++) {
        const CohortShape shape = fit_shape(data, run->waiting[i]);
        bytes = GREATER(bytes, cohort_bytes(data, &shape));
    }

    /* A fit's memory on a shard is at least its share of what it takes with all the rows. */
    bytes *= CEIL_DIV(data->rows, GREATER(data->group->shards[0].data.rows, 1));
    if (!scheduler->replicas && replica_bytes(data) + bytes <= least_room(data->group) / 2)
        scheduler->replicas = replicas_create(data, run->waiting[0]->parameters.ndcg_at);
    return scheduler->replicas && bytes <= least_room(data->group);
}

static void run_on_gpus(Run *run)
{
    const Dataset *data = run->scheduler->data;
    const bool deals = deals_fits(run);
    const int32_t site_count = deals ? data->group->count : 1;
    const int32_t most_fits = CEIL_DIV(run->waiting_count, site_count);
    Site sites[MAX_SHARDS] = {{.data = data}};

    for (int32_t i = 0; deals && i < site_count; i++)
        sites[i].data = replica_of(run->scheduler->replicas, i);
    for (bool is_busy = true; is_busy;) {
        for (bool started = true; started;) {
            started = false;
            for (int32_t i = 0; i < site_count; i++)
                started |= start_gpu_cohort(run, &sites[i], most_fits);
        }
        is_busy = run->waiting_count > 0;
        for (int32_t i = 0; i < site_count; i++) {
            visit_site(run, &sites[i]);
            is_busy |= sites[i].count > 0;
        }
    }
}

void scheduler_run(Scheduler *scheduler, Fit *const *fits, int32_t count, FitWatcher watcher)
{
    const int64_t scratch = omp_get_max_threads() * THREAD_SCRATCH_BYTES;

    /* The other half is left for what is not counted, such as statistics and finished trees. */
    Run run = {.scheduler = scheduler,
               .watcher = watcher,
               .waiting = memcpy(ALLOCATE(Fit *, count), fits, (size_t)count * sizeof *fits),
               .waiting_count = count,
               .room = (memory_available() - scratch) / 2};

    if (scheduler->data->group->backend->computes_on_host)
        thread_pool_drive(lead_cpu_fits, &run);
    else
        run_on_gpus(&run);
    memory_release((void *)run.waiting);
}

void fit_run_alone(const Dataset *data, Fit *fit)
{
    Progress unseen = {0};
    Scheduler scheduler = {.data = data, .progress = &unseen};

    scheduler_run(&scheduler, &fit, 1, (FitWatcher){0});
}
