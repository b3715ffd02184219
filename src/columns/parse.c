#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "utils/datetime.h"

#include "columns/parse.h"

/* Each take_ function moves *cursor past what it reads. Where it fails, *cursor is unspecified. */

static bool take_word(const char **cursor, const char *word)
{
    const size_t length = strlen(word);

    if (pg_strncasecmp(*cursor, word, length) != 0)
        return false;
    *cursor += length;
    return true;
}

static bool take_digits(const char **cursor, int fewest, int most, int64 *value)
{
    int count = 0;

    for (*value = 0; count < most && isdigit((unsigned char)**cursor); count++)
        *value = *value * 10 + (*(*cursor)++ - '0');
    return count >= fewest;
}

static int take_sign(const char **cursor)
{
    if (take_word(cursor, "-"))
        return -1;
    take_word(cursor, "+");
    return 1;
}

/* H:MM[:SS[.ffffff]], with hours of up to `hour_digits` digits. */
static bool take_clock(const char **cursor, int hour_digits, int64 *microseconds)
{
    int64 hours;
    int64 minutes;
    int64 seconds = 0;
    double fraction = 0;

    if (!take_digits(cursor, 1, hour_digits, &hours) || !take_word(cursor, ":") ||
        !take_digits(cursor, 2, 2, &minutes) || minutes >= MINS_PER_HOUR)
        return false;
    if (take_word(cursor, ":") &&
        (!take_digits(cursor, 2, 2, &seconds) || seconds > SECS_PER_MINUTE))
        return false;
    if (**cursor == '.') {
        const char *end = *cursor + 1 + strspn(*cursor + 1, "0123456789");

        fraction = strtod(pnstrdup(*cursor, end - *cursor), NULL);
        *cursor = end;
    }
    *microseconds = hours * USECS_PER_HOUR + minutes * USECS_PER_MINUTE + seconds * USECS_PER_SEC +
                    (int64)rint(fraction * USECS_PER_SEC);
    return true;
}

static bool parse_duration(const char *cursor, double *seconds)
{
    static const struct {
        const char *name;
        double days;
    } units[] = {{" year", DAYS_PER_YEAR}, {" mon", DAYS_PER_MONTH}, {" day", 1}};
    double days = 0;
    int64 microseconds = 0;

    for (size_t i = 0; i < lengthof(units); i++) {
        const char *ahead = cursor;
        const int sign = take_sign(&ahead);
        int64 count;

        if (take_digits(&ahead, 1, 10, &count) && take_word(&ahead, units[i].name)) {
            days += (double)(sign * count) * units[i].days;
            take_word(&ahead, "s");
            take_word(&ahead, " ");
            cursor = ahead;
        }
    }
    if (*cursor != '\0') {
        const int sign = take_sign(&cursor);

        if (!take_clock(&cursor, 9, &microseconds))
            return false;
        microseconds *= sign;
    }
    *seconds = days * SECS_PER_DAY + (double)microseconds / USECS_PER_SEC;
    return *cursor == '\0';
}

static bool parse_amount(const char *cursor, double *amount)
{
    const int sign = take_sign(&cursor);
    char *digits = palloc(strlen(cursor) + 1);
    char *end = digits;

    if (!take_word(&cursor, "$") || !isdigit((unsigned char)*cursor))
        return false;
    for (; *cursor != '\0'; cursor++)
        if (*cursor != ',')
            *end++ = *cursor;
    *end = '\0';
    *amount = sign * strtod(digits, &end);
    return *end == '\0';
}

bool parse_number(const char *string, double *number)
{
    char *end;

    /* The server keeps the C library's LC_NUMERIC at "C", whatever lc_numeric says. */
    *number = strtod(string, &end);
    if (end != string && end[strspn(end, " ")] == '\0')
        return true;

    const bool is_true = pg_strcasecmp(string, "true") == 0 || pg_strcasecmp(string, "t") == 0;
    if (is_true || pg_strcasecmp(string, "false") == 0 || pg_strcasecmp(string, "f") == 0) {
        *number = is_true;
        return true;
    }
    return *string != '\0' && (parse_duration(string, number) || parse_amount(string, number));
}

/* Z, or a sign and HH[[:]MM[:SS]]. Gives seconds east of UTC. */
static bool take_offset(const char **cursor, int64 *offset)
{
    int64 part;

    *offset = 0;
    if (take_word(cursor, "Z"))
        return true;

    const int64 sign = take_sign(cursor);
    for (int unit = SECS_PER_HOUR; unit > 0; unit /= SECS_PER_MINUTE) {
        if (!take_digits(cursor, 2, 2, &part) || part > (unit == SECS_PER_HOUR ? 15 : 59))
            return false;
        *offset += sign * part * unit;
        if (!take_word(cursor, ":") && !isdigit((unsigned char)**cursor))
            return true;
    }
    return false;
}

static bool days_since_1970(int year, int month, int day, int64 *days)
{
    if (month < 1 || month > MONTHS_PER_YEAR || day < 1 || day > day_tab[isleap(year)][month - 1] ||
        !IS_VALID_JULIAN(year, month, day))
        return false;
    *days = date2j(year, month, day) - UNIX_EPOCH_JDATE;
    return true;
}

bool parse_moment(const char *string, Moment *moment)
{
    const char *cursor = string;
    const int sign = take_sign(&cursor);
    int64 year;
    int64 month;
    int64 day;
    int64 days;
    int64 microseconds = 0;
    int64 offset = 0;

    *moment = (Moment){0};
    if (pg_strcasecmp(cursor, "infinity") == 0) {
        moment->infinity = (int8)sign;
        return true;
    }

    cursor = string;
    if (!take_digits(&cursor, 4, 7, &year) || year == 0 || !take_word(&cursor, "-") ||
        !take_digits(&cursor, 1, 2, &month) || !take_word(&cursor, "-") ||
        !take_digits(&cursor, 1, 2, &day))
        return false;
    if (strcmp(cursor, " BC") != 0 && (take_word(&cursor, "T") || take_word(&cursor, " "))) {
        if (!take_clock(&cursor, 2, &microseconds) || microseconds > USECS_PER_DAY)
            return false;
        moment->absolute = *cursor != '\0' && strchr("Zz+-", *cursor) != NULL;
        if (moment->absolute && !take_offset(&cursor, &offset))
            return false;
    }
    if (take_word(&cursor, " BC"))
        year = 1 - year;
    if (*cursor != '\0' || !days_since_1970((int)year, (int)month, (int)day, &days))
        return false;

    moment->seconds = days * SECS_PER_DAY + microseconds / USECS_PER_SEC - offset;
    moment->microseconds = (int32)(microseconds % USECS_PER_SEC);
    return true;
}
