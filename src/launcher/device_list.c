#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "common/settings.h"
#include "launcher/device_list.h"
#include "launcher/engine_error.h"
#include "launcher/engine_link.h"
#include "launcher/gpu_set.h"
#include "launcher/progress_view.h"
#include "launcher/queue.h"

#define TEXT_OF(array) engine_text(array, sizeof(array))

bool device_is_allowed(const DeviceInfo *device)
{
    return (settings_for_training()->allowed_gpus >> device->id & 1) != 0;
}

bool device_has_problem(const DeviceInfo *device)
{
    return device->state == DEVICE_NO_MEMORY || device->state == DEVICE_UNUSABLE;
}

static const char *remark_on(const DeviceInfo *device)
{
    if (!device_is_allowed(device))
        return ", not in bonsai.allowed_devices";
    if (device_has_problem(device))
        return psprintf(": %s", TEXT_OF(device->problem));
    if (device->state == DEVICE_USABLE)
        return psprintf(": %d of %d MB free", (int)(device->memory_free >> 20),
                        (int)(device->memory_total >> 20));
    return "";
}

char *describe_devices(const DeviceList *list)
{
    StringInfoData text;

    if (list->count == 0)
        return psprintf("There are no devices, since %s.", TEXT_OF(list->problem));
    initStringInfo(&text);
    for (int id = 0; id < list->count; id++)
        appendStringInfo(&text, "%s%d (%s%s)", id > 0 ? ", " : "The devices are: ", id,
                         TEXT_OF(list->devices[id].name), remark_on(&list->devices[id]));
    appendStringInfoChar(&text, '.');
    return text.data;
}

/* CUDA numbers only the devices that it shows, and shows a MIG instance in place of its card. */
static void explain_numbers(const DeviceList *list)
{
    bool renumbered = getenv("CUDA_VISIBLE_DEVICES") != NULL;
    StringInfoData places;

    initStringInfo(&places);
    for (int id = 0; id < list->count; id++) {
        const DeviceInfo *device = &list->devices[id];

        renumbered |= strstr(TEXT_OF(device->name), " MIG ") != NULL;
        if (device_is_allowed(device))
            appendStringInfo(&places, "%sGPU %d has bus id %s.", places.len > 0 ? " " : "", id,
                             TEXT_OF(device->pci_address));
    }
    if (renumbered && places.len > 0)
        ereport(NOTICE, (errmsg("under MIG or CUDA_VISIBLE_DEVICES, these ids may not be those of "
                                "nvidia-smi"),
                         errdetail("%s", places.data)));
}

static void show_device(const DeviceInfo *device, ReturnSetInfo *result)
{
    Datum values[] = {Int32GetDatum(device->id), CStringGetTextDatum(TEXT_OF(device->name)),
                      Int64GetDatum(device->memory_total), Int64GetDatum(device->memory_free),
                      gpu_set_to_array(device->peers & settings_for_training()->allowed_gpus)};
    bool nulls[lengthof(values)] = {false};

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    if (device_has_problem(device))
        ereport(NOTICE, (errmsg("GPU %d cannot be used: %s", device->id, TEXT_OF(device->problem)),
                         gpu_queue_length(device->id) > 0
                             ? errdetail("One of this server's trainings has it now.")
                             : 0));
}

static void show_devices(const DeviceList *list, ReturnSetInfo *result)
{
    if (list->count == 0)
        ereport(NOTICE, (errmsg("there is no GPU to train on, since %s", TEXT_OF(list->problem))));
    for (int id = 0; id < list->count; id++)
        if (device_is_allowed(&list->devices[id]))
            show_device(&list->devices[id], result);
    explain_numbers(list);
}

PG_FUNCTION_INFO_V1(bonsai_devices);
Datum bonsai_devices(PG_FUNCTION_ARGS)
{
    EngineLink *engine = palloc0(sizeof(EngineLink));

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    progress_await_leaving(settings_for_training()->allowed_gpus);
    PG_TRY();
    {
        engine_start(engine, 1, NO_PROGRESS_SLOT, 1);
        show_devices(engine_list_devices(engine, settings_for_training()->allowed_gpus),
                     (ReturnSetInfo *)fcinfo->resultinfo);
    }
    PG_FINALLY();
    {
        engine_stop(engine);
    }
    PG_END_TRY();
    return (Datum)0;
}
