/* One series as it is seen from one origin, and the simple forecasts that follow from that. */
#ifndef BONSAI_ENGINE_FORECAST_OUTLOOK_H
#define BONSAI_ENGINE_FORECAST_OUTLOOK_H

#include "engine/forecast/decompose.h"
#include "engine/forecast/history.h"
#include "engine/forecast/smoothing.h"

/* The forecasts that may be blended. */
typedef enum Method {
    METHOD_TREES,
    METHOD_SMOOTHING, /* the mix of the next two, which the trees correct */
    METHOD_THETA,
    METHOD_DAMPED,
    METHOD_NAIVE,
    METHOD_CYCLES, /* the longest season's earlier cycles, moved to the present level */
    METHOD_MEDIAN,
    METHOD_COUNT
} Method;

#define MOST_ANALOGUES 5

/* What earlier cycles of one season say of a step. NaN where there are none. */
typedef struct Analogues {
    double last_seen;
    double last_value; /* the same, unless that was wild */
    double latest;     /* this and the next are moved to the present level */
    double median;
    double drift; /* how the level went on from there, on average */
} Analogues;

typedef struct Outlook {
    const History *history;
    const Series *series;
    int32_t origin; /* the last step with a value */
    bool is_non_negative;

    /* The latest steps, on the local clock and without outliers. */
    int32_t count;
    int32_t present;
    double *values;
    double *adjusted;
    double *scratch;

    Decomposition parts;
    Smoothing smoothing;
    int32_t far;
    double level; /* over the last season */
    double median;
    double naive_error; /* of the seasonal naive forecast */
    double unit;        /* a typical error; 0 if the simple forecasts have been exact */
} Outlook;

typedef struct StepForecasts {
    int32_t ahead;
    double methods[METHOD_COUNT]; /* the trees' starts as that of smoothing */
    double naive;                 /* METHOD_NAIVE, with any wild value */
    double spread;                /* about the mean size of the error */
    Analogues analogues[MAX_SEASONS];
} StepForecasts;

/* How many steps an outlook reads, at most. */
int32_t outlook_steps(const History *history);

/* Each thread needs its own. */
Outlook outlook_create(const History *history);
void outlook_destroy(Outlook *outlook);

void outlook_move(Outlook *outlook, Origin origin);

/* For a step after the origin. */
StepForecasts outlook_forecasts(const Outlook *outlook, int32_t step);

/* Of values[from] to values[to - 1], as far as they exist. NaN if none does. */
double mean_between(const double *values, int32_t from, int32_t to);

#endif
