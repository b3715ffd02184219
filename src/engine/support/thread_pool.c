#include "engine/support/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"

/* Enough work to be worth another core's attention. */
#define PART_WORK 2048

/* With this much for each thread, halving the parts evens out more than it costs. */
#define LONG_PART_WORK 131072

/* An idle thread spins, then gives way to other processes, and at last sleeps. */
#define SPINS 1024
#define YIELDS 256

#define PART_WORDS (MOST_PARTS / 64)

/* A thread's loop, for as long as it leads. */
typedef struct Leader {
    /* Whoever takes a bit from `unclaimed` may read the loop: it cannot end without that part. */
    _Alignas(64) _Atomic uint64_t unclaimed[PART_WORDS];
    int32_t items;
    int32_t parts;
    void (*work)(void *context, Span span);
    void *context;

    _Alignas(64) _Atomic int32_t finished;

    _Alignas(64) _Atomic int32_t sleepers;
    _Atomic int32_t alarms; /* what they sleep on */
    _Atomic bool has_retired;
} Leader;

typedef struct Pool {
    Leader *leaders; /* one a thread */
    _Atomic int32_t size;
    _Atomic int32_t retired;
} Pool;

/* Where a thread belongs. The leader's rank is 0. */
typedef struct Place {
    Pool *pool;
    int32_t retired; /* the pool's count when the rest was worked out */
    Leader *leader;
    int32_t rank;
    int32_t team_size;
} Place;

/* Set while this thread leads and is not inside a loop. */
static _Thread_local Place *leading;
static _Thread_local char *scratch;

void *thread_scratch(int64_t bytes)
{
    return RESERVE(scratch, bytes);
}

/* Helpers are dealt to the leaders in turn. A count that is out of date costs only time. */
static void find_place(Place *place, int32_t thread)
{
    const Pool *pool = place->pool;
    int32_t leaders = 0;
    int32_t alike_before = 0;

    place->retired = pool->retired;
    const bool helps = pool->leaders[thread].has_retired;
    for (int32_t other = 0; other < pool->size; other++) {
        const bool has_retired = pool->leaders[other].has_retired;
        leaders += !has_retired;
        alike_before += other < thread && has_retired == helps;
    }
    leaders = GREATER(leaders, 1);

    const int32_t team = alike_before % leaders;
    place->rank = helps ? 1 + alike_before / leaders : 0;
    place->team_size = CEIL_DIV(pool->size - team, leaders);
    place->leader = &pool->leaders[thread];
    for (int32_t other = 0, passed = 0; helps && other < pool->size; other++)
        if (!pool->leaders[other].has_retired && passed++ == team)
            place->leader = &pool->leaders[other];
}

