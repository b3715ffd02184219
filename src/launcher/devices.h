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
    double device_bytes;       /* to keep everything on GPUs */
    double least_device_bytes; /* to train there at all */
    int32 rounds;              /* or UNSET */
    int32 repeats;             /* a search or a cross-validation makes that many times the fits */
} JobSize;

JobSize job_size(double rows, double fields, double row_bytes, const Parameters *parameters);

/* The job on the CPU, within the administrator's limits. */
Execution execution_on_cpu(const DeviceRequest *request, int cores);

/* Whether to ask for the GPUs at all, which takes longer than a small job does. */
bool wants_gpu(const DeviceRequest *request, const Execution *on_cpu, JobSize size);

/*
 * Moves the job to GPUs, by what is known of them. With none to use, "auto" stays on the CPU;
 * anything else is an error. `held` has a bit for each GPU that the caller has locked already.
 */
void choose_gpus(Execution *execution, const DeviceRequest *request, const DeviceList *present,
                 JobSize size, uint64 held);

/*
 * Has the engine try these GPUs, and records what it finds. They must be locked, or the trial could
 * take memory that another training counts on. Returns whether the state of any has changed, as it
 * can twice at most.
 */
bool try_gpus(EngineLink *engine, uint64 gpus, DeviceList *present);

void explain_cpu_fallback(const DeviceList *present);

#endif
