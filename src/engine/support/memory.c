#include "engine/support/memory.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine/support/log.h"
#include "engine/support/threads.h"

#define HEADER_BYTES 64
#define GROUP_BYTES 512
#define PATH_BYTES 1024

typedef struct Header {
    int64_t bytes;
    bool mapped;
} Header;

/* Larger blocks are mapped, to get huge pages; AddressSanitizer only watches the heap. */
#ifdef __SANITIZE_ADDRESS__
#define MAPPED_BYTES INT64_MAX
#else
#define MAPPED_BYTES (4 * MEGABYTE)
#endif

static int64_t limit = INT64_MAX;
static _Atomic int64_t used;
static _Atomic int64_t peak;

/* The number after `key` at the start of a line of the file, or -1. */
static int64_t read_figure(const char *path, const char *key)
{
    FILE *file = fopen(path, "re");
    char line[256];
    int64_t figure = -1;

    while (file && figure < 0 && fgets(line, sizeof line, file)) {
        char *end = line + strlen(key);
        if (strncmp(line, key, strlen(key)) == 0) {
            const int64_t number = strtoll(line + strlen(key), &end, 10);
            figure = end > line + strlen(key) ? number : -1;
        }
    }
    if (file)
        fclose(file);
    return figure;
}

/* Where a version of control groups keeps its figures on memory. */
typedef struct Hierarchy {
    const char *controller; /* as /proc/self/cgroup lists it */
    const char *mount;
    const char *limit_file;
    const char *private_key; /* in memory.stat */
    const char *shared_key;
} Hierarchy;

static const Hierarchy hierarchies[] = {
    {"", "/sys/fs/cgroup", "memory.max", "anon ", "shmem "},
    {"memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ", "total_shmem "},
};

static int64_t figure_in(const char *folder, const char *file, const char *key)
{
    char path[2 * PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    return read_figure(path, key);
}

/* Each line is "number:controller,...:group". Leaves "" if none has the controller. */
static void find_group(const char *root, const char *controller, char group[GROUP_BYTES])
{
    char line[PATH_BYTES];
    char wanted[32];

    snprintf(wanted, sizeof wanted, ",%s,", controller);
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");

    group[0] = '\0';
    while (file && fgets(line, sizeof line, file)) {
        char *list = strchr(line, ':');
        char *path = list ? strchr(list + 1, ':') : NULL;
        if (!path)
            continue;

        *list = *path++ = ',';
        if (memmem(list, (size_t)(path - list), wanted, strlen(wanted)))
            snprintf(group, GROUP_BYTES, "%.*s", (int)strcspn(path, "\n"), path);
    }
    if (file)
        fclose(file);
}

/*
 * The least room under the limits of this process's control group and of those above it. A
 * container may have its own group mounted as the top, whatever path it is told.
 */
static int64_t group_room(const char *root, const Hierarchy *hierarchy)
{
    char group[GROUP_BYTES];
    int64_t room = INT64_MAX;

    find_group(root, hierarchy->controller, group);
    for (;;) {
        char folder[PATH_BYTES];
        snprintf(folder, sizeof folder, "%s%s%s", root, hierarchy->mount, group);

        const int64_t most = figure_in(folder, hierarchy->limit_file, "");
        if (most >= 0) {
            /* The rest of the group's memory is file cache, which the kernel gives back. */
            const int64_t own = figure_in(folder, "memory.stat", hierarchy->private_key);
            const int64_t shared = figure_in(folder, "memory.stat", hierarchy->shared_key);
            room = LESSER(room, most - GREATER(own, 0) - GREATER(shared, 0));
        }
        char *last = strrchr(group, '/');
        if (!last)
            return GREATER(room, 0);
        *last = '\0';
    }
}

int64_t memory_room(const char *root)
{
    const int64_t kilobytes = figure_in(root, "proc/meminfo", "MemAvailable:");
    int64_t room = kilobytes < 0 ? INT64_MAX : kilobytes * 1024;

    for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++) {
        const int64_t group = group_room(root, &hierarchies[i]);
        room = LESSER(room, group);
    }
    return room;
}

static int64_t most_of(int64_t room)
{
    return room / 10 * 8;
}

void memory_set_limit(int64_t bytes)
{
    limit = bytes > 0 ? bytes : most_of(memory_room(""));
}

void memory_set_aside(int64_t bytes)
{
    const int64_t left = most_of(memory_room("") - bytes);

    limit = LESSER(limit, left);
}

int64_t memory_limit(void)
{
    return limit;
}

int64_t memory_available(void)
{
    return limit - used;
}

int64_t memory_peak(void)
{
    return peak;
}

static char *obtain(int64_t bytes, bool mapped)
{
    if (!mapped) {
        char *block = aligned_alloc(HEADER_BYTES, (size_t)bytes);
        return block ? memset(block, 0, (size_t)bytes) : NULL;
    }

    char *block =
        mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    madvise(block, (size_t)bytes, MADV_HUGEPAGE);
    return block;
}

static void *allocate(int64_t wanted, bool mapped)
{
    const int64_t bytes = ROUND_UP(wanted, HEADER_BYTES) + HEADER_BYTES;
    const int64_t needed = atomic_fetch_add(&used, bytes) + bytes;

    if (needed > limit)
        fail(FAILURE_MEMORY,
             "Train on fewer rows or columns, grow smaller trees, or raise bonsai.max_host_memory.",
             "training needs at least %" PRId64 " MB of host memory, and %" PRId64 " MB is allowed",
             CEIL_DIV(needed, MEGABYTE), limit / MEGABYTE);

    char *block = obtain(bytes, mapped);
    if (!block)
        fail(FAILURE_MEMORY, "Train on fewer rows or columns, or grow smaller trees.",
             "training needs at least %" PRId64 " MB of host memory, which the system refused",
             CEIL_DIV(needed, MEGABYTE));

    int64_t seen = peak;
    while (seen < needed && !atomic_compare_exchange_weak(&peak, &seen, needed))
        continue;
    *(Header *)block = (Header){bytes, mapped};
    return block + HEADER_BYTES;
}

void *memory_allocate(int64_t count, int64_t size)
{
    return allocate(count * size, count * size >= MAPPED_BYTES);
}

void *memory_allocate_touched(int64_t count, int64_t size)
{
    char *memory = memory_allocate(count, size);

#pragma omp parallel for num_threads(threads_for(count *size / 256))
    for (int64_t page = 0; page < count * size; page += 4096)
        memory[page] = 0;
    return memory;
}

void *memory_allocate_pages(int64_t bytes)
{
    return allocate(bytes, true);
}

static Header *header_of(void *memory)
{
    return (Header *)((char *)memory - HEADER_BYTES);
}

void memory_release(void *memory)
{
    if (!memory)
        return;

    Header *header = header_of(memory);
    used -= header->bytes;
    if (header->mapped)
        munmap(header, (size_t)header->bytes);
    else
        free(header);
}

void *memory_reserve(void *memory, int64_t count, int64_t size)
{
    const int64_t capacity = memory ? header_of(memory)->bytes - HEADER_BYTES : 0;
    if (memory && capacity >= count * size)
        return memory;

    void *larger = memory_allocate(GREATER(count * size, 2 * capacity), 1);
    if (memory)
        memcpy(larger, memory, (size_t)capacity);
    memory_release(memory);
    return larger;
}
