#include "engine/forecast/outlook.h"

#include "engine/forecast/outliers.h"
#include "engine/support/memory.h"

/* An outlook reads the greatest of these. */
#define HORIZONS 3
#define LEAST_STEPS 48
#define CYCLES 10
#define LONG_SEASON 1000 /* steps; it gets only a few cycles */
#define FEW_CYCLES 4

/* A level is the mean of a season, but of no fewer steps than this and no more samples. */
#define LEAST_LEVEL_STEPS 4
#define MOST_LEVEL_SAMPLES 64
#define MEDIAN_STEPS 31

/* Errors below this share of the level are rounding. */
#define NEGLIGIBLE 1e-11

/* A series of so few values says little of its errors, which are then guessed from its level. */
#define FEW_VALUES 6
#define GUESSED_ERROR 0.25

int32_t outlook_steps(const History *history)
{
    const int32_t season = main_season(&history->seasons);
    const int32_t cycles = GREATER(LESSER(season, LONG_SEASON) * CYCLES, season * FEW_CYCLES);

    return GREATER(GREATER(cycles, LEAST_STEPS),
                   HORIZONS * LESSER(history->panel->plan->horizon, LONG_SEASON));
}

Outlook outlook_create(const History *history)
{
    const int32_t season = main_season(&history->seasons);
    const int32_t steps = outlook_steps(history);

    return (Outlook){.history = history,
                     .values = ALLOCATE(double, steps),
                     .adjusted = ALLOCATE(double, steps),
                     .scratch = ALLOCATE(double, steps + 2 * season),
                     .parts = {.period = season, .indices = ALLOCATE(double, season)}};
}

void outlook_destroy(Outlook *outlook)
{
    memory_release(outlook->values);
    memory_release(outlook->adjusted);
    memory_release(outlook->scratch);
    memory_release(outlook->parts.indices);
}

double mean_between(const double *values, int32_t from, int32_t to)
{
    double sum = 0.0;
    int32_t count = 0;

    for (int32_t i = GREATER(from, 0); i < to; i++) {
        if (!isnan(values[i])) {
            sum += values[i];
            count++;
        }
    }
    return count > 0 ? sum / count : NAN;
}

/* Adds a value to `count` that are in order, unless it is NaN. Returns their new number. */
static int32_t insert_in_order(double *sorted, int32_t count, double value)
{
    int32_t at = count;

    if (isnan(value))
        return count;
    for (; at > 0 && sorted[at - 1] > value; at--)
        sorted[at] = sorted[at - 1];
    sorted[at] = value;
    return count + 1;
}

static double median_of_sorted(const double *sorted, int32_t count)
{
    return count > 0 ? (sorted[(count - 1) / 2] + sorted[count / 2]) / 2 : NAN;
}

static int32_t level_steps(const Outlook *outlook)
{
    return ROUND_UP(LEAST_LEVEL_STEPS, outlook->parts.period);
}

/* Over the steps that end with `last`; NaN unless they all lie in the history. */
static double level_at(const Outlook *outlook, int32_t last)
{
    const int32_t steps = level_steps(outlook);
    const int32_t stride = CEIL_DIV(steps, MOST_LEVEL_SAMPLES);
    double sum = 0.0;
    int32_t count = 0;

    if (last > outlook->origin || last < steps - 1)
        return NAN;
    for (int32_t step = last; step > last - steps; step -= stride) {
        const int32_t place = outlook->count - 1 - (outlook->origin - step);
        const double value = place >= 0 ? outlook->values[place] : outlook->series->values[step];

        if (!isnan(value)) {
            sum += value;
            count++;
        }
    }
    return count > 0 ? sum / count : NAN;
}

