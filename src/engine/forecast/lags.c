/*
 * Trees cannot follow a trend, and one model must serve series of any size. So no field is a raw
 * value. Each is a distance from the smoothed forecast or level, in units of the series' own
 * errors, or a pure number such as a rate of growth.
 */
#include "engine/forecast/lags.h"

#define LARGEST_FIELD 1e30

/* What is usual for a column that is known in advance is its mean over this many steps. */
#define USUAL_STEPS 28

#define DAYS_TO_LEARN_DATES 700

static void add(LagRow *row, double number)
{
    row->fields[row->count++].number =
        isnan(number) ? NAN : (float)clamp(number, -LARGEST_FIELD, LARGEST_FIELD);
}

static double known_number(const Outlook *outlook, int32_t step, int32_t column)
{
    const int64_t width = outlook->history->panel->known_count;

    return step >= 0 ? outlook->series->known[step * width + column].number : NAN;
}

static double known_mean(const Outlook *outlook, int32_t column)
{
    double recent[USUAL_STEPS];

    for (int32_t i = 0; i < USUAL_STEPS; i++)
        recent[i] = known_number(outlook, outlook->origin - i, column);
    return mean_between(recent, 0, USUAL_STEPS);
}

static void add_recent_levels(const Outlook *outlook, LagRow *row)
{
    const int32_t count = outlook->count;
    const int32_t cycle = ROUND_UP(4, outlook->parts.period);
    const double *adjusted = outlook->adjusted;
    const double level = outlook->smoothing.theta.level;
    const int32_t spans[] = {
        1, 2, GREATER(cycle / 4, 3), GREATER(cycle / 2, 6), cycle, 2 * cycle, 4 * cycle, count};

    for (size_t i = 0; i < sizeof spans / sizeof *spans; i++)
        add(row, (mean_between(adjusted, count - spans[i], count) - level) / outlook->unit);
    for (int32_t back = 1; back <= 2; back++)
        add(row, (mean_between(adjusted, count - back * cycle, count - (back - 1) * cycle) -
                  mean_between(adjusted, count - (back + 1) * cycle, count - back * cycle)) /
                     outlook->unit);
}

void lags_of_origin(const Outlook *outlook, LagRow *row)
{
    const Panel *panel = outlook->history->panel;
    const Smoothing *smoothing = &outlook->smoothing;
    const double unit = outlook->unit;
    int32_t zeros = 0;

    row->count = 0;
    add_recent_levels(outlook, row);
    add(row, (smoothing->line - smoothing->theta.level) / unit);
    add(row, smoothing->slope / unit);
    add(row, smoothing->near_error / unit);
    add(row, outlook->naive_error / unit);
    add(row, outlook->level / unit);
    add(row, smoothing->alpha);
    add(row, smoothing->damped_share);
    add(row, outlook->parts.trust);
    for (int32_t i = 0; i < outlook->count; i++)
        zeros += outlook->values[i] == 0.0;
    add(row, (double)zeros / outlook->present);
    for (int32_t column = 0; column < panel->known_count; column++)
        if (!is_known_category(panel, column))
            row->known_means[column] = known_mean(outlook, column);
    row->origin_count = row->count;
}

/* Only the parts that can change from one step to the next. */
static void add_calendar(const Outlook *outlook, int32_t step, LagRow *row)
{
    const Panel *panel = outlook->history->panel;
    const int64_t length = step_length(panel->grid.frequency);
    const int64_t instant = series_instant(panel, outlook->series, step);
    const CivilTime civil = civil_time(instant + zone_offset(panel->grid.zone, instant));

    if (length < DAY)
        add(row, (double)civil.time_of_day / HOUR);
    if (length < WEEK)
        add(row, civil.weekday);
    if (length >= DAY && length <= WEEK)
        add(row, civil.day);
    if (length > WEEK && length < YEAR)
        add(row, (double)(civil.months % 12));

    /* A date that has come only once would stand for whatever happened then. */
    if (length == DAY && outlook->history->longest >= DAYS_TO_LEARN_DATES)
        add(row, (double)(civil.months % 12 * 31 + civil.day));
}

static void add_known_columns(const Outlook *outlook, int32_t step, LagRow *row)
{
    const Panel *panel = outlook->history->panel;

    for (int32_t column = 0; column < panel->known_count; column++) {
        if (is_known_category(panel, column))
            continue;

        const double value = known_number(outlook, step, column);
        const double usual = row->known_means[column];
        add(row, value);
        add(row, value == usual ? 0.0 : (value - usual) / (fabs(value) + fabs(usual)));
        add(row, value - known_number(outlook, outlook->origin, column));
        add(row, value - known_number(outlook, step - 1, column));
    }
    for (int32_t column = 0; column < panel->known_count; column++)
        if (is_known_category(panel, column))
            row->fields[row->count++] =
                outlook->series->known[(int64_t)step * panel->known_count + column];
}

void lags_of_step(const Outlook *outlook, const StepForecasts *forecasts, LagRow *row)
{
    const int32_t step = outlook->origin + forecasts->ahead;
    const int32_t phase = clock_distance(outlook->series, outlook->origin, step);
    const double *methods = forecasts->methods;
    const double base = methods[METHOD_SMOOTHING];
    const double level = outlook->smoothing.theta.level;
    const double flat = with_season(&outlook->parts, level, phase);
    const double unit = outlook->unit;

    row->count = row->origin_count;
    add(row, forecasts->ahead);
    add(row, (flat - base) / unit);
    add(row, (methods[METHOD_DAMPED] - methods[METHOD_THETA]) / unit);
    add(row, (methods[METHOD_MEDIAN] - base) / unit);
    add(row, base / unit);
    add(row, (flat - level) / unit);
    add(row, (with_season(&outlook->parts, level, phase - 1) +
              with_season(&outlook->parts, level, phase + 1) - 2 * flat) /
                 unit);
    for (int32_t i = 0; i < GREATER(outlook->history->seasons.count, 1); i++) {
        const Analogues *analogues = &forecasts->analogues[i];

        add(row, (analogues->last_value - base) / unit);
        add(row, (analogues->latest - base) / unit);
        add(row, (analogues->median - base) / unit);
        add(row, (analogues->drift + flat - base) / unit);
    }
    add_calendar(outlook, step, row);
    add_known_columns(outlook, step, row);
}
