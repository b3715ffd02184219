#include "engine/boost/trial.h"

#include "engine/boost/defaults.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

/* Folds are added until this many rows have been held out. */
#define JUDGING_ROWS 4000

/* Each of the latest windows of time holds this share of the rows. */
#define TIME_FOLDS 3
#define WINDOW_SHARE 0.15
#define ONLY_WINDOW_SHARE 0.1

/*
 * One period can be unlike the next, so several are judged, each by a fit on what came before it.
 */
static void plan_time_folds(Folds *folds)
{
    const Dataset *data = folds->data;
    const bool once = fits_once(data);
    const double share = once ? ONLY_WINDOW_SHARE : WINDOW_SHARE;
    const int32_t count = once ? 1 : TIME_FOLDS;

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

Folds plan_folds(const Dataset *data)
{
    const double rows = (double)data->rows;
    const double fraction = clamp((is_hurried(data) ? 5000 : 25000) / rows, 0.05, 1.0 / MOST_FOLDS);
    /* Rows that resemble each other count for less as judges. */
    const double wanted = JUDGING_ROWS * (data->split.groups ? 4 : 1);
    Folds folds = {.data = data, .count = 1, .trained_share = 1.0 - fraction};

    if (data->validation)
        return folds;
    if (data->split.times) {
        plan_time_folds(&folds);
        INVARIANT(folds.count > 0);
        return folds;
    }
    folds.count =
        (int32_t)clamp(ceil(wanted / (fraction * rows)), 1, fits_once(data) ? 1 : MOST_FOLDS);
    for (int32_t i = 0; i < folds.count; i++)
        folds.items[i] = (Fold){i * fraction, i * fraction + fraction, NAN, NAN};
    return folds;
}

FoldMasks draw_fold_masks(const Folds *folds, int64_t seed, int64_t stage)
{
    const Dataset *data = folds->data;
    const bool draws = !data->validation && folds->items[0].from != folds->items[0].to;
    float *places =
        draws ? draw_places(data, hash_pair(draw_seed(seed, DRAW_FOLDS), (uint64_t)stage)) : NULL;
    FoldMasks masks = {0};

    for (int32_t i = 0; i < folds->count; i++) {
        uint8_t *mask =
            data->validation ? data->validation : fold_mask(data, places, folds->items[i]);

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
