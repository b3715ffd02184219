/*
 * The CPU's threads during boosting, where thousands of short loops follow each other.
 *
 * An OpenMP loop ends at a barrier that every thread must reach, so on a busy server each loop
 * would wait for the scheduler to get round to the slowest. Here threads claim parts as they come,
 * and a loop is over when its parts are: a thread that is not running holds no one up.
 */
#ifndef BONSAI_ENGINE_CPU_THREAD_POOL_H
#define BONSAI_ENGINE_CPU_THREAD_POOL_H

#include <stdint.h>

/* Calls `lead` on this thread, with OpenMP's other threads standing by for thread_pool_run. */
void thread_pool_drive(void (*lead)(void *context), void *context);

/* Threads are numbered from 0 to this. */
int32_t thread_pool_size(void);

/* How many parts suit `work`, counted in steps of about a nanosecond. */
int32_t thread_pool_parts(int64_t work);

typedef struct Span {
    int32_t part;
    int32_t thread;
    int32_t first;
    int32_t end;
} Span;

/* Cuts `items` into equal spans, calls `work` for each, and returns when all are done. */
void thread_pool_run(int32_t items, int32_t parts, void (*work)(void *context, Span span),
                     void *context);

#endif
