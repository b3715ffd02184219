/* Which fits a job makes, and which of them becomes its model. */
#ifndef BONSAI_ENGINE_BOOST_TUNING_H
#define BONSAI_ENGINE_BOOST_TUNING_H

#include "engine/boost/fit.h"
#include "engine/protocol/progress.h"

typedef struct TuningResult {
    Parameters parameters;
    Fit *fit; /* the model is its best_rounds first rounds */
    Validation validation;
    double *validation_history; /* for those rounds; NaN where nothing was held out */
    double baseline;            /* a constant's score on the same rows */
    int64_t class_rows[2];      /* of a binary label, among those rows */
} TuningResult;

TuningResult tuning_create(const Dataset *data, Progress *progress);
void tuning_destroy(TuningResult *tuned);

#endif
