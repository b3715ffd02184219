#include "postgres.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "storage/fd.h"

#include "launcher/cores.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* The rest of the file's first line that starts with the prefix, or "". */
static char *read_line(const char *path, const char *prefix)
{
    FILE *file = AllocateFile(path, "r");
    char line[MAXPGPATH];
    char *found = NULL;

    while (file != NULL && found == NULL && fgets(line, sizeof(line), file) != NULL)
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            found = pchomp(line + strlen(prefix));
    if (file != NULL)
        FreeFile(file);
    return found != NULL ? found : pstrdup("");
}

/* Without a limit, the quota is "max" or -1. */
static double cores_of_quota(const char *quota, const char *period)
{
    const double cores = strtod(quota, NULL) / strtod(period, NULL);
    return cores > 0 ? cores : INFINITY;
}

static double cgroup_cores(void)
{
    /* Version 1, as a container sees it. */
    double cores = cores_of_quota(read_line(CGROUP_ROOT "/cpu/cpu.cfs_quota_us", ""),
                                  read_line(CGROUP_ROOT "/cpu/cpu.cfs_period_us", ""));

    /* Version 2, where any ancestor may set the limit. */
    char *group = read_line("/proc/self/cgroup", "0::");
    for (;;) {
        const char *limit = read_line(psprintf(CGROUP_ROOT "%s/cpu.max", group), "");
        cores = fmin(cores, cores_of_quota(limit, limit + strcspn(limit, " ")));

        char *slash = strrchr(group, '/');
        if (slash == NULL)
            return cores;
        *slash = '\0';
    }
}

int usable_cores(void)
{
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);

    return (int)fmax(1, fmin((double)cores, ceil(cgroup_cores())));
}
