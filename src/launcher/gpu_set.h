/* A set of GPUs, as a word with a bit for each. */
#ifndef BONSAI_LAUNCHER_GPU_SET_H
#define BONSAI_LAUNCHER_GPU_SET_H

#include "engine/protocol/job.h"

uint64 gpus_of(const Execution *execution);

/* An integer[] of their ids. */
Datum gpu_set_to_array(uint64 gpus);

#endif
