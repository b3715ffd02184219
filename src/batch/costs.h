/* What the planner is told of the time that scoring takes. */
#ifndef BONSAI_BATCH_COSTS_H
#define BONSAI_BATCH_COSTS_H

/* For _PG_init. */
void costs_install_hook(void);

#endif
