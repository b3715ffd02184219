/* Adds batching nodes to a statement's plan as it starts to run. */
#ifndef BONSAI_BATCH_REWRITE_H
#define BONSAI_BATCH_REWRITE_H

/* For _PG_init. */
void rewrite_define_setting(void);
void rewrite_install_hook(void);

#endif
