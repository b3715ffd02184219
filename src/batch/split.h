/* Puts the batching node in the place of a plan node, which becomes its child. */
#ifndef BONSAI_BATCH_SPLIT_H
#define BONSAI_BATCH_SPLIT_H

#include "batch/demand.h"
#include "batch/safety.h"

/* Whether the plan can be split without changing what it does. */
bool split_is_safe(const Safety *safety, Plan *plan, Demand demand);

/*
 * Marks one of a plan's expressions as a row to be read ahead. If it `is_attempted`, the mark
 * stands for NULL wherever that was not done with success. Otherwise it is a Var or a row of the
 * table.
 */
Expr *split_mark(Expr *row, bool is_attempted);
bool split_is_mark(const Node *node);
bool split_is_wanted(const Plan *plan);

/* Splits a plan that has marks.  The new node has no plan_node_id yet. */
Plan *split_plan(const Safety *safety, Plan *plan, Demand demand);

#endif
