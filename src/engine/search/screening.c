/*
 * One quick fit gets every candidate beside the plain features, and they are ranked by what its
 * splits gain. A candidate that repeats what others say thus ranks low, which a test of each alone
 * would not find.
 */
#include "engine/search/screening.h"

#include "engine/boost/defaults.h"
#include "engine/search/stage.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

#define FEW_KEPT 8

static Parameters screening_parameters(const Dataset *data)
{
    const Parameters *given = &data->job->header.parameters;
    const TreeShape shape = {GROWER_DEPTHWISE,
                             4,
                             0,
                             5,
                             4,
                             0.7,
                             may_choose(data, MULTI_OUTPUT_TREE) ? MULTI_OUTPUT_TREE
                                                                 : ONE_OUTPUT_PER_TREE,
                             false};
    Parameters p = parameters_unset();

    p.seed = given->seed;
    p.ndcg_at = given->ndcg_at;
    p.sampling = given->sampling;
    p.n_estimators =
        is_automatic(data) ? SCREENING_ROUNDS : LESSER(given->n_estimators, SCREENING_ROUNDS);
    p.learning_rate = 0.1;
    p.colsample_bynode = 0.3;
    return completed_parameters(data, p, &shape);
}

static bool is_cross(const Recipe *recipe)
{
    return recipe->kind == RECIPE_LABEL_MEAN || recipe->kind == RECIPE_FREQUENCY;
}

/* Those that come first in their family's set, or every other one where it is the only family. */
static void keep_set(const Candidates *candidates, const int32_t *ranked, FeatureSet set,
                     const Recipe **kept)
{
    const int32_t wanted = LESSER(kept_count(candidates), set == SET_FEW ? FEW_KEPT : MOST_KEPT);
    int32_t crosses = 0;
    int32_t count = 0;

    for (int32_t i = 0; i < candidates->count; i++)
        crosses += is_cross(&candidates->recipes[i]);
    for (int pass = 0; pass < 2; pass++) {
        for (int32_t i = 0; i < candidates->count && count < wanted; i++) {
            const Recipe *recipe = &candidates->recipes[ranked[i]];
            const bool counts_as_cross =
                crosses == 0 || crosses == candidates->count ? i % 2 == 1 : is_cross(recipe);
            const bool is_first = set <= SET_MIXED || counts_as_cross == (set == SET_CROSSES);

            if (is_first == (pass == 0))
                kept[count++] = recipe;
        }
    }
}

static Screened keep_best(const Dataset *data, const Candidates *candidates, const Fit *fit)
{
    double *gains = ALLOCATE(double, data->feature_count + candidates->count);
    uint64_t keys[MOST_SLOTS];
    int32_t ranked[MOST_SLOTS];
    Screened screened = {0};

    add_gains(data, fit, gains);
    for (int32_t i = 0; i < candidates->count; i++) {
        keys[i] = falling_key(gains[data->feature_count + i]);
        ranked[i] = i;
    }
    sort_keys(keys, ranked, candidates->count);
    for (FeatureSet set = SET_FEW; set < SET_COUNT; set++)
        keep_set(candidates, ranked, set, screened.recipes[set]);
    memory_release(gains);
    return screened;
}

void screen_candidates(const Dataset *data, Progress *progress, const Candidates *candidates,
                       const uint8_t *const *masks, int32_t count, Screened *screened)
{
    const Parameters parameters = screening_parameters(data);
    const Recipe *all[MOST_SLOTS];
    Fit *fits[MAX_FOLDS] = {0};

    for (int32_t i = 0; i < candidates->count; i++)
        all[i] = &candidates->recipes[i];
    for (int32_t i = 0; i < count; i++) {
        fits[i] = fit_create(&parameters, masks[i]);
        fits[i]->keeps_model = fits[i]->runs_to_limit = true;
        fits[i]->recipes = all;
    }
    run_stage(data, progress, candidates->count, fits, count, (FitWatcher){0});
    for (int32_t i = 0; i < count; i++) {
        screened[i] = keep_best(data, candidates, fits[i]);
        fit_destroy(fits[i]);
    }
}
