/*
 * The latest values of each series are held out, and trees are trained on the rest. Every method
 * then forecasts the held-out values, from several origins among them.
 *
 * The blend is chosen greedily on those errors. The intervals are conformal: for each step ahead,
 * the width is a quantile of the blend's errors, each in units of its own forecast's spread. Only
 * the errors on the latest values count, since series grow calmer or wilder with time. A step that
 * has too few errors for the quantile borrows those of the steps around it.
 */
#include "engine/forecast/calibration.h"

#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"
#include "math/exp_log.h"

#define ANOMALY_COVERAGE 0.99

/* Two horizons are held out, and more where few series would give too few separate errors. */
#define HELD_HORIZONS 2
#define WANTED_HORIZONS 48
#define WANTED_VALUES 200
#define MOST_HELD_PART 3 /* a third of a series */

#define MOST_ORIGINS_EACH 256
#define MOST_ERRORS 300000

/* The blend starts as the trees', and each round gives one more share to some method. */
#define TREE_SHARES 3
#define BLEND_ROUNDS 7
#define LEAST_GAIN 0.001

/* In a series' usual errors. It keeps one wild series from deciding a mean over all of them. */
#define LARGEST_LOSS 20.0

/* A quantile needs this many errors beyond it. */
#define WANTED_MISSES 20

/* Where errors are few, those of a Laplace distribution count as this many. */
#define PRIOR_ERRORS 5
#define PRIOR_MEAN_ERROR 1.25

typedef struct Outcome {
    Projected projected;
    bool is_recent;
    double actual; /* NaN if it cannot be judged */
} Outcome;

typedef struct HeldOut {
    const History *whole;
    int32_t horizon;
    Origin *origins;
    int64_t origin_count;
    Outcome *outcomes; /* [step ahead][origin] */
} HeldOut;

/* The intervals go by the errors on this many of each series' last values. */
static int32_t recent_steps(const History *history)
{
    const int32_t horizon = history->panel->plan->horizon;
    const int32_t wanted = GREATER(WANTED_HORIZONS * horizon, WANTED_VALUES);

    return GREATER(CEIL_DIV(horizon, 2), CEIL_DIV(wanted, history->panel->count));
}

static int32_t held_steps(const History *history, int32_t series)
{
    const int32_t horizon = history->panel->plan->horizon;

    return LESSER(GREATER(horizon + recent_steps(history), HELD_HORIZONS * horizon),
                  history->lengths[series] / MOST_HELD_PART);
}

/* Spread evenly from the first origin that the trees have not seen past. */
static void choose_origins(HeldOut *held, const int32_t *kept)
{
    const Panel *panel = held->whole->panel;
    const double each =
        LESSER((double)MOST_ERRORS / held->horizon / panel->count, MOST_ORIGINS_EACH);

    for (int32_t s = 0; s < panel->count; s++) {
        const int32_t span = held->whole->lengths[s] - kept[s];
        const int32_t share = (int32_t)(floor((s + 1) * each) - floor(s * each));
        const int32_t count = LESSER(share, span);
        const double offset = hash_fraction(hash_mix(panel->series[s].key));

        RESERVE(held->origins, held->origin_count + count + 1);
        for (int32_t i = 0; i < count; i++)
            held->origins[held->origin_count++] =
                (Origin){s, kept[s] - 1 + (int32_t)((i + offset) * span / count)};
    }
}

static void take_outcome(void *context, const Projected *projected)
{
    const HeldOut *held = context;
    const Origin origin = held->origins[projected->origin];
    const int32_t length = held->whole->lengths[origin.series];
    const int32_t step = origin.step + projected->ahead;
    const double actual = value_seen(&held->whole->panel->series[origin.series], length - 1, step);

    held->outcomes[(projected->ahead - 1) * held->origin_count + projected->origin] =
        (Outcome){*projected, length - step <= recent_steps(held->whole),
                  projected->spread > 0.0 ? actual : NAN};
}

/* As differences from one method, so that methods that agree give their value exactly. */
static double blend_by(const double *weights, const Projected *projected)
{
    const double base = projected->methods[METHOD_SMOOTHING];
    double change = 0.0;

    for (Method method = 0; method < METHOD_COUNT; method++)
        change += weights[method] * (projected->methods[method] - base);
    return projected->is_non_negative ? GREATER(base + change, 0.0) : base + change;
}

/* Where smoothing has been exact, as on a constant, nothing can improve on it. */
double blend(const Calibration *calibration, const Projected *projected)
{
    return projected->spread > 0.0 ? blend_by(calibration->weights, projected)
                                   : projected->methods[METHOD_SMOOTHING];
}

static double loss_of_blend(const HeldOut *held, const double *weights)
{
    double loss = 0.0;

    for (int64_t i = 0; i < held->origin_count * held->horizon; i++) {
        const Outcome *outcome = &held->outcomes[i];
        const double scale = GREATER(outcome->projected.naive_error, outcome->projected.spread / 4);

        if (!isnan(outcome->actual))
            loss += LESSER(fabs(outcome->actual - blend_by(weights, &outcome->projected)) / scale,
                           LARGEST_LOSS);
    }
    return loss;
}

static void give_share(double *weights, Method taker, double share)
{
    for (Method method = 0; method < METHOD_COUNT; method++)
        weights[method] = weights[method] * (1.0 - share) + (method == taker ? share : 0.0);
}

