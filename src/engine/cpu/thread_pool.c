#include "engine/cpu/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/support/threads.h"

/* Enough work to be worth another core's attention. */
#define PART_WORK 16384
#define PARTS_A_THREAD 2

/* An idle thread spins, then gives way to other processes, and at last sleeps. */
#define SPINS 256
#define YIELDS 256

#define DISMISSED (-1)

static struct {
    /* Whoever takes one from `unclaimed` may read the rest: the loop cannot end without it. */
    _Alignas(64) _Atomic int32_t unclaimed;
    _Atomic int32_t sleepers;
    int32_t size;
    int32_t items;
    int32_t parts;
    void (*work)(void *context, Span span);
    void *context;

    _Alignas(64) _Atomic int32_t finished;
} pool = {.size = 1};

static void idle(int32_t turns)
{
    if (turns >= SPINS)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void announce(int32_t unclaimed)
{
    pool.unclaimed = unclaimed;
    if (pool.sleepers > 0)
        syscall(SYS_futex, &pool.unclaimed, FUTEX_WAKE_PRIVATE,
                unclaimed == DISMISSED ? INT32_MAX : unclaimed - 1, NULL, NULL, 0);
}

static Span span_of(int32_t items, int32_t part, int32_t parts, int32_t thread)
{
    return (Span){part, thread, (int32_t)part_start(items, part, parts),
                  (int32_t)part_start(items, part + 1, parts)};
}

/* Says whether there was any to do. */
static bool do_parts(int32_t thread)
{
    int32_t done = 0;

    for (int32_t left = pool.unclaimed; left > 0;)
        if (atomic_compare_exchange_weak(&pool.unclaimed, &left, left - 1)) {
            pool.work(pool.context, span_of(pool.items, pool.parts - left, pool.parts, thread));
            left = pool.unclaimed;
            done++;
        }
    if (done > 0)
        pool.finished += done;
    return done > 0;
}

static void stand_by(int32_t thread)
{
    for (int32_t turns = 0; pool.unclaimed != DISMISSED;) {
        if (do_parts(thread)) {
            turns = 0;
        } else if (turns < SPINS + YIELDS) {
            idle(turns++);
        } else {
            pool.sleepers++;
            syscall(SYS_futex, &pool.unclaimed, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0);
            pool.sleepers--;
            turns = 0;
        }
    }
}

void thread_pool_drive(void (*lead)(void *context), void *context)
{
    /* Where several fits run side by side, each has just its own thread. */
    if (omp_in_parallel()) {
        lead(context);
        return;
    }
    pool.unclaimed = 0;
#pragma omp parallel
    if (omp_get_thread_num() == 0) {
        pool.size = omp_get_num_threads();
        lead(context);
        pool.size = 1;
        announce(DISMISSED);
    } else {
        stand_by(omp_get_thread_num());
    }
}

int32_t thread_pool_size(void)
{
    return pool.size;
}

int32_t thread_pool_parts(int64_t work)
{
    const int64_t most = pool.size > 1 ? (int64_t)pool.size * PARTS_A_THREAD : 1;
    return (int32_t)GREATER(LESSER(work / PART_WORK, most), 1);
}

void thread_pool_run(int32_t items, int32_t parts, void (*work)(void *context, Span span),
                     void *context)
{
    if (parts <= 1 || pool.size == 1) {
        for (int32_t part = 0; part < parts; part++)
            work(context, span_of(items, part, parts, 0));
        return;
    }

    pool.items = items;
    pool.parts = parts;
    pool.work = work;
    pool.context = context;
    pool.finished = 0;
    announce(parts);
    do_parts(0);
    for (int32_t turns = 0; pool.finished < parts; turns += turns < SPINS)
        idle(turns);
}
