#include "postgres.h"

#include "utils/datetime.h"

#include "evaluate/report/plot.h"
#include "math/portable.h"

#define WIDTH 340
#define WIDE_WIDTH 520
#define HEIGHT 226
#define LEFT 50
#define RIGHT_MARGIN 12
#define TOP 8
#define FOOT 190

#define MOST_TICKS 7
#define DATE_TICKS 3

/* Keeps the width of an axis finite. */
#define LARGEST_VALUE 1e300

void axis_include(Axis *axis, double value)
{
    if (fabs(value) <= LARGEST_VALUE) {
        axis->low = Min(axis->low, value);
        axis->high = Max(axis->high, value);
    }
}

Axis axis_padded(Axis axis)
{
    if (axis.low > axis.high)
        axis.low = axis.high = 0;

    const double size = Max(fabs(axis.low), fabs(axis.high));
    const double width = axis.high - axis.low;
    const double room =
        width > Max(size * 1e-12, 1 / LARGEST_VALUE) ? width / 25 : Max(size / 10, 1);

    axis.low -= room;
    axis.high += room;
    return axis;
}

void series_add(Series *series, double x, double y)
{
    if (!isfinite(x) || !isfinite(y))
        return;
    if (series->count == series->capacity) {
        series->capacity = Max(2 * series->capacity, 64);

        const size_t size = series->capacity * sizeof(PlotPoint);
        series->points = series->points != NULL ? repalloc(series->points, size) : palloc(size);
    }
    series->points[series->count++] = (PlotPoint){x, y};
}

void series_include(const Series *series, Axis *x, Axis *y)
{
    for (int32 i = 0; i < series->count; i++) {
        if (x != NULL)
            axis_include(x, series->points[i].x);
        if (y != NULL)
            axis_include(y, series->points[i].y);
    }
}

static double share_of(const Axis *axis, double value)
{
    return clamp((value - axis->low) / (axis->high - axis->low), 0, 1);
}

static PlotPoint place(const Plot *plot, PlotPoint point)
{
    return (PlotPoint){LEFT + (plot->right - LEFT) * share_of(&plot->x, point.x),
                       FOOT - (FOOT - TOP) * share_of(&plot->y, point.y)};
}

/* 1, 2 or 5 times a power of ten. */
static double tick_step(const Axis *axis)
{
    const double least = (axis->high - axis->low) / (MOST_TICKS - 1);
    const double power = pow(10, floor(log10(least)));
    const double step = power * (least > 5 * power   ? 10
                                 : least > 2 * power ? 5
                                 : least > power     ? 2
                                                     : 1);

    return axis->ticks == TICKS_WHOLE ? Max(step, 1) : step;
}

static char *tick_text(double value, double step)
{
    static const struct {
        double size;
        const char *suffix;
    } units[] = {{1e12, "T"}, {1e9, "G"}, {1e6, "M"}, {1e3, "k"}};

    if (value == 0)
        return "0";
    for (size_t i = 0; i < lengthof(units) && fabs(value) < 1e15; i++)
        if (fabs(value) >= units[i].size && step >= units[i].size / 10)
            return psprintf("%.10g%s", value / units[i].size, units[i].suffix);
    return psprintf("%.12g", value);
}

static char *date_text(double seconds)
{
    int year;
    int month;
    int day;

    j2date((int)clamp(floor(seconds / SECS_PER_DAY) + UNIX_EPOCH_JDATE, 0, DATE_END_JULIAN), &year,
           &month, &day);
    return psprintf("%04d-%02d-%02d", year, month, day);
}

static void draw_tick(const Plot *plot, const Axis *axis, double value, const char *text)
{
    const PlotPoint at = place(plot, (PlotPoint){value, value});

    if (axis == &plot->x)
        appendStringInfo(plot->page,
                         "<path class=\"grid\" d=\"M%.1f %dV%d\"/>"
                         "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>",
                         at.x, TOP, FOOT, at.x, FOOT + 15, text);
    else
        appendStringInfo(plot->page,
                         "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                         "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>",
                         LEFT, at.y, plot->right, LEFT - 6, at.y + 3.5, text);
}

