/*
 * No parameter is searched for. A fixed bank of filters runs side by side, and each counts by how
 * small its errors were. That is cheap enough to do afresh at every origin that the trees learn
 * from, and steadier on short series than the one best filter.
 */
#include "engine/forecast/smoothing.h"

#include "engine/support/threads.h"
#include "math/exp_log.h"

#define FILTERS 16
#define THETA_FILTERS 6
#define STARTING_VALUES 4

/* In mean changes from one step to the next. */
#define SPIKE 4.0

/* A filter's weight is its error to the power of minus this many, or half the values if fewer. */
#define SHARPNESS 30.0

/* The same between the two families, which are kept mixed unless one is far better. */
#define FAMILY_SHARPNESS 4.0

static const double dampings[DAMPING_COUNT] = {1.0, 0.98, 0.9};

/* clang-format off */
static const double alphas[FILTERS] =
    {0.03, 0.1, 0.25, 0.45, 0.7, 1.0,  0.05, 0.3, 0.8,  0.15, 0.4, 0.7, 1.0,  0.2, 0.5, 0.9};
static const double betas[FILTERS] =
    {0, 0, 0, 0, 0, 0,  0, 0, 0,  0.015, 0.04, 0.07, 0.1,  0.04, 0.12, 0.3};
static const int32_t damping_of[FILTERS] =
    {0, 0, 0, 0, 0, 0,  0, 0, 0,  1, 1, 1, 1,  2, 2, 2};
/* clang-format on */

typedef struct Bank {
    double levels[FILTERS];
    double trends[FILTERS];
    double errors[FILTERS];
} Bank;

static void remove_spikes(const double *values, int32_t count, double *clean)
{
    double changes = 0.0;
    int32_t pairs = 0;

    for (int32_t i = 1; i < count; i++) {
        if (!isnan(values[i] - values[i - 1])) {
            changes += fabs(values[i] - values[i - 1]);
            pairs++;
        }
    }

    const double limit = SPIKE * changes / GREATER(pairs, 1);
    memcpy(clean, values, (size_t)count * sizeof *values);
    for (int32_t i = 1; i + 1 < count; i++) {
        const double before = values[i] - values[i - 1];
        const double after = values[i] - values[i + 1];

        if ((before > limit && after > limit) || (before < -limit && after < -limit))
            clean[i] = (values[i - 1] + values[i + 1]) / 2;
    }
}

/* Returns the mean of the first few values, and writes that of their steps. Two values are too few
 * to tell a trend. */
static double fit_line(const double *values, int32_t count, Smoothing *result, double *start_step)
{
    const double last = values[count - 1];
    double n = 0.0;
    double sum_x = 0.0;
    double sum_y = 0.0;
    double sum_xx = 0.0;
    double sum_xy = 0.0;
    double start = 0.0;

    for (int32_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            continue;
        n++;
        sum_x += i;
        sum_y += values[i] - last;
        sum_xx += (double)i * i;
        sum_xy += i * (values[i] - last);
        if (n <= STARTING_VALUES) {
            start = last + sum_y / n;
            *start_step = sum_x / n;
        }
    }
    result->slope = n > 2 ? (n * sum_xy - sum_x * sum_y) / (n * sum_xx - sum_x * sum_x) : 0.0;
    result->line = last + sum_y / n + result->slope * (count - 1 - sum_x / n);
    return start;
}

VECTORISED static void run_bank(Bank *bank, const double *values, int32_t count)
{
    Bank own = *bank;
    double phis[FILTERS];

    for (int32_t f = 0; f < FILTERS; f++)
        phis[f] = dampings[damping_of[f]];
    for (int32_t i = 0; i < count; i++) {
        const double value = isnan(values[i]) ? 0.0 : values[i];
        const double presence = isnan(values[i]) ? 0.0 : 1.0;
        const double recency = i + count / 2.0;

#pragma omp simd
        for (int32_t f = 0; f < FILTERS; f++) {
            const double trend = own.trends[f] * phis[f];
            const double error = (value - own.levels[f] - trend) * presence;

            own.errors[f] += fabs(error) * recency;
            own.levels[f] += trend + alphas[f] * error;
            own.trends[f] = trend + betas[f] * error;
        }
    }
    *bank = own;
}

static int32_t best_filter(const Bank *bank, int32_t first, int32_t end)
{
    int32_t best = first;

    for (int32_t f = first + 1; f < end; f++)
        best = bank->errors[f] < bank->errors[best] ? f : best;
    return best;
}

