/*
 * The first score is the constant with the least loss: a mean through the link, the classes'
 * shares, or a quantile. The sums behind it are exact, so that the order of the rows cannot change
 * it.
 *
 * The same pass finds each side's total weight and loss, from which the fit chooses the scales of
 * its fixed-point sums.
 */
#include "engine/objective/base_score.h"

#include "engine/support/exact_sum.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"
#include "model/loss.h"

#define NEWTON_STEPS 12

/* A class that training does not see still needs a finite score. */
#define LEAST_SHARE 1e-12

typedef struct Rows {
    const Dataset *data;
    const uint8_t *mask;
    Side side;
    Loss loss;
    double score; /* or a class */
} Rows;

static double one_term(const void *context, int64_t row)
{
    const Rows *rows = context;
    return side_of(rows->mask, row) == rows->side;
}

static double weight_term(const void *context, int64_t row)
{
    return one_term(context, row) * row_weight(((const Rows *)context)->data, row);
}

static double label_term(const void *context, int64_t row)
{
    return weight_term(context, row) * ((const Rows *)context)->data->labels[row];
}

static double score_of(const Rows *rows, int64_t row)
{
    return rows->score + (rows->data->base_margin ? rows->data->base_margin[row] : 0.0);
}

static Derivatives derivatives_of(const Rows *rows, int64_t row)
{
    return objective_derivatives(rows->loss, rows->data->labels[row], score_of(rows, row));
}

static double gradient_term(const void *context, int64_t row)
{
    return weight_term(context, row) * derivatives_of(context, row).gradient;
}

static double hessian_term(const void *context, int64_t row)
{
    return weight_term(context, row) * derivatives_of(context, row).hessian;
}

static double loss_term(const void *context, int64_t row)
{
    const Rows *rows = context;
    const double weight = weight_term(context, row);

    if (weight == 0.0)
        return 0.0;
    return weight * row_loss(rows->loss, rows->data->labels[row], score_of(rows, row));
}

double label_quantile(const Dataset *data, const uint8_t *mask, double alpha, const double *centre)
{
    uint64_t *keys = ALLOCATE(uint64_t, data->sample_count);
    int32_t count = 0;

    for (int32_t i = 0; i < data->sample_count; i++) {
        const int32_t row = data->sample[i];
        const double label = data->labels[row] - (data->base_margin ? data->base_margin[row] : 0.0);
        if (trains(mask, row) && row_weight(data, row) > 0.0)
            keys[count++] = ordered_bits(double_bits(centre ? fabs(label - *centre) : label));
    }
    sort_keys(keys, NULL, count);

    const double quantile = count > 0 ? ordered_number(keys[(int32_t)(alpha * (count - 1))]) : 0.0;
    memory_release(keys);
    return quantile + 0.0;
}

/* With offsets there is no closed form, so Newton's method goes on from the one without. */
static double best_constant(Rows rows, double weight)
{
    const Dataset *data = rows.data;
    const Link link = objective_table[data->model->objective].link;
    const double mean = exact_sum(label_term, &rows, data->rows) / weight;
    const double share = clamp(mean, LEAST_SHARE, 1.0 - LEAST_SHARE);

    rows.score = link == LINK_SIGMOID ? portable_log(share / (1.0 - share))
                 : link == LINK_EXP   ? portable_log(GREATER(mean, 1e-24))
                                      : mean;
    for (int i = 0; data->base_margin && i < (link == LINK_IDENTITY ? 1 : NEWTON_STEPS); i++) {
        const double step = exact_sum(gradient_term, &rows, data->rows) /
                            (exact_sum(hessian_term, &rows, data->rows) + 0x1p-500);
        rows.score -= link == LINK_IDENTITY ? step : clamp(step, -2.0, 2.0);
    }
    return rows.score;
}

static void class_priors(const Rows *rows, double weight, double *scores)
{
    const Dataset *data = rows->data;
    const double scale = scale_within(weight, 61);
    int64_t weights[MAX_CLASSES] = {0};

#pragma omp parallel for reduction(+ : weights) num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        weights[(int)data->labels[row]] += (int64_t)(weight_term(rows, row) * scale);
    for (int32_t i = 0; i < data->model->output_count; i++)
        scores[i] = portable_log(GREATER((double)weights[i] / scale / weight, LEAST_SHARE));
}

static void find_scores(const Rows *training, FitStart *start)
{
    const Dataset *data = training->data;
    const Objective objective = data->model->objective;
    const double weight = start->weights[SIDE_TRAINING];

    if (data->continues || objective == OBJECTIVE_LAMBDARANK || weight == 0.0)
        return;
    if (objective == OBJECTIVE_MULTICLASS)
        class_priors(training, weight, start->scores);
    else if (objective_table[objective].leaves != LEAF_NEWTON)
        start->scores[0] = label_quantile(data, training->mask, leaf_quantile(data->model), NULL);
    else
        start->scores[0] = best_constant(*training, weight);
}

FitStart find_fit_start(const Dataset *data, const uint8_t *mask, const Loss losses[SIDE_COUNT])
{
    const Queries *queries = &data->queries;
    FitStart start = {0};

    for (int32_t query = 0; query < queries->count; query++) {
        const Side side = side_of(mask, queries->rows[queries->starts[query]]);
        if (side != SIDE_UNUSED)
            start.weights[side]++;
    }

    for (int side = 0; side < (mask ? SIDE_COUNT : 1); side++) {
        Rows rows = {data, mask, (Side)side, losses[side], 0.0};

        start.rows[side] = mask ? (int64_t)exact_sum(one_term, &rows, data->rows) : data->rows;
        if (queries->count == 0)
            start.weights[side] = data->weights ? exact_sum(weight_term, &rows, data->rows)
                                                : (double)start.rows[side];
        if (side == SIDE_TRAINING)
            find_scores(&rows, &start);

        /* Where the label is a class or a relevance, a loss is of the order of 1. */
        rows.score = start.scores[0];
        start.losses[side] = data->model->class_count > 0 || queries->count > 0
                                 ? start.weights[side]
                                 : exact_sum(loss_term, &rows, data->rows);
    }
    return start;
}
