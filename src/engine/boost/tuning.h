/* Which fits a job makes, and which of them becomes its model. */
#ifndef BONSAI_ENGINE_BOOST_TUNING_H
#define BONSAI_ENGINE_BOOST_TUNING_H

#include "engine/boost/fit.h"

typedef struct TuningResult {
    Parameters parameters;
    Fit *fit; /* the model is its best_rounds first rounds */
    Validation validation;
    double *validation_history; /* for those rounds; NaN where nothing was held out */
} TuningResult;

/* `mask` is the hold-out that the caller asked for, or NULL. */
TuningResult tuning_create(Dataset *data, const uint8_t *mask, Progress *progress);
void tuning_destroy(TuningResult *tuned);

#endif
