/* Carries a row's numbers from a shard as a few packs, rather than as a value each. */
#ifndef BONSAI_SCAN_REMOTE_PACKING_H
#define BONSAI_SCAN_REMOTE_PACKING_H

#include "nodes/primnodes.h"

typedef struct Packing {
    List *sent;     /* what the shard is to select: some of the values, and calls of bonsai_pack */
    List *restored; /* for each value, an expression that has it from the columns that were sent */
} Packing;

/* For _PG_init. */
void packing_define_setting(void);

/* `varno` is for the Vars in `restored`. Both lists are NIL if packing is off or would not pay. */
Packing packing_plan(const List *values, int varno);

#endif
