#include "engine/boost/trial.h"

#include "engine/boost/defaults.h"
#include "engine/boost/held_out.h"
#include "engine/support/memory.h"

/* Folds are added until this many rows have been held out. */
#define JUDGING_ROWS 4000

/* Each of the latest windows of time holds this share of the rows. */
#define TIME_FOLDS 3
#define WINDOW_SHARE 0.15
#define ONLY_WINDOW_SHARE 0.1

/* However many windows there are, they leave the earliest rows to train on. */
#define ALL_WINDOWS_SHARE 0.65

static int32_t find_windows(const Dataset *data, double share, int32_t count, Fold *folds)
{
    int32_t *rows = ALLOCATE(int32_t, data->sample_count);
    int32_t row_count = 0;

    for (int32_t i = 0; i < data->sample_count; i++)
        if (trains(data->outer, data->sample[i]))
            rows[row_count++] = data->sample[i];
    count = time_windows(data->split.times, rows, row_count, share, count, folds);
    memory_release(rows);
    return count;
}

/*
 * One period can be unlike the next, so several are judged, each by a fit on what came before it.
 */
static Folds plan_time_folds(const Dataset *data, int32_t count, double share)
{
    const double parts = GREATER(count, TIME_FOLDS);
    Folds folds = {.data = data, .trained_share = 1.0 - share};

    if (!data->split.by) {
        folds.count = find_windows(data, share, count, folds.items);
        return folds;
    }

    /* Only some of a window's entities can be held out, so the folds share one longer window. */
    const int32_t found = find_windows(data, 2 * share, 1, folds.items);
    for (; folds.count < found * count; folds.count++)
        folds.items[folds.count] =
            (Fold){folds.count / parts, (folds.count + 1) / parts, folds.items[0].earliest, NAN};
    return folds;
}

Folds plan_folds_of(const Dataset *data, int32_t count, double share)
{
    Folds folds = {.data = data, .count = count, .trained_share = 1.0 - share};

    if (data->split.times)
        return plan_time_folds(data, count,
                               data->split.by ? WINDOW_SHARE
                                              : LESSER(WINDOW_SHARE, ALL_WINDOWS_SHARE / count));
    for (int32_t i = 0; i < count; i++)
        folds.items[i] = (Fold){i * share, (i + 1) * share, NAN, NAN};
    return folds;
}

Folds plan_folds(const Dataset *data)
{
    const double rows = (double)tuned_rows(data);
    const double share = clamp((is_hurried(data) ? 5000 : 25000) / rows, 0.05, 1.0 / USUAL_FOLDS);
    /* Rows that resemble each other count for less as judges. */
    const double wanted =
        JUDGING_ROWS * (data->split.groups ? 4 : 1) * (needs_held_out_scores(data) ? 4 : 1);
    const bool once = fits_once(data);

    if (data->validation)
        return (Folds){.data = data, .count = 1, .trained_share = 1.0 - share};
    if (data->split.times)
        return plan_time_folds(data, once ? 1 : TIME_FOLDS,
                               once ? ONLY_WINDOW_SHARE : WINDOW_SHARE);
    return plan_folds_of(
        data, (int32_t)clamp(ceil(wanted / (share * rows)), 1, once ? 1 : USUAL_FOLDS), share);
}

Dataset within_mask(const Dataset *data, const uint8_t *mask)
{
    Dataset inner = *data;

    inner.validation = NULL;
    inner.outer = mask;
    inner.training_rows = 0;
    for (int64_t row = 0; row < data->rows; row++)
        inner.training_rows += trains(mask, row);
    return inner;
}

FoldMasks draw_fold_masks(const Folds *folds, int64_t seed, FoldStage stage)
{
    const Dataset *data = folds->data;
    const bool draws = !data->validation && folds->items[0].from != folds->items[0].to;
    float *places =
        draws ? draw_places(data, hash_pair(draw_seed(seed, DRAW_FOLDS), (uint64_t)stage)) : NULL;
    FoldMasks masks = {0};

    for (int32_t i = 0; i < folds->count; i++) {
        uint8_t *mask =
            data->validation ? data->validation : fold_mask(data, places, folds->items[i]);

        for (int64_t row = 0; data->outer && row < data->rows; row++)
            mask[row] = trains(data->outer, row) ? mask[row] : SIDE_UNUSED;
        if (sides_with_weight(data, mask) == BOTH_SIDES)
            masks.items[masks.count++] = mask;
        else if (!data->validation)
            memory_release(mask);
    }
    memory_release(places);
    return masks;
}

void release_fold_masks(const Folds *folds, FoldMasks *masks)
{
    for (int32_t i = 0; !folds->data->validation && i < masks->count; i++)
        memory_release(masks->items[i]);
}

Trial trial_create(const FoldMasks *masks, const Parameters *parameters, double least_progress)
{
    Trial trial = {.count = masks->count};

    for (int32_t fold = 0; fold < masks->count; fold++) {
        trial.fits[fold] = fit_create(parameters, masks->items[fold]);
        trial.fits[fold]->least_progress = least_progress;
    }
    return trial;
}

void trial_destroy(Trial *trial)
{
    for (int32_t fold = 0; fold < trial->count; fold++)
        fit_destroy(trial->fits[fold]);
}

bool trial_has_ended(const Trial *trial)
{
    bool has_ended = true;

    for (int32_t fold = 0; fold < trial->count; fold++)
        has_ended &= trial->fits[fold]->has_ended;
    return has_ended;
}

int32_t trial_rounds(const Trial *trial)
{
    int32_t rounds = 0;

    for (int32_t fold = 0; fold < trial->count; fold++)
        rounds += trial->fits[fold]->best_rounds;
    return CEIL_DIV(rounds, GREATER(trial->count, 1));
}

double trial_score(const Trial *trial, int32_t rounds)
{
    double sum = 0.0;
    double judged = 0.0;

    for (int32_t fold = 0; fold < trial->count; fold++) {
        const Fit *fit = trial->fits[fold];
        const double score = rounds == 0
                                 ? fit->first_score
                                 : fit->history[SIDE_HELD_OUT][LESSER(rounds, fit->rounds) - 1];
        sum += isnan(score) ? 0.0 : score;
        judged += !isnan(score);
    }
    return judged > 0.0 ? sum / judged : NAN;
}

double constant_score(const Dataset *data, const FoldMasks *masks)
{
    Dataset afresh = *data;
    Parameters parameters = default_parameters(data, NULL);

    afresh.continues = false;
    afresh.base_margin = data->offsets;
    parameters.n_estimators = 1;

    Trial trial = trial_create(masks, &parameters, 0.0);
    for (int32_t fold = 0; fold < trial.count; fold++)
        fit_run_alone(&afresh, trial.fits[fold]);

    const double score = trial_score(&trial, 0);
    trial_destroy(&trial);
    return score;
}
