/* A file in PostgreSQL's temporary space. It has no name, so it cannot outlive the process. */
#ifndef BONSAI_ENGINE_SUPPORT_TEMP_FILE_H
#define BONSAI_ENGINE_SUPPORT_TEMP_FILE_H

#include "engine/protocol/job.h"

/* Created by the first append. */
typedef struct TempFile {
    const TempSpace *space;
    int fd;
    int64_t bytes;
} TempFile;

static inline TempFile temp_file_in(const TempSpace *space)
{
    return (TempFile){space, -1, 0};
}

bool temp_file_may_grow(const TempFile *file, int64_t bytes);

/* Returns where the bytes lie. */
int64_t temp_file_append(TempFile *file, const void *from, int64_t bytes);
void temp_file_read(const TempFile *file, int64_t offset, void *to, int64_t bytes);
void temp_file_close(TempFile *file);

#endif
