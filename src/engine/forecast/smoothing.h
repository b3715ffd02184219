/* Exponential smoothing of values that have no season. */
#ifndef BONSAI_ENGINE_FORECAST_SMOOTHING_H
#define BONSAI_ENGINE_FORECAST_SMOOTHING_H

#include <stdint.h>

#define DAMPING_COUNT 3

/* A level, and trends that fade at different rates. */
typedef struct Projection {
    double level;
    double trends[DAMPING_COUNT];
} Projection;

typedef struct Smoothing {
    Projection theta;    /* half of the long-run slope */
    Projection damped;   /* Holt's, with a trend that follows the values */
    double damped_share; /* by their errors */
    double slope;        /* of the least-squares line */
    double line;         /* its last value */
    double alpha;        /* how closely the level follows the values */

    /* The mean absolute errors of 1 and of `far` steps ahead. */
    double near_error;
    double far_error;
} Smoothing;

/*
 * NaN is missing, but the last value is not. Isolated spikes are not followed, and count only as
 * errors. `scratch` has room for the values.
 */
Smoothing smooth(const double *values, int32_t count, int32_t far, double *scratch);

double project(const Projection *projection, int32_t ahead);

#endif
