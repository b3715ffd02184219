#include "engine/forecast/grid.h"

#include <inttypes.h>

#include "math/portable.h"

#define DAYS_FROM_0_TO_1970 719528

/* The day, counted from 1970, on which a month begins. */
static int64_t month_start(int64_t months)
{
    static const int32_t days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const int64_t year = floor_divide(months, 12);
    const int64_t month = months - year * 12;
    const int64_t last_february = year - (month < 2);
    const int64_t leap_days = floor_divide(last_february, 4) - floor_divide(last_february, 100) +
                              floor_divide(last_february, 400) + 1;

    return year * 365 + leap_days + days_before[month] - DAYS_FROM_0_TO_1970;
}

static int32_t days_in_month(int64_t months)
{
    return (int32_t)(month_start(months + 1) - month_start(months));
}

CivilTime civil_time(int64_t time)
{
    const int64_t days = floor_divide(time, DAY);
    int64_t months = floor_divide((days + DAYS_FROM_0_TO_1970) * 4800, 146097) + 1;

    while (month_start(months) > days)
        months--;
    return (CivilTime){.months = months,
                       .day = (int32_t)(days - month_start(months)) + 1,
                       .weekday = (int32_t)(days + 3 - floor_divide(days + 3, 7) * 7),
                       .time_of_day = time - days * DAY};
}

bool is_month_end(CivilTime time)
{
    return time.day == days_in_month(time.months);
}

/* A reading that a change of clocks skips or repeats is resolved as PostgreSQL's casts do. */
static int64_t offset_at(const ZoneChanges *zone, int64_t time, bool is_reading)
{
    int32_t low = 0;
    int32_t high = zone->count;

    while (low < high) {
        const int32_t middle = (low + high) / 2;

        if (zone->instants[middle] + (is_reading ? zone->offsets[middle + 1] : 0) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return zone->offsets[low];
}

int64_t zone_offset(const ZoneChanges *zone, int64_t instant)
{
    return offset_at(zone, instant, false);
}

int64_t grid_clock(const Grid *grid, int64_t instant)
{
    return grid->is_local ? instant + zone_offset(grid->zone, instant) : instant;
}

static Anchor anchor_at(const Grid *grid, int64_t time, const int64_t *instants, int64_t count)
{
    Anchor anchor = {time, civil_time(time)};

    if (grid->frequency.months == 0)
        return anchor;

    /* The last day of a short month may stand for a later one. Any other day settles it. */
    anchor.civil.day = 31;
    for (int64_t i = count - 1; i >= 0; i--) {
        const CivilTime civil = civil_time(grid_clock(grid, instants[i]));

        if (!is_month_end(civil)) {
            anchor.civil.day = civil.day;
            break;
        }
    }
    return anchor;
}

Anchor grid_anchor(const Grid *grid, const int64_t *instants, int64_t count)
{
    const int64_t last = instants[count - 1];
    const Anchor shown = anchor_at(grid, grid_clock(grid, last), instants, count);

    if (!grid->is_local || count < 2 || is_on_grid(grid, &shown, instants[count - 2]))
        return shown;

    /* The last time may stand for one that the clock has just skipped. */
    const Anchor skipped =
        anchor_at(grid, last + zone_offset(grid->zone, last - DAY), instants, count);
    return grid_instant(grid, &skipped, 0) == last ? skipped : shown;
}

int64_t grid_instant(const Grid *grid, const Anchor *anchor, int64_t slot)
{
    int64_t time = anchor->time + slot * grid->frequency.microseconds;

    if (grid->frequency.months > 0) {
        const int64_t months = anchor->civil.months + slot * grid->frequency.months;
        const int32_t day = LESSER(anchor->civil.day, days_in_month(months));

        time = (month_start(months) + day - 1) * DAY + anchor->civil.time_of_day;
    }
    return grid->is_local ? time - offset_at(grid->zone, time, true) : time;
}

int64_t grid_nearest_slot(const Grid *grid, const Anchor *anchor, int64_t instant)
{
    const int64_t step = step_length(grid->frequency);
    const int64_t slot = floor_divide(grid_clock(grid, instant) - anchor->time + step / 2, step);

    /* A time that the clock skips is shown an hour late, which may be nearer to the next slot. */
    return slot - (grid->is_local && step <= 2 * HOUR &&
                   grid_instant(grid, anchor, slot) != instant &&
                   grid_instant(grid, anchor, slot - 1) == instant);
}

bool is_on_grid(const Grid *grid, const Anchor *anchor, int64_t instant)
{
    return grid_instant(grid, anchor, grid_nearest_slot(grid, anchor, instant)) == instant;
}

int64_t step_length(Frequency frequency)
{
    return frequency.microseconds + frequency.months * (YEAR / 12);
}

void describe_frequency(Text *text, Frequency frequency)
{
    static const struct {
        const char *name;
        Frequency unit;
    } units[] = {{"year", {12, 0}},       {"month", {1, 0}},      {"week", {0, WEEK}},
                 {"day", {0, DAY}},       {"hour", {0, HOUR}},    {"minute", {0, MINUTE}},
                 {"second", {0, SECOND}}, {"microsecond", {0, 1}}};
    const int64_t length = frequency.months + frequency.microseconds;

    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        const int64_t size = frequency.months ? units[i].unit.months : units[i].unit.microseconds;

        if (size > 0 && length % size == 0) {
            text_append(text, "%" PRId64 " %s%s", length / size, units[i].name,
                        length == size ? "" : "s");
            return;
        }
    }
}

void describe_time(Text *text, int64_t time)
{
    const CivilTime civil = civil_time(time);
    const int seconds = (int)(civil.time_of_day / SECOND);

    text_append(text, "%04d-%02d-%02d", (int)(civil.months / 12), (int)(civil.months % 12) + 1,
                civil.day);
    if (civil.time_of_day != 0)
        text_append(text, " %02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (civil.time_of_day % SECOND != 0)
        text_append(text, ".%06d", (int)(civil.time_of_day % SECOND));
}
