/*
 * The step is the commonest distance between two neighbouring times. Where most steps have no row,
 * it may be a shorter one. Either is tried on the zone's clock and in elapsed time, and holds if
 * every time then lies on its series' grid. The greatest common divisor would always hold, and
 * would take daily rows across a change of clocks for hourly ones with gaps.
 */
#include "engine/forecast/frequency.h"

#include <stdlib.h>

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

#define MOST_DISTANCES 1000000

/* A distance that is rarer than this is chance, unless absent rows are known to be zeros. */
#define LEAST_SHARE 0.1
#define LEAST_SHARE_OF_SECONDS 0.5

/* Keeps every time within the range of a timestamp. */
#define MOST_YEARS_AHEAD 100000

/* A distance is microseconds, or months with this bit set, which sorts them after any others. */
#define IN_MONTHS SIGN_BIT

typedef struct Attempt {
    Grid grid;
    int32_t irregular; /* series */
} Attempt;

static uint64_t distance_between(int64_t from, int64_t to)
{
    if (to - from < 28 * DAY || (to - from) % DAY != 0)
        return (uint64_t)GREATER(to - from, 0);

    const CivilTime a = civil_time(from);
    const CivilTime b = civil_time(to);
    if (a.day == b.day || is_month_end(a.day < b.day ? a : b))
        if (b.months > a.months && to - from <= (b.months - a.months) * 31 * DAY &&
            llabs(to - from - (b.months - a.months) * (YEAR / 12)) < 4 * DAY)
            return IN_MONTHS | (uint64_t)(b.months - a.months);
    return (uint64_t)(to - from);
}

/* Sorted. They are the latest of each series, or of as many series as the bound allows. */
static uint64_t *sample_distances(const Intake *intake, const Grid *clock, int64_t *count)
{
    const int32_t each = GREATER(MOST_DISTANCES / intake->series_count, 1);
    uint64_t *distances = ALLOCATE(uint64_t, LESSER(intake->row_count, MOST_DISTANCES));

    *count = 0;
    for (int32_t s = 0; s < intake->series_count; s++) {
        const SeriesRows *series = &intake->series[s];
        const int64_t *times = intake->times + series->first;

        for (int32_t i = GREATER(series->count - each, 1); i < series->count; i++) {
            distances[*count] =
                distance_between(grid_clock(clock, times[i - 1]), grid_clock(clock, times[i]));
            *count += distances[*count] > 0;
        }
    }
    sort_keys(distances, NULL, *count);
    return distances;
}

static Frequency frequency_of(uint64_t distance)
{
    return distance & IN_MONTHS ? (Frequency){.months = (int64_t)(distance ^ IN_MONTHS)}
                                : (Frequency){.microseconds = (int64_t)distance};
}

static bool is_plausible(const ForecastPlan *plan, uint64_t distance, double share)
{
    if (distance < (uint64_t)MINUTE)
        return distance % SECOND == 0 && share >= LEAST_SHARE_OF_SECONDS;
    return share >= LEAST_SHARE || plan->gaps_are_zero;
}

/* Writes the steps that are worth trying, the likeliest first, and returns their number. */
static int32_t list_frequencies(const Intake *intake, const Grid *clock, Frequency *frequencies)
{
    int64_t count;
    uint64_t *distances = sample_distances(intake, clock, &count);
    int64_t longest_run = 0;
    int32_t found = 0;

    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && distances[end] == distances[first])
            end++;
        if (!is_plausible(intake->plan, distances[first], (double)(end - first) / (double)count))
            continue;

        const Frequency frequency = frequency_of(distances[first]);
        if (end - first > longest_run || (end - first == longest_run && frequency.months > 0)) {
            longest_run = end - first;
            frequencies[0] = frequency;
        }
        if (found == 0 || step_length(frequency) < step_length(frequencies[1]))
            frequencies[1] = frequency;
        found = 2;
    }
    if (found > 0 && intake->plan->gaps_are_zero && step_length(frequencies[1]) > DAY)
        frequencies[found++] = (Frequency){.microseconds = DAY};
    memory_release(distances);
    return found;
}

/* The last time that is off the series' grid, or -1. */
static int32_t find_stray_time(const Intake *intake, const Grid *grid, const SeriesRows *series)
{
    const int64_t *times = intake->times + series->first;
    const Anchor anchor = grid_anchor(grid, times, series->count);

    for (int32_t i = series->count - 1; i >= 0; i--)
        if (!is_on_grid(grid, &anchor, times[i]))
            return i;
    return -1;
}

