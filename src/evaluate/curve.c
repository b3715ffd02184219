/*
 * The ROC and precision-recall curves of any number of rows, in bounded memory.
 *
 * A curve is a list of points sorted by score, each with the weight of the positive and the
 * negative rows that have that score. New rows wait in a buffer, and are sorted and merged in when
 * it is full. While the distinct scores fit, each has a point and every result is exact. Beyond
 * that, *runs* of adjacent points with little weight are replaced by one point at their mean score,
 * as in a t-digest.
 *
 * A run's size is its share of each class, never its width in score. So neither a rare class nor a
 * tight cluster of scores loses resolution. Shares are taken under a square root, which keeps runs
 * shortest among the highest scores, where a few negative rows decide the precision.
 *
 * Under a hash aggregate there is a curve for each group. Once their memory is full, a curve spills
 * its buffer instead of growing. Its view then comes from a temporary curve of all its points.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "evaluate/curve.h"

#define FIRST_CAPACITY 16
#define FIRST_PENDING 64
#define FEWEST_POINTS 4096
#define MOST_POINTS (4 * 1024 * 1024)

struct Curve {
    int32 limit; /* on count + pending_count */
    int32 count;
    int32 capacity;
    CurvePoint *points;

    /* Not yet sorted into the points. */
    int32 pending_count;
    int32 pending_capacity;
    CurvePoint *pending;
    Spill *spill; /* or NULL */
};

#define ST_SORT sort_by_falling_score
#define ST_ELEMENT_TYPE CurvePoint
#define ST_COMPARE(a, b) (((a)->score < (b)->score) - ((a)->score > (b)->score))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static int32 pending_limit(const Curve *curve)
{
    return curve->limit / 8;
}

Curve *curve_create(void)
{
    /* Half of work_mem, which leaves room for the copy that a parallel worker sends. A ninth of
     * that half is for the pending points. */
    const int64 affordable = (int64)work_mem * 1024 / 2 / (int64)sizeof(CurvePoint) * 8 / 9;
    Curve *curve = palloc0(sizeof *curve);

    curve->limit = (int32)Min(Max(affordable, FEWEST_POINTS), MOST_POINTS);
    curve->capacity = FIRST_CAPACITY;
    curve->pending_capacity = FIRST_PENDING;
    curve->points = palloc(FIRST_CAPACITY * sizeof(CurvePoint));
    curve->pending = palloc(FIRST_PENDING * sizeof(CurvePoint));
    return curve;
}

Spill *curve_allow_spill(Curve *curve)
{
    MemoryContext outer = MemoryContextSwitchTo(GetMemoryChunkContext(curve));

    curve->spill = spill_create();
    MemoryContextSwitchTo(outer);
    return curve->spill;
}

static CurveView view_of_sorted(const Curve *curve)
{
    CurveView view = {curve->points, curve->count, 0, 0};

    for (int32 i = 0; i < curve->count; i++) {
        view.positive += curve->points[i].positive;
        view.negative += curve->points[i].negative;
    }
    return view;
}

/* The scale on which runs are measured: 0 at the highest score and 2 at the lowest. `positive`
 * and `negative` are the weights at higher scores. */
static double depth_at(const CurveView *whole, double positive, double negative)
{
    return (positive > 0 ? sqrt(positive / whole->positive) : 0) +
           (negative > 0 ? sqrt(negative / whole->negative) : 0);
}

static void join(CurvePoint *run, CurvePoint next)
{
    const double weight = next.positive + next.negative;

    run->score += (next.score - run->score) * (weight / (run->positive + run->negative + weight));
    run->positive += next.positive;
    run->negative += next.negative;
}

static void join_runs(Curve *curve, double widest)
{
    const CurveView whole = view_of_sorted(curve);
    double positive = 0;
    double negative = 0;
    double depth = 0;
    double run_start = 0;
    int32 count = 0;

    for (int32 i = 0; i < whole.count; i++) {
        const CurvePoint point = curve->points[i];
        const double start = depth;

        positive += point.positive;
        negative += point.negative;
        depth = depth_at(&whole, positive, negative);
        if (count > 0 && depth - run_start <= widest) {
            join(&curve->points[count - 1], point);
        } else {
            curve->points[count++] = point;
            run_start = start;
        }
    }
    curve->count = count;
}

