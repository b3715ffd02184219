/*
 * A series with a season changes less over that many steps than over somewhat fewer or more. The
 * *dip* of a lag is by how much less. Trends and random walks have none, since their changes only
 * grow with the lag, and ever more slowly.
 *
 * The calendar's day, week and year need only a slight dip, on average over a sample of the series.
 * Any other length is one of hundreds that are tried, and needs a deep one.
 */
#include "engine/forecast/seasons.h"

#include "engine/support/threads.h"

#define MOST_SAMPLED 256
#define MOST_PAIRS 4096
#define LEAST_PAIRS 3

#define LEAST_DIP 0.01
#define CHANCE_DIP 2.0 /* over the root of the number of pairs */

/* The search for other lengths. */
#define MOST_SEARCHED 24
#define MOST_SEARCHED_LAG 400
#define MOST_SEARCHED_PAIRS 512
#define LEAST_OTHER_DIP 0.15
#define CHANCE_OTHER_DIP 4.5
#define MOST_OTHER_CHANGE 0.85 /* beside that over the best season of the calendar */

/* Evenly spaced among the series, so that the choice depends on no value. */
typedef struct SeriesSample {
    const History *history;
    int32_t count;
    int32_t most_pairs;
} SeriesSample;

typedef struct Dip {
    double depth;
    double pairs;
} Dip;

static SeriesSample sample_series(const History *history, int32_t most, int32_t most_pairs)
{
    return (SeriesSample){history, LESSER(history->panel->count, most), most_pairs};
}

static int32_t sampled(const SeriesSample *sample, int32_t i)
{
    return (int32_t)part_start(sample->history->panel->count, i, sample->count);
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
        const Series *series = &sample->history->panel->series[sampled(sample, i)];
        const int32_t end = sample->history->lengths[sampled(sample, i)];
        const int32_t first = GREATER(lag + aside, end - GREATER(sample->most_pairs, lag / 2));
        int32_t pairs;
        const double around = change_over(series, first, end, lag - aside, &pairs) +
                              change_over(series, first, end, lag + aside, &pairs);
        const double own = change_over(series, first, end, lag, &pairs);

        /* What is left of a straight line is rounding. */
        if (!isnan(own) && around > 1e-9 * fabs(series->values[0])) {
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

/* A longer season is compared with other multiples of the shorter, which would dip as well. */
static bool is_season(const SeriesSample *sample, int32_t lag, int32_t shorter)
{
    const int32_t unit = lag % shorter == 0 ? shorter : 1;
    const int32_t far = GREATER(lag / unit / 2, 1) * unit;
    const int32_t near = GREATER(lag / unit / 6, 1) * unit;

    return is_deep(dip_beside(sample, lag, far), LEAST_DIP, CHANCE_DIP) ||
           is_deep(dip_beside(sample, lag, near), LEAST_DIP, CHANCE_DIP);
}

static Seasons calendar_seasons(const SeriesSample *sample)
{
    static const int64_t periods[MAX_SEASONS] = {DAY, WEEK, YEAR};
    const int64_t step = step_length(sample->history->panel->grid.frequency);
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

/* The mean ratio of the changes over two lags. */
static double relative_change(const SeriesSample *sample, int32_t lag, int32_t other)
{
    double total = 0.0;
    int32_t judged = 0;

    for (int32_t i = 0; i < sample->count; i++) {
        const Series *series = &sample->history->panel->series[sampled(sample, i)];
        const int32_t end = sample->history->lengths[sampled(sample, i)];
        const int32_t first = GREATER(GREATER(lag, other), end - sample->most_pairs);
        int32_t pairs;
        const double own = change_over(series, first, end, lag, &pairs);
        const double others = change_over(series, first, end, other, &pairs);

        if (!isnan(own + others)) {
            total += others > 1e-9 * fabs(series->values[0]) ? LESSER(own / others, 2.0) : 1.0;
            judged++;
        }
    }
    return judged > 0 ? total / judged : 1.0;
}

/* The shortest lag whose dip is nearly the deepest, since its multiples dip too. 0 if none does. */
static int32_t other_season(const SeriesSample *sample)
{
    double depths[MOST_SEARCHED_LAG + 2] = {0};
    double deepest = 0.0;

#pragma omp parallel for schedule(dynamic) num_threads(threads_for(sample->count *INT64_C(100000)))
    for (int32_t lag = 2; lag <= MOST_SEARCHED_LAG; lag++) {
        const Dip dip = dip_beside(sample, lag, lag / 2);

        if (dip.pairs >= lag && is_deep(dip, LEAST_OTHER_DIP, CHANCE_OTHER_DIP))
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
    const SeriesSample many = sample_series(history, MOST_SAMPLED, MOST_PAIRS);
    const SeriesSample few = sample_series(history, MOST_SEARCHED, MOST_SEARCHED_PAIRS);
    Seasons seasons = {.count = plan->season_count};

    if (plan->season_count != UNSET) {
        memcpy(seasons.steps, plan->seasons, sizeof seasons.steps);
        return seasons;
    }

    const int32_t other = other_season(&few);
    seasons = calendar_seasons(&many);
    return other > 0 ? with_other_season(&few, seasons, other) : seasons;
}
