/*
 * The CPU's threads during boosting, where thousands of short loops follow each other.
 *
 * Each thread *leads* fits for as long as there are any to take. One that has none helps a leader
 * with its loops, so the threads go from a fit each to all on the last one.
 *
 * An OpenMP loop ends at a barrier that every thread must reach, so on a busy server each loop
 * would wait for the scheduler to get round to the slowest. Here threads claim parts as they come,
 * and a loop is over when its parts are: a thread that is not running holds no one up.
 */
#ifndef BONSAI_ENGINE_SUPPORT_THREAD_POOL_H
#define BONSAI_ENGINE_SUPPORT_THREAD_POOL_H

#include <stdint.h>

#define MOST_PARTS 256

/* Calls `lead` on each of OpenMP's threads, or on just this one if it is already among several. */
void thread_pool_drive(void (*lead)(void *context), void *context);

/* How many threads would share a loop that this one began now. Inside a loop it is 1. */
int32_t thread_pool_size(void);

/* How many parts suit `work`, counted in steps of about a nanosecond. */
int32_t thread_pool_parts(int64_t work);

typedef struct Span {
    int32_t part;
    int32_t first;
    int32_t end;
} Span;

/*
 * Cuts `items` into equal spans, calls `work` for each, and returns when all are done. A thread
 * tends to get the same part of one loop after another, and so to find its data in its own cache.
 */
void thread_pool_run(int32_t items, int32_t parts, void (*work)(void *context, Span span),
                     void *context);

/* This thread's own room, with unknown contents, until it next asks or thread_pool_drive ends. */
void *thread_scratch(int64_t bytes);

#endif
