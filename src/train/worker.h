#ifndef BONSAI_WORKER_H
#define BONSAI_WORKER_H

#include "postmaster/bgworker.h"

#include "train/channel.h"

/* Asks the postmaster for a worker to run an engine on the channel; NULL if no slot is free. */
BackgroundWorkerHandle *worker_register(const Channel *created);

const char *engine_path(void);

PGDLLEXPORT void bonsai_worker_main(Datum argument);

#endif
