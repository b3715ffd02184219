/* An HTML page that plots forecasts. It has no script, and loads nothing. */
#ifndef BONSAI_CLIENT_FORECAST_PAGE_H
#define BONSAI_CLIENT_FORECAST_PAGE_H

#include <libpq-fe.h>
#include <stdio.h>

#define MOST_PLOTS 48

/* Each series' rows lie together and in order. Those of its past have no bounds. */
typedef enum PageColumn {
    PAGE_SERIES,
    PAGE_AT,
    PAGE_VALUE,
    PAGE_LOWER,
    PAGE_UPPER,
    PAGE_PLACE, /* the same for all of a series' rows */
    PAGE_TOTAL  /* of series, plotted or not */
} PageColumn;

void put_forecast_page(FILE *file, const PGresult *rows, const char *source, const char *value);

#endif
