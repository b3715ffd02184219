/*
 * A series with a season changes less over that many steps than over somewhat fewer or more. The
 * *dip* of a lag is by how much less. Trends and random walks have none, since their changes only
 * grow with the lag, and ever more slowly.
 *
 * The calendar's day, week and year need only a slight dip, on average over a sample of the series.
 * Any other length is one of hundreds that are tried, and needs a deep one.
 */
#include "engine/forecast/seasons.h"

#include "engine/forecast/outliers.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"

#define MOST_SAMPLED 256
#define MOST_PAIRS 4096
#define LEAST_PAIRS 3

#define LEAST_DIP 0.01
#define CHANCE_DIP 2.0       /* over the root of the number of pairs */
#define CHANCE_WANDERING 1.0 /* over that of the number of cycles */

/* The search for other lengths. */
#define MOST_SEARCHED 24
#define MOST_SEARCHED_LAG 400
#define MOST_SEARCHED_PAIRS 512
#define LEAST_OTHER_DIP 0.15
#define CHANCE_OTHER_DIP 4.5
#define MOST_OTHER_CHANGE 0.85 /* beside that over the best season of the calendar */

/* Evenly spaced among the series, so that the choice depends on no value. */
typedef struct SeriesSample {
    Series *series; /* their latest steps that may be seen, with outliers clamped */
    int32_t count;
    int32_t most_pairs;
} SeriesSample;

typedef struct Dip {
    double depth;
    double pairs;
} Dip;

static SeriesSample sample_series(const History *history, int32_t most, int32_t most_pairs)
{
    const int32_t count = LESSER(history->panel->count, most);
    const int32_t most_steps = 2 * MAX_SEASON_STEPS + most_pairs;
    const SeriesSample sample = {ALLOCATE(Series, count), count, most_pairs};
    double *scratch = ALLOCATE(double, most_steps);

    for (int32_t i = 0; i < count; i++) {
        const int64_t chosen = part_start(history->panel->count, i, count);
        const Series *whole = &history->panel->series[chosen];
        const int32_t length = LESSER(history->lengths[chosen], most_steps);
        const int32_t first = history->lengths[chosen] - length;
        Series *series = &sample.series[i];

        series->length = length;
        series->shifts = whole->shifts ? whole->shifts + first : NULL;
        series->values = ALLOCATE(double, length);
        memcpy(series->values, whole->values + first, (size_t)length * sizeof(double));
        clamp_outliers(series->values, length, scratch);
    }
    memory_release(scratch);
    return sample;
}

static void release_sample(const SeriesSample *sample)
{
    for (int32_t i = 0; i < sample->count; i++)
        memory_release(sample->series[i].values);
    memory_release(sample->series);
}

/* What is left of a straight line is rounding. */
static bool is_rounding(const Series *series, double change)
{
    return change == 0.0 || change <= 1e-9 * fabs(series->values[series->length - 1]);
}

/* The mean size of the changes into the steps from `first` to `end`, apart from their mean. */
static double change_over(const Series *series, int32_t first, int32_t end, int32_t lag,
                          int32_t *pairs)
{
    double mean = 0.0;
    double total = 0.0;

    for (int pass = 0; pass < 2; pass++) {
        total = 0.0;
        *pairs = 0;
        for (int32_t step = first; step < end; step++) {
            const double change =
                series->values[step] - value_seen(series, step, step_before(series, step, lag));

            if (!isnan(change)) {
                total += pass == 0 ? change : fabs(change - mean);
                ++*pairs;
            }
        }
        mean = *pairs >= LEAST_PAIRS ? total / *pairs : NAN;
    }
    return mean;
}

/* Compares with the lags that are `aside` shorter and longer. */
static Dip dip_beside(const SeriesSample *sample, int32_t lag, int32_t aside)
{
    Dip dip = {0};
    int32_t judged = 0;

    for (int32_t i = 0; i < sample->count; i++) {
        const Series *series = &sample->series[i];
        const int32_t end = series->length;
        const int32_t first = GREATER(lag + aside, end - GREATER(sample->most_pairs, lag / 2));
        int32_t pairs;
        const double around = change_over(series, first, end, lag - aside, &pairs) +
                              change_over(series, first, end, lag + aside, &pairs);
        const double own = change_over(series, first, end, lag, &pairs);

        if (!isnan(own + around) && !is_rounding(series, around)) {
            dip.depth += GREATER(1.0 - 2.0 * own / around, -1.0);
            dip.pairs += pairs;
            judged++;
        }
    }
    dip.depth /= GREATER(judged, 1);
    return dip;
}

static bool is_deep(Dip dip, double least, double chance)
{
    return dip.depth > least && dip.depth * sqrt(dip.pairs) > chance;
}

