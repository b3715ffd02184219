/* What a job's rows will need of memory, reckoned before it is allocated. */
#ifndef BONSAI_ENGINE_DATA_BUDGET_H
#define BONSAI_ENGINE_DATA_BUDGET_H

#include "engine/data/dataset.h"
#include "engine/support/memory.h"

/* The raw rows that are brought to the host at once, to be scored by a continued model. */
#define SCORED_BYTES (64 * MEGABYTE)

typedef struct Budget {
    int64_t device_bytes; /* of all the GPUs */
    int64_t bin_bytes;    /* of a row, at least */
} Budget;

Budget budget_create(const Dataset *data);

/* Fails the job if this many rows can never be boosted, before they fill a disk for nothing. */
void budget_check(const Budget *budget, const Dataset *data, int64_t rows);

/* Generously, the host memory that is needed between the scan and binning. */
int64_t budget_for_preparing(const Dataset *data);

#endif
