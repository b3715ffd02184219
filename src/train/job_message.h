/* Tells the engine what to train. */
#ifndef BONSAI_JOB_MESSAGE_H
#define BONSAI_JOB_MESSAGE_H

#include "train/engine_link.h"
#include "train/layout.h"
#include "train/options.h"

typedef struct Job {
    const Options *options;
    RowLayout *layout;
    const Model *base; /* the model that is being continued, or NULL */
    Execution execution;
} Job;

/* The layout must have been arranged. */
void job_send(const Job *job, EngineLink *engine);

#endif
