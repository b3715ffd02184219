/*
 * With n_estimators there is one fit, after a judged one if "split" names columns. Without it
 * there are three stages:
 *
 *  1. A few shapes of tree are tried at a high learning rate, and judged on held-out rows.
 *  2. The best is run at a lower rate until it stops improving. Other rows are held out this time,
 *     so the score owes nothing to the first choice.
 *  3. That many rounds, and a few more for the added rows, are fitted to all the rows.
 *
 * Small tables repeat the first two stages over several folds, which follow the dataset's RowSplit.
 * Large ones have rows to spare and no time to waste, and get only the second. They too are
 * refitted if it was their latest rows that were held out, since those matter most. A hold-out that
 * the caller names serves throughout, and is never trained on. Effort "fast" treats any table as a
 * large one.
 *
 * The scheduler gets all of stage 1 at once, and then all of stages 2 and 3.
 */
#include "engine/boost/tuning.h"

#include <stdlib.h>

#include "engine/boost/dart.h"
#include "engine/boost/defaults.h"
#include "engine/boost/trial.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"

#define UNVALIDATED_ROUNDS 100

#define TRIAL_RATE 0.15
#define TRIAL_ROUNDS 400
#define TRIAL_PATIENCE 15

/* Shallow trees for each class cost many times a vector tree. Where they win, they do so early. */
#define RIVAL_ROUNDS 150

/* Shapes are tried from small to large, and a larger one must be better by this share. */
#define SHAPE_MARGIN 0.002
#define SHAPE_PATIENCE 2

/*
 * A smoothed shape gains more than the others do from the lower rate of the later stages, so they
 * must beat it by more. Past this many rows that margin falls, as the noise in their scores does.
 */
#define SMOOTH_MARGIN 0.01
#define SMOOTH_MARGIN_ROWS 15000.0

/* The final rate aims at this many rounds: more would cost time for next to nothing. */
#define TARGET_ROUNDS 500
#define LEAST_RATE 0.02
#define LEAST_VECTOR_RATE 0.04 /* its random directions already smooth the model */
#define MOST_RATE 0.1
#define MOST_ROUNDS 2000
#define PATIENCE 50

/* Fits whose rounds differ by no more than this share give much the same scores. */
#define ROUND_SLACK 0.25

static const char *const hold_out_names[] = {
    [HOLD_OUT_FRACTION] = "fraction",
    [HOLD_OUT_COLUMN] = "column",
    [HOLD_OUT_BY] = "by",
    [HOLD_OUT_LATEST] = "latest",
};

typedef struct Tuner {
    const Dataset *data;
    Progress *progress;
    Scheduler *scheduler;
    Folds folds;
} Tuner;

/* Stage 1. */
typedef struct ShapeSearch {
    Parameters parameters[MAX_SHAPES];
    Trial trials[MAX_SHAPES];
    int32_t count;
    int32_t judged;
    int32_t winner;
    double best_loss;
    double first_loss;
} ShapeSearch;

/* Whether a shape has a tree for each class, after some with vector leaves. */
static bool is_rival(const ShapeSearch *search, int32_t shape)
{
    return has_vector_leaves(search->parameters) && !has_vector_leaves(&search->parameters[shape]);
}

/* Shapes are judged in their order, whichever end first, so the schedule changes nothing. */
static void judge_shapes(void *context)
{
    ShapeSearch *search = context;

    for (; search->judged < search->count; search->judged++) {
        const Trial *trial = &search->trials[search->judged];

        if (search->judged > search->winner + SHAPE_PATIENCE && !is_rival(search, search->judged)) {
            for (int32_t fold = 0; fold < trial->count; fold++)
                trial->fits[fold]->round_limit = 0;
            continue;
        }
        if (!trial_has_ended(trial))
            return;

        const double score = trial_score(trial, trial_rounds(trial));
        const double loss = score_as_loss((Metric)search->parameters->metric, score);
        if (search->judged == 0)
            search->first_loss = loss;
        if (search->judged == 0 || loss < search->best_loss * (1.0 - SHAPE_MARGIN)) {
            search->winner = search->judged;
            search->best_loss = loss;
        }
    }
}

