/*
 * Chooses between the CPU and the GPUs, from the planner's estimate of the job's size. A cell is
 * one feature of one row. The choice affects only speed and memory, never the model, so rough
 * constants serve.
 *
 * There are two steps, because listing the GPUs starts CUDA and takes longer than a small job does.
 * wants_gpu decides from the size alone whether to look at all. choose_gpus then ranks the allowed
 * cards, shortest queue first, and takes them until the job fits and one more would not make it
 * faster.
 *
 * Whether a card works, and how much of it is free, is known only once it has been tried, which is
 * slow too. So a card is taken to be empty until then. The caller locks the cards that were chosen,
 * tries them, and chooses again if they were not as hoped. Usually the first choice stands, and the
 * job goes on to use the context that the trial opened.
 */
#include "postgres.h"

#include <math.h>

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "common/settings.h"
#include "launcher/device_list.h"
#include "launcher/devices.h"
#include "launcher/gpu_set.h"
#include "launcher/queue.h"

/*
 * Rough times in seconds, from real tables on an H100 and its host. A GPU takes about as long over
 * a small table as over a tiny one. The CPU's time to tune grows with the root of a small table's
 * cells, since larger ones need fewer folds.
 */
#define CUDA_START_SECONDS 0.2
#define GPU_ROUND_SECONDS 2.5e-4
#define GPU_TUNING_SECONDS 0.35
#define CPU_CELL_ROUND_SECONDS 3e-9
#define CPU_TUNING_SECONDS 0.012
#define THREAD_EXPONENT 0.7

/* About those of effort "fast". */
#define HURRIED_ROUNDS 300

/*
 * With fewer cells than this on each card, summing histograms across cards takes as long as the
 * extra card saves.
 */
#define CELLS_WORTH_A_GPU 0x1p31

/* Bins are kept twice, by row and by column. */
#define BIN_BYTES_PER_CELL 2

/* The CUDA context, gradients and histograms need the rest. */
#define USABLE_SHARE_OF_CARD 0.9

/* What cannot be kept on the host instead: the kernels, histograms, and each row's scores. */
#define LEAST_BYTES 0x1p29
#define LEAST_BYTES_PER_FIELD 0x1p20
#define LEAST_BYTES_PER_ROW 64

JobSize job_size(double rows, double fields, double row_bytes, const Parameters *parameters)
{
    const double cells = rows * fields;

    return (JobSize){
        .cells = cells,
        .repeats = 1,
        .device_bytes = rows * row_bytes + BIN_BYTES_PER_CELL * cells,
        .least_device_bytes =
            LEAST_BYTES + fields * LEAST_BYTES_PER_FIELD + rows * LEAST_BYTES_PER_ROW,
        .rounds = parameters->n_estimators == UNSET && parameters->effort == EFFORT_FAST
                      ? HURRIED_ROUNDS
                      : parameters->n_estimators,
    };
}

static DeviceChoice device_choice(const DeviceRequest *request)
{
    const bool gpu = request->has_device_ids || request->device == DEVICE_CUDA;
    const bool cpu = request->shards != UNSET || request->device == DEVICE_CPU;

    if (gpu && cpu)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("the options ask for both the CPU and a GPU"),
                        errdetail("\"shards\" is for the CPU and \"device_ids\" for GPUs."),
                        errhint("Make \"device\", \"device_ids\" and \"shards\" agree. Two shards "
                                "on one GPU are \"device_ids\": [0, 0].")));
    if (gpu || cpu)
        return gpu ? DEVICE_CUDA : DEVICE_CPU;
    return request->device == UNSET ? settings_for_training()->default_device : DEVICE_AUTO;
}

/* Where a sort would put its files. Like a parallel worker, the engine has the limit to itself. */
static TempSpace temp_space(void)
{
    TempSpace space = {.limit = temp_file_limit < 0 ? INT64_MAX : (int64)temp_file_limit * 1024};
    char folder[MAXPGPATH];

    PrepareTempTablespaces();
    const Oid named = GetNextTempTableSpace();
    TempTablespacePath(folder, OidIsValid(named) ? named : MyDatabaseTableSpace);
    snprintf(space.folder, sizeof(space.folder), "%s/%s", DataDir, folder);
    return space;
}

