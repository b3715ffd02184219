/*
 * Finds the quantiles of the held-out rows' errors; see model/interval.c.
 *
 * With option "intervals", *spread trees* first learn the logarithm of each error's size, beside
 * that of others with like scores. Errors are then measured in units of what those trees expect.
 * Folds again see to it that no row's unit comes from trees that saw its error.
 */
#include "engine/boost/defaults.h"
#include "engine/boost/trial.h"
#include "engine/data/arena.h"
#include "engine/data/binning.h"
#include "engine/outcome/outcomes.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"
#include "math/exp_log.h"
#include "model/interval.h"

#define BIN_ROWS 800
#define MOST_BINS 10

/* A label that this share of the rows have, and none exceeds, is taken for a cap. */
#define CAP_SHARE 0.01
#define LEAST_CAPPED_ROWS 20

#define SPREAD_FOLDS 4
#define LEAST_SPREAD_ROWS 100
#define MOST_SPREAD_ROUNDS 400

/* A model that is meant to be small does not get a large one beside it. */
#define SPREAD_ROUNDS_A_ROUND 4

/* Keeps the logarithm of an error that happens to be tiny from counting for much. */
#define LEAST_SIZE 0.25

typedef struct Errors {
    const Dataset *data;
    const ScoredRows *unseen;
    double *spreads;
    int32_t *by_score;
    int32_t bin_count;
    int32_t starts[MOST_BINS + 1]; /* in by_score */
} Errors;

static double error_of(const Errors *errors, int32_t index)
{
    const Dataset *data = errors->data;
    const int32_t row = errors->unseen->rows[index];
    const IntervalRow scored = {errors->unseen->scores[index],
                                data->exposures ? data->exposures[row] : 1.0,
                                errors->spreads[index]};

    return scaled_error(data->model, scored, data->labels[row]);
}

static double score_at(const Errors *errors, int32_t place)
{
    return errors->unseen->scores[errors->by_score[place]];
}

/* Equal scores share a bin, which may leave fewer bins. */
static void draw_bins(Errors *errors)
{
    const int32_t count = errors->unseen->count;
    const int32_t wanted = (int32_t)clamp((double)count / BIN_ROWS, 1, MOST_BINS);
    uint64_t *keys = ALLOCATE(uint64_t, count);

    for (int32_t i = 0; i < count; i++) {
        keys[i] = ordered_bits(double_bits(errors->unseen->scores[i] + 0.0));
        errors->by_score[i] = i;
    }
    sort_keys(keys, errors->by_score, count);
    for (int32_t end = count / wanted; count - end >= BIN_ROWS / 2 && end > 0; end++) {
        if (keys[end] != keys[end - 1] &&
            end - errors->starts[errors->bin_count] >= count / wanted &&
            errors->bin_count + 1 < wanted)
            errors->starts[++errors->bin_count] = end;
    }
    errors->starts[++errors->bin_count] = count;
    memory_release(keys);
}

/* The k-th least of n errors is exceeded by a new one with a chance of 1 - k / (n + 1). */
static void find_quantiles(const Errors *errors, int32_t bin, double reach, double *quantiles)
{
    const int32_t count = errors->starts[bin + 1] - errors->starts[bin];
    uint64_t *sorted = ALLOCATE(uint64_t, count);

    for (int32_t i = 0; i < count; i++)
        sorted[i] =
            ordered_bits(double_bits(error_of(errors, errors->by_score[errors->starts[bin] + i])));
    sort_keys(sorted, NULL, count);
    for (int32_t knot = 0; knot < INTERVAL_KNOTS; knot++) {
        const double place =
            clamp(portable_sigmoid(knot_log_odds(reach, knot)) * (count + 1) - 1, 0, count - 1);
        const double below = ordered_number(sorted[(int32_t)place]);
        const double above = ordered_number(sorted[(int32_t)ceil(place)]);

        quantiles[knot] = LESSER(below + (above - below) * (place - floor(place)), above);
    }
    memory_release(sorted);
}

