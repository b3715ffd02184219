/*
 * Chooses between the CPU and the GPUs, from the planner's estimate of the job's size. A cell is
 * one feature of one row. The choice affects only speed and memory, never the model, so rough
 * constants serve.
 *
 * There are two steps, because listing the GPUs starts CUDA and takes longer than a small job does.
 * wants_gpu decides from the size alone whether to look at all. choose_gpus then ranks the allowed
 * cards, shortest queue first, and takes them until the job fits and one more would not make it
 * faster.
 */
#include "postgres.h"

#include <math.h>

#include "commands/tablespace.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "common/settings.h"
#include "launcher/devices.h"
#include "launcher/engine_error.h"
#include "launcher/gpu_set.h"
#include "launcher/progress_view.h"
#include "launcher/queue.h"

/* Starting CUDA takes about a second in all, so what the CPU does in that time stays there. */
#define CPU_CELL_ROUNDS_PER_SECOND 1e9 /* on each thread */
#define ASSUMED_ROUNDS 2000

/*
 * With fewer cells than this on each card, summing histograms across cards takes as long as the
 * extra card saves.
 */
#define CELLS_WORTH_A_GPU 0x1p31

/* Bins are kept twice, by row and by column. */
#define BIN_BYTES_PER_CELL 2

/* The CUDA context, gradients and histograms need the rest. */
#define USABLE_SHARE_OF_CARD 0.9

JobSize job_size(double rows, double fields, double row_bytes, int32 rounds)
{
    const double cells = rows * fields;
    return (JobSize){cells, rows * row_bytes + BIN_BYTES_PER_CELL * cells, rounds};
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
    const double rounds = size.rounds != UNSET ? size.rounds : ASSUMED_ROUNDS;

    if (choice != DEVICE_AUTO)
        return choice == DEVICE_CUDA;
    return settings_for_training()->allowed_gpus != 0 &&
           size.cells * rounds > CPU_CELL_ROUNDS_PER_SECOND * on_cpu->threads;
}

static bool is_allowed(const DeviceInfo *device)
{
    return (settings_for_training()->allowed_gpus >> device->id & 1) != 0;
}

static const char *device_name(const DeviceInfo *device)
{
    return engine_text(device->name, sizeof(device->name));
}

static void refuse_devices(int code, const char *message, DeviceList present)
{
    StringInfoData list;

    initStringInfo(&list);
    for (int i = 0; i < present.count; i++)
        appendStringInfo(&list, "%s%d (%s%s)", i > 0 ? ", " : "", present.devices[i].id,
                         device_name(&present.devices[i]),
                         is_allowed(&present.devices[i]) ? "" : ", not in bonsai.allowed_devices");
    ereport(ERROR, (errcode(code), errmsg("%s", message),
                    present.count > 0
                        ? errdetail("The devices are: %s.", list.data)
                        : errdetail("There are no devices: the server has no NVIDIA GPU or driver, "
                                    "or bonsai was built without CUDA."),
                    errhint("Choose among the rows of bonsai_devices(), or train with "
                            "{\"device\": \"cpu\"}.")));
}

static void check_device_id(int id, DeviceList present)
{
    for (int i = 0; i < present.count; i++) {
        if (present.devices[i].id != id)
            continue;
        if (is_allowed(&present.devices[i]))
            return;
        refuse_devices(ERRCODE_INSUFFICIENT_PRIVILEGE,
                       psprintf("training is not allowed on GPU %d", id), present);
    }
    refuse_devices(ERRCODE_INVALID_PARAMETER_VALUE, psprintf("GPU %d does not exist", id), present);
}

static void use_named_gpus(Execution *execution, const List *ids, DeviceList present)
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
    int queue_length;
    double capacity;
} Candidate;

static int compare_candidates(const void *a, const void *b)
{
    const Candidate *first = a;
    const Candidate *second = b;

    if (first->queue_length != second->queue_length)
        return first->queue_length - second->queue_length;
    if (first->capacity != second->capacity)
        return first->capacity > second->capacity ? -1 : 1;
    return first->id - second->id;
}

/* The allowed GPUs, best first. */
static int rank_candidates(DeviceList present, int64 memory_limit, Candidate *candidates)
{
    int count = 0;

    for (int i = 0; i < present.count; i++) {
        const DeviceInfo *device = &present.devices[i];
        const int64 memory =
            memory_limit > 0 ? Min(memory_limit, device->memory_total) : device->memory_total;
        if (is_allowed(device))
            candidates[count++] = (Candidate){device->id, gpu_queue_length(device->id),
                                              USABLE_SHARE_OF_CARD * (double)memory};
    }
    qsort(candidates, count, sizeof(Candidate), compare_candidates);
    return count;
}

void choose_gpus(Execution *execution, const DeviceRequest *request, DeviceList present,
                 JobSize size)
{
    Candidate candidates[MAX_DEVICES];
    double capacity = 0;
    int taken = 0;

    if (request->has_device_ids) {
        use_named_gpus(execution, request->device_ids, present);
        return;
    }

    const int count = rank_candidates(present, execution->device_memory_limit, candidates);
    if (count == 0 && device_choice(request) == DEVICE_CUDA)
        refuse_devices(ERRCODE_INVALID_PARAMETER_VALUE, "there is no GPU to train on", present);

    /* A card that is needed for its memory is worth waiting for. One for speed must be free. */
    for (; taken < count; taken++) {
        const bool adds_speed =
            candidates[taken].queue_length == 0 && size.cells >= CELLS_WORTH_A_GPU * (taken + 1);
        if (capacity >= size.device_bytes && !adds_speed)
            break;
        execution->device_ids[taken] = candidates[taken].id;
        capacity += candidates[taken].capacity;
    }
    execution->on_gpu = taken > 0;
    execution->shard_count = Max(taken, 1);
}

static void show_devices(DeviceList present, ReturnSetInfo *result)
{
    for (int i = 0; i < present.count; i++) {
        const DeviceInfo *device = &present.devices[i];
        Datum values[] = {Int32GetDatum(device->id), CStringGetTextDatum(device_name(device)),
                          Int64GetDatum(device->memory_total), Int64GetDatum(device->memory_free),
                          gpu_set_to_array(device->peers & settings_for_training()->allowed_gpus)};
        bool nulls[] = {false, false, false, device->memory_free < 0, false};

        if (is_allowed(device))
            tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
}

PG_FUNCTION_INFO_V1(bonsai_devices);
Datum bonsai_devices(PG_FUNCTION_ARGS)
{
    EngineLink *engine = palloc0(sizeof(EngineLink));

    InitMaterializedSRF(fcinfo, 0);
    PG_TRY();
    {
        engine_start(engine, 1, NO_PROGRESS_SLOT);
        show_devices(engine_list_devices(engine, true), (ReturnSetInfo *)fcinfo->resultinfo);
    }
    PG_FINALLY();
    {
        engine_stop(engine);
    }
    PG_END_TRY();
    return (Datum)0;
}
