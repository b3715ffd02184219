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
 * the caller names serves throughout, and is never trained on.
 */
#include "engine/boost/tuning.h"

#include "engine/boost/defaults.h"
#include "engine/data/hold_out.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

/* With fewer rows, or queries, a hold-out says nothing. */
#define LEAST_TO_VALIDATE 30
#define UNVALIDATED_ROUNDS 100

/* Folds are added until this many rows have been held out. */
#define JUDGING_ROWS 4000
#define MOST_FOLDS 5

/* Each of the latest windows of time holds this share of the rows. */
#define TIME_FOLDS 3
#define WINDOW_SHARE 0.15
#define LARGE_WINDOW_SHARE 0.1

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
    const Dataset *data;
    Progress *progress;
    Fold items[MOST_FOLDS]; /* unless the caller named a hold-out, which is then the only fold */
    int32_t count;
    double trained_share; /* of the rows, in each */
} Folds;

typedef struct Trial {
    Fit *fits[MOST_FOLDS];
    int32_t count;
    int32_t rounds;        /* the mean of the folds' best */
    double baseline;       /* the mean of a constant's scores */
    int64_t class_rows[2]; /* of a binary label, that were held out */
} Trial;

/*
 * One period can be unlike the next, so several are judged, each by a fit on what came before it.
 */
static void plan_time_folds(Folds *folds)
{
    const Dataset *data = folds->data;
    const bool is_large = data->rows >= LARGE_TABLE_ROWS;
    const double share = is_large ? LARGE_WINDOW_SHARE : WINDOW_SHARE;
    const int32_t count = is_large ? 1 : TIME_FOLDS;

    folds->trained_share = 1.0 - share;
    if (!data->split.by) {
        folds->count = time_windows(data->split.times, data->sample, data->sample_count, share,
                                    count, folds->items);
        return;
    }

    /* Only some of a window's entities can be held out, so the folds share one longer window. */
    const int32_t found = time_windows(data->split.times, data->sample, data->sample_count,
                                       2 * share, 1, folds->items);
    for (folds->count = 0; folds->count < found * count; folds->count++)
        folds->items[folds->count] =
            (Fold){(double)folds->count / TIME_FOLDS, (folds->count + 1.0) / TIME_FOLDS,
                   folds->items[0].earliest, NAN};
}

static Folds plan_folds(const Dataset *data, Progress *progress)
{
    const double rows = (double)data->rows;
    const double fraction = clamp(25000 / rows, 0.05, 1.0 / MOST_FOLDS);
    /* Rows that resemble each other count for less as judges. */
    const double wanted = JUDGING_ROWS * (data->split.groups ? 4 : 1);
    Folds folds = {.data = data, .progress = progress, .count = 1, .trained_share = 1.0 - fraction};

    if (data->validation)
        return folds;
    if (data->split.times) {
        plan_time_folds(&folds);
        INVARIANT(folds.count > 0);
        return folds;
    }
    folds.count = (int32_t)clamp(ceil(wanted / (fraction * rows)), 1, MOST_FOLDS);
    for (int32_t i = 0; i < folds.count; i++)
        folds.items[i] = (Fold){i * fraction, i * fraction + fraction, NAN, NAN};
    return folds;
}

/* A continued model starts from its earlier trees, so a constant needs a fit of its own. */
static double constant_score(const Dataset *data, const Fit *fit, Parameters parameters,
                             const uint8_t *mask)
{
    Dataset afresh = *data;
    Progress unseen = {0};

    if (!data->continues || !mask)
        return fit->first_score;
    afresh.continues = false;
    afresh.base_margin = data->offsets;
    parameters.n_estimators = 1;

    Fit *constant = fit_create(&afresh, &parameters, mask, 0.0, &unseen);
    const double score = constant->first_score;
    fit_destroy(constant);
    return score;
}

static void count_held_out_classes(const Dataset *data, const uint8_t *mask, int64_t rows[2])
{
    for (int64_t row = 0; mask && data->model->objective == OBJECTIVE_BINARY && row < data->rows;
         row++)
        rows[data->labels[row] > 0.0] += mask[row] == SIDE_HELD_OUT;
}