/* Labels that were never negative are counts or amounts. */
static void find_limits(const Dataset *data, Intervals *intervals)
{
    double most = -INFINITY;
    int64_t negative = 0;
    int64_t zeros = 0;
    int64_t capped = 0;

#pragma omp parallel for reduction(max : most) num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        most = GREATER(most, data->labels[row]);
#pragma omp parallel for reduction(+ : negative, zeros, capped) num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++) {
        negative += data->labels[row] < 0.0;
        zeros += data->labels[row] == 0.0;
        capped += data->labels[row] == most;
    }

    const bool is_capped = !data->exposures && !data->offsets && !data->split.times &&
                           capped >= LEAST_CAPPED_ROWS &&
                           (double)capped >= CAP_SHARE * (double)data->rows;
    intervals->floor = negative == 0 ? 0.0 : -INFINITY;
    intervals->ceiling = is_capped ? most : INFINITY;
    intervals->starts_at_floor = negative == 0 && 2 * zeros > data->rows;
}

/* A new array of every row's, which is 0 where it has no error. */
static double *spread_labels(const Errors *errors)
{
    double *labels = ALLOCATE(double, errors->data->rows);

    for (int32_t bin = 0; bin < errors->bin_count; bin++) {
        const int32_t *first = errors->by_score + errors->starts[bin];
        const int32_t count = errors->starts[bin + 1] - errors->starts[bin];
        double usual = 0x1p-500;

        for (int32_t i = 0; i < count; i++)
            usual += fabs(error_of(errors, first[i])) / count;
        for (int32_t i = 0; i < count; i++)
            labels[errors->unseen->rows[first[i]]] =
                portable_log(fabs(error_of(errors, first[i])) / usual + LEAST_SIZE);
    }
    return labels;
}

/* A fold from SPREAD_FOLDS on holds out nothing. */
static uint8_t *spread_mask(const Errors *errors, uint64_t fold)
{
    const Dataset *data = errors->data;
    const uint64_t *units = statistic_units(data);
    uint8_t *mask = memset(ALLOCATE(uint8_t, data->rows), SIDE_UNUSED, (size_t)data->rows);

    for (int32_t i = 0; i < errors->unseen->count; i++) {
        const int32_t row = errors->unseen->rows[i];

        mask[row] = hash_mix(~units[row]) % SPREAD_FOLDS == fold ? SIDE_HELD_OUT : SIDE_TRAINING;
    }
    return mask;
}

static Parameters spread_parameters(const Dataset *spread)
{
    const int32_t own_rounds = spread->job->header.parameters.n_estimators;
    Parameters given = parameters_unset();

    given.seed = spread->job->header.parameters.seed;
    given.n_estimators = own_rounds != UNSET
                             ? LESSER(SPREAD_ROUNDS_A_ROUND * own_rounds, MOST_SPREAD_ROUNDS)
                             : MOST_SPREAD_ROUNDS;
    given.early_stopping_rounds = 15;
    given.learning_rate = 0.05;
    given.max_depth = 5;
    given.colsample_bynode = 0.6;
    given.min_samples_leaf = 20;
    return completed_parameters(spread, given, NULL);
}

