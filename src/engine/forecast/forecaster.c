/*
 * One model serves all the series. A forecast takes these steps:
 *
 *     1. Put the rows on a grid of evenly spaced times (intake.c, frequency.c, panel.c).
 *     2. Find the seasons (seasons.c).
 *     3. Hold out the latest values, and do step 4 without them. Choose the blend of methods and
 *        the width of the intervals on its errors (calibration.c).
 *     4. Smooth each series at many origins (outlook.c), train trees on the errors of that
 *        (lags.c, learner.c), and forecast with both (projector.c).
 *
 * A backtest takes steps 2 to 4 for each window, on a History that ends before it. Nothing passes
 * from one window to another, so none can see the values that it is judged on.
 *
 * All of this but the training runs on the host. Each sum is over one series or in the order of
 * the series' names, so the result depends on neither the threads nor the order of the rows.
 */
#include "engine/forecast/forecaster.h"

#include <inttypes.h>

#include "engine/forecast/calibration.h"
#include "engine/forecast/learner.h"
#include "engine/forecast/seasons.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/train/summary.h"

/* An exact forecast still differs from the value by rounding, which is no anomaly. */
#define ROUNDING 1e-9

typedef struct Forecaster {
    Panel panel;
    int32_t windows;   /* 1 for a forecast */
    ForecastRow *rows; /* [series][window, the earliest first][step ahead] */

    /* Of the window that is being forecast, and in the end of the latest. */
    int32_t window;
    Origin *origins;
    Seasons seasons;
    Calibration calibration;
    bool has_trees;
} Forecaster;

static int32_t steps_cut_off(const Forecaster *forecaster, int32_t window)
{
    const ForecastPlan *plan = forecaster->panel.plan;

    return plan->windows > 0 ? (plan->windows - window) * plan->horizon : 0;
}

static ForecastRow *rows_of(const Forecaster *forecaster, int64_t series, int32_t window)
{
    return forecaster->rows +
           (series * forecaster->windows + window) * forecaster->panel.plan->horizon;
}

static void take_forecast(void *context, const Projected *projected)
{
    const Forecaster *forecaster = context;
    const Calibration *calibration = &forecaster->calibration;
    const Origin origin = forecaster->origins[projected->origin];
    const Series *series = &forecaster->panel.series[origin.series];
    const int32_t step = origin.step + projected->ahead;
    const double forecast = blend(calibration, projected);
    const double width = calibration->widths[projected->ahead - 1] * projected->spread;
    const double limit = calibration->anomaly_widths[projected->ahead - 1] * projected->spread;
    const double actual = value_seen(series, series->length - 1, step);

    rows_of(forecaster, origin.series, forecaster->window)[projected->ahead - 1] = (ForecastRow){
        .at = series_instant(&forecaster->panel, series, step),
        .forecast = forecast,
        .lower = projected->is_non_negative ? GREATER(forecast - width, 0.0) : forecast - width,
        .upper = forecast + width,
        .origin = series_instant(&forecaster->panel, series, origin.step),
        .actual = actual,
        .naive = projected->naive,
        .is_anomaly = fabs(actual - forecast) > limit + ROUNDING * fabs(forecast) ||
                      (projected->is_non_negative && actual < 0.0)};
}

static void forecast_window(Forecaster *forecaster)
{
    const Panel *panel = &forecaster->panel;
    const int32_t cut = steps_cut_off(forecaster, forecaster->window);
    const int32_t later_fits = 2 * (forecaster->windows - 1 - forecaster->window);
    int32_t *lengths = ALLOCATE(int32_t, panel->count);
    History history = {.panel = panel, .lengths = lengths};
    int32_t count = 0;

    for (int32_t s = 0; s < panel->count; s++) {
        lengths[s] = GREATER(panel->series[s].length - cut, 0);
        history.longest = GREATER(history.longest, lengths[s]);
        if (lengths[s] > 0)
            forecaster->origins[count++] = (Origin){s, lengths[s] - 1};
    }
    forecaster->seasons = history.seasons = find_seasons(&history);
    panel->intake->progress->later_rounds = (later_fits + 1) * MOST_FORECAST_ROUNDS;
    forecaster->calibration = calibrate(&history);
    panel->intake->progress->later_rounds = later_fits * MOST_FORECAST_ROUNDS;
    forecaster->has_trees =
        project_origins(&history, forecaster->origins, count, take_forecast, forecaster);
    calibration_release(&forecaster->calibration);
    memory_release(lengths);
}

/* A series has no rows for the windows that would leave it no value. */
static int32_t first_window(const Forecaster *forecaster, const Series *series)
{
    int32_t window = 0;

    while (window < forecaster->windows && steps_cut_off(forecaster, window) >= series->length)
        window++;
    return window;
}

static void append_bytes(Text *batch, const void *bytes, int64_t length)
{
    RESERVE(batch->chars, batch->length + length);
    memcpy(batch->chars + batch->length, bytes, (size_t)length);
    batch->length += length;
}

static void append_history(Text *batch, const Panel *panel, const Series *series, int32_t steps)
{
    for (int32_t step = series->length - steps; step < series->length; step++) {
        const ForecastRow row = {.at = series_instant(panel, series, step),
                                 .forecast = series->values[step],
                                 .lower = NAN,
                                 .upper = NAN};

        append_bytes(batch, &row, sizeof row);
    }
}

