/* The row that the trees get for one series, origin and step ahead. */
#ifndef BONSAI_ENGINE_FORECAST_LAGS_H
#define BONSAI_ENGINE_FORECAST_LAGS_H

#include "engine/forecast/outlook.h"

#define MOST_LAG_FIELDS (64 + 4 * MAX_KNOWN_COLUMNS)

/* Numbers have a float's precision. */
typedef struct LagRow {
    int32_t count;
    int32_t origin_count; /* the first fields, which all steps from one origin share */
    FieldValue fields[MOST_LAG_FIELDS];
    double known_means[MAX_KNOWN_COLUMNS];
} LagRow;

/* The outlook's unit must not be 0. */
void lags_of_origin(const Outlook *outlook, LagRow *row);

/* Completes that row, in place of any other step. The categories known in advance come last. */
void lags_of_step(const Outlook *outlook, const StepForecasts *forecasts, LagRow *row);

#endif
