/*
 * Defines the bonsai.* settings.
 *
 * The limits are for superusers to set, but the library need not be preloaded. Until it is loaded,
 * PostgreSQL accepts any bonsai.* setting from anyone. It checks the privilege when the setting is
 * defined, and drops a value that fails.
 *
 * For a value from SET, that brings back the administrator's. But a value from the connection's
 * options has overwritten the administrator's, so dropping it leaves no limit at all.
 * settings_define notes when that happens, and settings_for_training then refuses to train in the
 * session.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"
#include "utils/guc_tables.h"

#include "common/settings.h"
#include "engine/protocol/device_info.h"
#include "engine/protocol/job.h"

#define ALLOWED_DEVICES "bonsai.allowed_devices"

bool batch_scoring = true;

static Settings settings;
static char *allowed_devices;
static const char *hidden_limit;

static const struct config_enum_entry device_choices[] = {
    {"auto", DEVICE_AUTO, false}, {"cpu", DEVICE_CPU, false}, {"cuda", DEVICE_CUDA, false},
    {"gpu", DEVICE_CUDA, true},   {NULL, 0, false},
};

static const struct {
    const char *name;
    const char *description;
    int *value;
    int maximum;
    int flags;
    int initial;
} limits[] = {
    {"bonsai.max_host_memory", "Sets the host memory that one training may use.",
     &settings.max_host_megabytes, INT_MAX, GUC_UNIT_MB, 0},
    {"bonsai.max_gpu_memory", "Sets the memory that one training may use on each GPU.",
     &settings.max_gpu_megabytes, INT_MAX, GUC_UNIT_MB, 0},
    {"bonsai.max_threads", "Sets the threads, and the scanning processes, of one training.",
     &settings.max_threads, MAX_THREADS, 0, 0},
    {"bonsai.max_jobs", "Sets the number of trainings that may run at once.", &settings.max_jobs,
     1024, 0, 0},
    {"bonsai.stall_timeout", "Sets how long a training waits for an engine that makes no progress.",
     &settings.stall_timeout_ms, INT_MAX, GUC_UNIT_MS, 60 * 60 * 1000},
};

static bool parse_gpu_set(const char *text, uint64 *gpus)
{
    *gpus = 0;
    if (pg_strcasecmp(text, "all") == 0)
        *gpus = ~UINT64CONST(0);
    if (*gpus != 0 || pg_strcasecmp(text, "none") == 0 || text[0] == '\0')
        return true;

    for (;;) {
        char *end;
        const long id = strtol(text, &end, 10);
        if (end == text || id < 0 || id >= MAX_DEVICES)
            return false;
        *gpus |= UINT64CONST(1) << id;
        end += strspn(end, " ");
        if (*end != ',')
            return *end == '\0';
        text = end + 1;
    }
}

static bool check_allowed_devices(char **value, void **extra, GucSource source)
{
    uint64 gpus;

    if (parse_gpu_set(*value, &gpus))
        return true;
    GUC_check_errhint("Give \"all\", \"none\", or GPU numbers such as \"0,2\".");
    return false;
}

static void assign_allowed_devices(const char *value, void *extra)
{
    parse_gpu_set(value, &settings.allowed_gpus);
}

static bool set_by_connection(const char *name)
{
#if PG_VERSION_NUM >= 160000
    const struct config_generic *setting = find_option(name, false, true, DEBUG5);
#else
    const struct config_generic *setting = NULL;
    for (int i = 0; i < GetNumConfigOptions(); i++)
        if (pg_strcasecmp(get_guc_variables()[i]->name, name) == 0)
            setting = get_guc_variables()[i];
#endif
    return setting != NULL && setting->reset_source == PGC_S_CLIENT;
}

void settings_define(void)
{
    DefineCustomEnumVariable(
        "bonsai.default_device", "Sets the device of a training whose options name none.", NULL,
        &settings.default_device, DEVICE_AUTO, device_choices, PGC_USERSET, 0, NULL, NULL, NULL);

    for (size_t i = 0; i < lengthof(limits); i++) {
        const bool attempted = set_by_connection(limits[i].name);
        DefineCustomIntVariable(limits[i].name, limits[i].description, "Zero means no limit.",
                                limits[i].value, limits[i].initial, 0, limits[i].maximum, PGC_SUSET,
                                limits[i].flags, NULL, NULL, NULL);
        if (attempted && !set_by_connection(limits[i].name))
            hidden_limit = limits[i].name;
    }

    const bool attempted = set_by_connection(ALLOWED_DEVICES);
    DefineCustomStringVariable(ALLOWED_DEVICES, "Lists the GPUs that training may use.", NULL,
                               &allowed_devices, "all", PGC_SUSET, GUC_LIST_INPUT,
                               check_allowed_devices, assign_allowed_devices, NULL);
    if (attempted && !set_by_connection(ALLOWED_DEVICES))
        hidden_limit = ALLOWED_DEVICES;
}

const Settings *settings_for_training(void)
{
    if (hidden_limit != NULL)
        ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                        errmsg("cannot train in a session whose connection options tried to set "
                               "\"%s\"",
                               hidden_limit),
                        errhint("Connect again without that option.")));
    return &settings;
}

void set_locally(const char *name, int value)
{
    set_config_option(name, psprintf("%d", value), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                      true, 0, false);
}
