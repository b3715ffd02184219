/*
 * The trend is a moving average over one period, and a phase's index is the mean of its distances
 * from that, with more weight on later cycles. Few cycles give noisy indices. So they are shrunk
 * towards a smooth curve, which for a short period is flat, by as much as their noise explains.
 */
#include "engine/forecast/decompose.h"

#include "math/portable.h"

#define CYCLE_DECAY 0.75

/* With one cycle, nothing shows how noisy the indices are. */
#define UNTESTED_TRUST 0.7

/* The smooth curve averages this share of the period on either side. */
#define SMOOTHED_SHARE 40

/* Dividing by a smaller index would magnify the noise of its phase. */
#define LEAST_RATIO 0.05

/* With this many cycles, a phase's least and greatest count as its next least and greatest. */
#define CYCLES_TO_TRIM 5
#define MOST_CYCLES 32

/* Centred, and continued in a straight line over the half period at each end. */
static void moving_average(const double *values, int32_t count, int32_t period, double *trend)
{
    const int32_t half = period / 2;
    const int32_t last = count - period + half;
    double sum = 0.0;
    int32_t present = 0;

    for (int32_t i = 0; i < count; i++) {
        if (!isnan(values[i])) {
            sum += values[i];
            present++;
        }
        if (i >= period && !isnan(values[i - period])) {
            sum -= values[i - period];
            present--;
        }
        if (i >= period - 1)
            trend[i - period + 1 + half] = present > 0 ? sum / present : NAN;
    }

    const int32_t reach = LESSER(last - half, period);
    const double first_slope = reach > 0 ? (trend[half + reach] - trend[half]) / reach : 0.0;
    const double last_slope = reach > 0 ? (trend[last] - trend[last - reach]) / reach : 0.0;
    for (int32_t i = 0; i < half; i++)
        trend[i] = trend[half] - first_slope * (half - i);
    for (int32_t i = last + 1; i < count; i++)
        trend[i] = trend[last] + last_slope * (i - last);

    /* The average of an even period lies half a step early. */
    for (int32_t i = 0; period % 2 == 0 && i < count; i++)
        trend[i] = (trend[i] + (i + 1 < count ? trend[i + 1] : trend[i] + last_slope)) / 2;
}

static void trim_extremes(double *distances, int32_t count)
{
    double low[2] = {INFINITY, INFINITY};
    double high[2] = {-INFINITY, -INFINITY};

    for (int32_t i = 0; i < count; i++) {
        low[1] = LESSER(low[1], GREATER(low[0], distances[i]));
        low[0] = LESSER(low[0], distances[i]);
        high[1] = GREATER(high[1], LESSER(high[0], distances[i]));
        high[0] = GREATER(high[0], distances[i]);
    }
    for (int32_t i = 0; i < count; i++)
        distances[i] = clamp(distances[i], low[1], high[1]);
}

/* Writes the mean distances, and returns their variance from noise; NaN if that is unknown. */
static double average_phases(const Decomposition *parts, const double *values, const double *trend,
                             int32_t count, double *means)
{
    double noise = 0.0;
    int32_t tested = 0;

    for (int32_t phase = 0; phase < parts->period; phase++) {
        double distances[MOST_CYCLES];
        double weight = 1.0;
        double weights = 0.0;
        double squared_weights = 0.0;
        double sum = 0.0;
        double squares = 0.0;
        int32_t cycles = 0;

        for (int32_t i = count - 1 - (parts->period - phase) % parts->period;
             i >= 0 && cycles < MOST_CYCLES; i -= parts->period) {
            distances[cycles] = parts->is_ratio ? values[i] / trend[i] - 1.0 : values[i] - trend[i];
            cycles += !isnan(distances[cycles]);
        }
        if (cycles >= CYCLES_TO_TRIM)
            trim_extremes(distances, cycles);
        for (int32_t i = 0; i < cycles; i++, weight *= CYCLE_DECAY) {
            sum += weight * distances[i];
            weights += weight;
            squared_weights += weight * weight;
        }
        means[phase] = cycles > 0 ? sum / weights : 0.0;
        for (int32_t i = 0; i < cycles; i++)
            squares += (distances[i] - means[phase]) * (distances[i] - means[phase]);
        if (cycles > 1) {
            noise += squares / (cycles - 1) * squared_weights / (weights * weights);
            tested++;
        }
    }
    return tested * 4 >= parts->period ? noise / tested : NAN;
}

static void smooth_phases(const double *means, int32_t period, double *smooth)
{
    const int32_t reach = period / SMOOTHED_SHARE;
    double sum = 0.0;

    for (int32_t i = -reach; i <= reach; i++)
        sum += means[(i + period) % period];
    for (int32_t phase = 0; phase < period; phase++) {
        smooth[phase] = reach > 0 ? sum / (2 * reach + 1) : 0.0;
        sum += means[(phase + reach + 1) % period] - means[(phase - reach + period) % period];
    }
}

/* False if the indices cannot be ratios. */
static bool find_indices(Decomposition *parts, const double *values, const double *trend,
                         int32_t count, double *scratch)
{
    const int32_t period = parts->period;
    double *means = scratch;
    double *smooth = scratch + period;
    const double noise = average_phases(parts, values, trend, count, means);
    double signal = 0.0;
    double sum = 0.0;
    bool are_ratios = true;

    smooth_phases(means, period, smooth);
    for (int32_t phase = 0; phase < period; phase++)
        signal += (means[phase] - smooth[phase]) * (means[phase] - smooth[phase]) / period;
    parts->trust = isnan(noise) ? UNTESTED_TRUST : signal > noise ? 1.0 - noise / signal : 0.0;
    for (int32_t phase = 0; phase < period; phase++) {
        parts->indices[phase] = smooth[phase] + parts->trust * (means[phase] - smooth[phase]);
        sum += parts->indices[phase];
    }
    for (int32_t phase = 0; phase < period; phase++) {
        parts->indices[phase] += parts->is_ratio - sum / period;
        are_ratios &= parts->indices[phase] >= LEAST_RATIO;
    }
    return are_ratios;
}

static bool has_only_positives(const double *values, int32_t count)
{
    bool has_other = false;

    for (int32_t i = 0; i < count; i++)
        has_other |= values[i] <= 0.0;
    return !has_other;
}

void decompose(Decomposition *parts, const double *values, int32_t count, double *adjusted,
               double *scratch)
{
    const int32_t period = parts->period;
    double *trend = scratch;

    parts->is_ratio = has_only_positives(values, count);
    parts->trust = 0.0;
    if (period == 1 || count < period) {
        for (int32_t phase = 0; phase < period; phase++)
            parts->indices[phase] = parts->is_ratio;
        memcpy(adjusted, values, (size_t)count * sizeof *values);
        return;
    }

    moving_average(values, count, period, trend);
    parts->is_ratio = parts->is_ratio && has_only_positives(trend, count);
    if (!find_indices(parts, values, trend, count, scratch + count) && parts->is_ratio) {
        parts->is_ratio = false;
        find_indices(parts, values, trend, count, scratch + count);
    }
    for (int32_t i = count - 1, phase = 0; i >= 0; i--, phase = (phase > 0 ? phase : period) - 1)
        adjusted[i] =
            parts->is_ratio ? values[i] / parts->indices[phase] : values[i] - parts->indices[phase];
}
