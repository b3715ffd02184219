#include "engine/train/ensemble.h"

#include "engine/data/hold_out.h"
#include "engine/support/memory.h"
#include "engine/train/defaults.h"

/* With fewer rows, or queries, a hold-out says nothing. */
#define LEAST_TO_VALIDATE 30
#define UNVALIDATED_ROUNDS 100

static const char *const hold_out_names[] = {
    [HOLD_OUT_FRACTION] = "fraction",
    [HOLD_OUT_COLUMN] = "column",
    [HOLD_OUT_BY] = "by",
    [HOLD_OUT_LATEST] = "latest",
};

static void copy_history(Ensemble *ensemble, const Fit *fit, Side side)
{
    RESERVE(ensemble->history[side], ensemble->rounds);
    memcpy(ensemble->history[side], fit->history[side], (size_t)ensemble->rounds * sizeof(double));
}

static void fit_once(Ensemble *ensemble, Dataset *data, const uint8_t *mask, Progress *progress)
{
    Fit *fit = fit_create(data, &ensemble->recipe, mask, progress);

    ensemble->parts[ensemble->part_count++] = (Part){fit, fit->best_rounds, 1.0};
    ensemble->rounds = fit->best_rounds;
    ensemble->rows = fit->baseline.rows[SIDE_TRAINING];
    copy_history(ensemble, fit, SIDE_TRAINING);
    copy_history(ensemble, fit, SIDE_HELD_OUT);
    ensemble->validation.rows = fit->baseline.rows[SIDE_HELD_OUT];
    ensemble->validation.score = fit->history[SIDE_HELD_OUT][fit->best_rounds - 1];
}

static void fit_automatically(Ensemble *ensemble, Dataset *data, Progress *progress)
{
    float *places = draw_places(data);
    uint8_t *mask = hold_out_between(data, places, 0.0, 0.2);
    Fit *trial = fit_create(data, &ensemble->recipe, mask, progress);

    ensemble->recipe.parameters.n_estimators = trial->best_rounds;
    fit_once(ensemble, data, NULL, progress);
    copy_history(ensemble, trial, SIDE_HELD_OUT);
    ensemble->validation.method = "internal";
    ensemble->validation.rows = trial->baseline.rows[SIDE_HELD_OUT];
    ensemble->validation.score = trial->history[SIDE_HELD_OUT][trial->best_rounds - 1];
    fit_destroy(trial);
    memory_release(mask);
    memory_release(places);
}

Ensemble *ensemble_create(Dataset *data, const Recipe *recipe, const uint8_t *mask,
                          Progress *progress)
{
    Ensemble *ensemble = ALLOCATE(Ensemble, 1);
    Parameters *parameters = &ensemble->recipe.parameters;
    const int64_t units = data->queries.count > 0 ? data->queries.count : data->rows;

    ensemble->recipe = *recipe;
    ensemble->validation.metric = (Metric)parameters->metric;
    ensemble->validation.ndcg_at = parameters->ndcg_at;
    progress->expected_rounds = parameters->n_estimators;

    if (mask) {
        ensemble->validation.method = hold_out_names[parameters->hold_out];
        fit_once(ensemble, data, mask, progress);
    } else if (is_automatic(data) && units >= LEAST_TO_VALIDATE) {
        fit_automatically(ensemble, data, progress);
    } else {
        parameters->n_estimators =
            is_automatic(data) ? UNVALIDATED_ROUNDS : parameters->n_estimators;
        fit_once(ensemble, data, NULL, progress);
    }
    return ensemble;
}

void ensemble_destroy(Ensemble *ensemble)
{
    for (int32_t i = 0; i < ensemble->part_count; i++)
        fit_destroy(ensemble->parts[i].fit);
    memory_release(ensemble->history[SIDE_TRAINING]);
    memory_release(ensemble->history[SIDE_HELD_OUT]);
    memory_release(ensemble);
}
