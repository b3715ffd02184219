/* Chooses where a job runs. */
#ifndef BONSAI_DEVICES_H
#define BONSAI_DEVICES_H

#include "train/engine_link.h"
#include "train/layout.h"
#include "train/options.h"

typedef struct JobSize {
    double cells;
    double device_bytes;
} JobSize;

JobSize job_size(const RowLayout *layout, double rows);

/* The job on the CPU, within the administrator's limits. */
Execution execution_on_cpu(const Options *options, int cores);

/* Whether to ask for the GPUs at all, which takes longer than a small job does. */
bool wants_gpu(const Options *options, const Execution *on_cpu, JobSize size);

/* Moves the job to GPUs. With none to use, "auto" stays on the CPU; anything else is an error. */
void choose_gpus(Execution *execution, const Options *options, DeviceList present, JobSize size);

/* A set of GPUs has a bit for each. */
uint64 gpus_of(const Execution *execution);
Datum gpu_set_to_array(uint64 gpus);

#endif
