/* A forecast or a backtest, from its last row to its result. */
#ifndef BONSAI_ENGINE_FORECAST_FORECASTER_H
#define BONSAI_ENGINE_FORECAST_FORECASTER_H

#include "engine/forecast/intake.h"

/* Gets some series, as forecast_plan.h lays them out. The last call has none. */
typedef void ForecastSender(const void *bytes, int64_t length);

/* Returns a JSON object for bonsai_last_run. The process is to end after that. */
const char *forecast_series(Intake *intake, ForecastSender *send);

#endif
