/*
 * Pairs are counted in memory, so past a bound it is among a random sample of the rows. Their
 * weights grow to stand for the rest, which lets the samples of parallel workers be put together.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "libpq/pqformat.h"

#include "evaluate/concordance.h"

#define MOST_PAIRED_ROWS (1 << 20)

typedef struct Sample {
    pg_prng_state random;
    int64 left; /* rows that are still to be offered */
    float stands_for;
    int32 capacity;
    int32 count;
    TimedRow *rows;
} Sample;

static void offer_rows(void *state, const void *items, size_t count)
{
    Sample *sample = state;

    for (size_t i = 0; i < count; i++, sample->left--) {
        if (pg_prng_double(&sample->random) * (double)sample->left >=
            sample->capacity - sample->count)
            continue;
        sample->rows[sample->count] = ((const TimedRow *)items)[i];
        sample->rows[sample->count++].weight *= sample->stands_for;
    }
}

static Sample draw_sample(const Pile *rows)
{
    const int32 capacity = (int32)Min(rows->total, MOST_PAIRED_ROWS);
    Sample sample = {.left = rows->total,
                     .stands_for = (float)((double)rows->total / Max(capacity, 1)),
                     .capacity = capacity,
                     .rows = palloc(capacity * sizeof(TimedRow))};

    pg_prng_seed(&sample.random, 1);
    pile_read(rows, offer_rows, &sample);
    return sample;
}

void timed_rows_store(const Pile *rows, StringInfo message)
{
    const Sample sample = draw_sample(rows);

    for (const TimedRow *row = sample.rows; row < sample.rows + sample.count; row++) {
        pq_sendfloat8(message, row->time);
        pq_sendfloat8(message, row->score);
        pq_sendfloat4(message, row->weight);
        pq_sendbyte(message, row->is_event);
    }
    pfree(sample.rows);
}

void timed_rows_absorb(Pile *rows, StringInfo message)
{
    while (message->cursor < message->len) {
        TimedRow row = {0};

        row.time = pq_getmsgfloat8(message);
        row.score = pq_getmsgfloat8(message);
        row.weight = pq_getmsgfloat4(message);
        row.is_event = pq_getmsgbyte(message) != 0;
        timed_rows_add(rows, row);
    }
}

void timed_rows_add(Pile *rows, TimedRow row)
{
    if (isnan(row.time) || isnan(row.score))
        ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                        errmsg("part of an evaluation has a time that is not a number")));
    pile_add(rows, &row);
}

double timed_rows_concordance(const Pile *rows)
{
    const Sample sample = draw_sample(rows);
    double *scratch = palloc((sample.count + 1) * sizeof *scratch);
    const double result = concordance(sample.rows, sample.count, scratch);

    pfree(scratch);
    pfree(sample.rows);
    return result;
}