/* Returns the winner's parameters, with the rate for the later stages. */
static Parameters choose_shape(const Tuner *tuner, const TreeShape *shapes, int32_t shape_count)
{
    const Parameters *given = &tuner->data->job->header.parameters;
    FoldMasks masks = draw_fold_masks(&tuner->folds, given->seed, STAGE_SHAPES);
    ShapeSearch search = {.count = shape_count};
    Fit *fits[MAX_SHAPES * USUAL_FOLDS];
    int32_t count = 0;

    for (int32_t i = 0; i < shape_count; i++) {
        Parameters *parameters = &search.parameters[i];

        *parameters = default_parameters(tuner->data, &shapes[i]);
        parameters->learning_rate =
            given->learning_rate == UNSET ? TRIAL_RATE : given->learning_rate;
        parameters->n_estimators = is_rival(&search, i) && parameters->grower == GROWER_OBLIVIOUS
                                       ? RIVAL_ROUNDS
                                       : TRIAL_ROUNDS;
        parameters->early_stopping_rounds = TRIAL_PATIENCE;
        search.trials[i] = trial_create(&masks, parameters, LEAST_PROGRESS);
        for (int32_t fold = 0; fold < masks.count; fold++)
            fits[count++] = search.trials[i].fits[fold];
    }
    expect_rounds(tuner->progress, count * TRIAL_ROUNDS / 2 + (masks.count + 1) * TARGET_ROUNDS);
    scheduler_run(tuner->scheduler, fits, count, (FitWatcher){judge_shapes, &search});

    const double margin =
        SMOOTH_MARGIN * LESSER(SMOOTH_MARGIN_ROWS / (double)tuned_rows(tuner->data), 1.0);
    if (shapes->bags_features && !shapes[search.winner].bags_features &&
        search.best_loss > search.first_loss * (1.0 - margin))
        search.winner = 0;

    const double rate = TRIAL_RATE * trial_rounds(&search.trials[search.winner]) / TARGET_ROUNDS;
    Parameters best = search.parameters[search.winner];
    const double least_rate = has_vector_leaves(&best) ? LEAST_VECTOR_RATE : LEAST_RATE;
    if (given->learning_rate == UNSET)
        best.learning_rate = floor(clamp(rate, least_rate, MOST_RATE) * 100) / 100;
    for (int32_t i = 0; i < shape_count; i++)
        trial_destroy(&search.trials[i]);
    release_fold_masks(&tuner->folds, &masks);
    return best;
}

/* Stages 2 and 3. */
typedef struct FinalFits {
    const Tuner *tuner;
    Trial trial;
    double baseline; /* a constant's score on the trial's folds */
    int32_t judged_rounds;
    Fit *refit; /* or NULL */
} FinalFits;

/*
 * Where there is little to learn, each fold's best round is luck, and their mean is far too many.
 */
static int32_t rounds_if_unskilled(const FinalFits *final, int32_t rounds)
{
    const Trial *trial = &final->trial;
    const double sign = metric_table[final->refit->parameters.metric].higher_is_better ? -1.0 : 1.0;
    int32_t best = 1;

    if (trial->count < 2 || sign * trial_score(trial, rounds) < sign * final->baseline)
        return rounds;
    for (int32_t fewer = 2; fewer <= rounds; fewer++)
        if (sign * trial_score(trial, fewer) < sign * trial_score(trial, best))
            best = fewer;
    return best;
}

/* Once the folds have ended, tells the refit where to stop. */
static void judge_rounds(void *context)
{
    FinalFits *final = context;
    const Dataset *data = final->tuner->data;
    Fit *refit = final->refit;
    if (final->trial.count == 0 || !trial_has_ended(&final->trial))
        return;

    if (!data->continues)
        final->baseline = trial_score(&final->trial, 0);
    final->judged_rounds = trial_rounds(&final->trial);
    if (refit && is_automatic(data)) {
        final->judged_rounds = rounds_if_unskilled(final, final->judged_rounds);
        refit->round_limit = (int32_t)(final->judged_rounds / final->tuner->folds.trained_share);
    } else if (refit && refit->parameters.early_stopping_rounds > 0) {
        refit->round_limit = final->judged_rounds;
    } else if (refit) {
        final->judged_rounds = refit->round_limit;
    }
}

/* The refit need not wait to be told its rounds, since any past them can be dropped. */
static void run_final_fits(FinalFits *final)
{
    const Tuner *tuner = final->tuner;
    const bool refits_early = final->refit && !uses_dart(&final->refit->parameters);
    Fit *fits[MAX_FOLDS + 1];

    memcpy(fits, final->trial.fits, sizeof final->trial.fits);
    fits[final->trial.count] = final->refit;
    scheduler_run(tuner->scheduler, fits, final->trial.count + refits_early,
                  (FitWatcher){judge_rounds, final});
    if (final->refit && !refits_early)
        scheduler_run(tuner->scheduler, &final->refit, 1, (FitWatcher){0});
    if (final->refit) {
        INVARIANT(final->refit->rounds >= final->refit->round_limit);
        final->refit->best_rounds = final->refit->round_limit;
    }
}

