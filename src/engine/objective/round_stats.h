/*
 * What follows from a pass over the rows: the metrics, whether to stop, and the next pass's scales.
 * It runs on the device, so that no round waits for the host.
 *
 * A GPU's single thread is slow. So the long arrays are first summed in SUMMARY_PARTS independent
 * parts, and only the rest is serial.
 */
#ifndef BONSAI_ENGINE_OBJECTIVE_ROUND_STATS_H
#define BONSAI_ENGINE_OBJECTIVE_ROUND_STATS_H

#include "engine/device/shard.h"
#include "engine/support/exact_sum.h"

/*
 * The share of rows that may be too large for 16 bits. Each costs about twenty times an ordinary
 * row in a histogram, so this few go unnoticed.
 */
#define WIDE_SHARE (1.0 / 1024)

#define SUMMARY_PARTS 128
#define SIZE_RUN 32
#define SIZE_RUNS ((GRADIENT_SIZES + HESSIAN_SIZES) / SIZE_RUN)

/* A stretch of the ROC curve. */
typedef struct CurvePart {
    double negatives;
    double positives;
    double area;
} CurvePart;

typedef struct RoundSummary {
    int64_t size_runs[SIZE_RUNS];
    CurvePart curve[SUMMARY_PARTS];
} RoundSummary;

PORTABLE bool measures_auc(const RoundParams *params)
{
    return params->losses[SIDE_HELD_OUT].metric == METRIC_AUC;
}

/* How much of RoundStats a pass writes. */
PORTABLE int64_t round_stats_bytes(const RoundParams *params)
{
    return measures_auc(params) ? sizeof(RoundStats) : offsetof(RoundStats, auc);
}

PORTABLE CurvePart curve_plus(CurvePart lower, CurvePart higher)
{
    const CurvePart both = {lower.negatives + higher.negatives, lower.positives + higher.positives,
                            lower.area + (higher.area + higher.positives * lower.negatives)};
    return both;
}

PORTABLE void summarise_part(const ShardView *shard, int part, RoundSummary *summary)
{
    const RoundStats *stats = shard->fit.stats;

    if (part < SIZE_RUNS) {
        int64_t sum = 0;
        UNROLLED
        for (int i = 0; i < SIZE_RUN; i++)
            sum += stats->sizes[part * SIZE_RUN + i];
        summary->size_runs[part] = sum;
    }
    if (measures_auc(&shard->fit.control->round)) {
        const int buckets = AUC_BUCKETS / SUMMARY_PARTS;
        CurvePart curve = {0.0, 0.0, 0.0};

        for (int bucket = part * buckets; bucket < (part + 1) * buckets; bucket++) {
            const double negatives = (double)stats->auc[bucket][0];
            const double positives = (double)stats->auc[bucket][1];
            const CurvePart ties = {negatives, positives, positives * negatives / 2};
            curve = curve_plus(curve, ties);
        }
        summary->curve[part] = curve;
    }
}

/* NaN if the side has no weight, or for AUC only one class. */
PORTABLE double round_metric(const ShardView *shard, const RoundSummary *summary, Side side)
{
    const FitControl *control = shard->fit.control;
    const Metric metric = control->round.losses[side].metric;
    const LossSum sum = shard->fit.stats->loss[side];

    if (control->weights[side] == 0.0)
        return bits_double(CANONICAL_NAN);
    if (metric == METRIC_AUC) {
        CurvePart curve = summary->curve[0];
        for (int part = 1; part < SUMMARY_PARTS; part++)
            curve = curve_plus(curve, summary->curve[part]);

        const double pairs = curve.negatives * curve.positives;
        return pairs > 0.0 ? curve.area / pairs : bits_double(CANONICAL_NAN);
    }

    const double total = (double)sum.whole + (double)sum.fraction * 0x1p-31;
    const double mean = total / control->round.loss_scales[side] / control->weights[side];
    return metric == METRIC_RMSE ? sqrt(mean) : mean;
}

