/* Tells the engine what to train. */
#ifndef BONSAI_TRAIN_JOB_MESSAGE_H
#define BONSAI_TRAIN_JOB_MESSAGE_H

#include "launcher/engine_link.h"
#include "options/options.h"
#include "scan/layout.h"

typedef struct JobRequest {
    const Options *options;
    RowLayout *layout;
    const Model *base;            /* the model that is being continued, or NULL */
    const ForecastPlan *forecast; /* NULL for a training */
    Execution execution;
    bool is_early; /* its rows are sent before its device is chosen; see wire.h */
} JobRequest;

/* The layout must have been arranged. */
void job_send(const JobRequest *job, EngineLink *engine);

#endif
