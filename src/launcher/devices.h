/* Chooses where a job runs. */
#ifndef BONSAI_LAUNCHER_DEVICES_H
#define BONSAI_LAUNCHER_DEVICES_H

#include "nodes/pg_list.h"

#include "launcher/engine_link.h"

/* Where the caller wants the job to run. Numbers that were not given are UNSET. */
typedef struct DeviceRequest {
    int32 device; /* DeviceChoice */
    bool has_device_ids;
    List *device_ids;
    int32 reduce; /* Reduce */
    int32 threads;
    int32 shards;
} DeviceRequest;

typedef struct JobSize {
    double cells;
    double device_bytes;
    int32 rounds; /* or UNSET */
} JobSize;

JobSize job_size(double rows, double fields, double row_bytes, int32 rounds);

/* The job on the CPU, within the administrator's limits. */
Execution execution_on_cpu(const DeviceRequest *request, int cores);

/* Whether to ask for the GPUs at all, which takes longer than a small job does. */
bool wants_gpu(const DeviceRequest *request, const Execution *on_cpu, JobSize size);

/* Moves the job to GPUs. With none to use, "auto" stays on the CPU; anything else is an error. */
void choose_gpus(Execution *execution, const DeviceRequest *request, DeviceList present,
                 JobSize size);

#endif
