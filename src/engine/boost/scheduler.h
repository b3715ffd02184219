/* Runs many fits over one dataset, as many at once as the devices and their memory allow. */
#ifndef BONSAI_ENGINE_BOOST_SCHEDULER_H
#define BONSAI_ENGINE_BOOST_SCHEDULER_H

#include "engine/boost/fit.h"
#include "engine/protocol/progress.h"

typedef struct Scheduler Scheduler;

Scheduler *scheduler_create(const Dataset *data, Progress *progress);
void scheduler_destroy(Scheduler *scheduler);

/*
 * Is told whenever some fits have ended, on any thread but never on two at once. It may read those
 * that have, and lower the round limits of the others.
 */
typedef struct FitWatcher {
    void (*notice)(void *context);
    void *context;
} FitWatcher;

/*
 * Returns when all have ended. Fits are started in their order, so those that may turn out to be
 * unwanted go last. What a fit gives up to its final round limit never depends on the others.
 */
void scheduler_run(Scheduler *scheduler, Fit *const *fits, int32_t count, FitWatcher watcher);

/* Runs one fit that is no part of the job's progress. */
void fit_run_alone(const Dataset *data, Fit *fit);

#endif
