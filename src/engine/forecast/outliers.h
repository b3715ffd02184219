/* Takes out wild values, such as a meter's fault, before they can spoil a mean. */
#ifndef BONSAI_ENGINE_FORECAST_OUTLIERS_H
#define BONSAI_ENGINE_FORECAST_OUTLIERS_H

#include <stdint.h>

/* NaN is missing, and no value becomes so. `scratch` has room for the values. */
void replace_outliers(double *values, int32_t count, int32_t period, double *scratch);

/* The same where the period is unknown: a season's peaks may be among them, and so stay large. */
void clamp_outliers(double *values, int32_t count, double *scratch);

#endif