static double weight_beside(double error, double least, double sharpness)
{
    if (error <= least)
        return 1.0;
    return portable_exp(sharpness * portable_log(GREATER(least / error, 1e-9)));
}

/* As differences from the best one, so that filters that agree give their value exactly. */
static Projection mix_filters(const Bank *bank, int32_t first, int32_t end, double sharpness)
{
    const int32_t best = best_filter(bank, first, end);
    Projection mix = {0};
    double weights = 0.0;

    for (int32_t f = first; f < end; f++) {
        const double weight = weight_beside(bank->errors[f], bank->errors[best], sharpness);

        weights += weight;
        mix.level += weight * (bank->levels[f] - bank->levels[best]);
        mix.trends[damping_of[f]] += weight * bank->trends[f];
    }
    mix.level = bank->levels[best] + mix.level / weights;
    for (int32_t i = 0; i < DAMPING_COUNT; i++)
        mix.trends[i] /= weights;
    return mix;
}

/* The sum of damping^1 to damping^ahead. */
static double faded_steps(double damping, int32_t ahead)
{
    double power = 1.0;
    double square = damping;

    if (damping == 1.0)
        return ahead;
    for (int32_t bits = ahead; bits > 0 && power > 1e-100; bits /= 2, square *= square)
        power *= bits % 2 == 1 ? square : 1.0;
    return damping * (1.0 - power) / (1.0 - damping);
}

double project(const Projection *projection, int32_t ahead)
{
    double value = projection->level;

    for (int32_t i = 0; i < DAMPING_COUNT; i++)
        value += projection->trends[i] * faded_steps(dampings[i], ahead);
    return value;
}

static double fourth_power(double x)
{
    return x * x * (x * x);
}

/* Runs one filter again from its start. Later errors count for more. */
static void measure_errors(const Bank *start, int32_t f, const double *values, const double *clean,
                           int32_t count, int32_t far, Smoothing *result)
{
    const double damping = dampings[damping_of[f]];
    const double reaches[2] = {damping, faded_steps(damping, far)};
    double level = start->levels[f];
    double trend = start->trends[f];
    double errors[2] = {0};
    double weights[2] = {0};

    for (int32_t i = 0; i < count; i++) {
        for (int which = 0; which < 2; which++) {
            const int32_t target = which == 0 ? i : i + far - 1;
            const double recency = fourth_power(target + 1);

            if (target < count && !isnan(values[target])) {
                errors[which] += recency * fabs(values[target] - level - trend * reaches[which]);
                weights[which] += recency;
            }
        }
        trend *= damping;

        const double error = isnan(clean[i]) ? 0.0 : clean[i] - level - trend;
        level += trend + alphas[f] * error;
        trend += betas[f] * error;
    }
    result->near_error = errors[0] / weights[0];
    result->far_error = GREATER(errors[1] / weights[1], result->near_error);
}

Smoothing smooth(const double *values, int32_t count, int32_t far, double *scratch)
{
    const double sharpness = LESSER(count / 2.0, SHARPNESS);
    double *clean = scratch;
    Smoothing result = {0};
    Bank start = {0};
    double start_step = 0.0;

    remove_spikes(values, count, clean);

    const double level = fit_line(clean, count, &result, &start_step);
    for (int32_t f = 0; f < FILTERS; f++) {
        start.trends[f] = f < THETA_FILTERS ? result.slope / 2 : result.slope;
        start.levels[f] = level - start.trends[f] * (start_step + 1);
    }

    Bank bank = start;
    run_bank(&bank, clean, count);
    result.theta = mix_filters(&bank, 0, THETA_FILTERS, sharpness);
    result.damped = mix_filters(&bank, THETA_FILTERS, FILTERS, sharpness);

    const int32_t best = best_filter(&bank, 0, FILTERS);
    const int32_t theta = best_filter(&bank, 0, THETA_FILTERS);
    const int32_t damped = best_filter(&bank, THETA_FILTERS, FILTERS);
    const double shares[2] = {
        weight_beside(bank.errors[theta], bank.errors[best], FAMILY_SHARPNESS),
        weight_beside(bank.errors[damped], bank.errors[best], FAMILY_SHARPNESS)};

    result.damped_share = shares[1] / (shares[0] + shares[1]);
    result.alpha = alphas[best];
    measure_errors(&start, best, values, clean, count, far, &result);
    return result;
}
