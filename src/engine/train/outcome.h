/* Which fits a job makes, and which of them becomes its model. */
#ifndef BONSAI_OUTCOME_H
#define BONSAI_OUTCOME_H

#include "engine/grow/fit.h"

typedef struct Outcome {
    Parameters parameters;
    Fit *fit; /* the model is its best_rounds first rounds */
    Validation validation;
    double *validation_history; /* for those rounds; NaN where nothing was held out */
} Outcome;

/* `mask` is the hold-out that the caller asked for, or NULL. */
Outcome outcome_create(Dataset *data, const uint8_t *mask, Progress *progress);
void outcome_destroy(Outcome *outcome);

#endif
