/* Instants and their calendar parts. */
#ifndef BONSAI_COLUMNS_CALENDAR_H
#define BONSAI_COLUMNS_CALENDAR_H

#include "pgtime.h"

#include "model/model.h"

typedef struct Zone {
    pg_tz *rules; /* NULL if the offset never changes */
    int32 offset; /* seconds east of UTC, if so */
} Zone;

/* A point in time, split so that the whole range of `date` fits. */
typedef struct Moment {
    int64 seconds; /* since 1970 */
    int32 microseconds;
    int8 infinity; /* -1 or 1 for an infinite moment, whose other members mean nothing */
    bool absolute; /* an instant counted in UTC, as opposed to the reading of a wall clock */
} Moment;

/* NULL is UTC. An unknown name is an error. */
Zone zone_lookup(const char *name);

/* `kind` is that of the value's type: COLUMN_DATE, COLUMN_TIMESTAMP or COLUMN_TIMESTAMPTZ. */
Moment moment_from_datum(Datum value, ColumnKind kind);

/* A number too large for any date is infinite. Not for NaN. */
Moment moment_from_seconds(double seconds, bool absolute);

/*
 * Writes seconds since 1970 and then, as far as the column has fields, month (1 to 12), day,
 * weekday (Monday is 1) and hour. The moment is first cast to the column's kind, in `zone`.
 */
void moment_to_fields(Moment moment, const ModelColumn *column, const Zone *zone,
                      FieldValue *fields);

#endif
