/*
 * Effort "best" goes through a fixed portfolio. Its rows are meant to err in different ways, since
 * that is what an ensemble gains by. Trials past its end are its rows again, with their numbers
 * varied at random.
 *
 * The caller's own space is covered by a Kronecker sequence, which spreads any number of first
 * points more evenly than chance would. A grid that the trials can cover is taken whole.
 */
#include "engine/search/settings.h"

#include "engine/boost/defaults.h"
#include "engine/support/memory.h"
#include "math/exp_log.h"

#define TRIAL_RATE 0.06
#define TRIAL_ROUNDS 2000
#define TRIAL_PATIENCE 30

/* A grid up to this size is tried whole, unless option "trials" says otherwise. */
#define WHOLE_GRID_TRIALS 256

/* Under a time limit. More of the portfolio's variations add next to nothing. */
#define MOST_PORTFOLIO_TRIALS 200

/* So many repeats in a row mean that a space has no new settings left. */
#define MOST_REPEATS 4096

/* A tree for each class takes that many times as long. */
#define MOST_SEPARATE_CLASSES 8

typedef struct PortfolioRow {
    FeatureSet features;
    Grower grower;
    int32_t size; /* the leaves of a leafwise tree, and otherwise the depth */
    int32_t random_thresholds;
    double colsample_bynode;
    double colsample_bytree;
    double subsample;
    double lambda_rows;
    int32_t min_samples_leaf;
    bool separates_classes;
} PortfolioRow;

#define OBLIVIOUS GROWER_OBLIVIOUS
#define DEPTHWISE GROWER_DEPTHWISE
#define LEAFWISE GROWER_LEAFWISE

/* clang-format off */
static const PortfolioRow portfolio[] = {
    /* features   grower   size thresholds node tree rows lambda leaf separate */
    {SET_NONE,    OBLIVIOUS,   6,  4, 0.5,  0.6, 1.0,  3,  1, false},
    {SET_MIXED,   OBLIVIOUS,   6,  8, 0.3,  1.0, 0.8,  3,  1, false},
    {SET_NONE,    DEPTHWISE,   4,  4, 0.5,  1.0, 0.7,  3,  1, false},
    {SET_FEW,     LEAFWISE,   64,  4, 0.25, 1.0, 0.9,  3,  5, false},
    {SET_NONE,    OBLIVIOUS,   4,  0, 0.5,  1.0, 1.0,  3,  1, true},
    {SET_NUMBERS, OBLIVIOUS,   5,  8, 0.2,  1.0, 0.7,  3,  1, true},
    {SET_NONE,    LEAFWISE,   48,  2, 0.25, 1.0, 0.9,  3,  5, false},
    {SET_CROSSES, OBLIVIOUS,   7,  8, 0.3,  1.0, 1.0,  5,  1, false},
    {SET_NONE,    OBLIVIOUS,   9,  4, 0.35, 1.0, 1.0,  3,  1, false},
    {SET_FEW,     OBLIVIOUS,   7,  0, 0.6,  0.6, 1.0,  3,  1, false},
    {SET_NONE,    DEPTHWISE,   2,  8, 0.5,  1.0, 0.7,  3,  1, true},
    {SET_MIXED,   DEPTHWISE,   6,  2, 0.2,  1.0, 0.8, 20,  5, false},
    {SET_NONE,    DEPTHWISE,   6,  4, 0.3,  1.0, 1.0, 30,  1, false},
    {SET_MIXED,   DEPTHWISE,   3,  4, 0.3,  1.0, 0.7,  3,  1, true},
    {SET_NONE,    LEAFWISE,   12, 16, 0.3,  1.0, 0.7, 10, 20, false},
    {SET_NUMBERS, LEAFWISE,   32,  2, 0.2,  1.0, 0.8,  3,  3, false},
    {SET_NONE,    OBLIVIOUS,   6,  4, 0.15, 1.0, 1.0, 10,  1, false},
    {SET_CROSSES, OBLIVIOUS,   4,  0, 0.5,  0.6, 0.8, 10,  1, false},
    {SET_NONE,    LEAFWISE,  128,  4, 0.4,  1.0, 0.8,  1,  2, false},
    {SET_MIXED,   OBLIVIOUS,   8,  2, 0.35, 0.6, 1.0,  3,  1, false},
    {SET_NONE,    OBLIVIOUS,   7,  0, 0.5,  1.0, 1.0,  1,  1, false},
    {SET_NUMBERS, OBLIVIOUS,   7,  2, 0.6,  0.6, 1.0, 10,  1, false},
    {SET_FEW,     OBLIVIOUS,   4, 16, 0.4,  1.0, 1.0, 10,  1, false},
    {SET_FEW,     OBLIVIOUS,   9,  4, 0.3,  1.0, 1.0,  3,  1, false},
};
/* clang-format on */

