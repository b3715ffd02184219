/* Raw rows: reading their fields, hashing them, and turning numbers into bins. */
#ifndef BONSAI_ENGINE_DEVICE_FIELDS_H
#define BONSAI_ENGINE_DEVICE_FIELDS_H

#include "engine/protocol/job.h"
#include "math/hash.h"
#include "model/origin.h"

#define CANONICAL_NAN 0x7ff8000000000000ULL
#define SIGN_BIT 0x8000000000000000ULL

/* A bin is one byte. Bin 0 holds the missing values. */
#define BIN_LIMIT 256
#define MAX_CUTS (BIN_LIMIT - 2)

/* Rows as the scan sent them, in a device's memory. */
typedef struct RawRows {
    uint8_t *bytes;
    int32_t count;
    int32_t row_bytes;
} RawRows;

PORTABLE const uint8_t *raw_row(RawRows rows, int64_t row)
{
    return rows.bytes + row * rows.row_bytes;
}

PORTABLE int64_t field_integer(const uint8_t *row, Field field)
{
    return *(const int64_t *)(row + field.offset);
}

PORTABLE double field_number(const uint8_t *row, Field field)
{
    if (field.type == FIELD_FLOAT)
        return (double)*(const float *)(row + field.offset);
    if (field.type != FIELD_INTEGER)
        return *(const double *)(row + field.offset);

    const int64_t value = field_integer(row, field);
    return value == INTEGER_MISSING ? NAN : distance_from_origin(value, field.origin);
}

/* A key, or the bits of a number with one zero and one NaN. */
PORTABLE uint64_t field_bits(const uint8_t *row, Field field)
{
    if (field.type == FIELD_KEY)
        return *(const uint64_t *)(row + field.offset);

    const double number = field_number(row, field);
    return number != number ? CANONICAL_NAN : double_bits(number + 0.0);
}

/*
 * The same, but it differs for any two integers, and no origin changes it. An integer that a double
 * holds has that double's bits, so a column's type does not change the identities of rows.
 */
PORTABLE uint64_t field_identity(const uint8_t *row, Field field)
{
    if (field.type != FIELD_INTEGER)
        return field_bits(row, field);

    const int64_t value = field_integer(row, field);
    if (value == INTEGER_MISSING)
        return CANONICAL_NAN;
    return is_past_doubles(value) ? hash_mix((uint64_t)value) : double_bits((double)value);
}

/* Unsigned integers in the order of the numbers. */
PORTABLE uint64_t ordered_bits(uint64_t bits)
{
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* Sorts numbers from the greatest down. */
PORTABLE uint64_t falling_key(double number)
{
    return ordered_bits(double_bits(0.0 - number));
}

PORTABLE double ordered_number(uint64_t ordered)
{
    return bits_double(ordered & SIGN_BIT ? ordered ^ SIGN_BIT : ~ordered);
}

/* A sum of independent terms, so that they are computed side by side. */
PORTABLE uint64_t row_hash(const uint8_t *row, const Field *fields, int32_t field_count)
{
    uint64_t sum = 0;
    for (int32_t i = 0; i < field_count; i++)
        if (fields[i].type != FIELD_ABSENT)
            sum += hash_pair(field_identity(row, fields[i]), (uint64_t)i);
    return hash_mix(sum);
}

/*
 * How one numeric feature is binned: bin b holds the numbers above cuts[b - 2] up to cuts[b - 1].
 */
typedef struct BinRule {
    Field field;                /* if the number is one of a raw row's */
    double cuts[BIN_LIMIT - 1]; /* ascending, padded with infinity */
} BinRule;

/* For cuts that lie `spacing` apart. */
PORTABLE uint8_t bin_among(const double *cuts, int spacing, double number)
{
    int below = 0;
    UNROLLED
    for (int step = BIN_LIMIT / 2; step > 0; step /= 2)
        below += step & -(int)(cuts[(below + step - 1) * spacing] < number);
    return number != number ? 0 : (uint8_t)(below + 1);
}

PORTABLE uint8_t bin_of(const double *cuts, double number)
{
    return bin_among(cuts, 1, number);
}

/*
 * Hash tables that collect every distinct number of a field, until there are more than `limit`.
 * Each field has `capacity` slots, a power of two, and then one word that counts those in use.
 */
typedef struct DistinctTable {
    const Field *fields;
    uint64_t *tables; /* ordered_bits of the numbers; 0, which no number has, marks a free slot */
    const uint8_t *skipped; /* nonzero for each row that is to be left out; or NULL */
    int32_t field_count;
    int32_t capacity;
    int32_t limit;
} DistinctTable;

PORTABLE void distinct_insert(const DistinctTable *distinct, int32_t index, RawRows rows,
                              int64_t row)
{
    uint64_t *table = distinct->tables + (int64_t)index * (distinct->capacity + 1);
    uint64_t *used = table + distinct->capacity;
    if (shared_load(used) > (uint64_t)distinct->limit)
        return;

    const uint64_t bits = field_bits(raw_row(rows, row), distinct->fields[index]);
    if (bits == CANONICAL_NAN || (distinct->skipped && distinct->skipped[row]))
        return;

    const uint64_t key = ordered_bits(bits);
    for (uint64_t slot = hash_mix(key); shared_load(used) <= (uint64_t)distinct->limit; slot++) {
        uint64_t *cell = &table[slot & (uint64_t)(distinct->capacity - 1)];
        uint64_t found = shared_load(cell);
        if (found == 0) {
            found = shared_claim(cell, key);
            if (found == 0)
                shared_add((int64_t *)used, 1);
        }
        if (found == 0 || found == key)
            return;
    }
}

#endif
