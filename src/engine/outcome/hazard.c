/*
 * Trees give each row a score, and say nothing of when. The hazard is learnt in two steps.
 *
 * How much a score matters is its slope in a Cox regression on the held-out rows. Scores often tell
 * more of the near future than of the far one, so each of a few epochs has its own.
 *
 * Each span's rate is then the one at which the training rows that reached it, with their scores,
 * would on average last through it as Kaplan and Meier's curve says that they did.
 */
#include "engine/data/arena.h"
#include "engine/objective/lifetimes.h"
#include "engine/outcome/outcomes.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "math/exp_log.h"
#include "model/survival.h"

#define MOST_SPANS 96
#define LEAST_SPAN_ENDINGS 3
#define MOST_EPOCHS 4
#define EPOCH_EVENTS 60

/* An epoch's slope starts from that of all time, and that from 1, as if measured this surely. */
#define PRIOR_INFORMATION 25.0
#define LEAST_SLOPE 0.02
#define MOST_SLOPE 4.0
#define NEWTON_STEPS 20

#define MOST_CURVE_ROWS 8192
#define LEAST_AT_RISK 20

/* The last span goes on at the mean rate of this share of the time that was seen. */
#define TAIL_SHARE 0.33

static TimedRow *timed_rows(const Dataset *data, const ScoredRows *scored)
{
    const Lifetimes *lifetimes = data->lifetimes;
    TimedRow *rows = ALLOCATE(TimedRow, scored->count);
    double weight = 0.0;

    for (int32_t i = 0; lifetimes->weights && i < scored->count; i++)
        weight += lifetimes->weights[scored->rows[i]] / scored->count;
    for (int32_t i = 0; i < scored->count; i++) {
        const int32_t row = scored->rows[i];

        rows[i] = (TimedRow){lifetimes->times[row], scored->scores[i],
                             lifetimes->weights ? (float)(lifetimes->weights[row] / weight) : 1.0F,
                             .is_event = lifetimes->events[row] > 0.0};
    }
    return rows;
}

/* For the events after `from` and up to `to`. The rows come latest first. */
static double cox_slope(const TimedRow *rows, int32_t count, double from, double to, double prior)
{
    double slope = prior;

    for (int step = 0; step < NEWTON_STEPS; step++) {
        double gradient = PRIOR_INFORMATION * (prior - slope);
        double information = PRIOR_INFORMATION;
        double sums[3] = {0};

        for (int32_t i = 0, added = 0; i < count && rows[i].time > from; i++) {
            for (; added < count && rows[added].time >= rows[i].time; added++) {
                const double risk = rows[added].weight * portable_exp(slope * rows[added].score);

                sums[0] += risk;
                sums[1] += risk * rows[added].score;
                sums[2] += risk * rows[added].score * rows[added].score;
            }
            if (!rows[i].is_event || rows[i].time > to)
                continue;
            gradient += rows[i].weight * (rows[i].score - sums[1] / sums[0]);
            information += rows[i].weight *
                           GREATER(sums[2] / sums[0] - sums[1] * sums[1] / sums[0] / sums[0], 0.0);
        }
        slope = clamp(slope + clamp(gradient / information, -0.5, 0.5), LEAST_SLOPE, MOST_SLOPE);
    }
    return slope;
}

/* The ends of the spans, with Kaplan and Meier's curve at each. */
typedef struct Curve {
    int32_t count;
    double ends[MOST_SPANS + 1];
    double lasting[MOST_SPANS + 1];
} Curve;

/*
 * Where rows end at only a few distinct times, each such time ends a span. Those that end at 0 are
 * counted in the first.
 */
static Curve observed_curve(const Lifetimes *lifetimes)
{
    const int32_t count = lifetimes->ending_count;
    const int32_t stride = count <= MOST_SPANS / LEAST_SPAN_ENDINGS
                               ? 1
                               : GREATER(CEIL_DIV(count, MOST_SPANS), LEAST_SPAN_ENDINGS);
    Curve curve = {0};
    double lasting = 1.0;

    for (int32_t i = 0; i < count; i++) {
        const Ending *ending = &lifetimes->endings[i];

        /* That the last rows all ended does not show that none lasts longer: half of one does. */
        lasting *= GREATER(1.0 - ending->ended / ending->at_risk,
                           i + 1 == count ? 0.5 / ending->rows_at_risk : 0.0);
        if ((count - 1 - i) % stride == 0 && (ending->time > 0.0 || i + 1 == count)) {
            curve.ends[curve.count] = ending->time > 0.0 ? ending->time : 0x1p-100;
            curve.lasting[curve.count++] = lasting;
        }
    }
    return curve;
}

