/*
 * With n_estimators there is one fit. Without it there are three stages:
 *
 *  1. A few shapes of tree are tried at a high learning rate, and judged on held-out rows.
 *  2. The best is run at a lower rate until it stops improving. Other rows are held out this time,
 *     so the score owes nothing to the first choice.
 *  3. That many rounds, and a few more for the added rows, are fitted to all the rows.
 *
 * Small tables repeat the first two stages over several folds. Large ones have rows to spare and
 * no time to waste, and get only the second. A hold-out that the caller names serves throughout,
 * and is never trained on.
 */
#include "engine/boost/tuning.h"

#include "engine/boost/defaults.h"
#include "engine/data/hold_out.h"
#include "engine/support/memory.h"

/* With fewer rows, or queries, a hold-out says nothing. */
#define LEAST_TO_VALIDATE 30
#define UNVALIDATED_ROUNDS 100

/* Folds are added until this many rows have been held out. */
#define JUDGING_ROWS 4000
#define MOST_FOLDS 5

#define TRIAL_RATE 0.15
#define TRIAL_ROUNDS 400
#define TRIAL_PATIENCE 15

/* Shapes are tried from small to large, and a larger one must be better by this share. */
#define SHAPE_MARGIN 0.002
#define SHAPE_PATIENCE 2

/* The final rate aims at this many rounds: more would cost time for next to nothing. */
#define TARGET_ROUNDS 500
#define LEAST_RATE 0.02
#define MOST_RATE 0.1
#define MOST_ROUNDS 2000
#define PATIENCE 50

/* Rounds that bring less than this share of the first loss do not count as progress. */
#define LEAST_PROGRESS 3e-5

static const char *const hold_out_names[] = {
    [HOLD_OUT_FRACTION] = "fraction",
    [HOLD_OUT_COLUMN] = "column",
    [HOLD_OUT_BY] = "by",
    [HOLD_OUT_LATEST] = "latest",
};

typedef struct Folds {
    Dataset *data;
    Progress *progress;
    const uint8_t *given; /* the caller's hold-out, which is then the only fold */
    int32_t count;
    double fraction; /* that each holds out */
} Folds;

typedef struct Trial {
    Fit *fits[MOST_FOLDS];
    int32_t count;
    int32_t rounds; /* the mean of the folds' best */
} Trial;

static Folds plan_folds(Dataset *data, const uint8_t *given, Progress *progress)
{
    const double rows = (double)data->rows;
    const double fraction = clamp(25000 / rows, 0.05, 1.0 / MOST_FOLDS);
    const int32_t count = (int32_t)clamp(ceil(JUDGING_ROWS / (fraction * rows)), 1, MOST_FOLDS);

    return (Folds){data, progress, given, given ? 1 : count, fraction};
}

static Trial run_trial(const Folds *folds, const Parameters *parameters, int64_t stage)
{
    const uint64_t seed = hash_pair(draw_seed(parameters->seed, DRAW_FOLDS), (uint64_t)stage);
    float *places = folds->given ? NULL : draw_places(folds->data, seed);
    Trial trial = {0};
    int32_t rounds = 0;

    do {
        const double from = trial.count * folds->fraction;
        uint8_t *drawn =
            places ? hold_out_between(folds->data, places, from, from + folds->fraction) : NULL;
        trial.fits[trial.count] = fit_create(folds->data, parameters, drawn ? drawn : folds->given,
                                             LEAST_PROGRESS, folds->progress);
        if (trial.count > 0)
            fit_discard_model(trial.fits[trial.count]);
        rounds += trial.fits[trial.count]->best_rounds;
        memory_release(drawn);
    } while (++trial.count < folds->count);
    trial.rounds = CEIL_DIV(rounds, trial.count);
    memory_release(places);
    return trial;
}

static void end_trial(Trial *trial)
{
    for (int32_t fold = 0; fold < trial->count; fold++)
        fit_destroy(trial->fits[fold]);
}

/* The mean over the folds that could be judged; one that stopped earlier counts with its last. */
static double trial_score(const Trial *trial, int32_t rounds)
{
    double sum = 0.0;
    double judged = 0.0;

    for (int32_t fold = 0; fold < trial->count; fold++) {
        const Fit *fit = trial->fits[fold];
        const double score = fit->history[SIDE_HELD_OUT][LESSER(rounds, fit->rounds) - 1];
        sum += isnan(score) ? 0.0 : score;
        judged += !isnan(score);
    }
    return judged > 0.0 ? sum / judged : NAN;
}

