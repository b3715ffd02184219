/*
 * From scores to fixed-point gradients.
 *
 * A gradient and its hessian are packed in 16 bits each, so that 65,535 rows add up in 32-bit
 * cells. The scale suits the bulk of the rows, not the largest. The few that do not fit are marked
 * as wide, and go straight into the 64-bit histograms.
 */
#ifndef BONSAI_ENGINE_OBJECTIVE_GRADIENT_H
#define BONSAI_ENGINE_OBJECTIVE_GRADIENT_H

#include "engine/device/shard.h"
#include "model/loss.h"

#define NARROW_ROWS 65535
#define NARROW_GRADIENT 32766.0
#define NARROW_HESSIAN 65534.0

/* A gradient of -32768 marks these two. */
#define GRADIENT_SKIPPED 0x80000000U /* held out, or not in this round's sample */
#define GRADIENT_WIDE 0x80000001U

PORTABLE bool is_narrow(uint32_t packed)
{
    return packed >> 16 != 0x8000;
}

PORTABLE int32_t narrow_gradient(uint32_t packed)
{
    return (int32_t)packed >> 16;
}

PORTABLE uint32_t narrow_hessian(uint32_t packed)
{
    return packed & 0xffff;
}

/* The sums of a row that is not skipped. */
PORTABLE Sums row_sums(const ShardView *shard, int32_t output, int32_t row, uint32_t packed)
{
    Sums sums = {narrow_gradient(packed), narrow_hessian(packed), 1};
    if (!is_narrow(packed)) {
        const WideGradient wide = shard->fit.wide[output_start(shard, output) + row];
        sums.gradient = (int64_t)wide.gradient;
        sums.hessian = (int64_t)wide.hessian;
    }
    return sums;
}

/* What one thread has measured. `sizes` is shared by a block of GPU threads. */
typedef struct ThreadStats {
    LossSum training;
    LossSum held_out;
    uint32_t *sizes;
} ThreadStats;

PORTABLE void add_loss(LossSum *sum, const RoundParams *params, Side side, double loss)
{
    const double scaled = clamp(loss * params->loss_scales[side], 0.0, params->sum_limit);
    const int64_t whole = (int64_t)scaled;
    sum->whole += whole;
    sum->fraction += (int64_t)((scaled - (double)whole) * 0x1p31);
}

PORTABLE int64_t fixed_weight(const RoundParams *params, Side side, double weight)
{
    return (int64_t)(weight * params->weight_scales[side]);
}

/*
 * Rounding is stochastic, since rounding to nearest would erase the many small gradients of easy
 * rows. The draw comes from the gradient's own bits, which needs no row identity.
 */
PORTABLE void store_gradient(const ShardView *shard, const RoundParams *params, int32_t row,
                             int64_t index, Derivatives exact, uint32_t *sizes)
{
    const uint32_t bits = float_bits((float)exact.gradient);
    count_up(&sizes[bits >> 21 & (GRADIENT_SIZES - 1)]);
    if (shard->data.cell_words == 3)
        count_up(&sizes[GRADIENT_SIZES + (float_bits((float)exact.hessian) >> 23 & 0xff)]);

    if (params->keep_rate < 1.0 && fabs(exact.gradient) < params->always_keep) {
        if (hash_fraction(hash_pair(params->seed, shard->fit.identities[row])) >=
            params->keep_rate) {
            shard->fit.gradients[index] = GRADIENT_SKIPPED;
            return;
        }
        exact.gradient *= params->amplification;
        exact.hessian *= params->amplification;
    }

    const uint64_t draw = hash_pair(params->seed, bits);
    const double gradient =
        exact.gradient * params->gradient_scale + (int32_t)(draw >> 40) * 0x1p-24;
    const double hessian =
        exact.hessian * params->hessian_scale + (int32_t)(draw & 0xffffff) * 0x1p-24;

    if (fabs(gradient) < NARROW_GRADIENT && hessian < NARROW_HESSIAN) {
        /* The shift makes truncation round down. */
        const int32_t rounded = (int32_t)(gradient + 32768.0) - 32768;
        shard->fit.gradients[index] = (uint32_t)rounded << 16 | (uint32_t)(int32_t)hessian;
    } else {
        shard->fit.gradients[index] = GRADIENT_WIDE;
        shard->fit.wide[index].gradient =
            (float)floor(clamp(gradient, -params->sum_limit, params->sum_limit));
        shard->fit.wide[index].hessian = (float)floor(clamp(hessian, 0.0, params->sum_limit));
    }
}

PORTABLE double shard_weight(const ShardView *shard, int32_t row)
{
    return shard->data.weights ? shard->data.weights[row] : 1.0;
}

PORTABLE Side row_side(const ShardView *shard, int32_t row)
{
    return shard->fit.sides ? (Side)shard->fit.sides[row] : SIDE_TRAINING;
}

/*
 * Softmax needs each exponential twice. It waits in the row's wide slot, which is not yet in use.
 */
PORTABLE double keep_class_share(const ShardView *shard, int64_t index, double top_score)
{
    const float share = (float)bounded_exp(shard->fit.scores[index] - top_score);
    shard->fit.wide[index].gradient = share;
    return share;
}