/* The mean ratio of the changes over two lags. */
static double relative_change(const SeriesSample *sample, int32_t lag, int32_t other)
{
    double total = 0.0;
    int32_t judged = 0;

    for (int32_t i = 0; i < sample->count; i++) {
        const Series *series = &sample->series[i];
        const int32_t end = series->length;
        const int32_t first = GREATER(GREATER(lag, other), end - sample->most_pairs);
        int32_t pairs;
        const double own = change_over(series, first, end, lag, &pairs);
        const double others = change_over(series, first, end, other, &pairs);

        if (!isnan(own + others)) {
            total += is_rounding(series, others) ? 1.0 : LESSER(own / others, 2.0);
            judged++;
        }
    }
    return judged > 0 ? total / judged : 1.0;
}

/*
 * The changes of a random walk over a long lag overlap, so that few of them are separate, and it
 * may dip by chance. But unlike a season's, they are larger than those over a part of the lag.
 */
static bool may_be_wandering(const SeriesSample *sample, int32_t lag, Dip dip)
{
    return dip.depth * sqrt(dip.pairs / lag) < CHANCE_WANDERING &&
           relative_change(sample, lag, GREATER(lag / 6, 1)) >= 1.0;
}

/* A longer season is compared with other multiples of the shorter, which would dip as well. */
static bool is_season(const SeriesSample *sample, int32_t lag, int32_t shorter)
{
    const int32_t unit = lag % shorter == 0 ? shorter : 1;

    for (int32_t part = 2; part <= 6; part += 4) {
        const Dip dip = dip_beside(sample, lag, GREATER(lag / unit / part, 1) * unit);

        if (is_deep(dip, LEAST_DIP, CHANCE_DIP) &&
            !(shorter == 1 && may_be_wandering(sample, lag, dip)))
            return true;
    }
    return false;
}

static Seasons calendar_seasons(const SeriesSample *sample, int64_t step)
{
    static const int64_t periods[MAX_SEASONS] = {DAY, WEEK, YEAR};
    Seasons seasons = {0};
    int32_t shorter = 1;

    for (int32_t i = 0; i < MAX_SEASONS; i++) {
        /* A year is taken as a whole number of the shorter seasons: 364 days, if weeks matter. */
        const int64_t unit = step * shorter;
        const int64_t lag = (periods[i] + unit / 2) / unit * shorter;

        if (lag > shorter && lag <= MAX_SEASON_STEPS &&
            (periods[i] == YEAR || periods[i] % step == 0) &&
            is_season(sample, (int32_t)lag, shorter))
            shorter = seasons.steps[seasons.count++] = (int32_t)lag;
    }
    return seasons;
}

/* The shortest lag whose dip is nearly the deepest, since its multiples dip too. 0 if none does. */
static int32_t other_season(const SeriesSample *sample)
{
    double depths[MOST_SEARCHED_LAG + 2] = {0};
    double deepest = 0.0;

#pragma omp parallel for schedule(dynamic) num_threads(threads_for(sample->count *INT64_C(100000)))
    for (int32_t lag = 2; lag <= MOST_SEARCHED_LAG; lag++) {
        const Dip dip = dip_beside(sample, lag, lag / 2);

        if (dip.pairs >= 2 * lag && is_deep(dip, LEAST_OTHER_DIP, CHANCE_OTHER_DIP) &&
            !may_be_wandering(sample, lag, dip))
            depths[lag] = dip.depth;
    }
    for (int32_t lag = 2; lag <= MOST_SEARCHED_LAG; lag++)
        deepest = GREATER(deepest, depths[lag]);
    for (int32_t lag = 2; deepest > 0.0 && lag <= MOST_SEARCHED_LAG; lag++) {
        int32_t best = lag;

        if (depths[lag] < 0.8 * deepest)
            continue;
        for (int32_t near = lag + 1; near <= LESSER(lag + lag / 4, MOST_SEARCHED_LAG); near++)
            best = depths[near] > depths[best] ? near : best;
        return best;
    }
    return 0;
}

/* It replaces the calendar's seasons that do not divide it, and the longest if need be. */
static Seasons with_other_season(const SeriesSample *sample, Seasons calendar, int32_t other)
{
    Seasons seasons = {0};

    for (int32_t i = 0; i < calendar.count; i++)
        if (relative_change(sample, other, calendar.steps[i]) > MOST_OTHER_CHANGE)
            return calendar;
    for (int32_t i = 0; i < LESSER(calendar.count, MAX_SEASONS - 1); i++)
        if (other % calendar.steps[i] == 0)
            seasons.steps[seasons.count++] = calendar.steps[i];
    seasons.steps[seasons.count++] = other;
    return seasons;
}

Seasons find_seasons(const History *history)
{
    const ForecastPlan *plan = history->panel->plan;
    Seasons seasons = {.count = plan->season_count};

    if (plan->season_count != UNSET) {
        memcpy(seasons.steps, plan->seasons, sizeof seasons.steps);
        return seasons;
    }

    const SeriesSample many = sample_series(history, MOST_SAMPLED, MOST_PAIRS);
    const SeriesSample few = sample_series(history, MOST_SEARCHED, MOST_SEARCHED_PAIRS);
    const int32_t other = other_season(&few);

    seasons = calendar_seasons(&many, step_length(history->panel->grid.frequency));
    if (other > 0)
        seasons = with_other_season(&few, seasons, other);
    release_sample(&many);
    release_sample(&few);
    return seasons;
}
