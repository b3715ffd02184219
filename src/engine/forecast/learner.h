/* Trains the trees that correct the smoothed forecasts of all the series. */
#ifndef BONSAI_ENGINE_FORECAST_LEARNER_H
#define BONSAI_ENGINE_FORECAST_LEARNER_H

#include "engine/forecast/history.h"

/* Trains on the job's devices. NULL if the history is too short; otherwise the caller's to destroy.
 */
Model *learn_corrections(const History *history);

#endif
