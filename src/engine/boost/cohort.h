/*
 * Fits with trees of one shape, which go through their rounds together: each of the device's
 * operations serves them all. Their other parameters, their seeds and their rows may differ.
 */
#ifndef BONSAI_ENGINE_BOOST_COHORT_H
#define BONSAI_ENGINE_BOOST_COHORT_H

#include "engine/boost/fit.h"
#include "engine/protocol/progress.h"

typedef struct Cohort Cohort;

/* What one of this shape takes on the first of the dataset's devices. */
int64_t cohort_bytes(const Dataset *data, const CohortShape *shape);

Cohort *cohort_create(const Dataset *data, Fit *const *fits, const CohortShape *shape);
void cohort_destroy(Cohort *cohort);

/* Queues a spell of rounds. */
void cohort_advance(Cohort *cohort);

/*
 * Waits for the spell, and brings the fits up to date. Puts those that have now ended in `ended`,
 * which has room for all, and returns their number.
 */
int32_t cohort_collect(Cohort *cohort, Progress *progress, Fit **ended);

bool cohort_is_running(const Cohort *cohort);

#endif
