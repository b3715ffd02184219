/*
 * A statement is known by its start time, which a parallel worker inherits from its leader.
 *
 * The processes of a parallel query settle who warns through a small table in shared memory. Each
 * swaps a token for the statement and the warning into the slot that the token picks, and warns
 * unless the token was there already. Two statements that meet in a slot may repeat a warning, but
 * cannot lose one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"

#include "common/attempt.h"
#include "common/warn_once.h"

#define SLOT_COUNT 128

static pg_atomic_uint64 *shared_slots(void)
{
    bool found;

    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

    pg_atomic_uint64 *slots =
        ShmemInitStruct("bonsai warnings", SLOT_COUNT * sizeof(pg_atomic_uint64), &found);
    for (int i = 0; !found && i < SLOT_COUNT; i++)
        pg_atomic_init_u64(&slots[i], 0);
    LWLockRelease(AddinShmemInitLock);
    return slots;
}

static bool claim_among_workers(TimestampTz statement, RowWarning warning)
{
    const int64 parts[] = {MyProc->lockGroupLeader->pid, statement, warning};
    const uint64 token = hash_bytes_extended((const unsigned char *)parts, sizeof parts, 0);

    return pg_atomic_exchange_u64(&shared_slots()[token % SLOT_COUNT], token) != token;
}

bool claim_warning(RowWarning warning)
{
    static TimestampTz claimed_in[ROW_WARNING_COUNT];
    const TimestampTz statement = GetCurrentStatementStartTimestamp();

    if (claimed_in[warning] == statement)
        return false;
    attempt_refuse_warning();
    claimed_in[warning] = statement;
    return !IsInParallelMode() || MyProc->lockGroupLeader == NULL ||
           claim_among_workers(statement, warning);
}