PORTABLE void judge_multiclass_row(const ShardView *shard, const RoundParams *params, int32_t row,
                                   double top_score, double total_share, ThreadStats *stats)
{
    const double *scores = shard->fit.scores + row;
    const int64_t label = (int64_t)shard->data.labels[row];
    const double weight = shard_weight(shard, row);
    const double logloss =
        portable_log(total_share) + (top_score - scores[output_start(shard, label)]);

    const Side side = row_side(shard, row);

    if (side == SIDE_UNUSED)
        return;
    if (side == SIDE_TRAINING) {
        add_loss(&stats->training, params, SIDE_TRAINING, weight * logloss);
    } else if (params->losses[SIDE_HELD_OUT].metric == METRIC_ERROR) {
        int64_t likeliest = 0;
        while (scores[output_start(shard, likeliest)] < top_score)
            likeliest++;
        add_loss(&stats->held_out, params, SIDE_HELD_OUT, likeliest == label ? 0.0 : weight);
    } else {
        add_loss(&stats->held_out, params, SIDE_HELD_OUT, weight * logloss);
    }
}

PORTABLE void store_class_gradient(const ShardView *shard, const RoundParams *params, int32_t row,
                                   int32_t output, double inverse_total, ThreadStats *stats)
{
    const int64_t index = output_start(shard, output) + row;
    if (row_side(shard, row) != SIDE_TRAINING) {
        shard->fit.gradients[index] = GRADIENT_SKIPPED;
        return;
    }

    const double weight = shard_weight(shard, row);
    const double probability = LESSER(shard->fit.wide[index].gradient * inverse_total, 1.0);
    const Derivatives exact = {weight * (probability - (double)(shard->data.labels[row] == output)),
                               weight * params->class_damping * probability * (1.0 - probability)};
    store_gradient(shard, params, row, index, exact, stats->sizes);
}

PORTABLE void visit_multiclass_row(const ShardView *shard, const RoundParams *params, int32_t row,
                                   ThreadStats *stats)
{
    double top = -INFINITY;
    double total = 0.0;

    for (int64_t k = 0; k < shard->data.outputs; k++)
        top = GREATER(shard->fit.scores[output_start(shard, k) + row], top);
    for (int64_t k = 0; k < shard->data.outputs; k++)
        total += keep_class_share(shard, output_start(shard, k) + row, top);
    judge_multiclass_row(shard, params, row, top, total, stats);

    const double inverse = 1.0 / total;
    for (int32_t k = 0; k < shard->data.outputs; k++)
        store_class_gradient(shard, params, row, k, inverse, stats);
}

/* `loss` is by the training metric, which is often the held-out rows' too. */
PORTABLE void judge_held_out_row(const ShardView *shard, const RoundParams *params, int32_t row,
                                 double loss, ThreadStats *stats)
{
    const Metric metric = params->losses[SIDE_HELD_OUT].metric;
    const double weight = shard_weight(shard, row);
    const double label = shard->data.labels[row];
    const double score = shard->fit.scores[row];

    if (metric == METRIC_AUC) {
        const double place = (score / (4.0 + fabs(score)) + 1.0) * (AUC_BUCKETS / 2.0);
        const int32_t bucket = (int32_t)clamp(place, 0.0, AUC_BUCKETS - 1);
        shared_add(&shard->fit.stats->auc[bucket][label > 0.0],
                   fixed_weight(params, SIDE_HELD_OUT, weight));
        return;
    }
    if (metric != params->losses[SIDE_TRAINING].metric)
        loss = row_loss(params->losses[SIDE_HELD_OUT], label, score);
    add_loss(&stats->held_out, params, SIDE_HELD_OUT, weight * loss);
}

/* Counts a row's unweighted loss on its side, and stores its gradient if it trains. */
PORTABLE void record_row(const ShardView *shard, const RoundParams *params, int32_t row,
                         Derivatives exact, double loss, ThreadStats *stats)
{
    const Side side = row_side(shard, row);

    if (side != SIDE_TRAINING) {
        if (side == SIDE_HELD_OUT)
            judge_held_out_row(shard, params, row, loss, stats);
        shard->fit.gradients[row] = GRADIENT_SKIPPED;
        return;
    }

    const double weight = shard_weight(shard, row);
    exact.gradient *= weight;
    exact.hessian *= weight;
    add_loss(&stats->training, params, SIDE_TRAINING, weight * loss);
    store_gradient(shard, params, row, row, exact, stats->sizes);
}

PORTABLE void add_leaf_value(const ShardView *shard, double *scores, int32_t row, double factor)
{
    scores[row] += shard->tree.leaf_values[shard->tree.leaf_of_row[row]] * factor;
}

/* Measures a row's loss and stores its gradients. A constant objective makes it quicker. */
PORTABLE void visit_row(const ShardView *shard, const RoundParams *params, Objective objective,
                        int32_t row, double label, ThreadStats *stats)
{
    const double score = shard->fit.scores[row];

    if (objective == OBJECTIVE_MULTICLASS) {
        visit_multiclass_row(shard, params, row, stats);
    } else if (objective == OBJECTIVE_LAMBDARANK) {
        /* The pass over the queries has found the gradient, and counted the loss. */
        const Derivatives exact = {shard->fit.wide[row].gradient, shard->fit.wide[row].hessian};
        record_row(shard, params, row, exact, 0.0, stats);
    } else {
        Loss loss = params->losses[SIDE_TRAINING];

        loss.objective = objective;
        record_row(shard, params, row, objective_derivatives(loss, label, score),
                   row_loss(loss, label, score), stats);
    }
}

PORTABLE void publish_losses(RoundStats *stats, const ThreadStats *rows)
{
    shared_add(&stats->loss[SIDE_TRAINING].whole, rows->training.whole);
    shared_add(&stats->loss[SIDE_TRAINING].fraction, rows->training.fraction);
    shared_add(&stats->loss[SIDE_HELD_OUT].whole, rows->held_out.whole);
    shared_add(&stats->loss[SIDE_HELD_OUT].fraction, rows->held_out.fraction);
}

#endif
