#include "engine/search/final_fits.h"

#include "engine/boost/defaults.h"
#include "engine/search/stage.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

static int64_t count_training_rows(const Dataset *data, const uint8_t *mask)
{
    return within_mask(data, mask).training_rows;
}

static Ensemble create_members(const Dataset *data, const Blend *blend, const uint8_t *mask,
                               const Screened *screened)
{
    const int64_t rows = count_training_rows(data, mask);
    Ensemble ensemble = {.count = blend->count};

    for (int32_t i = 0; i < blend->count; i++) {
        const TrialSetting *setting = &blend->trials[i]->setting;
        Parameters parameters = setting->parameters;

        parameters.n_estimators = rounds_for(blend->trials[i], rows);
        parameters.seed = (int64_t)((uint64_t)parameters.seed + (uint64_t)i);

        Fit *fit = ensemble.fits[i] = fit_create(&parameters, mask);
        fit->runs_to_limit = true;
        fit->scored_count = data->rows;
        fit->recipes = setting->features != SET_NONE ? screened->recipes[setting->features] : NULL;
        ensemble.weights[i] = blend->weights[i];
    }
    return ensemble;
}

static void run_members(const Dataset *data, const Search *search, const Ensemble *ensembles,
                        int32_t count)
{
    int64_t rounds = 0;

    for (int32_t i = 0; i < count; i++)
        for (int32_t j = 0; j < ensembles[i].count; j++)
            rounds += ensembles[i].fits[j]->round_limit;
    expect_rounds(search->progress, rounds);

    for (int generates = 0; generates < 2; generates++) {
        Fit *fits[2 * MOST_MEMBERS];
        int32_t fit_count = 0;

        for (int32_t i = 0; i < count; i++)
            for (int32_t j = 0; j < ensembles[i].count; j++)
                if ((ensembles[i].fits[j]->recipes != NULL) == generates)
                    fits[fit_count++] = ensembles[i].fits[j];
        run_stage(data, search->progress, generates ? kept_count(search->candidates) : 0, fits,
                  fit_count, (FitWatcher){0});
    }
}

/*
 * The blend's metric on one side of its mask. A fit that starts from its scores and learns nothing
 * measures that, so any metric means here what it does in any other training.
 */
static double measure(const Dataset *data, const Ensemble *ensemble, Side side,
                      HeldOutScores *held_out)
{
    const Fit *first = ensemble->fits[0];
    Parameters still = default_parameters(data, NULL);
    Dataset blended = *data;

    blended.continues = true;
    blended.base_margin = ALLOCATE(double, data->rows * data->model->output_count);
    for (int64_t output = 0, at = 0; output < data->model->output_count; output++) {
        for (int64_t row = 0; row < data->rows; row++, at++) {
            const double start = start_of_row(data, first, output, row);

            blended.base_margin[at] = start;
            for (int32_t i = 0; i < ensemble->count; i++)
                blended.base_margin[at] +=
                    ensemble->weights[i] * (ensemble->fits[i]->scores[at] - start);
        }
    }
    if (side == SIDE_HELD_OUT && wants_held_out_scores(data))
        add_held_out_scores(data, first->mask, blended.base_margin, held_out);
    still.n_estimators = still.max_depth = 1;
    still.learning_rate = still.dart_drop_rate = 0.0;

    Fit *fit = fit_create(&still, first->mask);
    fit_run_alone(&blended, fit);

    const double score = fit->history[side][0];
    fit_destroy(fit);
    memory_release(blended.base_margin);
    return score;
}

static void judge(const Dataset *data, const Ensemble *judged, uint8_t *mask, TuningResult *tuned)
{
    const Fit *first = judged->fits[0];
    const int32_t rounds = tuned->ensemble.fits[0]->best_rounds;
    const double score = measure(data, judged, SIDE_HELD_OUT, &tuned->held_out);

    tuned->validation = (Validation){.method = isnan(score) ? NULL : validation_method(data, 1),
                                     .metric = (Metric)first->parameters.metric,
                                     .ndcg_at = first->parameters.ndcg_at,
                                     .score = score};
    count_judged_rows(data, first, tuned);
    tuned->baseline = constant_score(data, &(FoldMasks){{mask}, 1});
    tuned->validation_history = ALLOCATE(double, rounds);
    for (int32_t round = 0; round < rounds; round++)
        tuned->validation_history[round] =
            round < first->rounds ? first->history[SIDE_HELD_OUT][round] : NAN;
}

TuningResult fit_blend(const Dataset *data, Search *search, const Blend *blend, uint8_t *judged,
                       const uint8_t *final)
{
    const uint8_t *const masks[] = {final, judged};
    const int32_t count = judged == final ? 1 : 2;
    Screened *screened = search->final_screened;
    Ensemble ensembles[2];
    bool generates = false;

    INVARIANT(blend->count > 0);
    for (int32_t i = 0; i < blend->count; i++)
        generates |= blend->trials[i]->setting.features != SET_NONE;
    if (generates)
        screen_candidates(data, search->progress, search->candidates, masks, count, screened);
    for (int32_t i = 0; i < count; i++)
        ensembles[i] = create_members(data, blend, masks[i], &screened[i]);
    for (int32_t i = 0; i < blend->count; i++)
        ensembles->fits[i]->keeps_model = true;
    run_members(data, search, ensembles, count);

    TuningResult tuned = {.parameters = ensembles->fits[0]->parameters,
                          .ensemble = ensembles[0],
                          .training_loss = measure(data, ensembles, SIDE_TRAINING, NULL)};
    judge(data, &ensembles[count - 1], judged, &tuned);
    for (int32_t i = 0; count > 1 && i < blend->count; i++)
        fit_destroy(ensembles[1].fits[i]);
    return tuned;
}
