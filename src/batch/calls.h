/* The functions whose rows are worth reading ahead. */
#ifndef BONSAI_BATCH_CALLS_H
#define BONSAI_BATCH_CALLS_H

#include "nodes/primnodes.h"

/* Where a call has its arguments, so that they can be replaced. */
typedef struct ScoringCall {
    Expr **model;
    Expr **row;
} ScoringCall;

/* A ScoringCall for each call in the expression. */
List *scoring_calls(Node *expression);

#endif
