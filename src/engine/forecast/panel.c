#include "engine/forecast/panel.h"

#include <inttypes.h>

#include "engine/forecast/frequency.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"

/* Sums of squares of such values stay finite. */
#define LARGEST_VALUE 1e100

/* Older steps are dropped, so that one stray date cannot make a series take gigabytes. */
#define MOST_STEPS 1000000
#define MOST_STEPS_PER_ROW 64
#define LEAST_KEPT_STEPS 2048

/* What the caller is told of, each with its count and the first series that has it. */
typedef enum Oddity {
    ODD_VALUES,
    ODD_EMPTY,
    ODD_UNKNOWN_FUTURE,
    ODDITY_COUNT
} Oddity;

typedef struct Placement {
    int32_t oddities[ODDITY_COUNT];
    int32_t absent_steps;
} Placement;

static double usable_value(const Panel *panel, int64_t place)
{
    const Intake *intake = panel->intake;
    const double value =
        field_number(intake_row(intake, place), intake->job->fields[panel->first_known - 1]);

    return fabs(value) <= LARGEST_VALUE ? value + 0.0 : isnan(value) ? NAN : INFINITY;
}

static int64_t slot_of(const Panel *panel, const Series *series, int64_t place)
{
    return grid_nearest_slot(&panel->grid, &series->anchor, panel->intake->times[place]);
}

/* Leaves the length 0 if the series has no value. */
static void measure_series(const Panel *panel, const SeriesRows *rows, Series *series)
{
    const int64_t most =
        LESSER(LEAST_KEPT_STEPS + (int64_t)MOST_STEPS_PER_ROW * rows->count, MOST_STEPS);
    int64_t first = rows->first;
    int64_t last = rows->first + rows->count - 1;

    series->anchor = grid_anchor(&panel->grid, panel->intake->times + first, rows->count);
    while (last >= first && !isfinite(usable_value(panel, last)))
        last--;
    if (last < first)
        return;

    const int64_t end = slot_of(panel, series, last) + 1;
    const int64_t earliest = end - most;
    while (!isfinite(usable_value(panel, first)) ||
           (!panel->plan->gaps_are_zero && slot_of(panel, series, first) < earliest))
        first++;
    series->first_slot = GREATER(slot_of(panel, series, first), earliest);
    series->length = (int32_t)(end - series->first_slot);
}

static void find_shifts(const Panel *panel, Series *series)
{
    const int64_t step = step_length(panel->grid.frequency);
    const int32_t count = series->length + panel->plan->horizon;

    if (panel->grid.is_local || panel->grid.zone->count == 0 || step > HOUR)
        return;

    const int64_t first = zone_offset(panel->grid.zone, series_instant(panel, series, 0));
    series->shifts = ALLOCATE(int32_t, count);
    for (int32_t i = 0; i < count; i++)
        series->shifts[i] =
            (int32_t)((zone_offset(panel->grid.zone, series_instant(panel, series, i)) - first) /
                      step);
}

/*
 * A step without a row has the known columns of the step before. Were they missing, that alone
 * would tell the trees, in a backtest too, that its value is zero.
 */
static void fill_absent_steps(const Panel *panel, Series *series, int32_t from, int32_t to)
{
    for (int32_t step = from; step < to; step++) {
        FieldValue *known = series->known + (int64_t)step * panel->known_count;

        if (step < series->length)
            series->values[step] = panel->plan->gaps_are_zero ? 0.0 : NAN;
        for (int32_t i = 0; i < panel->known_count; i++)
            known[i].key = step > 0 && step < series->length ? known[i - panel->known_count].key
                           : is_known_category(panel, i)     ? CATEGORY_MISSING
                                                             : CANONICAL_NAN;
    }
}

static Placement place_rows(const Panel *panel, const SeriesRows *rows, Series *series)
{
    const Field *fields = panel->intake->job->fields + panel->first_known;
    const int32_t end = series->length + panel->plan->horizon;
    Placement placement = {.absent_steps = series->length};
    int32_t future_rows = 0;
    int32_t filled = 0;

    series->values = ALLOCATE(double, series->length);
    series->known = ALLOCATE(FieldValue, (int64_t)end * panel->known_count);
    series->first_negative = series->length;
    for (int64_t place = rows->first; place < rows->first + rows->count; place++) {
        const int64_t step = slot_of(panel, series, place) - series->first_slot;
        const double value = usable_value(panel, place);

        placement.oddities[ODD_VALUES] += isinf(value) != 0;
        if (step < 0 || step >= end)
            continue;
        fill_absent_steps(panel, series, filled, (int32_t)step);
        filled = (int32_t)step + 1;
        for (int32_t i = 0; i < panel->known_count; i++)
            series->known[step * panel->known_count + i].key =
                field_bits(intake_row(panel->intake, place), fields[i]);
        future_rows += step >= series->length;
        if (step >= series->length)
            continue;
        series->values[step] = isinf(value) ? NAN : value;
        placement.absent_steps--;
        if (value < 0.0)
            series->first_negative = LESSER(series->first_negative, (int32_t)step);
    }
    fill_absent_steps(panel, series, filled, end);

    /* A series starts with a value, even where its zeros were cut short at a NULL. */
    if (isnan(series->values[0]))
        series->values[0] = 0.0;
    placement.oddities[ODD_UNKNOWN_FUTURE] =
        panel->known_count > 0 && panel->plan->windows == 0 && future_rows < panel->plan->horizon;
    return placement;
}

