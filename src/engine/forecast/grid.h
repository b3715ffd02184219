/* The evenly spaced times of a series, by the calendar. Times are microseconds since 1970. */
#ifndef BONSAI_ENGINE_FORECAST_GRID_H
#define BONSAI_ENGINE_FORECAST_GRID_H

#include "engine/protocol/forecast_plan.h"
#include "engine/support/text.h"

#define SECOND INT64_C(1000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define WEEK (7 * DAY)
#define YEAR (31556952 * SECOND) /* on average */

typedef struct CivilTime {
    int64_t months;  /* since January of year 0 */
    int32_t day;     /* of the month, from 1 */
    int32_t weekday; /* Monday is 0 */
    int64_t time_of_day;
} CivilTime;

CivilTime civil_time(int64_t time);
bool is_month_end(CivilTime time);

/* What all series share. */
typedef struct Grid {
    Frequency frequency;
    const ZoneChanges *zone;
    bool is_local; /* steps are even on the zone's clock, so that a day may have 23 hours */
} Grid;

/* Places one series on the grid: its slot 0. */
typedef struct Anchor {
    int64_t time;    /* on the grid's clock */
    CivilTime civil; /* the same; a day that a month lacks stands for its last */
} Anchor;

int64_t zone_offset(const ZoneChanges *zone, int64_t instant);

/* What the grid's clock shows at an instant. */
int64_t grid_clock(const Grid *grid, int64_t instant);

/* Slot 0 is the last of the ascending instants. */
Anchor grid_anchor(const Grid *grid, const int64_t *instants, int64_t count);

int64_t grid_instant(const Grid *grid, const Anchor *anchor, int64_t slot);
int64_t grid_nearest_slot(const Grid *grid, const Anchor *anchor, int64_t instant);
bool is_on_grid(const Grid *grid, const Anchor *anchor, int64_t instant);

/* In microseconds, on average. */
int64_t step_length(Frequency frequency);

/* These append "15 minutes", and "2024-01-31 08:30:00". */
void describe_frequency(Text *text, Frequency frequency);
void describe_time(Text *text, int64_t time);

#endif
