/* Host memory, counted against the job's limit so that the kernel's OOM killer is never needed. */
#ifndef BONSAI_ENGINE_SUPPORT_MEMORY_H
#define BONSAI_ENGINE_SUPPORT_MEMORY_H

#include <stdint.h>

#define MEGABYTE (INT64_C(1) << 20)

/* What the machine and this process's control groups have available, by `root`/proc and /sys. */
int64_t memory_room(const char *root);

/* 0 means most of the room that there is. */
void memory_set_limit(int64_t bytes);

/* Lowers the limit, if need be, so that it leaves this much of the room to a GPU that shares it. */
void memory_set_aside(int64_t bytes);

int64_t memory_limit(void);
int64_t memory_available(void);
int64_t memory_peak(void);

/* Zeroed and aligned to a cache line. Fails the job rather than return NULL. */
void *memory_allocate(int64_t count, int64_t size);

/* The same, with its page faults taken by all threads, for a block that one thread will fill. */
void *memory_allocate_touched(int64_t count, int64_t size);

/* The same, on pages that no other block shares, as pinning needs. */
void *memory_allocate_pages(int64_t bytes);

void memory_release(void *memory);

/* Makes room for `count` items, keeping those that are there. */
void *memory_reserve(void *memory, int64_t count, int64_t size);

#define ALLOCATE(type, count) ((type *)memory_allocate((count), sizeof(type)))
#define RESERVE(array, count) ((array) = memory_reserve((array), (count), sizeof *(array)))

#endif
