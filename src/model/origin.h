/*
 * Fields are doubles, which hold every whole number only up to 2^53. So a column of bigints that
 * lie close together beyond that has an *origin* near them, and its fields are their distances from
 * it. Thresholds and profiles count from the origin too.
 */
#ifndef BONSAI_MODEL_ORIGIN_H
#define BONSAI_MODEL_ORIGIN_H

#include "math/portable.h"

PORTABLE bool is_past_doubles(int64_t value)
{
    return value > INT64_C(1) << 53 || value < -(INT64_C(1) << 53);
}

/* The difference may overflow. Those of the halves are exact, so only their sum is rounded. */
PORTABLE double distance_from_origin(int64_t value, int64_t origin)
{
    const int64_t high = (value >> 32) - (origin >> 32);
    const int64_t low = (value & UINT32_MAX) - (origin & UINT32_MAX);

    return (double)high * 4294967296.0 + (double)low;
}

#endif
