/*
 * Whatever is chosen for doing well on some rows will seem better on them than it is. So a search
 * first sets some rows aside for an *audit*, and sees none of their labels until all is chosen:
 *
 *  1. The trials run on folds of the other rows (trials.c).
 *  2. The winner is taken, or with effort "best" a blend of several (blend.c).
 *  3. That is fitted twice (final_fits.c): without the audit's rows, which then give the stored
 *     score, and to all the rows, which gives the model.
 *
 * The rows of option "validation" serve as the audit, and are never trained on.
 */
#include "engine/search/search.h"

#include "engine/boost/defaults.h"
#include "engine/search/final_fits.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

#define AUDIT_ROWS 25000

/* Rows, or queries. */
#define LEAST_TO_SEARCH 50

/* Where nothing has been measured. */
#define GUESSED_FIT_ROUNDS 300

/* NULL if the rows cannot be parted. */
static uint8_t *draw_audit(const Dataset *data)
{
    const double share = clamp(AUDIT_ROWS / (double)tuned_rows(data), 0.05, 1.0 / USUAL_FOLDS);
    const Folds folds = plan_folds_of(data, USUAL_FOLDS, share);
    Folds one = folds;

    /* With a few large groups, the first range of places may hold none. */
    for (int32_t i = 0; i < folds.count; i++) {
        one.count = 1;
        one.items[0] = folds.items[i];

        const FoldMasks masks =
            draw_fold_masks(&one, data->job->header.parameters.seed, STAGE_AUDIT);
        if (masks.count > 0)
            return masks.items[0];
    }
    return NULL;
}

static bool begin(Searcher *searcher, const Dataset *data, Progress *progress)
{
    if (!data->validation && tuned_units(data) >= LEAST_TO_SEARCH)
        searcher->audit = draw_audit(data);
    if (!data->validation && !searcher->audit)
        return false;

    const Dataset inner = within_mask(data, data->validation ? data->validation : searcher->audit);
    return tuned_units(&inner) >= LEAST_TO_VALIDATE &&
           search_begin(&searcher->search, &inner, progress);
}

static TuningResult tune_instead(const Dataset *data, Progress *progress)
{
    if (data->job->header.search.axis_count > 0)
        fail(FAILURE_DATA, "Leave option \"search\" out, or train on more rows.",
             "there are too few rows, or too few groups or periods of them, to judge a search by");
    if (!data->outer)
        log_message(LOG_LEVEL_NOTICE,
                    "there are too few rows, or too few groups or periods of them, to judge a "
                    "search by, so effort \"normal\" is used",
                    NULL);
    return tuning_create(data, progress);
}

/* The usual model sets the limit on an ensemble's cost. Its fits are also the pilot. */
static ScoringCost tune_as_usual(const Search *search, const Dataset *data, Pilot *pilot)
{
    TuningResult usual = tuning_create(data, search->progress);
    const Parameters *first = &search->trials->setting.parameters;
    const int32_t rounds = usual.ensemble.fits[0]->best_rounds;
    const ScoringCost cost = cost_of_trees(data, &usual.parameters, rounds);

    pilot->fit_rounds =
        (int32_t)LESSER(rounds * usual.parameters.learning_rate / first->learning_rate +
                            first->early_stopping_rounds,
                        first->n_estimators);
    tuning_destroy(&usual);
    return cost_limit(data, cost);
}

TuningResult searcher_run(Searcher *searcher, const Dataset *data, Progress *progress)
{
    const JobHeader *header = &data->job->header;
    Search *search = &searcher->search;

    if (!plans_search(&header->search, &header->parameters))
        return tuning_create(data, progress);
    if (!begin(searcher, data, progress))
        return tune_instead(data, progress);

    const TrialSetting *first = &search->trials->setting;
    const double began = clock_now();
    const int32_t rounds_before = progress->round;
    Pilot pilot = {.fit_rounds = first->has_given_rounds ? first->parameters.n_estimators
                                                         : GUESSED_FIT_ROUNDS};
    ScoringCost limit = {0};

    if (search->blends) {
        limit = tune_as_usual(search, data, &pilot);
    } else if (needs_timing(search, searcher->pace)) {
        run_first_trial(search);
        pilot.fit_rounds = (progress->round - rounds_before) / search->masks.count;
    }
    pilot.seconds = clock_now() - began;
    pilot.rounds = progress->round - rounds_before;
    set_pace(search, searcher->pace, pilot, searcher->sources->count);

    /* A cross-validation has no use for the audit's score, but must choose without its rows too. */
    uint8_t *final = search->final = data->validation ? data->validation : (uint8_t *)data->outer;
    run_trials(search, searcher->sources);

    const Blend blend =
        search->blends ? choose_blend(search, data->training_rows, limit) : choose_winner(search);
    return fit_blend(data, search, &blend, final ? final : searcher->audit, final);
}

void searcher_release(Searcher *searcher)
{
    search_end(&searcher->search);
    memory_release(searcher->audit);
}
