/* Stores what a run did, and tells those who should know. */
#ifndef BONSAI_REGISTRY_RUN_LOG_H
#define BONSAI_REGISTRY_RUN_LOG_H

#include "datatype/timestamp.h"

#include "registry/trial.h"

typedef struct Attempt {
    Request *request;
    TimestampTz started;
    Incumbent incumbent;
    Trial *trial; /* NULL unless it came to an end */
    const char *outcome;
    const char *reason;
} Attempt;

/* Stores the challenger, deploys it if it was promoted, and returns the row of bonsai_runs. */
Datum run_log_record(const Attempt *attempt);

#endif
