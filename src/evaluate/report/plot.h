/* Small SVG plots on two linear axes. */
#ifndef BONSAI_EVALUATE_REPORT_PLOT_H
#define BONSAI_EVALUATE_REPORT_PLOT_H

#include <math.h>

#include "lib/stringinfo.h"

typedef enum TickStyle {
    TICKS_PLAIN,
    TICKS_WHOLE,
    TICKS_DATES /* of seconds since 1970 */
} TickStyle;

typedef struct Axis {
    const char *title_markup; /* or NULL */
    double low;
    double high;
    TickStyle ticks;
} Axis;

#define EMPTY_AXIS(title) ((Axis){(title), INFINITY, -INFINITY, TICKS_PLAIN})
#define UNIT_AXIS(title) ((Axis){(title), 0, 1, TICKS_PLAIN})

/* Widens the axis to hold the value, if that is finite. */
void axis_include(Axis *axis, double value);

/* With a little room at both ends, and some width even if it holds one value or none. */
Axis axis_padded(Axis axis);

typedef struct PlotPoint {
    double x;
    double y;
} PlotPoint;

/* Starts as {0}. */
typedef struct Series {
    int32 count;
    int32 capacity;
    PlotPoint *points;
} Series;

/* A point that is not finite is left out. */
void series_add(Series *series, double x, double y);

/* Widens each axis that is not NULL to hold the series. */
void series_include(const Series *series, Axis *x, Axis *y);

typedef struct Plot {
    StringInfo page;
    Axis x;
    Axis y;
    int right; /* the last x of the drawing area */
} Plot;

/* Draws the grid and the labels. The description is for screen readers. */
Plot plot_open(StringInfo page, const char *description_markup, Axis x, Axis y);
Plot plot_open_wide(StringInfo page, const char *description_markup, Axis x, Axis y);
void plot_close(const Plot *plot);

typedef enum Mark {
    MARK_LINE,
    MARK_AREA, /* between the line and the foot of the plot */
    MARK_DOTS,
    MARK_BOLD_DOTS,
    MARK_COLUMNS /* each point is the middle of a column's top; they fill the width together */
} Mark;

/* Dots outside the axes are left out; anything else is held at the edge. */
void plot_draw(const Plot *plot, const Series *series, Mark mark, int colour);

/* A dashed line to compare with. */
void plot_guide(const Plot *plot, PlotPoint from, PlotPoint to);

#endif
