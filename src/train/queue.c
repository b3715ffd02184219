/*
 * The queues are heavyweight locks, so waits are fair, can be cancelled, show in pg_locks, obey
 * lock_timeout and are seen by the deadlock detector. They are advisory locks of no database: all
 * databases share them, and no SQL function can name them. Everyone takes GPUs in ascending order
 * and a job's place last, so trainings alone cannot deadlock.
 */
#include "postgres.h"

#include "storage/lock.h"

#include "engine/device_info.h"
#include "train/queue.h"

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

/* Leaves job_number at the place with the shortest queue if none is free. */
static bool try_job_place(Turn *turn)
{
    turn->job_number = 0;
    for (int number = 0; number < turn->job_limit; number++) {
        if (acquire(RESOURCE_JOB, number, false)) {
            turn->job_number = number;
            return true;
        }
        if (queue_length(RESOURCE_JOB, number) < queue_length(RESOURCE_JOB, turn->job_number))
            turn->job_number = number;
    }
    return turn->job_limit == 0;
}

bool turn_try(Turn *turn)
{
    if (!acquire_gpus(turn->gpus, false))
        return false;
    if (try_job_place(turn))
        return true;
    release_gpus(turn->gpus);
    return false;
}

void turn_wait(Turn *turn)
{
    acquire_gpus(turn->gpus, true);
    if (!try_job_place(turn))
        acquire(RESOURCE_JOB, turn->job_number, true);
}

void turn_end(const Turn *turn)
{
    if (turn->job_limit > 0)
        release(RESOURCE_JOB, turn->job_number);
    release_gpus(turn->gpus);
}