static void merge_pending(Curve *curve)
{
    const int32 total = curve->count + curve->pending_count;
    int32 old = curve->count;

    Assert(total <= curve->limit);
    if (total > curve->capacity) {
        curve->capacity = Min(2 * total, curve->limit);
        curve->points = repalloc(curve->points, curve->capacity * sizeof(CurvePoint));
    }

    CurvePoint *points = curve->points;
    sort_by_falling_score(curve->pending, curve->pending_count);

    /* Merging from the back needs no second array. */
    for (int32 fresh = curve->pending_count; fresh > 0;) {
        CurvePoint *place = &points[old + fresh - 1];

        if (old > 0 && points[old - 1].score < curve->pending[fresh - 1].score)
            *place = points[--old];
        else
            *place = curve->pending[--fresh];
    }

    curve->count = curve->pending_count = 0;
    for (int32 i = 0; i < total; i++) {
        if (curve->count > 0 && points[curve->count - 1].score == points[i].score)
            join(&points[curve->count - 1], points[i]);
        else
            points[curve->count++] = points[i];
    }
}

/* Merges the pending points, then joins ever wider runs until another buffer of them would fit. */
static void compact(Curve *curve)
{
    double widest = 2.0 / curve->limit;

    merge_pending(curve);
    while (curve->count > curve->limit - pending_limit(curve)) {
        /* A run this wide would have taken every point, unless the sums have overflowed. */
        if (widest > 4)
            ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                            errmsg("the sum of the weights is out of range"),
                            errhint("Divide the weights by a constant.")));
        join_runs(curve, widest);
        widest *= 1.25;
    }
}

/* Whether making room for more pending points could take memory that the curve may not have. */
static bool must_spill(const Curve *curve)
{
    const int32 total = curve->count + curve->pending_count;
    const bool grows = curve->pending_capacity < pending_limit(curve) || total > curve->capacity;

    return curve->spill != NULL && grows &&
           spill_is_due(curve->spill, Min(2 * total, curve->limit) * sizeof(CurvePoint));
}

static void make_room(Curve *curve)
{
    if (must_spill(curve)) {
        spill_write(curve->spill, curve->pending, curve->pending_count * sizeof(CurvePoint));
        curve->pending_count = 0;
    } else if (curve->pending_count == pending_limit(curve)) {
        compact(curve);
    } else {
        curve->pending_capacity = Min(2 * curve->pending_capacity, pending_limit(curve));
        curve->pending = repalloc(curve->pending, curve->pending_capacity * sizeof(CurvePoint));
    }
}

void curve_add(Curve *curve, CurvePoint point)
{
    if (point.positive + point.negative == 0)
        return;
    if (curve->pending_count == curve->pending_capacity)
        make_room(curve);
    Assert(curve->pending_count < curve->pending_capacity);
    curve->pending[curve->pending_count++] = point;
}

static void add_points(void *curve, const void *points, size_t count)
{
    for (size_t i = 0; i < count; i++)
        curve_add(curve, ((const CurvePoint *)points)[i]);
}

CurveView curve_view(Curve *curve)
{
    if (curve->spill != NULL && (!spill_is_empty(curve->spill) || must_spill(curve))) {
        Curve *whole = curve_create();

        add_points(whole, curve->points, curve->count);
        add_points(whole, curve->pending, curve->pending_count);
        spill_read(curve->spill, sizeof(CurvePoint), add_points, whole);
        curve = whole;
    }
    if (curve->pending_count > 0)
        compact(curve);
    return view_of_sorted(curve);
}

double curve_auc(CurveView view)
{
    double recall = 0;
    double area = 0;

    if (view.positive == 0 || view.negative == 0)
        return NAN;
    for (int32 i = 0; i < view.count; i++) {
        const double rise = view.points[i].positive;

        area += view.points[i].negative * (recall + rise / 2);
        recall += rise;
    }
    return area / view.positive / view.negative;
}

double curve_average_precision(CurveView view)
{
    double positive = 0;
    double negative = 0;
    double sum = 0;

    if (view.positive == 0)
        return NAN;
    for (int32 i = 0; i < view.count; i++) {
        positive += view.points[i].positive;
        negative += view.points[i].negative;
        sum += view.points[i].positive * (positive / (positive + negative));
    }
    return sum / view.positive;
}
