/*
 * Some training rows on the host, and how alike pairs of them are.
 *
 * The rows are in the order of their identities. That order is a shuffle, and it is the same
 * however the table was scanned, so sums over a sample may be taken in floating point.
 */
#ifndef BONSAI_ENGINE_DIAGNOSE_SAMPLE_H
#define BONSAI_ENGINE_DIAGNOSE_SAMPLE_H

#include "engine/data/dataset.h"

typedef struct Sample {
    const Dataset *data;
    int32_t count;
    int32_t *rows;       /* the dataset's numbers for them */
    const uint8_t **raw; /* each one's bytes */
    uint8_t *owned;      /* where those lie, unless they are the dataset's */
    double scale;        /* how many other rows of the table each other row here stands for */
} Sample;

/* The first rows of the dataset's own sample. */
Sample sample_first(const Dataset *data, int32_t most);

/* About `wanted` rows, in whole groups of the dataset's split if it has any. */
Sample sample_groups(const Dataset *data, int32_t wanted);

void sample_release(Sample *sample);

/* Keeps one row of each group. */
void sample_drop_repeats(Sample *sample, const uint64_t *groups);

/* Each returns a new array with an item for each row. A key becomes a number; NaN is missing. */
double *sample_field(const Sample *sample, Field field);
double *sample_values(const Sample *sample, const double *by_row);

/* The values that are present, ascending and stable, and the index that each had. */
typedef struct Ordered {
    double *values;
    int32_t *indexes;
    int32_t present;
} Ordered;

Ordered order_by(const double *values, int32_t count);
void ordered_release(Ordered ordered);

/* Where the run of equal values ends that begins at `first`. */
static inline int32_t run_end(Ordered ordered, int32_t first)
{
    int32_t end = first + 1;

    while (end < ordered.present && ordered.values[end] == ordered.values[first])
        end++;
    return end;
}

/* Indexes into a sample. */
typedef struct Pairs {
    int32_t (*items)[2];
    int32_t count;
} Pairs;

/* An empty list with room for `most`. The caller releases its items. */
Pairs pairs_create(int32_t most);

static inline void pairs_add(Pairs *pairs, int32_t first, int32_t second)
{
    pairs->items[pairs->count][0] = first;
    pairs->items[pairs->count++][1] = second;
}

/* Each row with the next that has the same value, but for values of more rows. */
Pairs equal_pairs(Ordered ordered, int32_t most_rows);

typedef enum Distance {
    BY_EQUALITY,
    BY_SIZE
} Distance;

/*
 * How much more alike the pairs' values are than those of the same rows paired at random: 1 if they
 * are equal, and 0 by chance. By equality this is Cohen's kappa, and by size about the correlation.
 * It is 0 if the values hardly ever differ, since pairs then show nothing.
 */
double likeness(Pairs pairs, const double *values, Distance distance);

static inline Distance label_distance(const Dataset *data)
{
    return data->model->class_count > 0 ? BY_EQUALITY : BY_SIZE;
}

/* A likeness beyond this is not chance. */
static inline double chance_likeness(int32_t pairs)
{
    return 5.0 / sqrt(pairs + 1.0);
}

#endif
