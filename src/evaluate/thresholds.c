/*
 * bonsai_thresholds.
 *
 * The rows are scored into a Curve, which is then walked from the highest score down. A line is
 * shown at each multiple of 0.01. Scores often crowd between two of those, as for a rare class, so
 * a line is also shown wherever about 1% of either class has been passed since the last.
 */
#include "postgres.h"

#include <math.h>

#include "common/result_set.h"
#include "evaluate/answer_queue.h"
#include "evaluate/curve.h"
#include "scan/source_scan.h"

PG_FUNCTION_INFO_V1(bonsai_thresholds);

#define STEPS 100
#define MOST_DECIMALS 15

typedef struct ScoredSource {
    const Model *model;
    RowEvaluator evaluator;
    AnswerQueue *queue;
} ScoredSource;

static void queue_record(Datum record, void *state)
{
    const ScoredSource *scored = state;
    const Row *row = read_labelled_row(&scored->evaluator, scored->model, ROW_RECORD, record);

    if (row_is_judged(row))
        answer_queue_add(scored->queue, row, NULL);
}

static void add_to_curve(Answer answer, void *target, void *curve)
{
    curve_add(curve, answer_point(answer));
}

/* `flagged` has the threshold as its score, and the weights at or above it. */
static void add_threshold(ResultSet *result, const CurveView *all, CurvePoint flagged)
{
    const double total = all->positive + all->negative;
    const double weight = flagged.positive + flagged.negative;
    const double precision = flagged.positive / weight;

    result_add_double(result, flagged.score);
    result_add_double(result, precision);
    result_add_double(result, flagged.positive / all->positive);
    result_add_double(result, flagged.negative / all->negative);
    result_add_double(result, precision / (all->positive / total));
    result_add_double(result, 2 * flagged.positive / (weight + all->positive));
    result_add_double(result, weight / total);
    result_add_double(result, flagged.positive);
    result_add_double(result, flagged.negative);
    result_add_double(result, all->positive - flagged.positive);
    result_add_double(result, all->negative - flagged.negative);
}

/* The number of fewest decimals that is above `lower` and no more than `upper`. */
static double plainest_between(double lower, double upper)
{
    double scale = STEPS;

    for (int decimals = 3; decimals <= MOST_DECIMALS; decimals++) {
        scale *= 10;

        const double cut = floor(upper * scale) / scale;
        if (cut > lower && cut <= upper)
            return cut;
    }
    return upper;
}

static void add_thresholds(ResultSet *result, CurveView all)
{
    CurvePoint flagged = {0};
    CurvePoint shown = {0};
    int step = STEPS;

    for (int32 i = 0; i < all.count; i++) {
        const double score = all.points[i].score;
        const CurvePoint next = i + 1 < all.count ? all.points[i + 1] : (CurvePoint){-1, 0, 0};

        flagged.positive += all.points[i].positive;
        flagged.negative += all.points[i].negative;
        for (; step >= 0 && (double)step / STEPS > next.score; step--) {
            flagged.score = (double)step / STEPS;
            if (flagged.score <= score) {
                add_threshold(result, &all, flagged);
                shown = flagged;
            }
        }

        const bool is_new = flagged.positive > shown.positive || flagged.negative > shown.negative;
        if (is_new && (flagged.positive + next.positive - shown.positive > all.positive / STEPS ||
                       flagged.negative + next.negative - shown.negative > all.negative / STEPS)) {
            flagged.score = plainest_between(next.score, score);
            add_threshold(result, &all, flagged);
            shown = flagged;
        }
    }
}

Datum bonsai_thresholds(PG_FUNCTION_ARGS)
{
    CachedModel *cached = model_cache_get_outline(PG_GETARG_DATUM(0));
    const Model *model = cached_model(cached);
    ResultSet result;

    if (model->objective != OBJECTIVE_BINARY)
        ereport(ERROR,
                (errcode(ERRCODE_WRONG_OBJECT_TYPE),
                 errmsg("thresholds are for models of two classes"),
                 errdetail("This model's objective is %s.", objective_table[model->objective].name),
                 errhint("Use bonsai_evaluate.")));

    const RowRequest request = row_evaluator_request(model);
    Curve *curve = curve_create();
    ScoredSource scored = {model, row_evaluator_create(model, request),
                           answer_queue_create(cached, add_to_curve, curve)};

    scan_source(source_from_relation(PG_GETARG_OID(1)), model, request, queue_record, &scored);
    answer_queue_flush(scored.queue);
    result_begin(&result, fcinfo);
    add_thresholds(&result, curve_view(curve));
    return (Datum)0;
}
