#include "forecast_page.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define WIDTH 540
#define HEIGHT 200
#define LEFT 48
#define RIGHT (WIDTH - 4)
#define TOP 8
#define BOTTOM (HEIGHT - 22)
#define WANTED_TICKS 4

#define DATE_LENGTH 10
#define MINUTE_LENGTH 16

static const char style[] =
    ":root{color-scheme:light dark;--page:#f5f6f3;--card:#fff;--ink:#1b231f;--soft:#5d6963;"
    "--rule:#e3e7e2;--ahead:#17825d}\n"
    "@media (prefers-color-scheme:dark){:root{--page:#111614;--card:#1a211e;--ink:#e6ece8;"
    "--soft:#98a69f;--rule:#2b3531;--ahead:#45c496}}\n"
    "body{margin:0 auto;padding:28px 24px;max-width:1180px;background:var(--page);"
    "color:var(--ink);font:15px/1.45 Inter,system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{margin:0 0 4px;font-size:26px;letter-spacing:-.02em}p{margin:0;color:var(--soft)}"
    "b{color:var(--ahead)}\n"
    "main{display:grid;gap:12px;margin-top:16px;"
    "grid-template-columns:repeat(auto-fit,minmax(min(440px,100%),1fr))}\n"
    "figure{margin:0;padding:12px 14px;background:var(--card);border:1px solid var(--rule);"
    "border-radius:10px;break-inside:avoid}figcaption{font-size:14px;font-weight:600}\n"
    "svg{display:block;width:100%;overflow:visible}text{fill:var(--soft);font-size:11px}\n"
    "path{fill:none;stroke-linejoin:round;stroke-linecap:round}.grid{stroke:var(--rule)}"
    ".now{stroke:var(--soft);stroke-dasharray:3 4}.past{stroke:var(--soft);stroke-width:1.3}"
    ".ahead{stroke:var(--ahead);stroke-width:2}"
    ".band{fill:var(--ahead);stroke:var(--ahead);stroke-width:2;opacity:.18}\n";

/* One series. Its steps are evenly spaced, so a row's place gives its x. */
typedef struct Plot {
    FILE *file;
    const PGresult *rows;
    int first;
    int first_ahead;
    int end;
    double low;
    double high;
    double tick;
} Plot;

static void put_text(FILE *file, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr("<>&\"'", *text) != NULL)
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    }
}

static double number_at(const Plot *plot, int row, PageColumn column)
{
    return PQgetisnull(plot->rows, row, (int)column)
               ? NAN
               : strtod(PQgetvalue(plot->rows, row, (int)column), NULL);
}

static double x_of(const Plot *plot, int row)
{
    const int steps = plot->end - 1 - plot->first;

    return LEFT + (RIGHT - LEFT) * (steps > 0 ? (double)(row - plot->first) / steps : 0.5);
}

static double y_of(const Plot *plot, double value)
{
    return BOTTOM - (BOTTOM - TOP) * (value - plot->low) / (plot->high - plot->low);
}

/* The axis runs between multiples of 1, 2 or 5 times a power of ten. */
static void choose_axis(Plot *plot)
{
    double low = INFINITY;
    double high = -INFINITY;

    for (int row = plot->first; row < plot->end; row++) {
        for (PageColumn column = PAGE_VALUE; column <= PAGE_UPPER; column++) {
            low = fmin(low, number_at(plot, row, column));
            high = fmax(high, number_at(plot, row, column));
        }
    }
    if (high - low <= fmax(1e-9 * fabs(high), 1e-200))
        high = low + fmax(fabs(low) / 10, 1);

    const double wanted = (high - low) / WANTED_TICKS;
    const double power = pow(10, floor(log10(wanted)));
    plot->tick = power * (wanted > 7 * power     ? 10
                          : wanted > 3 * power   ? 5
                          : wanted > 1.4 * power ? 2
                                                 : 1);
    plot->low = floor(low / plot->tick) * plot->tick;
    plot->high = ceil(high / plot->tick) * plot->tick;
}

static void put_values_axis(const Plot *plot)
{
    static const char *const suffixes[] = {"", "k", "M", "G"};
    const long ticks = lround((plot->high - plot->low) / plot->tick);
    const double size = fmax(fabs(plot->low), fabs(plot->high));
    double unit = 1;
    int suffix = 0;

    for (; suffix < 3 && size >= 5000 * unit && size < 1e13; suffix++)
        unit *= 1000;
    for (long i = 0; i <= ticks; i++) {
        const double value = (round(plot->low / plot->tick) + (double)i) * plot->tick;
        const double y = y_of(plot, value);

        fprintf(plot->file,
                "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%.10g%s</text>",
                LEFT, y, RIGHT, LEFT - 6, y + 4, value / unit, value != 0 ? suffixes[suffix] : "");
    }
}

