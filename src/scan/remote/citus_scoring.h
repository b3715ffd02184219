/* Rewrites queries that score Citus's tables, so that Citus can run them on the shards. */
#ifndef BONSAI_SCAN_REMOTE_CITUS_SCORING_H
#define BONSAI_SCAN_REMOTE_CITUS_SCORING_H

/* For _PG_init. It does nothing on a server without Citus. */
void citus_scoring_install_hook(void);

#endif
