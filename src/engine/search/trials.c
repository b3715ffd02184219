/*
 * The caller's own search runs every trial on every fold, all in one stage.
 *
 * Effort "best" runs its plain trials first, since their gains and residuals say which features are
 * worth generating, and then those with generated features. Each of the two groups is a race: all
 * go through the first folds, and only the better half through the rest.
 */
#include "engine/search/trials.h"

#include "engine/boost/defaults.h"
#include "engine/boost/tuning.h"
#include "engine/search/blend.h"
#include "engine/search/stage.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

/* Folds are added until this many rows are held out; and to the first ones, until this many are. */
#define JUDGING_ROWS 30000
#define RACING_ROWS 3000

/* Bounds the raw scores that are kept for each trial. */
#define MOST_JUDGES 65536
#define MOST_JUDGED_SCORES (1 << 20)

/* A fit that has improved for long does so slowly, and noise can hide that for many rounds. */
#define PATIENCE_SHARE 0.25

/* With more rows a model wants more rounds, but early windows of time would overstate that. */
#define MOST_ROUND_GROWTH 1.6

/* A fit that ends sooner has run into noise, and more rows would not take it much further. */
#define FULL_GROWTH_ROUNDS 250.0

static Folds plan_search_folds(const Dataset *data)
{
    const SearchPlan *plan = &data->job->header.search;
    const double rows = (double)tuned_rows(data);
    const double share = clamp(JUDGING_ROWS / rows, 0.05, 1.0 / USUAL_FOLDS);
    const double wanted = JUDGING_ROWS * (data->split.groups ? 2 : 1) / (share * rows);

    if (plan->folds > 0 && !plan->cross_validates)
        return plan_folds_of(data, plan->folds, 1.0 / plan->folds);
    if (data->split.times)
        return plan_folds(data);
    return plan_folds_of(data, (int32_t)clamp(floor(wanted + 0.5), 1, USUAL_FOLDS), share);
}

static void choose_judges(Search *search)
{
    const Dataset *data = &search->data;
    const int32_t most =
        LESSER(MOST_JUDGES, MOST_JUDGED_SCORES / data->model->output_count) / search->masks.count;
    uint64_t *keys = ALLOCATE(uint64_t, data->rows);
    int32_t *rows = ALLOCATE(int32_t, data->rows);

    search->judges = ALLOCATE(int32_t, (int64_t)most * search->masks.count);
    for (int32_t fold = 0; fold < search->masks.count; fold++) {
        int32_t count = 0;

        for (int32_t row = 0; row < data->rows; row++) {
            if (search->masks.items[fold][row] == SIDE_HELD_OUT && row_weight(data, row) > 0.0) {
                keys[count] = data->identities[row];
                rows[count++] = row;
            }
        }
        sort_keys(keys, rows, count);
        count = LESSER(count, most);
        memcpy(search->judges + search->first_judge[fold], rows, count * sizeof *rows);
        search->first_judge[fold + 1] = search->first_judge[fold] + count;
    }
    memory_release(rows);
    memory_release(keys);
}

bool search_begin(Search *search, const Dataset *data, Progress *progress)
{
    const JobHeader *header = &data->job->header;

    *search = (Search){
        .data = *data, .progress = progress, .blends = header->parameters.effort == EFFORT_BEST};

    const Folds folds = plan_search_folds(&search->data);
    search->masks = draw_fold_masks(&folds, header->parameters.seed, STAGE_SEARCH);
    search->first_folds = search->masks.count;
    if (search->masks.count == 0)
        return false;
    if (search->blends) {
        choose_judges(search);
        while (search->first_folds > 1 &&
               search->first_judge[search->first_folds - 1] >= RACING_ROWS)
            search->first_folds--;
    }

    TrialSetting *settings = ALLOCATE(TrialSetting, trials_wanted(header));
    search->count = draw_settings(data, trials_wanted(header), settings);
    search->trials = ALLOCATE(SearchTrial, search->count);
    for (int32_t i = 0; i < search->count; i++)
        search->trials[i].setting = settings[i];
    memory_release(settings);
    return true;
}

void search_end(Search *search)
{
    for (int32_t i = 0; i < search->count; i++)
        trial_destroy(&search->trials[i].trial);
    for (int32_t i = 0; i < search->masks.count; i++)
        memory_release(search->masks.items[i]);
    if (search->candidates)
        candidates_destroy(search->candidates);
    memory_release(search->trials);
    memory_release(search->judges);
}

static bool has_ended(const Search *search, const SearchTrial *trial)
{
    return trial->was_dropped ||
           (trial->trial.count == search->masks.count && trial_has_ended(&trial->trial));
}

static void count_ended(void *context)
{
    Search *search = context;
    int32_t ended = 0;

    for (int32_t i = 0; i < search->count; i++)
        ended += has_ended(search, &search->trials[i]);
    search->progress->trial = ended;
}

static Fit *add_fold(Search *search, SearchTrial *trial)
{
    const int32_t fold = trial->trial.count++;
    Fit *fit = fit_create(&trial->setting.parameters, search->masks.items[fold]);

    fit->least_progress = LEAST_PROGRESS;
    if (search->data.job->header.parameters.early_stopping_rounds == UNSET)
        fit->patience_share = PATIENCE_SHARE;
    fit->runs_to_limit = fit->parameters.early_stopping_rounds == 0;
    if (trial->setting.features != SET_NONE)
        fit->recipes = search->screened[fold].recipes[trial->setting.features];
    if (search->blends) {
        fit->keeps_model = trial == search->trials;
        fit->scored_rows = search->judges + search->first_judge[fold];
        fit->scored_count = search->first_judge[fold + 1] - search->first_judge[fold];
    }
    return trial->trial.fits[fold] = fit;
}