/* The first time, the last known one if there is room for it, and the last. */
static void put_times_axis(const Plot *plot)
{
    const int rows[] = {plot->first, plot->first_ahead - 1, plot->end - 1};
    const char *second =
        PQgetvalue(plot->rows, plot->first + (plot->end - plot->first > 1), PAGE_AT);
    const char *last = PQgetvalue(plot->rows, plot->end - 1, PAGE_AT);
    const bool has_hours =
        strstr(second, " 00:00:00") == NULL || strstr(last, " 00:00:00") == NULL ||
        strstr(PQgetvalue(plot->rows, plot->first, PAGE_AT), " 00:00:00") == NULL;
    const int length = has_hours ? MINUTE_LENGTH : DATE_LENGTH;
    const double room = 6.2 * length;

    for (int i = 0; i < 3; i++) {
        const double x = x_of(plot, rows[i]);

        if (i != 1 || (x - LEFT > 2 * room && RIGHT - x > room))
            fprintf(plot->file, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"%s\">%.*s</text>", x,
                    HEIGHT - 5, i == 0 ? "start" : "end", length,
                    PQgetvalue(plot->rows, rows[i], PAGE_AT));
    }
    if (plot->first_ahead > plot->first)
        fprintf(plot->file, "<path class=\"now\" d=\"M%.1f %dV%d\"/>", x_of(plot, rows[1]), TOP,
                BOTTOM);
}

/* A missing value breaks the line, and a value between two such is a dot. */
static void put_line(const Plot *plot, const char *class, int first, int end)
{
    bool is_drawing = false;

    fprintf(plot->file, "<path class=\"%s\" d=\"", class);
    for (int row = first; row < end; row++) {
        const double value = number_at(plot, row, PAGE_VALUE);

        if (!isnan(value))
            fprintf(plot->file, is_drawing ? "L%.1f %.1f" : "M%.1f %.1fh0", x_of(plot, row),
                    y_of(plot, value));
        is_drawing = !isnan(value);
    }
    fputs("\"/>", plot->file);
}

static void put_band(const Plot *plot)
{
    fputs("<path class=\"band\" d=\"", plot->file);
    for (int row = plot->first_ahead; row < plot->end; row++)
        fprintf(plot->file, "%c%.1f %.1f", row == plot->first_ahead ? 'M' : 'L', x_of(plot, row),
                y_of(plot, number_at(plot, row, PAGE_UPPER)));
    for (int row = plot->end - 1; row >= plot->first_ahead; row--)
        fprintf(plot->file, "L%.1f %.1f", x_of(plot, row),
                y_of(plot, number_at(plot, row, PAGE_LOWER)));
    fputs("Z\"/>", plot->file);
}

/* Returns the first row of the next series. */
static int put_plot(FILE *file, const PGresult *rows, int first, const char *unnamed)
{
    Plot plot = {.file = file, .rows = rows, .first = first, .first_ahead = first, .end = first};

    while (plot.end < PQntuples(rows) &&
           number_at(&plot, plot.end, PAGE_PLACE) == number_at(&plot, first, PAGE_PLACE))
        plot.first_ahead += PQgetisnull(rows, plot.end++, PAGE_LOWER);
    choose_axis(&plot);
    fputs("<figure><figcaption>", file);
    put_text(file, PQgetisnull(rows, first, PAGE_SERIES) ? unnamed
                                                         : PQgetvalue(rows, first, PAGE_SERIES));
    fprintf(file,
            "</figcaption><svg viewBox=\"0 0 %d %d\" role=\"img\" "
            "aria-label=\"History, forecast and interval\">",
            WIDTH, HEIGHT);
    put_values_axis(&plot);
    put_times_axis(&plot);
    put_band(&plot);
    put_line(&plot, "past", plot.first, plot.first_ahead);
    put_line(&plot, "ahead", plot.first_ahead - (plot.first_ahead > first), plot.end);
    fputs("</svg></figure>\n", file);
    return plot.end;
}

void put_forecast_page(FILE *file, const PGresult *rows, const char *source, const char *value)
{
    const long total = PQntuples(rows) > 0 ? strtol(PQgetvalue(rows, 0, PAGE_TOTAL), NULL, 10) : 0;

    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"><title>Forecast "
          "of ",
          file);
    put_text(file, value);
    fprintf(file, "</title>\n<style>%s</style></head>\n<body><h1>Forecast of ", style);
    put_text(file, value);
    fputs(" in ", file);
    put_text(file, source);
    fputs("</h1>\n<p>", file);
    if (total > MOST_PLOTS)
        fprintf(file, "The %d largest of %ld series. ", MOST_PLOTS, total);
    else if (total > 1)
        fprintf(file, "%ld series, the largest first. ", total);
    fputs("The history is grey, the <b>forecast</b> green, and its interval shaded.</p>\n<main>\n",
          file);
    for (int row = 0; row < PQntuples(rows);)
        row = put_plot(file, rows, row, total > 1 ? "NULL" : value);
    fputs("</main></body></html>\n", file);
}