/* A fold is left out if one of its sides has no rows, so the trial may end up with none. */
static Trial run_trial(const Folds *folds, const Parameters *parameters, int64_t stage)
{
    const Dataset *data = folds->data;
    const uint64_t seed = hash_pair(draw_seed(parameters->seed, DRAW_FOLDS), (uint64_t)stage);
    const bool draws = !data->validation && folds->items[0].from != folds->items[0].to;
    float *places = draws ? draw_places(data, seed) : NULL;
    Trial trial = {0};
    int32_t judged = 0;

    for (int32_t i = 0; i < folds->count; i++) {
        uint8_t *drawn = data->validation ? NULL : fold_mask(data, places, folds->items[i]);
        const uint8_t *mask = drawn ? drawn : data->validation;

        if (sides_with_weight(data, mask) == BOTH_SIDES) {
            Fit *fit = fit_create(data, parameters, mask, is_automatic(data) ? LEAST_PROGRESS : 0.0,
                                  folds->progress);
            const double constant = constant_score(data, fit, *parameters, mask);

            if (trial.count > 0)
                fit_discard_model(fit);
            trial.fits[trial.count++] = fit;
            trial.rounds += fit->best_rounds;
            trial.baseline += isnan(constant) ? 0.0 : constant;
            judged += !isnan(constant);
            count_held_out_classes(data, mask, trial.class_rows);
        }
        memory_release(drawn);
    }
    trial.rounds = CEIL_DIV(trial.rounds, GREATER(trial.count, 1));
    trial.baseline = judged > 0 ? trial.baseline / judged : NAN;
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

static void record_validation(TuningResult *tuned, const Folds *folds, const Trial *trial)
{
    const Dataset *data = folds->data;
    const int32_t rounds = tuned->fit->best_rounds;
    const char *method = data->validation   ? hold_out_names[data->job->header.parameters.hold_out]
                         : folds->count > 1 ? "cross-validation"
                                            : "internal";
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
    tuned->baseline = trial->baseline;
    memcpy(tuned->class_rows, trial->class_rows, sizeof trial->class_rows);
}

/*
 * Where there is little to learn, each fold's best round is luck, and their mean is far too many.
 */
static void shorten_if_unskilled(Trial *trial, Metric metric)
{
    const double sign = metric_table[metric].higher_is_better ? -1.0 : 1.0;
    int32_t best = 1;

    if (trial->count < 2 || sign * trial_score(trial, trial->rounds) < sign * trial->baseline)
        return;
    for (int32_t rounds = 2; rounds <= trial->rounds; rounds++)
        if (sign * trial_score(trial, rounds) < sign * trial_score(trial, best))
            best = rounds;
    trial->rounds = best;
}

/* Stages 2 and 3. Without folds, or with none that has rows on both sides, nothing is judged. */
static TuningResult fit_and_judge(const Folds *folds, Parameters parameters, bool refits)
{
    const Dataset *data = folds->data;
    const int32_t expected = is_automatic(data) ? 2 * TARGET_ROUNDS : parameters.n_estimators;
    Progress *progress = folds->progress;

    progress->expected_rounds = progress->round + (folds->count + refits) * expected;
    Trial trial = run_trial(folds, &parameters, 2);

    refits |= trial.count == 0;
    if (trial.count == 0) {
        parameters.n_estimators = is_automatic(data) ? UNVALIDATED_ROUNDS : parameters.n_estimators;
    } else if (refits && is_automatic(data)) {
        shorten_if_unskilled(&trial, (Metric)parameters.metric);
        parameters.n_estimators = (int32_t)(trial.rounds / folds->trained_share);
    } else if (refits && parameters.early_stopping_rounds > 0) {
        parameters.n_estimators = trial.rounds;
    } else if (refits) {
        trial.rounds = parameters.n_estimators;
    }
    if (refits)
        progress->expected_rounds = progress->round + parameters.n_estimators;

    TuningResult tuned = {.parameters = parameters,
                          .fit = refits ? fit_create(data, &parameters, NULL, 0.0, progress)
                                        : trial.fits[0]};
    record_validation(&tuned, folds, &trial);
    if (refits)
        end_trial(&trial);
    return tuned;
}

static TuningResult fit_automatically(const Folds *folds)
{
    const Dataset *data = folds->data;
    const Parameters *given = &data->job->header.parameters;
    const bool is_large = data->rows >= LARGE_TABLE_ROWS;
    TreeShape shapes[MAX_SHAPES];
    const int32_t shape_count = shapes_to_try(data, shapes);
    Parameters parameters =
        is_large ? default_parameters(data, shapes) : choose_shape(folds, shapes, shape_count);

    parameters.n_estimators = MOST_ROUNDS;
    parameters.early_stopping_rounds =
        given->early_stopping_rounds == UNSET ? PATIENCE : given->early_stopping_rounds;
    return fit_and_judge(folds, parameters, !data->validation && (!is_large || data->split.times));
}

TuningResult tuning_create(const Dataset *data, Progress *progress)
{
    const int64_t units = data->queries.count > 0 ? data->queries.count : data->rows;
    const bool can_judge = data->validation || units >= LEAST_TO_VALIDATE;
    Folds folds = plan_folds(data, progress);

    if (is_automatic(data) && can_judge)
        return fit_automatically(&folds);

    /* Whoever gives the rounds is in a hurry, and gets a score only by asking for one. */
    const bool is_asked =
        data->validation || data->job->header.parameters.split == SPLIT_BY_COLUMNS;
    if (!can_judge || !is_asked)
        folds = (Folds){.data = data, .progress = progress};
    return fit_and_judge(&folds, default_parameters(data, NULL), !data->validation);
}

void tuning_destroy(TuningResult *tuned)
{
    fit_destroy(tuned->fit);
    memory_release(tuned->validation_history);
}
