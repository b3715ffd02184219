/* Which fits a job makes, and which of them becomes its model. */
#ifndef BONSAI_ENGINE_BOOST_TUNING_H
#define BONSAI_ENGINE_BOOST_TUNING_H

#include "engine/boost/held_out.h"
#include "engine/protocol/progress.h"

/* With fewer rows, or queries, a hold-out says nothing. */
#define LEAST_TO_VALIDATE 30

/* Rounds that bring less than this share of the first loss do not count as progress. */
#define LEAST_PROGRESS 3e-5

/* With an outer mask, the model learns from its training rows, and is judged on its held-out ones.
 */
typedef struct TuningResult {
    Parameters parameters; /* of the first fit */
    Ensemble ensemble;     /* the model has each fit's best_rounds first rounds */
    double training_loss;  /* of a blend */
    Validation validation;
    double *validation_history; /* for the first fit's; NaN where nothing was held out */
    double baseline;            /* a constant's score on the same rows */
    int64_t class_rows[2];      /* of a binary label, among those rows */
    HeldOutScores held_out;     /* if the dataset wants them */
    Fit *spread;                /* of the intervals, or NULL */
} TuningResult;

/* The rows, or the queries, that the tuning may use. */
int64_t tuned_units(const Dataset *data);

/* For Validation.method. */
const char *validation_method(const Dataset *data, int32_t fold_count);

/* Adds a fit's held-out rows to the result's counts. */
void count_judged_rows(const Dataset *data, const Fit *fit, TuningResult *tuned);

TuningResult tuning_create(const Dataset *data, Progress *progress);
void tuning_destroy(TuningResult *tuned);

#endif