static void idle(int32_t turns)
{
    if (turns >= SPINS)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void wake(Leader *leader, int32_t count)
{
    if (leader->sleepers > 0) {
        leader->alarms++;
        syscall(SYS_futex, &leader->alarms, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
    }
}

static Span span_of(int32_t items, int32_t part, int32_t parts)
{
    return (Span){part, (int32_t)part_start(items, part, parts),
                  (int32_t)part_start(items, part + 1, parts)};
}

static bool claim(Leader *leader, int32_t part)
{
    const uint64_t bit = UINT64_C(1) << part % 64;
    _Atomic uint64_t *word = &leader->unclaimed[part / 64];

    return (*word & bit) != 0 && (atomic_fetch_and(word, ~bit) & bit) != 0;
}

/* The last part that no one has claimed, or -1. */
static int32_t last_unclaimed(const Leader *leader)
{
    for (int word = PART_WORDS - 1; word >= 0; word--) {
        const uint64_t bits = leader->unclaimed[word];
        if (bits != 0)
            return 64 * word + 63 - __builtin_clzll(bits);
    }
    return -1;
}

/* Does the thread's own parts and then any that are left. Says whether there was any to do. */
static bool do_parts(const Place *place)
{
    Leader *leader = place->leader;
    int32_t done = 0;

    for (int32_t own = place->rank, last; (last = last_unclaimed(leader)) >= 0;) {
        const int32_t part = own <= last ? own : last;

        own = LESSER(own + place->team_size, MOST_PARTS);
        if (claim(leader, part)) {
            leader->work(leader->context, span_of(leader->items, part, leader->parts));
            done++;
        }
    }
    if (done > 0)
        leader->finished += done;
    return done > 0;
}

static void sleep_on(const Place *place)
{
    Leader *leader = place->leader;
    const int32_t alarms = leader->alarms;

    leader->sleepers++;
    if (place->retired == place->pool->retired && last_unclaimed(leader) < 0)
        syscall(SYS_futex, &leader->alarms, FUTEX_WAIT_PRIVATE, alarms, NULL, NULL, 0);
    leader->sleepers--;
}

static void help(Place *place, int32_t thread)
{
    Pool *pool = place->pool;

    pool->leaders[thread].has_retired = true;
    pool->retired++;
    for (int32_t other = 0; other < pool->size; other++)
        wake(&pool->leaders[other], INT32_MAX);

    for (int32_t turns = 0;;) {
        if (place->retired != pool->retired)
            find_place(place, thread);
        if (place->retired == pool->size)
            return;
        if (do_parts(place)) {
            turns = 0;
        } else if (turns < SPINS + YIELDS) {
            idle(turns++);
        } else {
            sleep_on(place);
            turns = 0;
        }
    }
}

static void release_scratch(void)
{
    memory_release(scratch);
    scratch = NULL;
}

void thread_pool_drive(void (*lead)(void *context), void *context)
{
    if (omp_in_parallel()) {
        lead(context);
        release_scratch();
        return;
    }

    Pool pool = {.leaders = ALLOCATE(Leader, omp_get_max_threads())};
#pragma omp parallel
    {
        const int32_t thread = omp_get_thread_num();
        Place place = {&pool, 0, &pool.leaders[thread], 0, 1};

        pool.size = omp_get_num_threads();
        leading = &place;
        lead(context);
        leading = NULL;
        help(&place, thread);
        release_scratch();
    }
    memory_release(pool.leaders);
}

int32_t thread_pool_size(void)
{
    if (!leading)
        return 1;
    if (leading->retired != leading->pool->retired)
        find_place(leading, (int32_t)(leading->leader - leading->pool->leaders));
    return leading->team_size;
}

int32_t thread_pool_parts(int64_t work)
{
    const int64_t threads = thread_pool_size();
    const int64_t most = threads > 1 && work > threads * LONG_PART_WORK ? 2 * threads : threads;

    return (int32_t)GREATER(LESSER(work / PART_WORK, LESSER(most, MOST_PARTS)), 1);
}

void thread_pool_run(int32_t items, int32_t parts, void (*work)(void *context, Span span),
                     void *context)
{
    INVARIANT(parts <= MOST_PARTS);
    if (parts <= 1 || thread_pool_size() == 1) {
        for (int32_t part = 0; part < parts; part++)
            work(context, span_of(items, part, parts));
        return;
    }

    Place *place = leading;
    Leader *leader = place->leader;

    leader->items = items;
    leader->parts = parts;
    leader->work = work;
    leader->context = context;
    atomic_store_explicit(&leader->finished, 0, memory_order_relaxed);

    /* The first part is the leader's own, so that no helper takes it from its cache. */
    for (int word = 0; 64 * word < parts; word++)
        leader->unclaimed[word] = (UINT64_MAX >> GREATER(64 * (word + 1) - parts, 0)) - (word == 0);
    wake(leader, parts - 1);

    leading = NULL;
    work(context, span_of(items, 0, parts));
    do_parts(place);
    leading = place;
    for (int32_t turns = 0; leader->finished < parts - 1; turns += turns < SPINS)
        idle(turns);
}