static void warn_of(const Intake *intake, const Placement *placements, Oddity oddity)
{
    static const struct {
        const char *before;
        const char *after;
        const char *starting;
        const char *hint;
    } wordings[] = {
        [ODD_VALUES] = {"took as missing the values that are infinite or beyond 1e100: ", " in all",
                        ", starting in ", "Correct them, or set them to NULL."},
        [ODD_EMPTY] = {"left out ", " series without any value", ", starting with ",
                       "A series needs at least one value that is not NULL."},
        [ODD_UNKNOWN_FUTURE] =
            {"the features of some steps ahead are unknown in ", " series", ", starting with ",
             "Add a row for each step ahead, with the features and a NULL value."},
    };
    const char *name = NULL;
    int64_t count = 0;
    Text text = {0};

    for (int32_t i = intake->series_count - 1; i >= 0; i--) {
        count += placements[i].oddities[oddity];
        name = placements[i].oddities[oddity] > 0 ? intake->series[i].name : name;
    }
    if (count == 0)
        return;
    text_append(&text, "%s%" PRId64 "%s", wordings[oddity].before, count, wordings[oddity].after);
    if (intake->plan->series_columns > 0) {
        text_append(&text, "%s", wordings[oddity].starting);
        describe_series(&text, intake, name);
    }
    log_message(LOG_LEVEL_WARNING, text.chars, wordings[oddity].hint);
    memory_release(text.chars);
}

static void warn_of_timeless_rows(const Intake *intake)
{
    Text text = {0};

    text_append(&text, "skipped %" PRId64 " row%s in which \"%s\" is outside the years 1 to 9999",
                intake->timeless_rows, intake->timeless_rows == 1 ? "" : "s",
                intake->job->model->label);
    log_message(LOG_LEVEL_WARNING, text.chars, NULL);
    memory_release(text.chars);
}

static void place_all(Panel *panel, const bool *is_irregular, Placement *placements)
{
    const Intake *intake = panel->intake;

#pragma omp parallel for schedule(dynamic, 16) num_threads(threads_for(intake->row_count * 20))
    for (int32_t i = 0; i < intake->series_count; i++) {
        Series *series = &panel->series[i];

        if (is_irregular[i])
            continue;
        series->name = intake->series[i].name;
        series->key = intake->series[i].key;
        measure_series(panel, &intake->series[i], series);
        placements[i].oddities[ODD_EMPTY] = series->length == 0;
        if (series->length > 0) {
            placements[i] = place_rows(panel, &intake->series[i], series);
            find_shifts(panel, series);
        }
    }
    for (int32_t i = 0; i < intake->series_count; i++) {
        panel->steps += panel->series[i].length;
        panel->absent_steps += placements[i].absent_steps;
        if (panel->series[i].length > 0)
            panel->series[panel->count++] = panel->series[i];
    }
}

Panel panel_create(Intake *intake)
{
    const int32_t first_known = intake->plan->series_columns + 1;
    Panel panel = {.intake = intake,
                   .plan = intake->plan,
                   .first_known = first_known,
                   .known_count = intake->job->header.field_count - first_known};

    intake_close(intake);
    if (intake->timeless_rows > 0)
        warn_of_timeless_rows(intake);

    bool *is_irregular = ALLOCATE(bool, intake->series_count);
    Placement *placements = ALLOCATE(Placement, intake->series_count);

    panel.series = ALLOCATE(Series, intake->series_count);
    if (intake->series_count > 0) {
        panel.grid = find_grid(intake, is_irregular);
        place_all(&panel, is_irregular, placements);
    }
    if (panel.count == 0)
        fail(FAILURE_DATA, "Check the source's filters, and that the value is not always NULL.",
             "the source has no rows with a time and a value in column \"%s\"",
             intake->job->model->columns[first_known - 1].name);
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
        warn_of(intake, placements, oddity);
    intake_release_rows(intake);
    memory_release(placements);
    memory_release(is_irregular);
    return panel;
}