static void send_result(const Forecaster *forecaster, ForecastSender *send)
{
    const Panel *panel = &forecaster->panel;
    Text batch = {0};

    for (int32_t s = 0; s < panel->count; s++) {
        const char *name = panel->series[s].name;
        const int32_t window = first_window(forecaster, &panel->series[s]);
        const int32_t ahead = (forecaster->windows - window) * panel->plan->horizon;
        const int32_t past = LESSER(panel->plan->history, panel->series[s].length);
        const SeriesHeader header = {name ? (int32_t)strlen(name) : -1, past + ahead};

        append_bytes(&batch, &header, sizeof header);
        if (name)
            append_bytes(&batch, name, header.name_length + 1);
        append_history(&batch, panel, &panel->series[s], past);
        append_bytes(&batch, rows_of(forecaster, s, window), ahead * (int64_t)sizeof(ForecastRow));
        if (batch.length >= MEGABYTE || s == panel->count - 1) {
            send(batch.chars, batch.length);
            batch.length = 0;
        }
    }
    send(NULL, 0);
    memory_release(batch.chars);
}

static void describe_seasons(Text *text, const Seasons *seasons)
{
    text_append(text, seasons->count == 0   ? "no season"
                      : seasons->count == 1 ? "a season of "
                                            : "seasons of ");
    for (int32_t i = 0; i < seasons->count; i++)
        text_append(text, "%s%d",
                    i == 0                   ? ""
                    : i < seasons->count - 1 ? ", "
                                             : " and ",
                    seasons->steps[i]);
}

static void announce(const Forecaster *forecaster, int32_t too_short)
{
    const Panel *panel = &forecaster->panel;
    const ForecastPlan *plan = panel->plan;
    const bool has_gaps = panel->absent_steps > 0 && !plan->gaps_are_zero;
    Text text = {0};

    text_append(&text, "%s %d series in steps of ", plan->windows > 0 ? "backtested" : "forecast",
                panel->count - too_short);
    describe_frequency(&text, panel->grid.frequency);
    text_append(&text, " with ");
    describe_seasons(&text, &forecaster->seasons);
    text_append(&text, ", using ");
    if (forecaster->has_trees)
        describe_device(&text, &panel->intake->job->header.execution);
    else
        text_append(&text, "smoothing alone");
    if (!isnan(forecaster->calibration.relative_error))
        text_append(&text, "; held-out error %.2f of the naive forecast's",
                    forecaster->calibration.relative_error);
    if (too_short > 0)
        text_append(&text, "; left out %d that no window leaves a value", too_short);
    if (has_gaps)
        text_append(&text, "; no row for %" PRId64 " of %" PRId64 " steps", panel->absent_steps,
                    panel->steps);
    log_message(LOG_LEVEL_NOTICE, text.chars,
                has_gaps ? "If no row means zero, set {\"gaps\": \"zero\"}." : NULL);
    memory_release(text.chars);
    if (panel->known_count > 0 && !forecaster->has_trees)
        log_message(LOG_LEVEL_WARNING, "the features were not used, since no trees were trained",
                    "Trees need about 60 values in all, in series that are not constant.");
}

static const char *report(const Forecaster *forecaster, double read_seconds)
{
    const Intake *intake = forecaster->panel.intake;
    const Execution *execution = &intake->job->header.execution;
    Text text = {0};

    text_append(&text,
                "{\"seconds\":{\"read\":%.4f,\"forecast\":%.4f},\"device\":\"%s\",\"threads\":%d,"
                "\"peak_host_bytes\":%" PRId64 ",\"series\":%d,\"frequency\":\"",
                read_seconds, clock_now() - intake->began - read_seconds,
                execution->on_gpu && forecaster->has_trees ? "cuda" : "cpu", execution->threads,
                memory_peak(), forecaster->panel.count);
    describe_frequency(&text, forecaster->panel.grid.frequency);
    text_append(&text, "\",\"seasons\":[");
    for (int32_t i = 0; i < forecaster->seasons.count; i++)
        text_append(&text, "%s%d", i > 0 ? "," : "", forecaster->seasons.steps[i]);
    text_append(&text, "]}");
    return text.chars;
}

const char *forecast_series(Intake *intake, ForecastSender *send)
{
    const ForecastPlan *plan = intake->plan;
    const double read_seconds = clock_now() - intake->began;
    int32_t too_short = 0;

    intake->progress->phase = PHASE_BINNING;

    Forecaster forecaster = {.panel = panel_create(intake), .windows = GREATER(plan->windows, 1)};
    const int64_t count = forecaster.panel.count;

    for (int32_t s = 0; s < count; s++)
        too_short += first_window(&forecaster, &forecaster.panel.series[s]) == forecaster.windows;
    if (too_short == count)
        fail(FAILURE_DATA, "Ask for fewer steps.",
             "no series is longer than the horizon, so there is nothing to backtest");
    forecaster.rows = ALLOCATE(ForecastRow, count * forecaster.windows * plan->horizon);
    forecaster.origins = ALLOCATE(Origin, count);
    for (; forecaster.window < forecaster.windows; forecaster.window++)
        forecast_window(&forecaster);
    intake->progress->phase = PHASE_RETURNING;
    announce(&forecaster, too_short);
    send_result(&forecaster, send);
    return report(&forecaster, read_seconds);
}