Execution execution_on_cpu(const DeviceRequest *request, int cores)
{
    const Settings *settings = settings_for_training();
    const int threads = request->threads != UNSET ? request->threads : cores;

    return (Execution){
        .shard_count = request->shards != UNSET ? request->shards : 1,
        .reduce = request->reduce,
        .threads = Min(threads, settings->max_threads > 0 ? settings->max_threads : MAX_THREADS),
        .host_memory_limit = (int64)settings->max_host_megabytes << 20,
        .device_memory_limit = (int64)settings->max_gpu_megabytes << 20,
        .temp_space = temp_space(),
    };
}

bool wants_gpu(const DeviceRequest *request, const Execution *on_cpu, JobSize size)
{
    const DeviceChoice choice = device_choice(request);
    const bool tunes = size.rounds == UNSET;
    const double on_one_thread = tunes ? CPU_TUNING_SECONDS * sqrt(size.cells)
                                       : CPU_CELL_ROUND_SECONDS * size.cells * size.rounds;
    const double on_gpu =
        CUDA_START_SECONDS +
        size.repeats * (tunes ? GPU_TUNING_SECONDS : GPU_ROUND_SECONDS * size.rounds);

    if (choice != DEVICE_AUTO)
        return choice == DEVICE_CUDA;
    return settings_for_training()->allowed_gpus != 0 &&
           size.repeats * on_one_thread / pow(on_cpu->threads, THREAD_EXPONENT) > on_gpu;
}

static void refuse_devices(int code, const char *message, const DeviceList *present)
{
    ereport(ERROR,
            (errcode(code), errmsg("%s", message), errdetail("%s", describe_devices(present)),
             errhint("Choose among the rows of bonsai_devices(), or train with "
                     "{\"device\": \"cpu\"}.")));
}

static int error_code_for(const DeviceInfo *device)
{
    return device->state == DEVICE_NO_MEMORY ? ERRCODE_OUT_OF_MEMORY : ERRCODE_SYSTEM_ERROR;
}

static void check_device_id(int id, const DeviceList *present)
{
    if (id < 0 || id >= present->count)
        refuse_devices(ERRCODE_INVALID_PARAMETER_VALUE, psprintf("GPU %d does not exist", id),
                       present);
    if (!device_is_allowed(&present->devices[id]))
        refuse_devices(ERRCODE_INSUFFICIENT_PRIVILEGE,
                       psprintf("training is not allowed on GPU %d", id), present);
    if (device_has_problem(&present->devices[id]))
        refuse_devices(error_code_for(&present->devices[id]), psprintf("GPU %d cannot be used", id),
                       present);
}

static void use_named_gpus(Execution *execution, const List *ids, const DeviceList *present)
{
    if (ids == NIL)
        refuse_devices(ERRCODE_INVALID_PARAMETER_VALUE, "option \"device_ids\" names no GPU",
                       present);
    execution->on_gpu = true;
    execution->shard_count = list_length(ids);
    Assert(execution->shard_count <= (int)lengthof(execution->device_ids));
    for (int shard = 0; shard < execution->shard_count; shard++) {
        execution->device_ids[shard] = list_nth_int(ids, shard);
        check_device_id(execution->device_ids[shard], present);
    }
}

typedef struct Candidate {
    int id;
    bool crowded; /* other programs have left too little of it */
    bool held;    /* by this job */
    int queue_length;
    double capacity;
    double room; /* the capacity, were there no bonsai.max_gpu_memory */
} Candidate;

static int compare_candidates(const void *a, const void *b)
{
    const Candidate *first = a;
    const Candidate *second = b;

    if (first->crowded != second->crowded)
        return first->crowded - second->crowded;
    if (first->queue_length != second->queue_length)
        return first->queue_length - second->queue_length;
    if (first->room != second->room)
        return first->room > second->room ? -1 : 1;
    if (first->held != second->held)
        return second->held - first->held;
    return first->id - second->id;
}