static void measure_noise(Outlook *outlook)
{
    const int32_t lag = outlook->count > outlook->parts.period * 5 / 4 ? outlook->parts.period : 1;
    Smoothing *smoothing = &outlook->smoothing;
    double changes = 0.0;
    double weights = 0.0;

    for (int32_t i = lag; i < outlook->count; i++) {
        const double change = outlook->values[i] - outlook->values[i - lag];

        if (!isnan(change)) {
            changes += i * fabs(change);
            weights += i;
        }
    }

    /* The indices were fitted to these very values, and have taken up a part of their noise. */
    const double cycles = GREATER((double)outlook->count / outlook->parts.period, 1.5);
    const double optimism = sqrt((cycles + outlook->parts.trust) / (cycles - outlook->parts.trust));
    const double guess = GUESSED_ERROR * fabs(outlook->level) *
                         GREATER(FEW_VALUES - outlook->present, 0) / (FEW_VALUES - 1);

    smoothing->near_error = smoothing->near_error * optimism + guess;
    smoothing->far_error = smoothing->far_error * optimism + guess;
    outlook->naive_error = weights > 0.0 ? changes / weights : 0.0;
    outlook->unit = (smoothing->near_error + smoothing->far_error + outlook->naive_error) / 3;
    if (outlook->unit <= NEGLIGIBLE * fabs(outlook->level) || outlook->unit < 1e-200)
        outlook->unit = 0.0;
}

void outlook_move(Outlook *outlook, Origin origin)
{
    const Series *series = outlook->series = &outlook->history->panel->series[origin.series];
    double recent[MEDIAN_STEPS];
    int32_t recent_count = 0;

    while (isnan(series->values[origin.step]))
        origin.step--;
    outlook->origin = origin.step;
    outlook->is_non_negative = series->first_negative > origin.step;

    const int32_t count = outlook->count = LESSER(origin.step + 1, outlook_steps(outlook->history));
    outlook->present = 0;
    for (int32_t i = 0; i < count; i++) {
        outlook->values[i] =
            value_seen(series, origin.step, step_before(series, origin.step, count - 1 - i));
        outlook->present += !isnan(outlook->values[i]);
        if (i >= count - MEDIAN_STEPS)
            recent_count = insert_in_order(recent, recent_count, outlook->values[i]);
    }
    replace_outliers(outlook->values, count, outlook->parts.period, outlook->scratch);
    outlook->median = median_of_sorted(recent, recent_count);
    outlook->level = level_at(outlook, origin.step);
    if (isnan(outlook->level))
        outlook->level = mean_between(outlook->values, count - level_steps(outlook), count);

    outlook->far = GREATER(LESSER(outlook->history->panel->plan->horizon, count / 3), 1);
    decompose(&outlook->parts, outlook->values, count, outlook->adjusted, outlook->scratch);
    outlook->smoothing = smooth(outlook->adjusted, count, outlook->far, outlook->scratch);
    measure_noise(outlook);
}

/* A value of a time when the level was `then`, as it would be at the present level. */
static double at_present_level(const Outlook *outlook, double value, double then)
{
    if (outlook->parts.is_ratio && then > 0.0)
        return value * LESSER(outlook->level / then, 100.0);
    return value + (outlook->level - then);
}

/* As value_seen, but a wild one among the latest steps has been replaced. */
static double tamed_value(const Outlook *outlook, int32_t step)
{
    const Series *series = outlook->series;
    const double value = value_seen(series, outlook->origin, step);
    const int32_t lag = isnan(value) ? -1 : clock_distance(series, step, outlook->origin);

    return lag >= 0 && lag < outlook->count && step_before(series, outlook->origin, lag) == step
               ? outlook->values[outlook->count - 1 - lag]
               : value;
}