static Fit *run_spread_fits(Errors *errors, const Dataset *spread, Progress *progress)
{
    Parameters parameters = spread_parameters(spread);
    Scheduler *scheduler = scheduler_create(spread, progress);
    FoldMasks masks = {0};

    for (uint64_t fold = 0; fold < SPREAD_FOLDS; fold++) {
        masks.items[masks.count] = spread_mask(errors, fold);
        if (sides_with_weight(spread, masks.items[masks.count]) == BOTH_SIDES)
            masks.count++;
        else
            memory_release(masks.items[masks.count]);
    }

    Trial trial = trial_create(&masks, &parameters, LEAST_PROGRESS);
    for (int32_t i = 0; i < trial.count; i++) {
        trial.fits[i]->scored_rows = errors->unseen->rows;
        trial.fits[i]->scored_count = errors->unseen->count;
    }
    scheduler_run(scheduler, trial.fits, trial.count, (FitWatcher){0});

    /* As many rounds as the scores of the folds had, so that the units agree. */
    parameters.n_estimators = 0;
    for (int32_t fold = 0; fold < trial.count; fold++) {
        const Fit *fit = trial.fits[fold];

        parameters.n_estimators += CEIL_DIV(fit->rounds, trial.count);
        for (int32_t i = 0; i < errors->unseen->count; i++)
            if (fit->mask[errors->unseen->rows[i]] == SIDE_HELD_OUT)
                errors->spreads[i] = fit->scores[i] - fit->start.scores[0];
    }

    uint8_t *all = spread_mask(errors, SPREAD_FOLDS);
    Fit *kept = trial.count > 0 ? fit_create(&parameters, all) : NULL;
    if (kept) {
        kept->keeps_model = kept->runs_to_limit = true;
        scheduler_run(scheduler, &kept, 1, (FitWatcher){0});
        kept->best_rounds = kept->rounds;
        kept->mask = NULL;
    }
    memory_release(all);
    trial_destroy(&trial);
    release_fold_masks(&(Folds){.data = spread}, &masks);
    scheduler_destroy(scheduler);
    return kept;
}

/* The same bins with another label, and with no constraint on the way that it goes. */
static Fit *fit_spread(Errors *errors, Dataset *data, const Fit *model_fit, Progress *progress)
{
    const size_t feature_bytes = data->feature_count * sizeof(BinnedFeature);
    Model model = {.objective = OBJECTIVE_REGRESSION, .output_count = 1};
    Dataset spread = *data;

    spread.model = &model;
    spread.labels = spread_labels(errors);
    spread.weights = spread.base_margin = spread.offsets = NULL;
    spread.validation = NULL;
    spread.continues = false;
    spread.spare_slots = 0;
    spread.hessian_unit = 1.0;
    spread.binned_like = data;
    spread.binned_like_mask = model_fit->mask;
    spread.features =
        memcpy(memory_allocate((int64_t)feature_bytes, 1), data->features, feature_bytes);
    for (int32_t i = 0; i < data->feature_count; i++)
        spread.features[i].monotone = 0;
    lay_out_again(data);
    FOR_SHARDS (shard, data->group)
        shard->data.objective = model.objective;
    upload_narrow_arrays(&spread);
    group_wait(data->group);
    data->on_shards = spread.on_shards;

    Fit *fit = run_spread_fits(errors, &spread, progress);
    memory_release(spread.features);
    memory_release(spread.labels);
    return fit;
}

void learn_intervals(Dataset *data, TuningResult *tuned, Progress *progress)
{
    const ScoredRows *unseen = &tuned->held_out.unseen;
    Model *model = data->model;
    Intervals *intervals = &model->intervals;

    *intervals = (Intervals){0};
    if (!objective_predicts_numbers(model->objective) || unseen->count < 2)
        return;

    Errors errors = {data, unseen, ALLOCATE(double, unseen->count),
                     .by_score = ALLOCATE(int32_t, unseen->count)};
    draw_bins(&errors);
    if (data->job->header.outcomes.learns_spread && unseen->count >= LEAST_SPREAD_ROWS)
        tuned->spread = fit_spread(&errors, data, tuned->ensemble.fits[0], progress);

    intervals->bin_count = errors.bin_count;
    intervals->edges = KEEP(model, double, errors.bin_count);
    intervals->quantiles = KEEP(model, double, (int64_t)errors.bin_count *INTERVAL_KNOTS);
    intervals->reach = portable_log(errors.starts[1]);
    for (int32_t bin = 1; bin < errors.bin_count; bin++) {
        intervals->edges[bin - 1] = score_at(&errors, errors.starts[bin] - 1);
        intervals->reach =
            LESSER(intervals->reach, portable_log(errors.starts[bin + 1] - errors.starts[bin]));
    }
    for (int32_t bin = 0; bin < errors.bin_count; bin++)
        find_quantiles(&errors, bin, intervals->reach,
                       intervals->quantiles + (int64_t)bin * INTERVAL_KNOTS);
    find_limits(data, intervals);
    memory_release(errors.by_score);
    memory_release(errors.spreads);
}
