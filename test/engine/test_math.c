/* The shared arithmetic, against the C library and against finite differences. */
#include <stdlib.h>

#include "../model/tap.h"
#include "engine/data/cuts.h"
#include "engine/objective/ranking.h"
#include "engine/support/exact_sum.h"
#include "engine/support/sort.h"
#include "table.h"

#define TRIALS 20000
#define STEP 1e-5

static uint64_t random_state = 1;

static bool near(double value, double expected, double tolerance)
{
    return fabs(value - expected) <= tolerance * (1.0 + fabs(expected));
}

static void check_exp_and_log(void)
{
    double exp_error = 0.0;
    double log_error = 0.0;

    for (int i = 0; i < TRIALS; i++) {
        const double x = (uniform(&random_state) - 0.5) * (i % 2 ? 1400 : 4);
        exp_error = fmax(exp_error, fabs(portable_exp(x) / exp(x) - 1.0));
        log_error = fmax(log_error, fabs(portable_log(exp(x)) / log(exp(x)) - 1.0));
    }
    check(exp_error < 1e-14, "exp agrees with the C library's");
    check(log_error < 1e-13 && portable_log(1.0) == 0.0, "log agrees with the C library's");
    check(portable_exp(-1e9) > 0.0 && isfinite(portable_exp(1e9)), "exp saturates");
}

/* The textbook losses, written without the engine's headers. */
static double textbook_loss(Objective objective, double parameter, double label, double score)
{
    const double residual = label - score;

    switch (objective) {
    case OBJECTIVE_BINARY:
        return log1p(exp(score)) - label * score;
    case OBJECTIVE_MAE:
        return fabs(residual);
    case OBJECTIVE_HUBER:
        return fabs(residual) < parameter ? residual * residual / 2
                                          : parameter * fabs(residual) - parameter * parameter / 2;
    case OBJECTIVE_QUANTILE:
        return fmax(parameter * residual, (parameter - 1) * residual);
    case OBJECTIVE_POISSON:
    case OBJECTIVE_SURVIVAL:
        return exp(score) - label * score;
    case OBJECTIVE_GAMMA:
        return label / exp(score) + score;
    case OBJECTIVE_TWEEDIE:
        return pow(exp(score), 2 - parameter) / (2 - parameter) -
               label * pow(exp(score), 1 - parameter) / (1 - parameter);
    default:
        return residual * residual / 2;
    }
}

static bool derivatives_match(Objective objective, double parameter)
{
    const ObjectiveInfo *info = &objective_table[objective];
    const Loss loss = loss_of(objective, info->metric, parameter);
    const double metric_factor =
        info->metric == METRIC_RMSE || info->metric == METRIC_DEVIANCE ? 2.0 : 1.0;
    bool match = true;

    for (int i = 0; i < 200; i++) {
        const double label = objective == OBJECTIVE_BINARY ? i % 2 : uniform(&random_state) * 5;
        const double score = noise(&random_state) * 2;
        const Derivatives got = objective_derivatives(loss, label, score);
        double losses[2];
        double metrics[2];
        double gradients[2];

        for (int side = 0; side < 2; side++) {
            const double moved = score + (side ? STEP : -STEP);
            losses[side] = textbook_loss(objective, parameter, label, moved);
            metrics[side] = row_loss(loss, label, moved);
            gradients[side] = objective_derivatives(loss, label, moved).gradient;
        }
        match &= near(got.gradient, (losses[1] - losses[0]) / (2 * STEP), 1e-6);
        match &= near(got.gradient * metric_factor, (metrics[1] - metrics[0]) / (2 * STEP), 1e-6);
        match &= info->leaves != LEAF_NEWTON ||
                 near(got.hessian, (gradients[1] - gradients[0]) / (2 * STEP), 1e-6);
    }
    return match;
}

static double softmax_loss(const double *scores, int classes, int label)
{
    double total = 0.0;
    for (int k = 0; k < classes; k++)
        total += exp(scores[k]);
    return log(total) - scores[label];
}

