/*
 * A value is wild if it lies several times the range of the bulk beyond that, and alone. Two in a
 * row may be a new level, and two a period apart may be the season.
 */
#include "engine/forecast/outliers.h"

#include <stdlib.h>

#include "math/portable.h"

#define LEAST_VALUES 20
#define TAIL_PART 20 /* the bulk is all but a twentieth at each end */
#define FENCE 4.0    /* in ranges of the bulk, or in its level if it is flat */

/* Most series have no value this many mean deviations from their mean, and need no sorting. */
#define SUSPECT 7.0

typedef struct Fences {
    double low;
    double high;
    double median;
} Fences;

static bool has_suspect(const double *values, int32_t count)
{
    double mean = 0.0;
    double deviations = 0.0;
    double largest = 0.0;

    for (int32_t i = 0; i < count; i++)
        mean += values[i];
    mean /= count;
    for (int32_t i = 0; i < count; i++) {
        deviations += fabs(values[i] - mean);
        largest = GREATER(largest, fabs(values[i] - mean));
    }
    return largest > SUSPECT * deviations / count;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool is_beyond(const double *values, int32_t count, int32_t i, Fences fences)
{
    return i >= 0 && i < count && values[i] != 0.0 &&
           (values[i] < fences.low || values[i] > fences.high);
}

/* False if no value can be wild. */
static bool find_fences(const double *values, int32_t count, double *sorted, Fences *fences)
{
    int32_t present = 0;

    /* Zeros are left out of the bulk, or each sale of a slow item would be wild. */
    for (int32_t i = 0; i < count; i++)
        if (!isnan(values[i]) && values[i] != 0.0)
            sorted[present++] = values[i];
    if (present < LEAST_VALUES || !has_suspect(sorted, present))
        return false;
    qsort(sorted, (size_t)present, sizeof *sorted, compare_numbers);

    const double low = sorted[present / TAIL_PART];
    const double high = sorted[present - 1 - present / TAIL_PART];
    const double range = high > low ? high - low : fabs(high);

    *fences = (Fences){low - FENCE * range, high + FENCE * range, sorted[present / 2]};
    return true;
}

void clamp_outliers(double *values, int32_t count, double *scratch)
{
    Fences fences;

    if (!find_fences(values, count, scratch, &fences))
        return;
    for (int32_t i = 0; i < count; i++)
        if (is_beyond(values, count, i, fences))
            values[i] = clamp(values[i], fences.low, fences.high);
}

void replace_outliers(double *values, int32_t count, int32_t period, double *scratch)
{
    Fences fences;

    if (!find_fences(values, count, scratch, &fences))
        return;
    for (int32_t i = 0; i < count; i++) {
        if (!is_beyond(values, count, i, fences) || is_beyond(values, count, i - 1, fences) ||
            is_beyond(values, count, i + 1, fences) ||
            is_beyond(values, count, i - period, fences) ||
            is_beyond(values, count, i + period, fences))
            continue;
        values[i] = i >= period && !isnan(values[i - period]) ? values[i - period] : fences.median;
    }
}
