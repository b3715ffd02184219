/*
 * What the caller asks of a forecast, and what it gets back.
 *
 * The job that follows a plan only says how to read the rows. Its fields are the series' columns,
 * then the value, then the columns that are known in advance. The time takes the label's place,
 * since the scan leaves out the rows that have none.
 */
#ifndef BONSAI_ENGINE_PROTOCOL_FORECAST_PLAN_H
#define BONSAI_ENGINE_PROTOCOL_FORECAST_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_HORIZON 10000
#define MAX_HISTORY 100000
#define MAX_SERIES 1000000
#define MAX_FORECAST_ROWS 100000000
#define MAX_SERIES_COLUMNS 16
#define MAX_KNOWN_COLUMNS 32
#define MAX_SEASONS 3
#define MAX_SEASON_STEPS 20000
#define MAX_WINDOWS 100
#define MAX_ZONE_CHANGES 1024

/* The trees learn from no more rows of lags than this, however long and many the series are. */
#define MOST_LAG_ROWS 400000

/* More rows than this for each value would mostly repeat each other. */
#define LAG_ROWS_PER_VALUE 4

#define MOST_FORECAST_ROUNDS 300

/* One member is zero. Both are if it is still to be found. */
typedef struct Frequency {
    int64_t months;
    int64_t microseconds;
} Frequency;

/* A time zone, as its offsets east of UTC. Times are microseconds since 1970. */
typedef struct ZoneChanges {
    int32_t count;
    int64_t instants[MAX_ZONE_CHANGES];
    int64_t offsets[MAX_ZONE_CHANGES + 1]; /* before each change, and after the last */
} ZoneChanges;

#define ADVICE_BYTES 480

typedef struct ForecastPlan {
    int32_t horizon;
    int32_t windows; /* of a backtest; 0 for a forecast */
    int32_t history; /* past steps that come before a forecast's rows, without bounds */
    int32_t series_columns;
    bool is_quoted[MAX_SERIES_COLUMNS]; /* in a JSON array, as a number or a boolean is not */
    bool gaps_are_zero;
    double coverage;
    Frequency frequency;
    int32_t season_count;         /* or UNSET */
    int32_t seasons[MAX_SEASONS]; /* ascending, in steps */
    ZoneChanges zone;             /* zeroed unless the times are instants */

    /* Hints for two errors. They quote SQL, which only the caller can write. */
    char grouping_advice[ADVICE_BYTES];
    char bucketing_advice[ADVICE_BYTES];
} ForecastPlan;

/* Numbers that are unknown are NaN. The last four members are a backtest's. */
typedef struct ForecastRow {
    int64_t at;
    double forecast;
    double lower;
    double upper;
    int64_t origin;
    double actual;
    double naive;
    bool is_anomaly;
} ForecastRow;

/* Followed by the name, a zero byte, and then the rows. Nothing is aligned. */
typedef struct SeriesHeader {
    int32_t name_length; /* -1 if the name is NULL, and then it has no zero byte either */
    int32_t row_count;
} SeriesHeader;

#endif
