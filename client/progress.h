/* The progress bar, on one line of standard error. */
#ifndef BONSAI_CLIENT_PROGRESS_H
#define BONSAI_CLIENT_PROGRESS_H

#include <libpq-fe.h>

/* Asks `watcher` about the job of backend `pid`. A watcher that does not work draws nothing. */
void progress_draw(PGconn *watcher, const char *schema, int pid);

void progress_erase(void);

#endif