/* A scale this large makes every gradient wide, so they can be read back at a float's precision. */
static bool multiclass_derivatives_match(void)
{
    enum {
        CLASSES = 4
    };
    const double scale = 0x1p40;
    const RoundParams params = {.gradient_scale = scale,
                                .hessian_scale = scale,
                                .class_damping = 1.0,
                                .sum_limit = 0x1p60,
                                .keep_rate = 1.0};
    uint32_t sizes[GRADIENT_SIZES + HESSIAN_SIZES] = {0};
    double label = 2;
    double scores[CLASSES];
    double padded_scores[CLASSES * ROW_GROUP];
    uint32_t packed[CLASSES * ROW_GROUP];
    WideGradient wide[CLASSES * ROW_GROUP];
    const ShardView shard = {
        .data = {.rows = 1, .outputs = CLASSES, .cell_words = 3, .labels = &label},
        .fit = {.scores = padded_scores, .gradients = packed, .wide = wide}};
    bool match = true;

    for (int k = 0; k < CLASSES; k++)
        padded_scores[output_start(&shard, k)] = scores[k] = noise(&random_state);
    visit_multiclass_row(&shard, &params, 0, &(ThreadStats){.sizes = sizes});
    for (int k = 0; k < CLASSES; k++) {
        const WideGradient found = wide[output_start(&shard, k)];
        const double step = 1e-3;
        double losses[3];
        scores[k] -= step;
        for (int i = 0; i < 3; i++, scores[k] += step)
            losses[i] = softmax_loss(scores, CLASSES, (int)label);
        scores[k] -= 2 * step;
        match &= near(found.gradient / scale, (losses[2] - losses[0]) / (2 * step), 1e-6);
        match &= near(found.hessian / scale,
                      (losses[2] - 2 * losses[1] + losses[0]) / (step * step), 1e-6);
    }
    return match;
}

#define QUERY_ROWS 50

/* Each pair's logistic loss, weighted by what swapping it does to DCG; row i has rank i. */
static double pairwise_loss(const double *labels, const double *scores)
{
    double loss = 0.0;

    for (int i = 0; i < QUERY_ROWS; i++)
        for (int j = 0; j < QUERY_ROWS; j++) {
            const double first = i < TOP_RANKS ? 1 / log2(i + 2) : 0;
            const double second = j < TOP_RANKS ? 1 / log2(j + 2) : 0;
            if (labels[i] > labels[j])
                loss += (exp2(labels[i]) - exp2(labels[j])) * fabs(first - second) *
                        log1p(exp(scores[j] - scores[i]));
        }
    return loss;
}

static bool ranking_derivatives_match(void)
{
    const double ideal[2] = {7.0, 7.0};
    double labels[QUERY_ROWS];
    double scores[QUERY_ROWS];
    double discounts[TOP_RANKS + 1];
    int32_t rows[QUERY_ROWS];
    uint8_t ranks[QUERY_ROWS];
    WideGradient wide[QUERY_ROWS];
    const ShardView shard = {.data.labels = labels,
                             .fit = {.scores = scores, .ranks = ranks, .wide = wide}};
    const QueryRows query = {rows, rows, QUERY_ROWS, TOP_RANKS, ideal};
    bool match = true;

    for (int i = 0; i < QUERY_ROWS; i++) {
        rows[i] = i;
        ranks[i] = (uint8_t)LESSER(i, TOP_RANKS);
        discounts[ranks[i]] = rank_discount(ranks[i]);
        labels[i] = below(&random_state, 4);
        scores[i] = -0.1 * i;
    }
    for (int i = 0; i < QUERY_ROWS; i++) {
        const double step = 1e-3;
        double losses[3];
        rank_row(&shard, &query, discounts, i);
        for (int j = 0; j < 3; j++) {
            scores[i] = -0.1 * i + (j - 1) * step;
            losses[j] = pairwise_loss(labels, scores) / ideal[0];
        }
        scores[i] = -0.1 * i;
        match &= near(wide[i].gradient, (losses[2] - losses[0]) / (2 * step), 1e-5);
        match &=
            near(wide[i].hessian, (losses[2] - 2 * losses[1] + losses[0]) / (step * step), 1e-5);
    }
    return match;
}

static void check_derivatives(void)
{
    static const double parameters[OBJECTIVE_COUNT] = {
        [OBJECTIVE_HUBER] = 1.3, [OBJECTIVE_QUANTILE] = 0.8, [OBJECTIVE_TWEEDIE] = 1.4};

    for (int objective = 0; objective < OBJECTIVE_COUNT; objective++) {
        char description[128];
        snprintf(description, sizeof description, "%s: derivatives match finite differences",
                 objective_table[objective].name);
        check(objective == OBJECTIVE_MULTICLASS ? multiclass_derivatives_match()
              : objective == OBJECTIVE_LAMBDARANK
                  ? ranking_derivatives_match()
                  : derivatives_match(objective, parameters[objective]),
              description);
    }
}