_Static_assert(sizeof portfolio / sizeof *portfolio == USUAL_TRIALS, "each row is a usual trial");

static double log_between(double from, double to, double place)
{
    return portable_exp(portable_log(from) + place * (portable_log(to) - portable_log(from)));
}

/* `place` is from 0 up to 1. */
static double axis_value(const SearchAxis *axis, double place)
{
    if (axis->value_count > 0)
        return axis->values[(int32_t)(place * axis->value_count)];

    const double from = axis->values[0];
    const double end = axis->values[1] + axis->is_whole;
    const double value = axis->is_log ? log_between(from, end, place) : from + place * (end - from);
    return clamp(axis->is_whole ? floor(value) : to_three_digits(value), from, axis->values[1]);
}

static void set_member(Parameters *parameters, const SearchAxis *axis, double value)
{
    void *member = (char *)parameters + axis->offset;

    if (axis->is_whole)
        *(int32_t *)member = (int32_t)value;
    else
        *(double *)member = value;
}

/* INFINITY if an axis is a range. */
static double grid_size(const SearchPlan *plan)
{
    double size = 1.0;

    for (int32_t i = 0; i < plan->axis_count; i++)
        size *= plan->axes[i].value_count > 0 ? (double)plan->axes[i].value_count : INFINITY;
    return size;
}

/* Point number `index` of the caller's space, which may be an earlier one again. */
static void find_point(const JobHeader *header, int64_t index, double *point)
{
    static const double primes[MAX_SEARCH_AXES] = {2,  3,  5,  7,  11, 13, 17, 19, 23, 29, 31, 37,
                                                   41, 43, 47, 53, 59, 61, 67, 71, 73, 79, 83, 89};
    const uint64_t seed = draw_seed(header->parameters.seed, DRAW_SEARCH);

    for (int32_t i = 0; i < header->search.axis_count; i++) {
        const double turns = hash_fraction(hash_pair(seed, i)) + (double)index * sqrt(primes[i]);

        point[i] = axis_value(&header->search.axes[i], turns - floor(turns));
    }
}

/* Writes the caller's parameters with up to `count` distinct points, and returns how many. */
static int32_t draw_points(const JobHeader *header, int32_t count, Parameters *drawn)
{
    const SearchPlan *plan = &header->search;
    const int32_t most = (int32_t)LESSER(count, grid_size(plan));
    uint64_t *hashes = ALLOCATE(uint64_t, count);
    int32_t found = 0;

    /* The sequence reaches every cell of a grid, so there it goes on until it has. */
    for (int64_t index = 0, last_new = 0;
         found < most && (index < last_new + MOST_REPEATS || isfinite(grid_size(plan))); index++) {
        double point[MAX_SEARCH_AXES];
        int32_t same = 0;

        find_point(header, index, point);
        drawn[found] = header->parameters;
        hashes[found] = 0;
        for (int32_t i = 0; i < plan->axis_count; i++) {
            set_member(&drawn[found], &plan->axes[i], point[i]);
            hashes[found] = hash_pair(hashes[found], hash_mix(double_bits(point[i])));
        }
        while (hashes[same] != hashes[found])
            same++;
        if (same == found) {
            found++;
            last_new = index;
        }
    }
    memory_release(hashes);
    return found;
}

int32_t trials_wanted(const JobHeader *header)
{
    const SearchPlan *plan = &header->search;

    if (plan->trials > 0)
        return plan->trials;
    if (plan->time_limit > 0)
        return plan->axis_count > 0 ? MAX_TRIALS : MOST_PORTFOLIO_TRIALS;
    return plan->axis_count > 0 && grid_size(plan) <= WHOLE_GRID_TRIALS ? (int32_t)grid_size(plan)
                                                                        : USUAL_TRIALS;
}

void check_search_space(const JobHeader *header)
{
    Parameters *drawn = ALLOCATE(Parameters, trials_wanted(header));
    const int32_t count = draw_points(header, trials_wanted(header), drawn);

    for (int32_t i = 0; i < count; i++) {
        /* It is only warned of, and once is enough. */
        if (drawn[i].max_leaves == 1)
            drawn[i].max_leaves = 2;
        check_parameters(&drawn[i]);
    }
    memory_release(drawn);
}

static MultiStrategy strategy_for(const Dataset *data, bool separates_classes)
{
    const bool separates = separates_classes && data->model->output_count <= MOST_SEPARATE_CLASSES;

    return !may_choose(data, MULTI_OUTPUT_TREE) ||
                   (separates && may_choose(data, ONE_OUTPUT_PER_TREE))
               ? ONE_OUTPUT_PER_TREE
               : MULTI_OUTPUT_TREE;
}

