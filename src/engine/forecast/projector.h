/* Every method's forecasts, the trees' included, for the steps after some origins. */
#ifndef BONSAI_ENGINE_FORECAST_PROJECTOR_H
#define BONSAI_ENGINE_FORECAST_PROJECTOR_H

#include "engine/forecast/outlook.h"

typedef struct Projected {
    int64_t origin; /* its index */
    int32_t ahead;
    bool is_non_negative;
    double methods[METHOD_COUNT];
    double naive;
    double spread;
    double naive_error;
} Projected;

/* Is called by several threads at once. */
typedef void ProjectionTaker(void *context, const Projected *projected);

/* Trains on the history, and forecasts one horizon from each origin. Returns whether with trees. */
bool project_origins(const History *history, const Origin *origins, int64_t count,
                     ProjectionTaker *take, void *context);

#endif