/* Brings the trials up to that many folds. They all have generated features, or none has. */
static void run_folds(Search *search, SearchTrial *const *trials, int32_t count, int32_t folds)
{
    Fit **fits = ALLOCATE(Fit *, (int64_t)count * folds);
    int32_t fit_count = 0;

    for (int32_t i = 0; i < count; i++)
        while (trials[i]->trial.count < folds)
            fits[fit_count++] = add_fold(search, trials[i]);
    run_stage(&search->data, search->progress,
              fit_count > 0 && fits[0]->recipes ? kept_count(search->candidates) : 0, fits,
              fit_count, (FitWatcher){count_ended, search});
    memory_release((void *)fits);
}

void run_first_trial(Search *search)
{
    run_folds(search, &search->trials, 1, search->masks.count);
}

static double score_on(const SearchTrial *trial, int32_t folds)
{
    Trial part = trial->trial;

    part.count = folds;
    return trial_score(&part, trial_rounds(&part));
}

/* From the best score down; one that could not be judged comes last. */
static void sort_trials(const Search *search, SearchTrial **trials, int32_t count)
{
    uint64_t keys[MAX_TRIALS];
    int32_t order[MAX_TRIALS];

    for (int32_t i = 0; i < count; i++) {
        const double loss =
            score_as_loss((Metric)trials[i]->setting.parameters.metric, trials[i]->score);

        keys[i] = isnan(loss) ? UINT64_MAX : ordered_bits(double_bits(loss + 0.0));
        order[i] = (int32_t)(trials[i] - search->trials);
    }
    sort_keys(keys, order, count);
    for (int32_t i = 0; i < count; i++)
        trials[i] = &search->trials[order[i]];
}

/* Returns the best of the group, or NULL if it is empty. */
static const SearchTrial *race(Search *search, bool generates)
{
    SearchTrial *trials[MAX_TRIALS] = {0};
    int32_t count = 0;
    double shift = 0.0;

    for (int32_t i = 0; i < search->count; i++)
        if ((search->trials[i].setting.features != SET_NONE) == generates)
            trials[count++] = &search->trials[i];
    run_folds(search, trials, count, search->first_folds);
    for (int32_t i = 0; i < count; i++)
        trials[i]->score = score_on(trials[i], search->first_folds);
    sort_trials(search, trials, count);

    const int32_t kept = search->first_folds < search->masks.count ? CEIL_DIV(count, 2) : count;
    for (int32_t i = kept; i < count; i++)
        trials[i]->was_dropped = true;
    run_folds(search, trials, kept, search->masks.count);
    for (int32_t i = 0; i < kept; i++) {
        const double score = score_on(trials[i], search->masks.count);

        shift += (score - trials[i]->score) / kept;
        trials[i]->score = score;
    }

    /* The first folds may be easier or harder than the rest, which the others have shown. */
    for (int32_t i = kept; i < count; i++)
        trials[i]->score += shift;
    sort_trials(search, trials, kept);
    count_ended(search);
    return count > 0 ? trials[0] : NULL;
}

static void generate_features(Search *search, Sources *sources, const SearchTrial *best_plain)
{
    const Dataset *data = &search->data;
    const Trial *first = &search->trials->trial;
    double *gains = ALLOCATE(double, data->feature_count);
    Residuals residuals = find_residuals(search, best_plain);

    for (int32_t fold = 0; fold < first->count; fold++)
        add_gains(data, first->fits[fold], gains);

    /* Combinations are listed for the model, which learns from the audit's rows too. */
    Dataset whole = *data;
    whole.validation = search->final;
    search->candidates = candidates_create(&whole, sources, gains, &residuals);
    if (search->candidates->count > 0)
        screen_candidates(data, search->progress, search->candidates,
                          (const uint8_t *const *)search->masks.items, search->masks.count,
                          search->screened);
    memory_release(residuals.values);
    memory_release(gains);
}

/* Those that were to have generated features go without. */
static void forgo_features(Search *search)
{
    for (int32_t i = 0; i < search->count; i++)
        search->trials[i].setting.features = SET_NONE;
}

void run_trials(Search *search, Sources *sources)
{
    if (sources->count < 2)
        forgo_features(search);

    const SearchTrial *best_plain = race(search, false);
    if (sources->count < 2 || search->count < 2)
        return;
    generate_features(search, sources, best_plain);
    if (search->candidates->count > 0) {
        race(search, true);
        return;
    }
    forgo_features(search);
    for (int32_t i = 0; i < search->count; i++)
        search->trials[i].was_dropped = false;
    race(search, false);
}

int32_t rounds_for(const SearchTrial *trial, int64_t rows)
{
    const int32_t rounds = trial_rounds(&trial->trial);
    double trained = 0.0;

    if (trial->trial.fits[0]->runs_to_limit)
        return rounds;
    for (int32_t fold = 0; fold < trial->trial.count; fold++)
        trained += (double)trial->trial.fits[fold]->start.rows[SIDE_TRAINING] / trial->trial.count;

    const double growth = clamp((double)rows / trained, 1, MOST_ROUND_GROWTH) - 1;
    const int32_t grown = (int32_t)(rounds * (1 + growth * LESSER(rounds / FULL_GROWTH_ROUNDS, 1)));

    /* Rounds that the caller gave are a limit. */
    return trial->setting.has_given_rounds ? LESSER(grown, trial->setting.parameters.n_estimators)
                                           : grown;
}
