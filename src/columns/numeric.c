/*
 * PostgreSQL casts numeric to float8 by printing and parsing it, which would take most of a scan's
 * time. Its digits are read here instead. Their layout is private to the server, but it is also the
 * format on disk, which cannot change without breaking pg_upgrade.
 *
 * A numeric is a list of base-10,000 digits, here called groups, and an exponent. The result must
 * be the nearest float8, as the cast's is, so the first of these ways that rounds correctly is
 * used:
 *
 *     convert               digits up to 2^53: one floating-point multiplication or division
 *     convert_long          up to 36 digits: a division of 128-bit integers
 *     convert_through_text  anything else: strtod
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/numeric.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "columns/numeric.h"
#include "math/portable.h"

#define HEADER_KIND 0xC000
#define HEADER_NEGATIVE 0x4000
#define HEADER_SHORT 0x8000
#define HEADER_SPECIAL 0xC000
#define SPECIAL_INFINITY 0xD000
#define SPECIAL_MINUS_INFINITY 0xF000
#define SHORT_NEGATIVE 0x2000
#define SHORT_WEIGHT_SIGN 0x0040
#define SHORT_WEIGHT 0x003F

#define GROUP_BASE 10000
#define GROUP_DIGITS 4

/*
 * A value halfway between two float8s has at most 767 significant digits. So past this many groups,
 * rounding depends only on whether any digit is not zero.
 */
#define DECISIVE_GROUPS 200

/* The integer that the groups spell in base 10,000, times 10,000 to the power of `exponent`. */
typedef struct Decimal {
    const char *groups;
    int count;
    int exponent;
} Decimal;

/* Each is exact as a float8. */
static const double group_powers[] = {1, 1e4, 1e8, 1e12, 1e16, 1e20};
#define MAX_EXACT_POWER ((int)lengthof(group_powers) - 1)

/* A value with a one-byte varlena header is not aligned. */
static inline uint16 read_word(const char *words, int index)
{
    uint16 word;

    memcpy(&word, words + index * sizeof word, sizeof word);
    return word;
}

/* The text has no decimal point, so the locale cannot matter. */
static pg_noinline double convert_through_text(Decimal decimal)
{
    char digits[(DECISIVE_GROUPS + 1) * GROUP_DIGITS + 16];
    const int kept = Min(decimal.count, DECISIVE_GROUPS);
    int exponent = (decimal.exponent + decimal.count - kept) * GROUP_DIGITS;
    char *end = digits;

    for (int i = 0; i < kept; i++)
        end = pg_ultostr_zeropad(end, read_word(decimal.groups, i) % GROUP_BASE, GROUP_DIGITS);
    if (kept < decimal.count) {
        /* The last group is never zero, so something positive was dropped. */
        *end++ = '1';
        exponent--;
    }
    *end++ = 'e';
    pg_ltoa(exponent, end);
    return strtod(digits, NULL);
}

/* For the 17 to 36 digits that division and averaging leave in a numeric. */
static pg_noinline double convert_long(Decimal decimal)
{
#ifdef HAVE_INT128
    if (decimal.count <= 9 && decimal.exponent <= 0 && decimal.exponent >= -MAX_EXACT_POWER) {
        uint128 digits = 0;
        uint128 divisor = 1;

        for (int i = 0; i < decimal.count; i++)
            digits = digits * GROUP_BASE + read_word(decimal.groups, i);
        for (int i = decimal.exponent; i < 0; i++)
            divisor *= GROUP_BASE;

        /*
         * Shifted to the top, the digits give a quotient of at least 60 bits, of which a float8
         * keeps 53. Setting its lowest bit when there is a remainder keeps it from rounding as a
         * tie.
         */
        const uint64 high = (uint64)(digits >> 64);
        const int shift = high ? __builtin_clzll(high) : 64 + __builtin_clzll((uint64)digits | 1);
        const uint128 dividend = digits << shift;
        const uint128 quotient = dividend / divisor;
        return (double)(quotient | (quotient * divisor != dividend)) * power_of_two(-shift);
    }
#endif
    return convert_through_text(decimal);
}

static inline double convert(Decimal decimal)
{
    uint64 digits = 0;

    Assert(decimal.count >= 0);
    if (decimal.count > 4 || abs(decimal.exponent) > MAX_EXACT_POWER)
        return convert_long(decimal);
    for (int i = 0; i < decimal.count; i++)
        digits = digits * GROUP_BASE + read_word(decimal.groups, i);
    if (digits > UINT64_C(1) << 53)
        return convert_long(decimal);

    /* Both operands are exact, so the one operation rounds correctly. */
    const double whole = (double)(int64)digits;
    return decimal.exponent < 0 ? whole / group_powers[-decimal.exponent]
                                : whole * group_powers[decimal.exponent];
}

double numeric_datum_to_double(Datum value)
{
    struct varlena *packed = (struct varlena *)DatumGetPointer(value);

    if (unlikely(VARATT_IS_EXTERNAL(packed) || VARATT_IS_COMPRESSED(packed)))
        packed = pg_detoast_datum_packed(packed);

    const char *words = VARDATA_ANY(packed);
    const uint16 header = read_word(words, 0);
    if (unlikely((header & HEADER_KIND) == HEADER_SPECIAL)) {
        if (header == SPECIAL_INFINITY)
            return INFINITY;
        return header == SPECIAL_MINUS_INFINITY ? -INFINITY : NAN;
    }

    const bool is_short = (header & HEADER_KIND) == HEADER_SHORT;
    const int header_words = is_short ? 1 : 2;
    const int count = (int)(VARSIZE_ANY_EXHDR(packed) / sizeof header) - header_words;
    const int weight = is_short ? (header & SHORT_WEIGHT) - (header & SHORT_WEIGHT_SIGN)
                                : (int16)read_word(words, 1);
    const double magnitude =
        convert((Decimal){words + header_words * sizeof header, count, weight - count + 1});

    return header & (is_short ? SHORT_NEGATIVE : HEADER_NEGATIVE) ? -magnitude : magnitude;
}

Utf8Text canonical_numeric_text(Datum value)
{
    Numeric number = DatumGetNumeric(value);

    if (numeric_is_nan(number))
        return (Utf8Text){0};

    const char *digits = numeric_normalize(number);
    return (Utf8Text){digits, strlen(digits)};
}

Utf8Text canonical_integer_text(int64 value, char *scratch)
{
    return (Utf8Text){scratch, pg_lltoa(value, scratch)};
}

static Utf8Text without_exponent(const char *digits)
{
    return canonical_numeric_text(DirectFunctionCall3(
        numeric_in, CStringGetDatum(digits), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

Utf8Text canonical_double_text(double value, char *scratch)
{
    if (fabs(value) <= 0x1p53 && value == (double)(int64)value)
        return canonical_integer_text((int64)value, scratch);

    double_to_shortest_decimal_buf(value, scratch);
    return without_exponent(scratch);
}

Utf8Text canonical_float_text(float value)
{
    char digits[FLOAT_SHORTEST_DECIMAL_LEN];

    float_to_shortest_decimal_buf(value, digits);
    return without_exponent(digits);
}
