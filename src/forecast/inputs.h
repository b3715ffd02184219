/* What the engine must know of a forecast's columns. */
#ifndef BONSAI_FORECAST_INPUTS_H
#define BONSAI_FORECAST_INPUTS_H

#include "forecast/request.h"
#include "scan/layout.h"

/* Checks the columns' types, completes the plan, and lays the rows out as forecast_plan.h says. */
RowLayout *forecast_inputs(ForecastRequest *request);

#endif
