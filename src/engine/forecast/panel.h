/* All of the series, each as an array with a place for every step. */
#ifndef BONSAI_ENGINE_FORECAST_PANEL_H
#define BONSAI_ENGINE_FORECAST_PANEL_H

#include "engine/forecast/grid.h"
#include "engine/forecast/intake.h"

/* Steps count from the series' first value. */
typedef struct Series {
    const char *name; /* or NULL */
    uint64_t key;
    Anchor anchor;
    int64_t first_slot;
    int32_t length;         /* up to its last value */
    int32_t first_negative; /* or `length` */
    double *values;         /* NaN where missing */

    /* These go on for one horizon past the end. */
    FieldValue *known; /* [step][column]: the columns that are known in advance */
    int32_t *shifts;   /* by how many steps the local clock is ahead; NULL if it never changes */
} Series;

typedef struct Panel {
    const Intake *intake;
    const ForecastPlan *plan;
    Grid grid;
    int32_t count;
    Series *series;
    int32_t first_known; /* the job's field */
    int32_t known_count;

    int64_t steps;
    int64_t absent_steps; /* that have no row */
} Panel;

/* Closes the intake and releases its rows. Warns of what is left out. */
Panel panel_create(Intake *intake);

static inline bool is_known_category(const Panel *panel, int32_t column)
{
    return panel->intake->job->fields[panel->first_known + column].type == FIELD_KEY;
}

static inline int64_t series_instant(const Panel *panel, const Series *series, int32_t step)
{
    return grid_instant(&panel->grid, &series->anchor, series->first_slot + step);
}

/* People keep to the local clock, so 24 hours before on it may be 23 or 25 steps before. */
static inline int32_t step_before(const Series *series, int32_t step, int32_t lag)
{
    const int32_t plain = step - lag;

    if (!series->shifts || plain < 0)
        return plain;
    return plain + series->shifts[step] - series->shifts[plain];
}

static inline int32_t clock_distance(const Series *series, int32_t from, int32_t to)
{
    return to - from + (series->shifts ? series->shifts[to] - series->shifts[from] : 0);
}

/* A step's value as it is seen from an origin, which is NaN for a later one. */
static inline double value_seen(const Series *series, int32_t origin, int32_t step)
{
    return step >= 0 && step <= origin ? series->values[step] : NAN;
}

#endif
