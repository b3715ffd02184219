/* What can be done before the query asks for it, without anyone being able to tell. */
#ifndef BONSAI_BATCH_SAFETY_H
#define BONSAI_BATCH_SAFETY_H

#include "nodes/plannodes.h"

/* What holds for a whole statement. */
typedef struct Safety {
    const PlannedStmt *statement;
    bool settings_are_fixed; /* nothing can change a setting between two of its rows */
    bool hides_rows;         /* by row security or a security barrier */
} Safety;

/* Whether the expression is free of errors and side effects, whatever the row. */
bool safety_cannot_fail(const Safety *safety, Node *expression);

/* Whether the expression may be evaluated for any row, with its errors dropped by attempt_rows. */
bool safety_can_attempt(const Safety *safety, Node *expression);

/* How many clauses at the start of a filter are harmless, once a row has passed them. */
int safety_harmless_clauses(const Safety *safety, List *clauses);

/*
 * Whether a plan that has returned a row can return more without an error or a side effect. The
 * second leaves out the plan's own plan_expressions.
 */
bool safety_plan_is_harmless(const Safety *safety, Plan *plan);
bool safety_input_is_harmless(const Safety *safety, Plan *plan);

#endif
