/* Takes one season out of a stretch of values, by the classical decomposition. */
#ifndef BONSAI_ENGINE_FORECAST_DECOMPOSE_H
#define BONSAI_ENGINE_FORECAST_DECOMPOSE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Decomposition {
    int32_t period;
    bool is_ratio;   /* the indices multiply, and otherwise they add */
    double *indices; /* by phase; that of the last value is 0 */
    double trust;    /* from 0 to 1: how much of the pattern is more than noise */
} Decomposition;

/*
 * Fills in all but the period, and writes the values without their season. NaN is missing.
 * `scratch` has room for the values and two periods.
 */
void decompose(Decomposition *parts, const double *values, int32_t count, double *adjusted,
               double *scratch);

/* `ahead` counts from the last value, and may be negative. */
static inline double seasonal_index(const Decomposition *parts, int32_t ahead)
{
    const int32_t phase = ahead % parts->period;

    return parts->indices[phase < 0 ? phase + parts->period : phase];
}

static inline double with_season(const Decomposition *parts, double adjusted, int32_t ahead)
{
    const double index = seasonal_index(parts, ahead);

    return parts->is_ratio ? adjusted * index : adjusted + index;
}

#endif