static Analogues find_analogues(const Outlook *outlook, int32_t step, int32_t season)
{
    const Series *series = outlook->series;
    const int32_t ahead = GREATER(clock_distance(series, outlook->origin, step), 1);
    Analogues analogues = {NAN, NAN, NAN, NAN, NAN};
    double moved[MOST_ANALOGUES];
    double drifts[MOST_ANALOGUES];
    int32_t count = 0;

    for (int32_t i = 0; i < MOST_ANALOGUES; i++) {
        const int32_t lag = ROUND_UP(ahead, season) + i * season;
        const int32_t earlier = step_before(series, step, lag);
        const double seen = value_seen(series, outlook->origin, earlier);
        /* What is wild within the shortest season may be the peak of a longer one. */
        const double value = season == outlook->parts.period ? tamed_value(outlook, earlier) : seen;
        const double then = level_at(outlook, outlook->origin - lag);
        const double around =
            level_at(outlook, LESSER(earlier + level_steps(outlook) / 2, outlook->origin));

        drifts[i] = at_present_level(outlook, around, then) - outlook->level;
        if (isnan(analogues.last_value)) {
            analogues.last_seen = seen;
            analogues.last_value = value;
        }
        if (isnan(analogues.latest))
            analogues.latest = at_present_level(outlook, value, then);
        count = insert_in_order(moved, count, at_present_level(outlook, value, then));
    }
    analogues.median = median_of_sorted(moved, count);
    analogues.drift = mean_between(drifts, 0, MOST_ANALOGUES);
    return analogues;
}

/* The variance grows in a straight line with the steps, as that of a noisy random walk does. */
static double spread_at(const Outlook *outlook, int32_t ahead)
{
    const double near = outlook->smoothing.near_error;
    const double far = outlook->smoothing.far_error;
    const double growth = outlook->far > 1 ? (far * far - near * near) / (outlook->far - 1)
                                           : near * near / outlook->present;
    const double own = sqrt(near * near + growth * (ahead - 1));
    const double index = outlook->parts.is_ratio ? seasonal_index(&outlook->parts, ahead) : 1.0;

    /* Errors are larger in the high season, though not in proportion. */
    return outlook->unit > 0.0 ? (3.0 * own + outlook->naive_error) / 4 * (1.0 + 2.0 * index) / 3
                               : 0.0;
}

static double first_present(double value, double otherwise)
{
    return isnan(value) ? otherwise : value;
}

StepForecasts outlook_forecasts(const Outlook *outlook, int32_t step)
{
    const Seasons *seasons = &outlook->history->seasons;
    const Smoothing *smoothing = &outlook->smoothing;
    const int32_t phase = clock_distance(outlook->series, outlook->origin, step);
    StepForecasts result = {.ahead = step - outlook->origin};
    double *methods = result.methods;

    for (int32_t i = 0; i < GREATER(seasons->count, 1); i++)
        result.analogues[i] = find_analogues(outlook, step, seasons->count ? seasons->steps[i] : 1);
    methods[METHOD_THETA] =
        with_season(&outlook->parts, project(&smoothing->theta, result.ahead), phase);
    methods[METHOD_DAMPED] =
        with_season(&outlook->parts, project(&smoothing->damped, result.ahead), phase);
    methods[METHOD_TREES] = methods[METHOD_SMOOTHING] =
        methods[METHOD_THETA] +
        smoothing->damped_share * (methods[METHOD_DAMPED] - methods[METHOD_THETA]);
    result.naive =
        first_present(result.analogues[0].last_seen, outlook->series->values[outlook->origin]);
    methods[METHOD_NAIVE] =
        first_present(result.analogues[0].last_value, tamed_value(outlook, outlook->origin));
    methods[METHOD_CYCLES] = methods[METHOD_SMOOTHING];
    for (int32_t i = 0; i < seasons->count; i++)
        methods[METHOD_CYCLES] = first_present(result.analogues[i].median, methods[METHOD_CYCLES]);
    methods[METHOD_MEDIAN] = outlook->median;
    for (Method method = 0; outlook->is_non_negative && method < METHOD_COUNT; method++)
        methods[method] = GREATER(methods[method], 0.0);
    result.spread = spread_at(outlook, result.ahead);
    return result;
}