static void draw_ticks(const Plot *plot, const Axis *axis)
{
    const double step = tick_step(axis);

    for (int i = 0; axis->ticks == TICKS_DATES && i < DATE_TICKS; i++) {
        const double value = axis->low + (axis->high - axis->low) * (i + 0.5) / DATE_TICKS;

        draw_tick(plot, axis, value, date_text(value));
    }
    for (int i = 0; axis->ticks != TICKS_DATES && i < MOST_TICKS; i++) {
        const double value = (ceil(axis->low / step) + i) * step;

        if (value <= axis->high + step / 1000)
            draw_tick(plot, axis, value, tick_text(value, step));
    }
}

static Plot open_at_width(StringInfo page, const char *description_markup, Axis x, Axis y,
                          int width)
{
    const Plot plot = {page, x, y, width - RIGHT_MARGIN};

    appendStringInfo(page,
                     "<svg class=\"plot\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">",
                     width, x.title_markup != NULL ? HEIGHT : FOOT + 20, description_markup);
    draw_ticks(&plot, &plot.x);
    draw_ticks(&plot, &plot.y);
    if (x.title_markup != NULL)
        appendStringInfo(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text>",
                         (LEFT + plot.right) / 2, HEIGHT - 3, x.title_markup);
    if (y.title_markup != NULL)
        appendStringInfo(page,
                         "<text transform=\"rotate(-90)\" x=\"%d\" y=\"8\" "
                         "text-anchor=\"middle\">%s</text>",
                         -(TOP + FOOT) / 2, y.title_markup);
    appendStringInfoChar(page, '\n');
    return plot;
}

Plot plot_open(StringInfo page, const char *description_markup, Axis x, Axis y)
{
    return open_at_width(page, description_markup, x, y, WIDTH);
}

Plot plot_open_wide(StringInfo page, const char *description_markup, Axis x, Axis y)
{
    return open_at_width(page, description_markup, x, y, WIDE_WIDTH);
}

void plot_close(const Plot *plot)
{
    appendStringInfoString(plot->page, "</svg>\n");
}

static bool is_inside(const Plot *plot, PlotPoint point)
{
    return point.x >= plot->x.low && point.x <= plot->x.high && point.y >= plot->y.low &&
           point.y <= plot->y.high;
}

void plot_draw(const Plot *plot, const Series *series, Mark mark, int colour)
{
    static const char *const classes[] = {[MARK_LINE] = "line",
                                          [MARK_AREA] = "area",
                                          [MARK_DOTS] = "dots",
                                          [MARK_BOLD_DOTS] = "marks",
                                          [MARK_COLUMNS] = "columns"};
    StringInfo page = plot->page;

    if (series->count == 0)
        return;

    const double column = (double)(plot->right - LEFT) / series->count - 1;
    appendStringInfo(page, "<path class=\"%s c%d\" d=\"", classes[mark], colour);
    for (int32 i = 0; i < series->count; i++) {
        const PlotPoint at = place(plot, series->points[i]);

        if (mark == MARK_LINE || mark == MARK_AREA)
            appendStringInfo(page, "%c%.1f %.1f", i == 0 ? 'M' : 'L', at.x, at.y);
        else if (mark == MARK_COLUMNS)
            appendStringInfo(page, "M%.1f %dV%.1fh%.1fV%dz", at.x - column / 2, FOOT, at.y, column,
                             FOOT);
        else if (is_inside(plot, series->points[i]))
            appendStringInfo(page, "M%.1f %.1fh0", at.x, at.y);
    }
    if (mark == MARK_AREA)
        appendStringInfo(page, "V%dH%.1fz", FOOT, place(plot, series->points[0]).x);
    appendStringInfoString(page, "\"/>\n");
}

void plot_guide(const Plot *plot, PlotPoint from, PlotPoint to)
{
    from = place(plot, from);
    to = place(plot, to);
    appendStringInfo(plot->page, "<path class=\"guide\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", from.x,
                     from.y, to.x, to.y);
}
