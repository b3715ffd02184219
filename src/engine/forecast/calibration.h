/* Chooses the blend of methods and the width of the intervals, by forecasting the latest values. */
#ifndef BONSAI_ENGINE_FORECAST_CALIBRATION_H
#define BONSAI_ENGINE_FORECAST_CALIBRATION_H

#include "engine/forecast/projector.h"

typedef struct Calibration {
    double weights[METHOD_COUNT];

    /* For each step ahead: half of the interval, in spreads. */
    double *widths;
    double *anomaly_widths; /* only for a backtest */

    /* The blend's error over that of the seasonal naive forecast; NaN if that is unknown. */
    double relative_error;
} Calibration;

Calibration calibrate(const History *history);
void calibration_release(Calibration *calibration);

double blend(const Calibration *calibration, const Projected *projected);

#endif
