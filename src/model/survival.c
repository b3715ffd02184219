/*
 * Time is cut into spans. Within each, a row's hazard is constant: the span's own, times
 * exp(slope * score). The last span has no end.
 */
#include "model/survival.h"

#include <stdlib.h>

#include "math/exp_log.h"

static double rate_in(const HazardSpan *span, double score)
{
    return portable_exp(span->log_rate + span->slope * score);
}

static double span_length(const Hazard *hazard, int32_t span)
{
    return span + 1 < hazard->span_count ? hazard->spans[span + 1].start - hazard->spans[span].start
                                         : INFINITY;
}

double survival_at(const Hazard *hazard, double score, double time)
{
    double sum = 0.0;

    for (int32_t i = 0; i < hazard->span_count && hazard->spans[i].start < time; i++)
        sum += rate_in(&hazard->spans[i], score) *
               LESSER(time - hazard->spans[i].start, span_length(hazard, i));
    return sum < 700.0 ? portable_exp(-sum) : 0.0;
}

double median_time(const Hazard *hazard, double score)
{
    double left = LN2_HIGH + LN2_LOW;
    int32_t i = 0;

    for (; i + 1 < hazard->span_count; i++) {
        const double within = rate_in(&hazard->spans[i], score) * span_length(hazard, i);

        if (within >= left)
            break;
        left -= within;
    }
    return hazard->spans[i].start + left / rate_in(&hazard->spans[i], score);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_score(const void *left, const void *right)
{
    return COMPARE(((const TimedRow *)left)->score, ((const TimedRow *)right)->score);
}

/* A row that was last seen at a time outlasted those that ended then. The order is total. */
static int latest_first(const void *left, const void *right)
{
    const TimedRow *a = left;
    const TimedRow *b = right;

    if (a->time != b->time)
        return COMPARE(b->time, a->time);
    if (a->is_event != b->is_event)
        return a->is_event ? 1 : -1;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->weight, b->weight);
}

/* `sums` is a Fenwick tree of the weights at each rank, from 1. */
static double weight_up_to(const double *sums, int32_t rank)
{
    double weight = 0.0;

    for (; rank > 0; rank -= rank & -rank)
        weight += sums[rank];
    return weight;
}

double concordance(TimedRow *rows, int32_t count, double *scratch)
{
    double later = 0.0;
    double pairs = 0.0;
    double concordant = 0.0;

    qsort(rows, (size_t)count, sizeof *rows, by_score);
    for (int32_t i = 0; i < count; i++)
        rows[i].rank = i > 0 && rows[i].score == rows[i - 1].score ? rows[i - 1].rank : i + 1;
    qsort(rows, (size_t)count, sizeof *rows, latest_first);
    memset(scratch, 0, ((size_t)count + 1) * sizeof *scratch);

    for (int32_t i = 0, added = 0; i < count; i++) {
        if (!rows[i].is_event)
            continue;
        for (; !rows[added].is_event || rows[added].time > rows[i].time; added++) {
            later += rows[added].weight;
            for (int32_t rank = rows[added].rank; rank <= count; rank += rank & -rank)
                scratch[rank] += rows[added].weight;
        }
        pairs += rows[i].weight * later;
        concordant +=
            rows[i].weight / 2.0 *
            (weight_up_to(scratch, rows[i].rank - 1) + weight_up_to(scratch, rows[i].rank));
    }
    return pairs > 0.0 ? concordant / pairs : NAN;
}