/* Notes the metrics of the model with this many rounds. */
PORTABLE void record_round(FitControl *control, int32_t rounds, double training, double held_out)
{
    if (rounds == 0) {
        control->starting_score = held_out;
        return;
    }

    const double sign = control->merit_sign;
    const bool is_unrivalled = rounds == 1 || held_out != held_out;

    control->rounds = rounds;
    control->history[(rounds - 1) % MOST_SPELL_ROUNDS][SIDE_TRAINING] = training;
    control->history[(rounds - 1) % MOST_SPELL_ROUNDS][SIDE_HELD_OUT] = held_out;
    if (rounds == 1)
        control->first_score = held_out;
    if (is_unrivalled || sign * held_out > sign * control->best_score) {
        control->best_rounds = rounds;
        control->best_score = held_out;
    }
    if (is_unrivalled || sign * held_out > sign * control->last_progress_score +
                                               control->least_progress * control->first_score) {
        control->last_progress = rounds;
        control->last_progress_score = held_out;
    }
    control->has_stopped =
        control->patience > 0 &&
        rounds - control->last_progress >=
            GREATER(control->patience, control->patience_share * control->last_progress);
}

/* How many gradients, or hessians, there were of each size. Zeros are not counted. */
typedef struct Sizes {
    const int64_t *counts;
    const int64_t *runs;
    int buckets;
    int shift; /* from a bucket to a float's bits */
    int64_t total;
} Sizes;

PORTABLE Sizes sizes_of(const RoundStats *stats, const RoundSummary *summary, int first,
                        int buckets, int shift)
{
    Sizes sizes = {stats->sizes + first, summary->size_runs + first / SIZE_RUN, buckets, shift,
                   -stats->sizes[first]};

    for (int run = 0; run < buckets / SIZE_RUN; run++)
        sizes.total += sizes.runs[run];
    return sizes;
}

/* The least bucket edge that at most `share` of the sizes reach. */
PORTABLE double size_exceeded_by(Sizes sizes, double share)
{
    int64_t allowed = (int64_t)(share * (double)sizes.total);
    int bucket = sizes.buckets - 1;

    if (sizes.total == 0)
        return 1.0;
    for (; bucket > SIZE_RUN && sizes.runs[bucket / SIZE_RUN] <= allowed; bucket -= SIZE_RUN)
        allowed -= sizes.runs[bucket / SIZE_RUN];
    for (; bucket > 1 && sizes.counts[bucket] <= allowed; bucket--)
        allowed -= sizes.counts[bucket];
    return bits_float(LESSER((uint32_t)(bucket + 1) << sizes.shift, 0x7f7fffffU));
}

PORTABLE double choose_scale(Sizes sizes, double bulk, int bits, const RoundParams *params)
{
    /* The largest may grow fourfold in a round before it is clipped. */
    const double largest = 4.0 * size_exceeded_by(sizes, 0.0) * params->amplification;
    return LESSER(scale_within(bulk, bits), scale_within(largest, 0) * params->sum_limit);
}

/*
 * Sets the scales, and GOSS's threshold, for gradients like those that were measured. Using the
 * last round's sizes saves a pass; a row that has outgrown them is wide, and still exact.
 */
PORTABLE void adapt_scales(const ShardView *shard, const RoundSummary *summary)
{
    RoundParams *params = &shard->fit.control->round;
    const Sizes gradients = sizes_of(shard->fit.stats, summary, 0, GRADIENT_SIZES, 21);
    double bulk = size_exceeded_by(gradients, WIDE_SHARE);

    if (params->top_rate > 0.0) {
        params->always_keep = size_exceeded_by(gradients, params->top_rate);
        bulk = GREATER(bulk, params->always_keep * params->amplification);
    }
    params->gradient_scale = choose_scale(gradients, bulk, 15, params);
    if (shard->data.cell_words == 3) {
        const Sizes hessians =
            sizes_of(shard->fit.stats, summary, GRADIENT_SIZES, HESSIAN_SIZES, 23);
        params->hessian_scale = choose_scale(
            hessians, size_exceeded_by(hessians, WIDE_SHARE) * params->amplification, 16, params);
    }
}

PORTABLE void close_pass(const ShardView *shard, const RoundSummary *summary, RoundPass pass)
{
    FitControl *control = shard->fit.control;

    /* The trees that come next are grown on this pass's gradients, which have its scales. */
    control->tree.gradient_unit = 1.0 / control->round.gradient_scale;
    control->tree.hessian_unit = 1.0 / control->round.hessian_scale;
    control->tree.min_hessian = GREATER(control->min_child_weight, control->tree.hessian_unit);

    if (pass.records)
        record_round(control, pass.round, round_metric(shard, summary, SIDE_TRAINING),
                     round_metric(shard, summary, SIDE_HELD_OUT));
    if (pass.adapts)
        adapt_scales(shard, summary);
}

#endif