static void choose_blend(const HeldOut *held, Calibration *calibration)
{
    const double naive[METHOD_COUNT] = {[METHOD_NAIVE] = 1.0};
    double *weights = calibration->weights;

    weights[METHOD_TREES] = 1.0;

    double loss = loss_of_blend(held, weights);
    for (int round = 1; round <= BLEND_ROUNDS; round++) {
        const double share = 1.0 / (TREE_SHARES + round);
        double losses[METHOD_COUNT];
        Method best = METHOD_TREES;

#pragma omp parallel for num_threads(threads_for(held->origin_count * held->horizon * 50))
        for (int method = 0; method < METHOD_COUNT; method++) {
            double tried[METHOD_COUNT];

            memcpy(tried, weights, sizeof tried);
            give_share(tried, (Method)method, share);
            losses[method] = loss_of_blend(held, tried);
        }
        for (Method method = 0; method < METHOD_COUNT; method++)
            best = losses[method] < losses[best] ? method : best;
        if (losses[best] >= loss * (1.0 - LEAST_GAIN))
            break;
        give_share(weights, best, share);
        loss = losses[best];
    }

    const double naive_loss = loss_of_blend(held, naive);
    calibration->relative_error = naive_loss > 0.0 ? loss / naive_loss : NAN;
}

/* The errors in spreads, as bits, which sort as the numbers do. */
typedef struct Scores {
    uint64_t *bits;
    int64_t *starts; /* for each step ahead, and the end */
    int32_t horizon;
} Scores;

static Scores score_errors(const HeldOut *held, const Calibration *calibration)
{
    Scores scores = {ALLOCATE(uint64_t, held->origin_count * held->horizon),
                     ALLOCATE(int64_t, held->horizon + 1), held->horizon};
    int64_t count = 0;

    for (int32_t step = 0; step < held->horizon; step++) {
        for (int64_t i = 0; i < held->origin_count; i++) {
            const Outcome *outcome = &held->outcomes[step * held->origin_count + i];

            if (!isnan(outcome->actual) && outcome->is_recent)
                scores.bits[count++] =
                    double_bits(fabs(outcome->actual - blend(calibration, &outcome->projected)) /
                                outcome->projected.spread);
        }
        scores.starts[step + 1] = count;
    }
    return scores;
}

/*
 * The conformal quantile. If the errors are too few for it to exist, a Laplace distribution of
 * their mean size stands in, whose tails are wide.
 */
static double quantile_of(const uint64_t *bits, int64_t count, double coverage)
{
    const int64_t rank = (int64_t)ceil((double)(count + 1) * coverage);
    uint64_t *sorted = memcpy(ALLOCATE(uint64_t, count + 1), bits, (size_t)count * sizeof *bits);
    double sum = PRIOR_ERRORS * PRIOR_MEAN_ERROR;

    sort_keys(sorted, NULL, count);
    for (int64_t i = 0; i < count; i++)
        sum += LESSER(bits_double(sorted[i]), LARGEST_LOSS);

    const double found = count > 0 ? bits_double(sorted[LESSER(rank, count) - 1]) : 0.0;
    const double guess = -portable_log(1.0 - coverage) * sum / (double)(count + PRIOR_ERRORS);
    memory_release(sorted);
    return rank <= count && count >= WANTED_MISSES ? found : GREATER(found, guess);
}

static void find_widths(const Scores *scores, double coverage, double *widths)
{
    const double wanted = WANTED_MISSES / (1.0 - coverage);
    int64_t last_first = -1;
    int64_t last_end = -1;

    for (int32_t step = 0; step < scores->horizon; step++) {
        int64_t first;
        int64_t end;
        int32_t reach = 0;

        do {
            first = scores->starts[GREATER(step - reach, 0)];
            end = scores->starts[LESSER(step + reach + 1, scores->horizon)];
            reach += 1 + reach / 4;
        } while ((double)(end - first) < wanted && end - first < scores->starts[scores->horizon]);
        widths[step] = first == last_first && end == last_end
                           ? widths[step - 1]
                           : quantile_of(scores->bits + first, end - first, coverage);
        last_first = first;
        last_end = end;
    }
}

Calibration calibrate(const History *history)
{
    const Panel *panel = history->panel;
    const int32_t horizon = panel->plan->horizon;
    int32_t *kept = ALLOCATE(int32_t, panel->count);
    const History earlier = {panel, kept, history->longest, history->seasons};
    HeldOut held = {.whole = history, .horizon = horizon};
    Calibration calibration = {.widths = ALLOCATE(double, horizon),
                               .anomaly_widths = ALLOCATE(double, horizon)};

    for (int32_t s = 0; s < panel->count; s++)
        kept[s] = history->lengths[s] - held_steps(history, s);
    choose_origins(&held, kept);
    held.outcomes = ALLOCATE(Outcome, held.origin_count * horizon);
    project_origins(&earlier, held.origins, held.origin_count, take_outcome, &held);
    choose_blend(&held, &calibration);

    const Scores scores = score_errors(&held, &calibration);
    find_widths(&scores, panel->plan->coverage, calibration.widths);
    if (panel->plan->windows > 0)
        find_widths(&scores, ANOMALY_COVERAGE, calibration.anomaly_widths);

    /* The two are found apart, but a value inside the narrower interval is no anomaly. */
    for (int32_t step = 0; step < horizon && panel->plan->coverage <= ANOMALY_COVERAGE; step++)
        calibration.anomaly_widths[step] =
            GREATER(calibration.anomaly_widths[step], calibration.widths[step]);
    memory_release(scores.bits);
    memory_release(scores.starts);
    memory_release(held.outcomes);
    memory_release(held.origins);
    memory_release(kept);
    return calibration;
}

void calibration_release(Calibration *calibration)
{
    memory_release(calibration->widths);
    memory_release(calibration->anomaly_widths);
}
