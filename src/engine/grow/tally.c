#include "engine/grow/tally.h"

#include "engine/support/exact_sum.h"

/* A wide row costs some twenty narrow ones, so this share of them goes unnoticed. */
#define WIDE_SHARE (1.0 / 1024)

static double area_under_curve(const Tally *tally)
{
    double negatives = 0.0;
    double positives = 0.0;
    double area = 0.0;

    for (int bucket = 0; bucket < AUC_BUCKETS; bucket++) {
        const double negative = (double)tally->auc[bucket][0];
        const double positive = (double)tally->auc[bucket][1];
        area += positive * (negatives + negative / 2);
        negatives += negative;
        positives += positive;
    }
    return negatives * positives > 0.0 ? area / (negatives * positives) : NAN;
}

double tally_metric(const Tally *tally, const RoundRules *rules, Side side, double weight)
{
    const LossSum sum = tally->loss[side];

    if (weight == 0.0)
        return NAN;
    if (rules->metrics[side] == METRIC_AUC)
        return area_under_curve(tally);

    const double total = (double)sum.whole + (double)sum.fraction * 0x1p-31;
    const double mean = total / rules->loss_scales[side] / weight;
    return rules->metrics[side] == METRIC_RMSE ? sqrt(mean) : mean;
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

static double choose_scale(Sizes sizes, double bulk, int bits, const RoundRules *rules)
{
    /* The largest may grow fourfold in a round before it is clipped. */
    const double largest = 4.0 * size_exceeded_by(sizes, 0.0) * rules->amplification;
    return LESSER(scale_within(bulk, bits), scale_within(largest, 0) * rules->sum_limit);
}

void adapt_rules(RoundRules *rules, const Tally *tally, const Parameters *parameters,
                 int32_t cell_words)
{
    const Sizes gradients = {tally->sizes, GRADIENT_SIZES, 21};
    const Sizes hessians = {tally->sizes + GRADIENT_SIZES, HESSIAN_SIZES, 23};
    double bulk = size_exceeded_by(gradients, WIDE_SHARE);

    if (parameters->sampling == SAMPLING_GOSS) {
        rules->always_keep = size_exceeded_by(gradients, parameters->goss_top_rate);
        bulk = GREATER(bulk, rules->always_keep * rules->amplification);
    }
    rules->gradient_scale = choose_scale(gradients, bulk, 15, rules);
    if (cell_words == 3)
        rules->hessian_scale = choose_scale(
            hessians, size_exceeded_by(hessians, WIDE_SHARE) * rules->amplification, 16, rules);
}
