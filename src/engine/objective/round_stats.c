#include "engine/objective/round_stats.h"

#include "engine/support/exact_sum.h"

/*
 * The share of rows that may be too large for 16 bits. Each costs about twenty times an ordinary
 * row in a histogram, so this few go unnoticed.
 */
#define WIDE_SHARE (1.0 / 1024)

static double area_under_curve(const RoundStats *stats)
{
    double negatives = 0.0;
    double positives = 0.0;
    double area = 0.0;

    for (int bucket = 0; bucket < AUC_BUCKETS; bucket++) {
        const double negative = (double)stats->auc[bucket][0];
        const double positive = (double)stats->auc[bucket][1];
        area += positive * (negatives + negative / 2);
        negatives += negative;
        positives += positive;
    }
    return negatives * positives > 0.0 ? area / (negatives * positives) : NAN;
}

double round_metric(const RoundStats *stats, const RoundParams *params, Side side, double weight)
{
    const LossSum sum = stats->loss[side];

    if (weight == 0.0)
        return NAN;
    if (params->losses[side].metric == METRIC_AUC)
        return area_under_curve(stats);

    const double total = (double)sum.whole + (double)sum.fraction * 0x1p-31;
    const double mean = total / params->loss_scales[side] / weight;
    return params->losses[side].metric == METRIC_RMSE ? sqrt(mean) : mean;
}

typedef struct Sizes {
    const int64_t *counts;
    int buckets;
    int shift; /* from a bucket to a float's bits */
} Sizes;

/* The least bucket edge that at most `share` of the sizes reach. Zeros are not counted. */
static double size_exceeded_by(Sizes sizes, double share)
{
    int64_t total = 0;
    int64_t above = 0;
    int bucket = sizes.buckets - 1;

    for (int i = 1; i < sizes.buckets; i++)
        total += sizes.counts[i];
    if (total == 0)
        return 1.0;
    while (bucket > 1 && (double)(above += sizes.counts[bucket]) <= share * (double)total)
        bucket--;
    return bits_float(LESSER((uint32_t)(bucket + 1) << sizes.shift, 0x7f7fffffU));
}

static double choose_scale(Sizes sizes, double bulk, int bits, const RoundParams *params)
{
    /* The largest may grow fourfold in a round before it is clipped. */
    const double largest = 4.0 * size_exceeded_by(sizes, 0.0) * params->amplification;
    return LESSER(scale_within(bulk, bits), scale_within(largest, 0) * params->sum_limit);
}

void adapt_scales(RoundParams *params, const RoundStats *stats, const Parameters *parameters,
                  int32_t cell_words)
{
    const Sizes gradients = {stats->sizes, GRADIENT_SIZES, 21};
    const Sizes hessians = {stats->sizes + GRADIENT_SIZES, HESSIAN_SIZES, 23};
    double bulk = size_exceeded_by(gradients, WIDE_SHARE);

    if (parameters->sampling == SAMPLING_GOSS) {
        params->always_keep = size_exceeded_by(gradients, parameters->goss_top_rate);
        bulk = GREATER(bulk, params->always_keep * params->amplification);
    }
    params->gradient_scale = choose_scale(gradients, bulk, 15, params);
    if (cell_words == 3)
        params->hessian_scale = choose_scale(
            hessians, size_exceeded_by(hessians, WIDE_SHARE) * params->amplification, 16, params);
}
