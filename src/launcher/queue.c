/*
 * A job holds one heavyweight lock for each of its GPUs. Under bonsai.max_jobs it also holds one of
 * that many numbered locks, called its place.
 *
 * With heavyweight locks, waits are fair, can be cancelled, show in pg_locks, obey lock_timeout and
 * are seen by the deadlock detector. These are advisory locks whose database is InvalidOid, so all
 * databases share them and no SQL function can name them.
 *
 * Every job locks its GPUs in ascending order and its place last, so trainings alone cannot
 * deadlock.
 */
#include "postgres.h"

#include "storage/lock.h"

#include "engine/protocol/device_info.h"
#include "launcher/queue.h"

/* "bons", which is what pg_locks shows as the classid. */
#define BONSAI_LOCK_CLASS 0x626F6E73

/* The objsubid; 1 and 2 are those of pg_advisory_lock. */
typedef enum Resource {
    RESOURCE_GPU = 3,
    RESOURCE_JOB = 4
} Resource;

static LOCKTAG tag_of(Resource resource, int number)
{
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, InvalidOid, BONSAI_LOCK_CLASS, number, resource);
    return tag;
}

static void describe_wait(void *argument)
{
    const LOCKTAG *tag = argument;

    if (tag->locktag_field4 == RESOURCE_GPU)
        errcontext("waiting to train on GPU %u", tag->locktag_field3);
    else
        errcontext("waiting for another training to end, under bonsai.max_jobs");
}

static bool acquire(Resource resource, int number, bool wait)
{
    LOCKTAG tag = tag_of(resource, number);
    ErrorContextCallback context = {error_context_stack, describe_wait, &tag};

    error_context_stack = &context;
    const LockAcquireResult result = LockAcquire(&tag, ExclusiveLock, false, !wait);
    error_context_stack = context.previous;
    return result != LOCKACQUIRE_NOT_AVAIL;
}

static void release(Resource resource, int number)
{
    const LOCKTAG tag = tag_of(resource, number);
    LockRelease(&tag, ExclusiveLock, false);
}

static int queue_length(Resource resource, int number)
{
    const LOCKTAG tag = tag_of(resource, number);
    return LockWaiterCount(&tag);
}

int gpu_queue_length(int id)
{
    return queue_length(RESOURCE_GPU, id);
}

static void release_gpus(uint64 gpus)
{
    for (int id = 0; id < MAX_DEVICES; id++)
        if (gpus >> id & 1)
            release(RESOURCE_GPU, id);
}

static bool acquire_gpus(uint64 gpus, bool wait)
{
    for (int id = 0; id < MAX_DEVICES; id++) {
        if ((gpus >> id & 1) && !acquire(RESOURCE_GPU, id, wait)) {
            release_gpus(gpus & ((UINT64CONST(1) << id) - 1));
            return false;
        }
    }
    return true;
}

/* Takes a free place. If there is none, job_number is left at the one with the shortest queue. */
static bool try_job_place(JobLock *lock)
{
    lock->job_number = 0;
    for (int number = 0; number < lock->job_limit; number++) {
        if (acquire(RESOURCE_JOB, number, false)) {
            lock->job_number = number;
            return true;
        }
        if (queue_length(RESOURCE_JOB, number) < queue_length(RESOURCE_JOB, lock->job_number))
            lock->job_number = number;
    }
    return lock->job_limit == 0;
}

bool job_lock_try(JobLock *lock)
{
    if (!acquire_gpus(lock->gpus, false))
        return false;
    if (try_job_place(lock))
        return true;
    release_gpus(lock->gpus);
    return false;
}

void job_lock_wait(JobLock *lock)
{
    acquire_gpus(lock->gpus, true);
    if (try_job_place(lock))
        return;
    Assert(lock->job_number < lock->job_limit);
    acquire(RESOURCE_JOB, lock->job_number, true);
}

void job_lock_release(const JobLock *lock)
{
    if (lock->job_limit > 0)
        release(RESOURCE_JOB, lock->job_number);
    release_gpus(lock->gpus);
}
