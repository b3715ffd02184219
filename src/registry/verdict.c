/*
 * A broken load corrupts the held-out rows too. On shuffled labels a challenger that has learnt
 * nothing beats the live model, which is confidently wrong. So the challenger must also stay near
 * the scores that the live model had before, on the data of its own day.
 */
#include "postgres.h"

#include <math.h>

#include "registry/meaning.h"
#include "registry/verdict.h"

/* A smaller change of skill can be the chance of a small hold-out. */
#define LEAST_LOST_SKILL 0.05

#define DEPLOY_BY_HAND "bonsai_deploy can still make it live"

static const struct {
    const char *name;
    const char *phrase;
} comparisons[] = {
    [COMPARED_SAME_ROWS] = {"same rows", "on the same held-out rows"},
    [COMPARED_STORED_SCORES] = {"stored scores", "by stored validation scores"},
    [COMPARED_SEEN_ROWS] = {"seen rows", "on rows that the live version may have been trained on"},
    [COMPARED_TRAINING_LOSS] = {"training loss", "by the live version's loss in training"},
};

/*
 * Where a label is hard to predict, a useless model's loss is only a little above a good one's.
 * These metrics say how far a model is from guessing, with 1 for a perfect one.
 */
static const struct {
    const char *name;
    double by_chance;
} skills[] = {{"auc", 0.5}, {"r2", 0}};

const char *comparison_basis_name(ComparisonBasis basis)
{
    return comparisons[basis].name;
}

static double loss_of(Jsonb *scores, Metric metric)
{
    const double score = score_of(scores, metric);

    return metric_table[metric].higher_is_better ? 1 - score : score;
}

/* One that is undefined, as on a label of one value, is no better than chance. */
static double skill_of(Jsonb *scores, size_t which)
{
    const double score = score_named(scores, skills[which].name);

    return isnan(score) ? 0 : (score - skills[which].by_chance) / (1 - skills[which].by_chance);
}

static const char *shown(double score)
{
    return isnan(score) ? "undefined" : psprintf("%.4g", score);
}

static const char *fall_in_words(const char *metric, double now, double before)
{
    return psprintf("%s is %s, where the live version had %s", metric, shown(now), shown(before));
}

/* Says how the scores are far below those from `before`; NULL if they are not. */
static const char *fall(Jsonb *now, Jsonb *before, Metric metric, double tolerance)
{
    if (loss_of(now, metric) > (1 + tolerance) * loss_of(before, metric))
        return fall_in_words(metric_table[metric].name, score_of(now, metric),
                             score_of(before, metric));
    for (size_t i = 0; i < lengthof(skills); i++) {
        const char *name = skills[i].name;
        const double had = skill_of(before, i);
        const bool measured =
            getKeyJsonValueFromContainer(&now->root, name, (int)strlen(name), NULL) != NULL;

        if (measured && had > 0 && had - skill_of(now, i) > fmax(tolerance * had, LEAST_LOST_SKILL))
            return fall_in_words(name, score_named(now, name), score_named(before, name));
    }
    return NULL;
}

/* A challenger learns swapped labels as well as true ones, but the live model is then perverse. */
static const char *inversion(Jsonb *live_now, Jsonb *before, double tolerance)
{
    const double had = score_named(before, "auc") - 0.5;
    const double now = score_named(live_now, "auc");

    if (!(had > 0 && 0.5 - now > fmax(tolerance * had, LEAST_LOST_SKILL)))
        return NULL;
    return psprintf("the live version's auc fell from %s to %s, as if the classes were swapped",
                    shown(0.5 + had), shown(now));
}

/* Says what suggests a broken load; NULL if nothing does. */
static const char *data_change(const Comparison *comparison, const Incumbent *incumbent, bool worse,
                               double tolerance)
{
    const bool rescored = comparison_rescores(comparison);
    Jsonb *before = incumbent->live.scores != NULL ? incumbent->live.scores
                                                   : scores_in_training(incumbent->live.model);

    /* Where the live model does as well as ever, the fault is the challenger's alone. */
    if (rescored && worse &&
        fall(comparison->live_scores, before, comparison->metric, tolerance) == NULL)
        return NULL;

    const char *fallen = fall(comparison->challenger.scores, before, comparison->metric, tolerance);
    return fallen != NULL ? fallen : inversion(comparison->live_scores, before, tolerance);
}

static const char *why_stored_scores(const Comparison *comparison, const Incumbent *incumbent)
{
    if (comparison->basis != COMPARED_STORED_SCORES)
        return "";
    if (comparison->stored_rule == NULL)
        return ", since the source has no key";
    if (!comparison_has_same_rule(comparison, incumbent))
        return ", since that version was made under another hold-out rule";
    return ", since that version needs other columns";
}

static const char *comparison_in_words(const Comparison *comparison, const Incumbent *incumbent,
                                       bool worse)
{
    return psprintf("%s %s is %s than version %d's %s %s%s", metric_table[comparison->metric].name,
                    shown(score_of(comparison->challenger.scores, comparison->metric)),
                    worse ? "worse" : "no worse", incumbent->version,
                    shown(score_of(comparison->live_scores, comparison->metric)),
                    comparisons[comparison->basis].phrase,
                    why_stored_scores(comparison, incumbent));
}

static const char *why_not_compared(const Comparison *comparison, const Incumbent *incumbent)
{
    const char *change = meaning_change(incumbent->live.model, comparison->challenger.model);

    if (change != NULL)
        return psprintf("its %s differs from version %d's; " DEPLOY_BY_HAND, change,
                        incumbent->version);
    return psprintf("version %d has no stored %s and cannot be scored on held-out rows, so the "
                    "challenger was not compared; " DEPLOY_BY_HAND,
                    incumbent->version, metric_table[comparison->metric].name);
}

void verdict_decide(Comparison *comparison, const Incumbent *incumbent, double tolerance)
{
    const Metric metric = comparison->metric;

    if (incumbent->version == 0) {
        comparison->promoted = true;
        comparison->reason = psprintf("it is the first version, with %s %s on held-out rows",
                                      metric_table[metric].name,
                                      shown(score_of(comparison->challenger.scores, metric)));
        return;
    }
    if (comparison->basis == COMPARED_NOT) {
        comparison->reason = why_not_compared(comparison, incumbent);
        return;
    }

    const bool worse = !(loss_of(comparison->challenger.scores, metric) <=
                         loss_of(comparison->live_scores, metric));
    const char *change = data_change(comparison, incumbent, worse, tolerance);

    comparison->promoted = !worse && change == NULL;
    comparison->reason = comparison_in_words(comparison, incumbent, worse);
    if (change != NULL && worse)
        comparison->reason = psprintf("%s, and the data looks changed", comparison->reason);
    else if (change != NULL)
        comparison->reason =
            psprintf("the data looks changed: %s; if the source is right, " DEPLOY_BY_HAND, change);
    else if (worse && comparison->basis != COMPARED_SAME_ROWS && comparison->stored_rule != NULL)
        comparison->reason =
            psprintf("%s; once one is deployed by hand, challengers are compared on the same rows",
                     comparison->reason);
}
