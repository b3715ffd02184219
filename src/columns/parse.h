/*
 * Reads values that arrive as text, as JSON's strings do. PostgreSQL's input functions would bring
 * in DateStyle, IntervalStyle, TimeZone and lc_monetary, so these take only unambiguous forms.
 */
#ifndef BONSAI_COLUMNS_PARSE_H
#define BONSAI_COLUMNS_PARSE_H

#include "columns/calendar.h"

/*
 * A decimal number, NaN, Infinity, true, false, t or f; an amount such as -$1,234.50; or in seconds
 * a time of day or an interval as IntervalStyle "postgres" writes it.
 */
bool parse_number(const char *string, double *number);

/* ISO 8601: a date, then optionally a time, then optionally an offset. Also "infinity". */
bool parse_moment(const char *string, Moment *moment);

#endif