const char *validation_method(const Dataset *data, int32_t fold_count)
{
    if (data->validation)
        return hold_out_names[data->job->header.parameters.hold_out];
    return fold_count > 1 ? "cross-validation" : "internal";
}

void count_judged_rows(const Dataset *data, const Fit *fit, TuningResult *tuned)
{
    const int64_t judged = fit->start.rows[SIDE_HELD_OUT];
    int64_t positives = 0;

    tuned->validation.rows += judged;
    if (data->model->objective != OBJECTIVE_BINARY)
        return;
#pragma omp parallel for reduction(+ : positives) num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        positives += (fit->mask[row] == SIDE_HELD_OUT) & (data->labels[row] > 0.0);
    tuned->class_rows[0] += judged - positives;
    tuned->class_rows[1] += positives;
}

static void record_validation(TuningResult *tuned, const FinalFits *final)
{
    const Dataset *data = final->tuner->data;
    const Trial *trial = &final->trial;
    const int32_t rounds = tuned->ensemble.fits[0]->best_rounds;
    const char *method = validation_method(data, final->tuner->folds.count);
    Validation *validation = &tuned->validation;

    tuned->validation_history = ALLOCATE(double, rounds);
    for (int32_t round = 0; round < rounds; round++)
        tuned->validation_history[round] =
            round < final->judged_rounds ? trial_score(trial, round + 1) : NAN;

    *validation = (Validation){.metric = (Metric)tuned->parameters.metric,
                               .ndcg_at = tuned->parameters.ndcg_at,
                               .score = trial_score(trial, final->judged_rounds)};
    validation->method = isnan(validation->score) ? NULL : method;
    tuned->baseline = final->baseline;
    for (int32_t fold = 0; fold < trial->count; fold++)
        count_judged_rows(data, trial->fits[fold], tuned);
}

/*
 * A fit's scores are those of its last round. Errors hardly change after the best one, but the
 * scores' scale may, so for what depends on that the folds are fitted again.
 */
static void collect_scores(const FinalFits *final, TuningResult *tuned)
{
    const Dataset *data = final->tuner->data;
    const Trial *trial = &final->trial;
    Fit *scored[MAX_FOLDS];
    Trial again = {0};

    for (int32_t fold = 0; fold < trial->count; fold++) {
        Fit *fit = scored[fold] = trial->fits[fold];

        if (!needs_held_out_scores(data) ||
            abs(fit->rounds - final->judged_rounds) <= ROUND_SLACK * final->judged_rounds)
            continue;
        scored[fold] = again.fits[again.count++] = fit_create(&fit->parameters, fit->mask);
        scored[fold]->runs_to_limit = true;
        scored[fold]->round_limit = final->judged_rounds;
        scored[fold]->scored_rows = fit->scored_rows;
        scored[fold]->scored_count = fit->scored_count;
    }
    if (again.count > 0)
        scheduler_run(final->tuner->scheduler, again.fits, again.count, (FitWatcher){0});
    for (int32_t fold = 0; fold < trial->count; fold++)
        take_held_out_scores(data, scored[fold], &tuned->held_out);
    if (trial->count == 0)
        take_held_out_scores(data, final->refit, &tuned->held_out);
    trial_destroy(&again);
}

/* A model that is one fold's fit has not measured the outer rows, so it is fitted once more. */
static void judge_on_outer_rows(const Tuner *tuner, TuningResult *tuned)
{
    const Dataset *data = tuner->data;
    const Fit *model = tuned->ensemble.fits[0];
    if (model->mask == data->outer) {
        tuned->validation.score = model->history[SIDE_HELD_OUT][model->best_rounds - 1];
        return;
    }

    uint8_t *mask = ALLOCATE(uint8_t, data->rows);
    for (int64_t row = 0; row < data->rows; row++)
        mask[row] =
            trains(data->outer, row) && !trains(model->mask, row) ? SIDE_UNUSED : data->outer[row];

    Fit *again = fit_create(&model->parameters, mask);
    again->runs_to_limit = true;
    again->round_limit = model->best_rounds;
    scheduler_run(tuner->scheduler, &again, 1, (FitWatcher){0});
    tuned->validation.score = again->history[SIDE_HELD_OUT][model->best_rounds - 1];
    fit_destroy(again);
    memory_release(mask);
}