/* Without n_estimators, a trial goes on until its held-out rows stop improving. */
static Parameters complete_trial(const Dataset *data, Parameters p, const TreeShape *shape)
{
    if (p.n_estimators == UNSET) {
        p.n_estimators = TRIAL_ROUNDS;
        if (p.learning_rate == UNSET)
            p.learning_rate = TRIAL_RATE;
        if (p.early_stopping_rounds == UNSET)
            p.early_stopping_rounds = TRIAL_PATIENCE;
    }
    return completed_parameters(data, p, shape);
}

static PortfolioRow vary_row(PortfolioRow row, uint64_t seed)
{
    const double size = hash_fraction(hash_pair(seed, 0));

    row.size = row.grower == LEAFWISE ? (int32_t)(row.size * log_between(0.5, 2, size))
                                      : row.size - 1 + (int32_t)(3 * size);
    row.random_thresholds = (1 << hash_pair(seed, 1) % 6) / 2;
    row.colsample_bynode =
        to_three_digits(log_between(0.1, 0.8, hash_fraction(hash_pair(seed, 2))));
    row.lambda_rows *= log_between(0.25, 4, hash_fraction(hash_pair(seed, 3)));
    return row;
}

static Parameters portfolio_parameters(const Dataset *data, int32_t trial)
{
    Parameters p = data->job->header.parameters;
    const uint64_t seed = hash_pair(draw_seed(p.seed, DRAW_SEARCH), (uint64_t)trial);
    const PortfolioRow row =
        trial < USUAL_TRIALS ? portfolio[trial] : vary_row(portfolio[trial % USUAL_TRIALS], seed);
    const bool is_leafwise = row.grower == LEAFWISE;
    TreeShape shape = {.grower = row.grower,
                       .max_depth = is_leafwise ? 0 : row.size,
                       .max_leaves = is_leafwise ? row.size : 0,
                       .min_samples_leaf = row.min_samples_leaf,
                       .random_thresholds = row.random_thresholds,
                       .subsample = row.subsample,
                       .multi_strategy = strategy_for(data, row.separates_classes)};

    while (!is_small_enough(data, &shape)) {
        shape.max_depth -= !is_leafwise;
        shape.max_leaves /= 2;
    }
    if (p.max_depth != UNSET || p.max_leaves != UNSET ||
        (p.grower != UNSET && p.grower != (int32_t)row.grower)) {
        shape.grower = GROWER_DEPTHWISE;
        shape.max_depth = shape.max_leaves = UNSET;
    }
    if (p.colsample_bynode == UNSET)
        p.colsample_bynode = row.colsample_bynode;
    if (p.colsample_bytree == UNSET && data->feature_count >= LEAST_BAGGED_FEATURES)
        p.colsample_bytree = row.colsample_bytree;
    if (p.reg_lambda == UNSET)
        p.reg_lambda = penalty(data, row.lambda_rows / (data->model->output_count > 1 ? 3 : 1));
    p.seed = (int64_t)(seed >> 44);
    return complete_trial(data, p, &shape);
}

int32_t draw_settings(const Dataset *data, int32_t count, TrialSetting *settings)
{
    const JobHeader *header = &data->job->header;
    const bool is_own_space = header->search.axis_count > 0;
    Parameters *drawn = ALLOCATE(Parameters, count);

    if (is_own_space)
        count = draw_points(header, count, drawn);
    for (int32_t i = 0; i < count; i++) {
        /* What the caller left out is as a training with these options would have it. */
        const TreeShape shape = {GROWER_DEPTHWISE,
                                 UNSET,
                                 UNSET,
                                 UNSET,
                                 UNSET,
                                 UNSET,
                                 drawn[i].dart_drop_rate > 0.0 ? ONE_OUTPUT_PER_TREE
                                 : drawn[i].multi_strategy != UNSET
                                     ? (MultiStrategy)drawn[i].multi_strategy
                                     : strategy_for(data, false),
                                 false};

        settings[i].parameters =
            is_own_space
                ? complete_trial(data, drawn[i], drawn[i].n_estimators == UNSET ? &shape : NULL)
                : portfolio_parameters(data, i);
        settings[i].has_given_rounds =
            (is_own_space ? &drawn[i] : &header->parameters)->n_estimators != UNSET;
        settings[i].features = header->parameters.effort == EFFORT_BEST
                                   ? portfolio[i % USUAL_TRIALS].features
                                   : SET_NONE;
    }
    memory_release(drawn);
    return count;
}
