/*
 * A comparison is fair only on rows that neither model saw. Often there are none: the live version
 * was saved by hand, the source has no key, or its rows came back under new keys. Whatever else can
 * be compared then favours the live version, and the more so the worse it overfits.
 *
 * A challenger that wins all the same is promoted. One that loses gets an appeal: the live
 * version's options are trained on the challenger's own rows, and that stand-in is its opponent.
 * So no version is protected by a flattering score.
 */
#include "postgres.h"

#include <math.h>

#include "registry/challenger.h"
#include "registry/comparison.h"
#include "registry/guards.h"
#include "registry/meaning.h"

static double loss_ratio(const Comparison *comparison, double score, double other)
{
    return score_as_loss(comparison->metric, score) / score_as_loss(comparison->metric, other);
}

/* A row's loss varies by about as much as its mean, so this is a mean loss's relative error. */
static double chance_of(const Comparison *comparison)
{
    return 1 / sqrt(score_named(comparison->challenger->scores, "rows"));
}

/* A metric that the rows leave undefined for both, as AUC on one class, decides nothing. */
bool comparison_is_worse(const Comparison *comparison)
{
    return !isnan(comparison->live_score) &&
           !(score_as_loss(comparison->metric, comparison->score) <=
             score_as_loss(comparison->metric, comparison->live_score));
}

bool comparison_is_close(const Comparison *comparison)
{
    return loss_ratio(comparison, comparison->score, comparison->live_score) <
           1 + chance_of(comparison);
}

static ComparisonBasis choose_basis(const Comparison *comparison)
{
    const Request *request = comparison->request;
    const Incumbent *incumbent = comparison->incumbent;
    const Model *challenger = comparison->challenger->model;
    const ScoredModel *live = incumbent->live;

    if (live == NULL || meaning_change(live->model, challenger) != NULL)
        return COMPARED_NOT;

    const bool can_rescore =
        rule_has_key(&comparison->rule) && scores_comparable(request, challenger, live->model);
    if (comparison->rule.has_few_unseen)
        return COMPARED_NOT;
    if (can_rescore && incumbent_has_rule(incumbent, &comparison->rule, request->source))
        return COMPARED_SAME_ROWS;
    if (!isnan(score_of(live->scores, comparison->metric)))
        return COMPARED_STORED_SCORES;
    if (can_rescore)
        return COMPARED_SEEN_ROWS;
    if (!isnan(score_of(scores_in_training(live->model), comparison->metric)))
        return COMPARED_TRAINING_LOSS;
    return COMPARED_NOT;
}

static void set_opponent(Comparison *comparison, ComparisonBasis basis, Jsonb *scores)
{
    comparison->basis = basis;
    comparison->live_score = score_of(scores, comparison->metric);
    comparison->challenger_loses = basis == COMPARED_NOT || comparison_is_worse(comparison);
}

void comparison_measure(Comparison *comparison)
{
    const Request *request = comparison->request;
    const int32 metric = request_options(request, NULL)->parameters.metric;
    ScoredModel *challenger = comparison->challenger;
    ScoredModel live = {0};

    comparison->metric =
        metric != UNSET ? (Metric)metric : objective_usual_metric(challenger->model->objective);

    const ComparisonBasis basis = choose_basis(comparison);
    if (basis != COMPARED_NOT)
        live = *comparison->incumbent->live;
    if (basis == COMPARED_TRAINING_LOSS)
        live.scores = scores_in_training(live.model);
    if (rule_has_key(&comparison->rule))
        scores_measure(request, &comparison->rule, challenger,
                       basis == COMPARED_SAME_ROWS || basis == COMPARED_SEEN_ROWS ? &live : NULL);
    comparison->score = score_of(challenger->scores, comparison->metric);
    comparison->repeats_live =
        comparison->incumbent->live != NULL &&
        challenger_repeats_live(request, comparison->incumbent, challenger->model);
    set_opponent(comparison, basis, live.scores);

    /*
     * The challenger is about to learn from these rows too, so it will be newer than the live
     * version in any case. Which of the two guessed one stretch of time better is mostly luck.
     */
    if (comparison->rule.form == HOLD_OUT_LATEST && basis == COMPARED_SAME_ROWS &&
        comparison->repeats_live)
        comparison->challenger_loses = loss_ratio(comparison, comparison->score,
                                                  comparison->live_score) > 1 + request->tolerance;
}

/* It had them under other keys if it now does better on them than it did when it was made. */
static bool live_saw_held_out_rows(const Comparison *comparison, const Survey *survey)
{
    const Incumbent *incumbent = comparison->incumbent;
    const double stored = score_of(incumbent->live->scores, comparison->metric);

    return comparison->rule.form != HOLD_OUT_LATEST &&
           (loss_ratio(comparison, comparison->live_score, stored) < 1 - chance_of(comparison) ||
            guards_copies_were_removed(survey, incumbent->survey));
}

void comparison_appeal(Comparison *comparison, const Survey *survey)
{
    const Model *live = comparison->incumbent->live->model;

    /* An imported model has no options to try. */
    if (!comparison->challenger_loses || live->given_options == NULL ||
        meaning_change(live, comparison->challenger->model) != NULL ||
        (comparison->basis == COMPARED_SAME_ROWS && !live_saw_held_out_rows(comparison, survey)))
        return;
    if (comparison->repeats_live) {
        set_opponent(comparison, COMPARED_NO_NEED, NULL);
        return;
    }

    ScoredModel *stand_in =
        challenger_train_stand_in(comparison->request, comparison->incumbent, &comparison->rule);
    if (rule_has_key(&comparison->rule))
        scores_measure(comparison->request, &comparison->rule, stand_in, NULL);

    /* A loss that stands is logged as it was first measured, if it was. */
    Comparison again = *comparison;
    set_opponent(&again, COMPARED_STAND_IN, stand_in->scores);
    if (!again.challenger_loses || comparison->basis == COMPARED_NOT)
        *comparison = again;
}