/* Without folds, or with none that has rows on both sides, nothing is judged. */
static TuningResult fit_and_judge(const Tuner *tuner, Parameters parameters, bool refits)
{
    const Dataset *data = tuner->data;
    const int32_t expected = is_automatic(data) ? 2 * TARGET_ROUNDS : parameters.n_estimators;
    FoldMasks masks = draw_fold_masks(&tuner->folds, parameters.seed, STAGE_ROUNDS);
    FinalFits final = {
        .tuner = tuner,
        .trial = trial_create(&masks, &parameters, is_automatic(data) ? LEAST_PROGRESS : 0.0),
        .baseline = data->continues ? constant_score(data, &masks) : NAN};

    if (is_automatic(data))
        parameters.n_estimators =
            masks.count == 0 ? UNVALIDATED_ROUNDS
                             : (int32_t)(parameters.n_estimators / tuner->folds.trained_share);
    if (refits || masks.count == 0) {
        final.refit = fit_create(&parameters, data->outer);
        final.refit->runs_to_limit = true;
    }

    TuningResult tuned = {
        .parameters = parameters,
        .ensemble = {1, {final.refit ? final.refit : final.trial.fits[0]}, {1.0}}};
    tuned.ensemble.fits[0]->keeps_model = true;
    expect_rounds(tuner->progress, (int64_t)(masks.count + (final.refit != NULL)) * expected);
    for (int32_t fold = 0; wants_held_out_scores(data) && fold < GREATER(masks.count, 1); fold++)
        keep_held_out_scores(data, masks.count > 0 ? final.trial.fits[fold] : final.refit);
    run_final_fits(&final);
    if (wants_held_out_scores(data))
        collect_scores(&final, &tuned);
    if (final.refit)
        tuned.parameters.n_estimators = final.refit->best_rounds;
    record_validation(&tuned, &final);
    if (data->outer)
        judge_on_outer_rows(tuner, &tuned);

    INVARIANT(final.refit || masks.count == 1);
    if (final.refit)
        trial_destroy(&final.trial);
    release_fold_masks(&tuner->folds, &masks);
    return tuned;
}

static TuningResult fit_automatically(const Tuner *tuner)
{
    const Dataset *data = tuner->data;
    const Parameters *given = &data->job->header.parameters;
    TreeShape shapes[MAX_SHAPES];
    const int32_t shape_count = shapes_to_try(data, shapes);
    Parameters parameters = fits_once(data) ? default_parameters(data, shapes)
                                            : choose_shape(tuner, shapes, shape_count);

    parameters.n_estimators = MOST_ROUNDS;
    if (given->early_stopping_rounds == UNSET)
        parameters.early_stopping_rounds = is_hurried(data) ? TRIAL_PATIENCE : PATIENCE;
    else
        parameters.early_stopping_rounds = given->early_stopping_rounds;
    return fit_and_judge(tuner, parameters,
                         !data->validation && (!fits_once(data) || data->split.times));
}

int64_t tuned_units(const Dataset *data)
{
    const Queries *queries = &data->queries;
    int64_t count = 0;

    for (int32_t query = 0; query < queries->count; query++)
        count += trains(data->outer, queries->rows[queries->starts[query]]);
    return queries->count > 0 ? count : tuned_rows(data);
}

TuningResult tuning_create(const Dataset *data, Progress *progress)
{
    const bool can_judge = data->validation || tuned_units(data) >= LEAST_TO_VALIDATE;

    /* Whoever gives the rounds is in a hurry, and gets a score only by asking for one. */
    const bool is_asked = is_automatic(data) || data->validation || needs_held_out_scores(data) ||
                          data->job->header.parameters.split == SPLIT_BY_COLUMNS;
    const Tuner tuner = {data, progress, scheduler_create(data, progress),
                         can_judge && is_asked ? plan_folds(data) : (Folds){.data = data}};
    const TuningResult tuned =
        is_automatic(data) && can_judge
            ? fit_automatically(&tuner)
            : fit_and_judge(&tuner, default_parameters(data, NULL), !data->validation);

    scheduler_destroy(tuner.scheduler);
    return tuned;
}

void tuning_destroy(TuningResult *tuned)
{
    for (int32_t i = 0; i < tuned->ensemble.count; i++)
        fit_destroy(tuned->ensemble.fits[i]);
    if (tuned->spread)
        fit_destroy(tuned->spread);
    held_out_scores_release(&tuned->held_out);
    memory_release(tuned->validation_history);
}