static int32_t mark_irregular(const Intake *intake, const Grid *grid, bool *is_irregular)
{
    int32_t count = 0;

#pragma omp parallel for schedule(dynamic, 16) reduction(+ : count) \
    num_threads(threads_for(intake->row_count * 10))
    for (int32_t i = 0; i < intake->series_count; i++) {
        is_irregular[i] = find_stray_time(intake, grid, &intake->series[i]) >= 0;
        count += is_irregular[i];
    }
    return count;
}

/*
 * Where both fit. Short steps are elapsed time, so that no hour is skipped or repeated. Those of
 * several hours follow the local clock if they fall on its round hours, as 6, 12 and 18 do.
 */
static bool prefers_elapsed_time(const Intake *intake, const Grid *local)
{
    const int64_t step = step_length(local->frequency);
    const int64_t time = grid_clock(local, intake->times[intake->series->first]);

    return step <= HOUR || (step < DAY && (DAY % step != 0 || time % step != 0));
}

static bool is_better(const Intake *intake, Attempt attempt, Attempt best)
{
    if (attempt.irregular != best.irregular)
        return attempt.irregular < best.irregular;
    return !attempt.grid.is_local && best.grid.is_local &&
           prefers_elapsed_time(intake, &best.grid) &&
           step_length(attempt.grid.frequency) == step_length(best.grid.frequency);
}

/* Its frequency is zeroed if there was none to try. */
static Attempt best_attempt(const Intake *intake, bool *is_irregular)
{
    const ForecastPlan *plan = intake->plan;
    const bool has_zone = plan->zone.count > 0 || plan->zone.offsets[0] != 0;
    Attempt best = {.irregular = INT32_MAX};

    for (int is_local = has_zone; is_local >= 0; is_local--) {
        Grid grid = {.zone = &plan->zone, .is_local = is_local};
        Frequency frequencies[3] = {plan->frequency};
        const int32_t count =
            step_length(plan->frequency) > 0 ? 1 : list_frequencies(intake, &grid, frequencies);

        for (int32_t i = 0; i < count; i++) {
            grid.frequency = frequencies[i];

            const Attempt attempt = {grid, mark_irregular(intake, &grid, is_irregular)};
            if (is_better(intake, attempt, best))
                best = attempt;
            if (attempt.irregular == 0)
                break;
        }
    }
    if (best.irregular < INT32_MAX && (best.irregular > 0 || has_zone))
        mark_irregular(intake, &best.grid, is_irregular);
    return best;
}

static void report_irregular(const Intake *intake, Attempt attempt, const bool *is_irregular)
{
    const char *advice = intake->plan->bucketing_advice;
    const SeriesRows *series = intake->series;
    int32_t judged = 0;
    Text text = {0};

    for (int32_t i = intake->series_count - 1; i >= 0; i--) {
        judged += intake->series[i].count > 1;
        series = is_irregular[i] ? &intake->series[i] : series;
    }

    const bool is_fatal = attempt.irregular * 2 >= judged;
    if (is_fatal)
        text_append(&text, "the times in column \"%s\" are irregular: ", intake->job->model->label);
    else
        text_append(&text, "left out %d series with irregular times: ", attempt.irregular);
    describe_series(&text, intake, series->name);
    text_append(&text, " has ");
    describe_time(&text,
                  intake->times[series->first + find_stray_time(intake, &attempt.grid, series)]);
    text_append(&text, " and ");
    describe_time(&text, intake->times[series->first + series->count - 1]);
    text_append(&text, ", which steps of ");
    describe_frequency(&text, attempt.grid.frequency);
    text_append(&text, " do not join");
    if (is_fatal)
        fail(FAILURE_DATA, advice, "%s", text.chars);
    log_message(LOG_LEVEL_WARNING, text.chars, advice);
    memory_release(text.chars);
}

Grid find_grid(const Intake *intake, bool *is_irregular)
{
    const ForecastPlan *plan = intake->plan;

    if (intake->row_count == intake->series_count && step_length(plan->frequency) == 0) {
        log_message(LOG_LEVEL_WARNING, "no series has two times, so steps of 1 day are assumed",
                    "Set option \"frequency\".");
        return (Grid){{.microseconds = DAY}, &plan->zone, true};
    }

    const Attempt best = best_attempt(intake, is_irregular);
    if (step_length(best.grid.frequency) == 0)
        fail(FAILURE_DATA, plan->bucketing_advice,
             "the times in column \"%s\" are irregular: no distance between them is common",
             intake->job->model->label);
    if (best.irregular > 0)
        report_irregular(intake, best, is_irregular);
    if ((double)step_length(best.grid.frequency) * plan->horizon > (double)YEAR * MOST_YEARS_AHEAD)
        fail(FAILURE_LIMIT, "Ask for fewer steps.", "the horizon is more than %d years",
             MOST_YEARS_AHEAD);
    return best.grid;
}
