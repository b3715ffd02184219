/* Decides where in a plan rows are read ahead. */
#ifndef BONSAI_BATCH_PLACEMENT_H
#define BONSAI_BATCH_PLACEMENT_H

#include "batch/demand.h"
#include "batch/safety.h"

/* Whether placement_apply would change the plan. */
bool placement_is_possible(const Safety *safety, Plan *plan, Demand demand);

/* Adds batching nodes, changing the plan in place. They have no plan_node_id yet. */
void placement_apply(const Safety *safety, Plan **plan, Demand demand);

#endif