static Candidate candidate_of(const DeviceInfo *device, int64 memory_limit, JobSize size, bool held)
{
    const double total = (double)device->memory_total;
    const double free = device->state == DEVICE_UNTRIED ? total : (double)device->memory_free;

    /* A card with only our context on it equals an untried one, which then need not be tried. */
    const double room = Min(free, USABLE_SHARE_OF_CARD * total);

    return (Candidate){
        .id = device->id,
        .crowded = free < Min(size.least_device_bytes, total / 2),
        .held = held,
        .queue_length = held ? 0 : gpu_queue_length(device->id),
        .capacity =
            memory_limit > 0 ? Min(room, USABLE_SHARE_OF_CARD * (double)memory_limit) : room,
        .room = room,
    };
}

/* The GPUs that are allowed and not known to fail, best first. */
static int rank_candidates(const DeviceList *present, int64 memory_limit, JobSize size, uint64 held,
                           Candidate *candidates)
{
    int count = 0;

    for (int id = 0; id < present->count; id++) {
        const DeviceInfo *device = &present->devices[id];

        if (device_is_allowed(device) && !device_has_problem(device))
            candidates[count++] = candidate_of(device, memory_limit, size, (held >> id & 1) != 0);
    }
    qsort(candidates, count, sizeof(Candidate), compare_candidates);
    return count;
}

static void refuse_for_want_of_gpus(const DeviceList *present)
{
    int code = ERRCODE_INVALID_PARAMETER_VALUE;

    for (int id = 0; id < present->count; id++)
        if (device_is_allowed(&present->devices[id]))
            code = error_code_for(&present->devices[id]);
    refuse_devices(code, "there is no GPU to train on", present);
}

void choose_gpus(Execution *execution, const DeviceRequest *request, const DeviceList *present,
                 JobSize size, uint64 held)
{
    const bool must_use_gpu = device_choice(request) == DEVICE_CUDA;
    Candidate candidates[MAX_DEVICES];
    double capacity = 0;
    int taken = 0;

    if (request->has_device_ids) {
        use_named_gpus(execution, request->device_ids, present);
        return;
    }

    const int count =
        rank_candidates(present, execution->device_memory_limit, size, held, candidates);
    if (count == 0 && must_use_gpu)
        refuse_for_want_of_gpus(present);

    /* A card that is needed for its memory is worth waiting for. One for speed must be free. */
    for (; taken < count; taken++) {
        const bool adds_speed =
            candidates[taken].queue_length == 0 && size.cells >= CELLS_WORTH_A_GPU * (taken + 1);
        if (taken > 0 && capacity >= size.device_bytes && !adds_speed)
            break;

        /* The job's size is only an estimate, so a crowded card is better than an error. */
        if (candidates[taken].crowded && (taken > 0 || !must_use_gpu))
            break;
        execution->device_ids[taken] = candidates[taken].id;
        capacity += candidates[taken].capacity;
    }
    execution->on_gpu = taken > 0;
    execution->shard_count = Max(taken, 1);
}

bool try_gpus(EngineLink *engine, uint64 gpus, DeviceList *present)
{
    DeviceList *now = engine_list_devices(engine, gpus);
    bool news = false;

    for (int id = 0; id < present->count; id++) {
        if (!(gpus >> id & 1))
            continue;

        /* An engine that was started after a wait may find the driver broken, or a card gone. */
        if (id >= now->count)
            refuse_devices(ERRCODE_SYSTEM_ERROR, psprintf("GPU %d is no longer there", id), now);
        news |= present->devices[id].state != now->devices[id].state;
        present->devices[id] = now->devices[id];
    }
    pfree(now);
    return news;
}

/* A server without a driver was never meant to have a GPU, and is not told so at every training. */
void explain_cpu_fallback(const DeviceList *present)
{
    if (present->has_driver)
        ereport(NOTICE, (errmsg("training on the CPU, since no GPU can take the job"),
                         errdetail("%s", describe_devices(present))));
}