static void find_slopes(Hazard *hazard, const Curve *curve, const TimedRow *rows, int32_t count)
{
    const double overall = cox_slope(rows, count, -1.0, INFINITY, 1.0);
    int32_t events = 0;

    for (int32_t i = 0; i < count; i++)
        events += rows[i].is_event;

    const int32_t epochs = (int32_t)clamp((double)events / EPOCH_EVENTS, 1, MOST_EPOCHS);
    for (int32_t epoch = 0; epoch < epochs; epoch++) {
        const int32_t first = epoch * curve->count / epochs;
        const int32_t end = (epoch + 1) * curve->count / epochs;
        const double slope = end == first
                                 ? overall
                                 : cox_slope(rows, count, first > 0 ? curve->ends[first - 1] : -1.0,
                                             curve->ends[end - 1], overall);

        for (int32_t i = first; i < end; i++)
            hazard->spans[i].slope = slope;
    }
}

/* Newton's method from below never overshoots here. It leaves each row's new chance in `lasting`.
 */
static double hazard_to_reach(const TimedRow *rows, int32_t count, double slope, double wanted,
                              double *lasting)
{
    double *risks = ALLOCATE(double, count);
    double hazard = 0.0;

    for (int32_t i = 0; i < count; i++)
        risks[i] = portable_exp(slope * rows[i].score);
    for (int step = 0; step < NEWTON_STEPS; step++) {
        double excess = 0.0;
        double fall = 0x1p-500;

        for (int32_t i = 0; i < count; i++) {
            const double chance = lasting[i] * portable_exp(-hazard * risks[i]);

            excess += rows[i].weight * (chance - wanted);
            fall += rows[i].weight * chance * risks[i];
        }
        hazard = GREATER(hazard + excess / fall, 0x1p-500);
        if (fabs(excess / fall) < 1e-6 * hazard)
            break;
    }
    for (int32_t i = 0; i < count; i++)
        lasting[i] *= portable_exp(-hazard * risks[i]);
    memory_release(risks);
    return hazard;
}

/*
 * Who is still observed may depend on the features, so a span begins with the rows that really
 * reached it. Where those are few, the last ones are carried on by their chances.
 */
static double begin_span(const TimedRow *rows, int32_t count, double start, double *lasting)
{
    int32_t reached = 0;
    double weight = 0.0;
    double lasted = 0.0;

    for (int32_t i = 0; i < count; i++)
        reached += rows[i].time > start;
    for (int32_t i = 0; i < count; i++) {
        if (start == 0.0 || reached >= LEAST_AT_RISK)
            lasting[i] = start == 0.0 || rows[i].time > start;
        weight += rows[i].weight;
        lasted += rows[i].weight * lasting[i];
    }
    return lasted / weight;
}

static void find_rates(Hazard *hazard, const Curve *curve, const TimedRow *rows, int32_t count)
{
    double *lasting = ALLOCATE(double, count);

    for (int32_t i = 0; i < curve->count; i++) {
        HazardSpan *span = &hazard->spans[i];

        span->start = i > 0 ? curve->ends[i - 1] : 0.0;

        const double wanted = begin_span(rows, count, span->start, lasting) * curve->lasting[i] /
                              (i > 0 ? curve->lasting[i - 1] : 1.0);
        span->log_rate = portable_log(hazard_to_reach(rows, count, span->slope, wanted, lasting)) -
                         portable_log(curve->ends[i] - span->start);
    }
    memory_release(lasting);
}

static HazardSpan tail_of(const HazardSpan *spans, const Curve *curve)
{
    const double end = curve->ends[curve->count - 1];
    int32_t first = curve->count;
    double hazard = 0.0;

    do {
        first--;
        hazard += portable_exp(spans[first].log_rate) * (curve->ends[first] - spans[first].start);
    } while (first > 0 && end - spans[first].start < TAIL_SHARE * end);
    return (HazardSpan){end, portable_log(hazard / (end - spans[first].start)),
                        spans[curve->count - 1].slope};
}

void learn_hazard(Dataset *data, TuningResult *tuned)
{
    const HeldOutScores *scores = &tuned->held_out;
    const Curve curve = observed_curve(data->lifetimes);
    TimedRow *unseen = timed_rows(data, &scores->unseen);
    TimedRow *training = timed_rows(data, &scores->training);
    double *scratch = ALLOCATE(double, scores->unseen.count + 1);
    Model *model = data->model;

    /* This also puts the rows in the order that the slopes need. */
    model->validation.score = concordance(unseen, scores->unseen.count, scratch);
    model->validation.metric = METRIC_CONCORDANCE;
    model->validation.method = isnan(model->validation.score) ? NULL : model->validation.method;
    tuned->baseline = 0.5;

    model->hazard = (Hazard){curve.count + 1, KEEP(model, HazardSpan, curve.count + 1)};
    find_slopes(&model->hazard, &curve, unseen, scores->unseen.count);
    find_rates(&model->hazard, &curve, training, LESSER(scores->training.count, MOST_CURVE_ROWS));
    model->hazard.spans[curve.count] = tail_of(model->hazard.spans, &curve);
    memory_release(scratch);
    memory_release(training);
    memory_release(unseen);
}
