/* The planner's guess at the size of a call's model. */
#ifndef BONSAI_BATCH_MODEL_SIZE_H
#define BONSAI_BATCH_MODEL_SIZE_H

#include "nodes/pathnodes.h"

/* In bytes, or 0 if it is not known. No model is fetched, and no error raised about one. */
double estimate_model_size(PlannerInfo *root, Expr *model);

#endif