/* Stage 1. Returns the winner's parameters, with the rate for the later stages. */
static Parameters choose_shape(const Folds *folds, const TreeShape *shapes, int32_t shape_count)
{
    const Parameters *given = &folds->data->job->header.parameters;
    Parameters best = {0};
    double best_loss = INFINITY;

    for (int32_t i = 0, winner = 0; i < shape_count && i <= winner + SHAPE_PATIENCE; i++) {
        Parameters parameters = default_parameters(folds->data, &shapes[i]);

        parameters.learning_rate =
            given->learning_rate == UNSET ? TRIAL_RATE : given->learning_rate;
        parameters.n_estimators = TRIAL_ROUNDS;
        parameters.early_stopping_rounds = TRIAL_PATIENCE;
        folds->progress->expected_rounds = folds->progress->round +
                                           (shape_count - i) * folds->count * TRIAL_ROUNDS / 2 +
                                           (folds->count + 1) * TARGET_ROUNDS;

        Trial trial = run_trial(folds, &parameters, 1);
        const double score = trial_score(&trial, trial.rounds);
        const double loss = metric_table[parameters.metric].higher_is_better ? 1.0 - score : score;

        if (i == 0 || loss < best_loss * (1.0 - SHAPE_MARGIN)) {
            const double rate = TRIAL_RATE * trial.rounds / TARGET_ROUNDS;
            winner = i;
            best = parameters;
            best_loss = loss;
            if (given->learning_rate == UNSET)
                best.learning_rate = floor(clamp(rate, LEAST_RATE, MOST_RATE) * 100) / 100;
        }
        end_trial(&trial);
    }
    return best;
}

static void record_validation(TuningResult *tuned, const Trial *trial, const char *method)
{
    const int32_t rounds = tuned->fit->best_rounds;
    Validation *validation = &tuned->validation;

    tuned->validation_history = ALLOCATE(double, rounds);
    for (int32_t round = 0; round < rounds; round++)
        tuned->validation_history[round] =
            round < trial->rounds ? trial_score(trial, round + 1) : NAN;

    *validation = (Validation){.metric = (Metric)tuned->parameters.metric,
                               .ndcg_at = tuned->parameters.ndcg_at,
                               .score = trial_score(trial, trial->rounds)};
    validation->method = isnan(validation->score) ? NULL : method;
    for (int32_t fold = 0; fold < trial->count; fold++)
        validation->rows += trial->fits[fold]->start.rows[SIDE_HELD_OUT];
}

static TuningResult fit_automatically(const Folds *folds, const char *method)
{
    Dataset *data = folds->data;
    const Parameters *given = &data->job->header.parameters;
    const bool refits = !folds->given && data->rows < LARGE_TABLE_ROWS;
    TreeShape shapes[MAX_SHAPES];
    const int32_t shape_count = shapes_to_try(data, shapes);
    TuningResult tuned = {.parameters = data->rows < LARGE_TABLE_ROWS
                                            ? choose_shape(folds, shapes, shape_count)
                                            : default_parameters(data, shapes)};
    Parameters *parameters = &tuned.parameters;

    parameters->n_estimators = MOST_ROUNDS;
    parameters->early_stopping_rounds =
        given->early_stopping_rounds == UNSET ? PATIENCE : given->early_stopping_rounds;
    folds->progress->expected_rounds =
        folds->progress->round + (folds->count + refits) * 2 * TARGET_ROUNDS;

    Trial trial = run_trial(folds, parameters, 2);
    if (refits) {
        parameters->n_estimators = (int32_t)(trial.rounds / (1.0 - folds->fraction));
        folds->progress->expected_rounds = folds->progress->round + parameters->n_estimators;
    }
    tuned.fit = refits ? fit_create(data, parameters, NULL, 0.0, folds->progress) : trial.fits[0];
    record_validation(&tuned, &trial, method);
    if (refits)
        end_trial(&trial);
    return tuned;
}

TuningResult tuning_create(Dataset *data, const uint8_t *mask, Progress *progress)
{
    const Folds folds = plan_folds(data, mask, progress);
    const int64_t units = data->queries.count > 0 ? data->queries.count : data->rows;
    const char *method = mask              ? hold_out_names[data->job->header.parameters.hold_out]
                         : folds.count > 1 ? "cross-validation"
                                           : "internal";

    if (is_automatic(data) && (mask || units >= LEAST_TO_VALIDATE))
        return fit_automatically(&folds, method);

    TuningResult tuned = {.parameters = default_parameters(data, NULL)};
    if (is_automatic(data))
        tuned.parameters.n_estimators = UNVALIDATED_ROUNDS;
    progress->expected_rounds = tuned.parameters.n_estimators;
    tuned.fit = fit_create(data, &tuned.parameters, mask, 0.0, progress);
    record_validation(&tuned, &(Trial){{tuned.fit}, 1, tuned.fit->best_rounds}, method);
    return tuned;
}

void tuning_destroy(TuningResult *tuned)
{
    fit_destroy(tuned->fit);
    memory_release(tuned->validation_history);
}
