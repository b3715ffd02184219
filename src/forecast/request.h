/* The arguments and options of a forecast, once they have been read. */
#ifndef BONSAI_FORECAST_REQUEST_H
#define BONSAI_FORECAST_REQUEST_H

#include "engine/protocol/forecast_plan.h"
#include "options/options.h"

/* Columns are indexes into the source's. */
typedef struct ForecastRequest {
    Options *options; /* those that a training has too; its `features` are known in advance */
    int time;
    int value;
    List *series;
    ForecastPlan plan;
} ForecastRequest;

/* The plan must have its horizon, and the usual windows if it is a backtest's. */
void forecast_read_options(ForecastRequest *request, const Source *source, Jsonb *json);

#endif