/* The number of bins that the numbers fall in, and the most in one that are not zero. */
static int32_t bins_used(double *numbers, int32_t count, int32_t max_bin, int32_t *fullest)
{
    uint64_t *sorted = calloc((size_t)count, sizeof *sorted);
    int32_t sizes[BIN_LIMIT] = {0};
    int32_t zeros[BIN_LIMIT] = {0};
    double cuts[BIN_LIMIT];
    int32_t used = 0;

    for (int32_t i = 0; i < count; i++)
        sorted[i] = ordered_bits(double_bits(numbers[i]));
    sort_keys(sorted, NULL, count);
    BinRule rule;

    set_cuts(&rule, cuts, find_cuts(sorted, count, max_bin, cuts));

    *fullest = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t bin = bin_of(rule.cuts, numbers[i]);

        used += sizes[bin]++ == 0;
        zeros[bin] += numbers[i] == 0.0;
        *fullest = GREATER(sizes[bin] - zeros[bin], *fullest);
    }
    free(sorted);
    return used;
}

static void check_cuts(void)
{
    static double numbers[TRIALS];
    double extremes[] = {-INFINITY, -1e308,        -5e-324, 0.0,     5e-324,
                         1.0,       1.0 + 0x1p-52, 1e308,   INFINITY};
    int32_t fullest;

    check(bins_used(extremes, 9, 9, &fullest) == 9, "adjacent and infinite numbers are told apart");

    for (int i = 0; i < TRIALS; i++)
        numbers[i] = i < 255 ? i : floor(pow(uniform(&random_state), 8) * 255);
    check(bins_used(numbers, TRIALS, 255, &fullest) == 255, "255 skewed numbers get 255 bins");

    for (int i = 0; i < TRIALS; i++)
        numbers[i] = noise(&random_state);
    check(bins_used(numbers, TRIALS, 100, &fullest) == 100 && fullest <= TRIALS / 100 + 1,
          "continuous numbers fill their bins evenly");

    for (int i = 0; i < TRIALS; i++)
        numbers[i] = i % 10 == 0 ? noise(&random_state) : 0.0;
    check(bins_used(numbers, TRIALS, 100, &fullest) >= 99 && fullest <= TRIALS / 10 / 60,
          "a dominant number leaves the other bins to the rest");
}

typedef struct Entry {
    uint64_t key;
    int32_t item;
} Entry;

static int by_key_then_item(const void *a, const void *b)
{
    const Entry *first = a;
    const Entry *second = b;

    if (first->key != second->key)
        return first->key < second->key ? -1 : 1;
    return first->item - second->item;
}

/* Bytes that repeat one another seem to tell more keys apart than they do, and leave many ties. */
static uint64_t random_key(int kind)
{
    const uint64_t hash = hash_mix(double_bits(uniform(&random_state)));
    const uint64_t keys[] = {hash, hash >> hash % 64,
                             ordered_bits(double_bits(noise(&random_state))),
                             ordered_bits(double_bits((double)(hash % 20) / 10)),
                             hash % 251 * 0x0101010101010000 + hash % 1000};
    return keys[kind % 5];
}

static bool sorts_like_qsort(int kind, int32_t count)
{
    Entry *entries = calloc((size_t)count + 1, sizeof *entries);
    uint64_t *keys = calloc((size_t)count + 1, sizeof *keys);
    int32_t *items = calloc((size_t)count + 1, sizeof *items);
    bool same = true;

    for (int32_t i = 0; i < count; i++)
        entries[i] = (Entry){keys[i] = random_key(kind), items[i] = i};
    qsort(entries, (size_t)count, sizeof *entries, by_key_then_item);
    sort_keys(keys, items, count);
    for (int32_t i = 0; i < count; i++)
        same &= keys[i] == entries[i].key && items[i] == entries[i].item;
    free(items);
    free(keys);
    free(entries);
    return same;
}

static void check_sorting(void)
{
    bool same = true;

    for (int kind = 0; kind < 5; kind++)
        for (int32_t count = 0; count < 100000; count = 4 * count + 1)
            same &= sorts_like_qsort(kind, count);
    check(same, "keys of every spread are sorted, and equal ones keep their order");
}

static double alternating_term(const void *context, int64_t index)
{
    const int64_t at = *(const bool *)context ? TRIALS - 1 - index : index;
    return at == 0 ? 1e12 : at == TRIALS - 1 ? -1e12 : 0.1;
}

int main(void)
{
    const double forward = exact_sum(alternating_term, &(bool){false}, TRIALS);
    const double backward = exact_sum(alternating_term, &(bool){true}, TRIALS);

    check(forward == backward && near(forward, 0.1 * (TRIALS - 2), 1e-5),
          "an exact sum is the same in any order");
    check_exp_and_log();
    check_derivatives();
    check_cuts();
    check_sorting();
    return done_testing();
}
