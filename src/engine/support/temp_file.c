#include "engine/support/temp_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "math/portable.h"

/* Of all the open files, since the limit is the job's. */
static _Atomic int64_t total_bytes;

static _Noreturn void fail_to(const char *verb, const TempFile *file)
{
    fail(errno == ENOSPC || errno == EDQUOT ? FAILURE_DISK_FULL : FAILURE_FILE,
         "The rows do not fit in memory. Raise bonsai.max_host_memory, or name a disk with room "
         "in temp_tablespaces.",
         "could not %s a temporary file of %" PRId64 " MB in \"%s\": %s", verb,
         CEIL_DIV(file->bytes, MEGABYTE), file->space->folder, strerror(errno));
}

/*
 * PostgreSQL removes files with this prefix when it starts, should one be left before the unlink.
 */
static void create(TempFile *file)
{
    char path[sizeof file->space->folder + 32];

    snprintf(path, sizeof path, "%s/pgsql_tmp_bonsai.XXXXXX", file->space->folder);
    if (mkdir(file->space->folder, S_IRWXU | S_IRGRP | S_IXGRP) != 0 && errno != EEXIST)
        fail_to("create", file);
    file->fd = mkstemp(path);
    if (file->fd < 0 || unlink(path) != 0)
        fail_to("create", file);
}

bool temp_file_may_grow(const TempFile *file, int64_t bytes)
{
    return bytes <= file->space->limit - total_bytes;
}

int64_t temp_file_append(TempFile *file, const void *from, int64_t bytes)
{
    const int64_t offset = file->bytes;

    if (!temp_file_may_grow(file, bytes))
        fail(FAILURE_TEMP_LIMIT,
             "Raise bonsai.max_host_memory or temp_file_limit, or train on fewer rows or columns.",
             "beyond its %" PRId64 " MB of host memory, training needs at least %" PRId64
             " MB of temporary files, and temp_file_limit allows %" PRId64 " MB",
             memory_limit() / MEGABYTE, CEIL_DIV(total_bytes + bytes, MEGABYTE),
             file->space->limit / MEGABYTE);
    file->bytes += bytes;
    total_bytes += bytes;
    if (file->fd < 0)
        create(file);

    for (int64_t done = 0; done < bytes;) {
        const ssize_t written =
            pwrite(file->fd, (const char *)from + done, (size_t)(bytes - done), offset + done);
        if (written == 0)
            errno = ENOSPC;
        if (written <= 0 && errno != EINTR)
            fail_to("write", file);
        done += GREATER(written, 0);
    }
    return offset;
}

void temp_file_read(const TempFile *file, int64_t offset, void *to, int64_t bytes)
{
    for (int64_t done = 0; done < bytes;) {
        const ssize_t got =
            pread(file->fd, (char *)to + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            errno = EIO;
        if (got <= 0 && errno != EINTR)
            fail_to("read", file);
        done += GREATER(got, 0);
    }
}

void temp_file_close(TempFile *file)
{
    if (file->fd < 0 || file->bytes == 0)
        return;
    close(file->fd);
    total_bytes -= file->bytes;
    file->fd = -1;
}
