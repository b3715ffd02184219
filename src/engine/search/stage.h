/* Runs some of a search's fits. */
#ifndef BONSAI_ENGINE_SEARCH_STAGE_H
#define BONSAI_ENGINE_SEARCH_STAGE_H

#include "engine/boost/scheduler.h"
#include "engine/data/binning.h"

/* Each has that many recipes. Between stages the shards are laid out for none. */
static inline void run_stage(const Dataset *data, Progress *progress, int32_t slots,
                             Fit *const *fits, int32_t count, FitWatcher watcher)
{
    Dataset plain = *data;
    Dataset wider = with_slots(data, slots);
    if (count == 0)
        return;

    lay_out_again(&wider);

    Scheduler *scheduler = scheduler_create(&wider, progress);
    scheduler_run(scheduler, fits, count, watcher);
    scheduler_destroy(scheduler);
    lay_out_again(&plain);
}

#endif
