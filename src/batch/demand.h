/* How a plan's parent will read it. */
#ifndef BONSAI_BATCH_DEMAND_H
#define BONSAI_BATCH_DEMAND_H

#include "nodes/plannodes.h"

#define NO_LIMIT 0
#define UNKNOWN_LIMIT (-1)

typedef struct Demand {
    bool may_stop_early;
    bool may_go_back; /* by scanning backward, or to a mark */
    int64 limit;      /* the rows that a LIMIT above will tell it are wanted */
} Demand;

/* The demand on one of a plan's children, given that on the plan. */
Demand demand_on(const Plan *plan, Plan *const *child, Demand demand);

#endif
