#ifndef BONSAI_LAUNCHER_WORKER_H
#define BONSAI_LAUNCHER_WORKER_H

#include "postmaster/bgworker.h"

#include "launcher/channel.h"

/* Asks the postmaster for a worker to run an engine on the channel; NULL if no slot is free. */
BackgroundWorkerHandle *worker_register(const Channel *created);

PGDLLEXPORT void bonsai_worker_main(Datum argument);

#endif
