/* The room that the engine finds, on machines and in containers of which only the files exist. */
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../model/tap.h"
#include "engine/support/memory.h"

#define MOST_FILES 5
#define V1 "sys/fs/cgroup/memory/"
#define V2 "sys/fs/cgroup/"

typedef struct File {
    const char *path;
    const char *text;
} File;

static const File machine = {"proc/meminfo", "MemTotal: 90 kB\nMemAvailable:   80 kB\n"};

static const struct {
    const char *description;
    int64_t room;
    File files[MOST_FILES];
} cases[] = {
    {"without control groups, what the machine has available", 81920, {{NULL, NULL}}},
    {"version 2: the limit, less what is not file cache",
     6700,
     {{"proc/self/cgroup", "0::/a/b\n"},
      {V2 "a/b/memory.max", "max\n"},
      {V2 "a/memory.max", "9000\n"},
      {V2 "a/memory.stat", "anon 2000\nfile 5000\nshmem 300\nanon_thp 7\n"}}},
    {"version 1: the tightest of the group and those above it",
     5600,
     {{"proc/self/cgroup", "5:cpu:/x\n4:blkio,memory:/a/b\n0::/\n"},
      {V1 "a/b/memory.limit_in_bytes", "8000\n"},
      {V1 "a/memory.limit_in_bytes", "9000\n"},
      {V1 "a/memory.stat", "rss 1\ntotal_cache 5000\ntotal_rss 3000\ntotal_shmem 400\n"},
      {V1 "x/memory.limit_in_bytes", "10\n"}}},
    {"version 1 in a container, whose own group is mounted as the top",
     7000,
     {{"proc/self/cgroup", "4:memory:/docker/f00\n"}, {V1 "memory.limit_in_bytes", "7000\n"}}},
    {"version 1 without a limit",
     81920,
     {{"proc/self/cgroup", "4:memory:/\n"}, {V1 "memory.limit_in_bytes", "9223372036854771712\n"}}},
    {"a group over its limit has no room",
     0,
     {{V2 "memory.max", "100\n"}, {V2 "memory.stat", "anon 200\n"}}},
};

static void write_file(const char *root, File file)
{
    char path[256];

    snprintf(path, sizeof path, "%s/%s", root, file.path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }

    FILE *stream = fopen(path, "w");
    if (!stream || fputs(file.text, stream) < 0 || fclose(stream) != 0)
        abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

int main(void)
{
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char root[] = "/tmp/bonsai-memory.XXXXXX";

        if (!mkdtemp(root))
            abort();
        write_file(root, machine);
        for (int file = 0; file < MOST_FILES && cases[i].files[file].path; file++)
            write_file(root, cases[i].files[file]);
        check(memory_room(root) == cases[i].room, cases[i].description);
        nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    return done_testing();
}
