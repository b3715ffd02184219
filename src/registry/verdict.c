#include "postgres.h"

#include <math.h>

#include "registry/meaning.h"
#include "registry/verdict.h"

#define DEPLOY_BY_HAND "bonsai_deploy can still make it live"

static const struct {
    const char *name;
    const char *phrase;
} bases[] = {
    [COMPARED_SAME_ROWS] = {"same rows", "on the same held-out rows"},
    [COMPARED_STORED_SCORES] = {"stored scores", "by stored validation scores"},
    [COMPARED_SEEN_ROWS] = {"seen rows", "on rows that the live version may have been trained on"},
    [COMPARED_TRAINING_LOSS] = {"training loss", "by the live version's loss in training"},
    [COMPARED_STAND_IN] = {"stand-in", "when that version's options are trained on the same rows"},
    [COMPARED_NO_NEED] = {NULL, NULL},
};

const char *verdict_basis_name(ComparisonBasis basis)
{
    return bases[basis].name;
}

static const char *shown(double score)
{
    return isnan(score) ? "undefined" : psprintf("%.4g", score);
}

static const char *score_in_words(const Comparison *comparison)
{
    return psprintf("%s %s", metric_table[comparison->metric].name, shown(comparison->score));
}

static const char *baseline_in_words(const Comparison *comparison)
{
    const double baseline = score_of(comparison->challenger->baselines, comparison->metric);

    return isnan(baseline) ? "" : psprintf("; a constant has %s", shown(baseline));
}

static const char *why_stored_scores(const Comparison *comparison)
{
    if (comparison->basis != COMPARED_STORED_SCORES)
        return "";
    if (!rule_has_key(&comparison->rule))
        return ", since the source has no key";
    if (!incumbent_has_rule(comparison->incumbent, &comparison->rule, comparison->request->source))
        return ", since that version was made under another hold-out rule";
    return ", since that version needs other columns";
}

static const char *comparison_in_words(const Comparison *comparison)
{
    const char *relation = "no worse than";

    if (comparison_is_worse(comparison))
        relation = comparison->challenger_loses ? "worse than" : "within the tolerance of";
    return psprintf("%s is %s version %d's %s %s%s", score_in_words(comparison), relation,
                    comparison->incumbent->version, shown(comparison->live_score),
                    bases[comparison->basis].phrase, why_stored_scores(comparison));
}

static const char *judgement(const Trial *trial)
{
    const Comparison *comparison = &trial->comparison;
    const Incumbent *incumbent = comparison->incumbent;

    if (incumbent->live == NULL)
        return psprintf("it is the first version, with %s on held-out rows%s",
                        score_in_words(comparison), baseline_in_words(comparison));

    const char *change = meaning_change(incumbent->live->model, comparison->challenger->model);
    if (change != NULL)
        return psprintf("its %s differs from version %d's; " DEPLOY_BY_HAND, change,
                        incumbent->version);
    if (trial->fault != NULL)
        return psprintf("the data looks changed: %s; if the source is right, " DEPLOY_BY_HAND,
                        trial->fault);
    if (comparison->basis == COMPARED_NOT)
        return psprintf("version %d has no stored %s and cannot be scored on held-out rows, so the "
                        "challenger was not compared; " DEPLOY_BY_HAND,
                        incumbent->version, metric_table[comparison->metric].name);
    if (comparison->basis == COMPARED_NO_NEED)
        return psprintf("it has version %d's options and a sound source, and too few rows are new "
                        "to both to compare them; it has %s on held-out rows%s",
                        incumbent->version, score_in_words(comparison),
                        baseline_in_words(comparison));
    return psprintf("%s%s", comparison_in_words(comparison), baseline_in_words(comparison));
}

const char *verdict_reason(const Trial *trial)
{
    const bool refitted = trial->promoted && trial->comparison.rule.form == HOLD_OUT_LATEST;

    return psprintf("%s%s%s", judgement(trial),
                    refitted ? "; it was then refitted on all the rows" : "",
                    trial->column_changes);
}
