/* The executor's last steps, which differ between versions of PostgreSQL. */
#ifndef BONSAI_COMMON_EXECUTE_H
#define BONSAI_COMMON_EXECUTE_H

#include "executor/executor.h"

/* After ExecutorStart. Frees the query. */
static inline void execute_to_end(QueryDesc *query)
{
#if PG_VERSION_NUM >= 180000
    ExecutorRun(query, ForwardScanDirection, 0);
#else
    ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
}

#endif
