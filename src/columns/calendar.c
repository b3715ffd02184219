/*
 * Dates and timestamps first become a Moment: seconds since 1970, either in UTC (an instant) or as
 * a local clock shows them (a wall-clock time). moment_to_fields converts between the two if the
 * model's column needs it, and takes the calendar parts from the wall-clock time.
 *
 * The time zone is always the model's. PostgreSQL's casts and date_part would use the session's,
 * and the same row could then get two predictions.
 */
#include "postgres.h"

#include <math.h>

#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "columns/calendar.h"
#include "math/portable.h"

#define DAYS_FROM_1970_TO_2000 (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)

Zone zone_lookup(const char *name)
{
    long offset;

    if (name == NULL || strcmp(name, "UTC") == 0)
        return (Zone){0};

    pg_tz *rules = pg_tzset(name);
    if (rules == NULL)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("time zone \"%s\" is not known to this server", name),
                        errhint("The view pg_timezone_names lists the time zones.")));
    if (pg_get_timezone_offset(rules, &offset))
        return (Zone){.offset = (int32)offset};
    return (Zone){.rules = rules};
}

Moment moment_from_datum(Datum value, ColumnKind kind)
{
    if (kind == COLUMN_DATE) {
        const DateADT date = DatumGetDateADT(value);

        if (DATE_NOT_FINITE(date))
            return (Moment){.infinity = DATE_IS_NOBEGIN(date) ? -1 : 1};
        return (Moment){.seconds = ((int64)date + DAYS_FROM_1970_TO_2000) * SECS_PER_DAY};
    }

    const Timestamp timestamp = DatumGetTimestamp(value);
    if (TIMESTAMP_NOT_FINITE(timestamp))
        return (Moment){.infinity = TIMESTAMP_IS_NOBEGIN(timestamp) ? -1 : 1};

    const int64 seconds = floor_divide(timestamp, USECS_PER_SEC);
    return (Moment){.seconds = seconds + (int64)DAYS_FROM_1970_TO_2000 * SECS_PER_DAY,
                    .microseconds = (int32)(timestamp - seconds * USECS_PER_SEC),
                    .absolute = kind == COLUMN_TIMESTAMPTZ};
}

Moment moment_from_seconds(double seconds, bool absolute)
{
    Assert(!isnan(seconds));
    if (seconds < -(double)UNIX_EPOCH_JDATE * SECS_PER_DAY)
        return (Moment){.infinity = -1};
    if (seconds >= (double)(DATE_END_JULIAN - UNIX_EPOCH_JDATE) * SECS_PER_DAY)
        return (Moment){.infinity = 1};

    const double whole = floor(seconds);
    const int32 microseconds = (int32)rint((seconds - whole) * USECS_PER_SEC);
    return (Moment){.seconds = (int64)whole + microseconds / USECS_PER_SEC,
                    .microseconds = (int32)(microseconds % USECS_PER_SEC),
                    .absolute = absolute};
}

/* Cheaper than pg_localtime, which also works out the date. */
static int64 offset_at_instant(const Zone *zone, pg_time_t instant)
{
    long before = 0;
    long after;
    int before_is_summer;
    int after_is_summer;
    pg_time_t boundary;

    if (zone->rules == NULL)
        return zone->offset;
    pg_next_dst_boundary(&instant, &before, &before_is_summer, &boundary, &after, &after_is_summer,
                         zone->rules);
    return before;
}

/* A time that a change of clocks skips or repeats is resolved as PostgreSQL's casts do. */
static int64 offset_at_wall_clock(const Zone *zone, int64 wall_clock)
{
    if (zone->rules == NULL)
        return zone->offset;

    const int64 days = floor_divide(wall_clock, SECS_PER_DAY);
    const int second_of_day = (int)(wall_clock - days * SECS_PER_DAY);
    struct pg_tm parts = {.tm_hour = second_of_day / SECS_PER_HOUR,
                          .tm_min = second_of_day / SECS_PER_MINUTE % MINS_PER_HOUR,
                          .tm_sec = second_of_day % SECS_PER_MINUTE};

    j2date((int)(days + UNIX_EPOCH_JDATE), &parts.tm_year, &parts.tm_mon, &parts.tm_mday);
    return -DetermineTimeZoneOffset(&parts, zone->rules);
}

static void write_calendar_parts(int64 wall_clock, int32 field_count, FieldValue *fields)
{
    const int64 days = floor_divide(wall_clock, SECS_PER_DAY);
    const int64 hour = (wall_clock - days * SECS_PER_DAY) / SECS_PER_HOUR;
    const int64 julian_day = days + UNIX_EPOCH_JDATE;
    int year;
    int month;
    int day;

    j2date((int)julian_day, &year, &month, &day);
    fields[1].number = month;
    fields[2].number = day;
    /* Julian day 0 was a Monday. */
    fields[3].number = (double)((julian_day + 7) % 7 + 1);
    if (field_count > 4)
        fields[4].number = (double)hour;
}

void moment_to_fields(Moment moment, const ModelColumn *column, const Zone *zone,
                      FieldValue *fields)
{
    if (moment.infinity != 0) {
        fields[0].number = moment.infinity < 0 ? -INFINITY : INFINITY;
        for (int32 i = 1; i < column->field_count; i++)
            fields[i].number = NAN;
        return;
    }

    if (column->kind == COLUMN_TIMESTAMPTZ && !moment.absolute) {
        moment.seconds -= offset_at_wall_clock(zone, moment.seconds);
        moment.absolute = true;
    }

    const int64 wall_clock =
        moment.seconds + (moment.absolute ? offset_at_instant(zone, moment.seconds) : 0);
    if (column->kind == COLUMN_DATE) {
        fields[0].number = (double)(floor_divide(wall_clock, SECS_PER_DAY) * SECS_PER_DAY);
    } else {
        const int64 seconds = column->kind == COLUMN_TIMESTAMPTZ ? moment.seconds : wall_clock;
        fields[0].number = (double)seconds + moment.microseconds / 1e6;
    }
    if (column->single_precision)
        fields[0].number = (float)fields[0].number;
    if (column->field_count > 1)
        write_calendar_parts(wall_clock, column->field_count, fields);
}
