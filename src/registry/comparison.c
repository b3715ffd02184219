#include "postgres.h"

#include <math.h>

#include "executor/executor.h"

#include "predict/model_cache.h"
#include "registry/comparison.h"
#include "registry/meaning.h"
#include "registry/store.h"
#include "registry/verdict.h"
#include "train/run.h"
#include "train/selection.h"

static NullableDatum field(HeapTupleHeader row, const char *name)
{
    NullableDatum result;

    result.value = GetAttributeByName(row, name, &result.isnull);
    return result;
}

static Jsonb *jsonb_field(HeapTupleHeader row, const char *name)
{
    const NullableDatum json = field(row, name);

    return json.isnull ? NULL : DatumGetJsonbP(json.value);
}

static ScoredModel scored_model_of(Datum bytes)
{
    return (ScoredModel){.bytes = bytes, .model = cached_model(model_cache_get(bytes))};
}

Incumbent incumbent_read(const char *name)
{
    HeapTupleHeader row = DatumGetHeapTupleHeader(store_call("incumbent", name, 0, NULL).value);
    const NullableDatum version = field(row, "version");
    const NullableDatum boundary = field(row, "boundary");
    Incumbent incumbent = {
        .stored_rule = jsonb_field(row, "stored_rule"),
        .rule = jsonb_field(row, "hold_out"),
        .boundary = boundary.isnull ? NAN : DatumGetFloat8(boundary.value),
    };

    if (version.isnull)
        return incumbent;
    incumbent.version = DatumGetInt32(version.value);
    incumbent.live = scored_model_of(field(row, "model").value);
    incumbent.live.scores = jsonb_field(row, "scores");
    if (incumbent.live.scores == NULL)
        incumbent.live.scores = scores_in_validation(incumbent.live.model);
    return incumbent;
}

static Rule prepare(Request *request, const Incumbent *incumbent)
{
    request_open_source(request);
    if (incumbent->version > 0)
        meaning_inherit(request, incumbent->live.model);
    return rule_choose(request, incumbent->stored_rule);
}

void comparison_check(Request *request, const Incumbent *incumbent)
{
    const Rule rule = prepare(request, incumbent);

    select_inputs(rule_training_options(&rule, request), NULL);
}

bool comparison_rescores(const Comparison *comparison)
{
    return comparison->basis == COMPARED_SAME_ROWS || comparison->basis == COMPARED_SEEN_ROWS;
}

bool comparison_has_same_rule(const Comparison *comparison, const Incumbent *incumbent)
{
    return comparison->stored_rule != NULL && incumbent->rule != NULL &&
           compareJsonbContainers(&comparison->stored_rule->root, &incumbent->rule->root) == 0;
}

/* The fairest that is possible. The last two favour the live model, which errs on the safe side. */
static ComparisonBasis choose_comparison(const Request *request, const Comparison *comparison,
                                         const Incumbent *incumbent)
{
    const Model *live = incumbent->live.model;

    if (live == NULL || meaning_change(live, comparison->challenger.model) != NULL)
        return COMPARED_NOT;

    const bool can_rescore = rule_has_key(&comparison->rule) &&
                             scores_comparable(request, comparison->challenger.model, live);
    if (can_rescore && comparison_has_same_rule(comparison, incumbent))
        return COMPARED_SAME_ROWS;
    if (!isnan(score_of(incumbent->live.scores, comparison->metric)))
        return COMPARED_STORED_SCORES;
    if (can_rescore)
        return COMPARED_SEEN_ROWS;
    if (!isnan(score_of(scores_in_training(live), comparison->metric)))
        return COMPARED_TRAINING_LOSS;
    return COMPARED_NOT;
}

static void measure(const Request *request, Comparison *comparison, const Incumbent *incumbent)
{
    const ComparisonBasis basis = comparison->basis;
    const bool rescored = comparison_rescores(comparison);
    ScoredModel live = incumbent->live;

    if (rule_has_key(&comparison->rule))
        scores_measure(request, &comparison->rule, &comparison->challenger,
                       rescored ? &live : NULL);
    else
        comparison->challenger.scores = scores_in_validation(comparison->challenger.model);

    if (basis == COMPARED_TRAINING_LOSS)
        comparison->live_scores = scores_in_training(live.model);
    else if (basis != COMPARED_NOT)
        comparison->live_scores = live.scores;
}

Comparison *comparison_run(Request *request, const Incumbent *incumbent)
{
    Comparison *comparison = palloc0(sizeof(Comparison));
    instr_time began;

    INSTR_TIME_SET_CURRENT(began);
    comparison->rule = prepare(request, incumbent);
    if (rule_has_key(&comparison->rule))
        comparison->stored_rule = rule_to_jsonb(&comparison->rule, request->source);

    /* The live model was trained on the rows before its own boundary. */
    rule_find_boundary(&comparison->rule, request,
                       comparison_has_same_rule(comparison, incumbent) ? incumbent->boundary : NAN);

    Options *options = rule_training_options(&comparison->rule, request);
    const int32 metric = options->parameters.metric;
    comparison->challenger = scored_model_of(PointerGetDatum(run_training(options, NULL, began)));
    comparison->metric = metric != UNSET
                             ? (Metric)metric
                             : objective_table[comparison->challenger.model->objective].metric;
    comparison->basis = choose_comparison(request, comparison, incumbent);
    measure(request, comparison, incumbent);
    verdict_decide(comparison, incumbent, request->tolerance);
    return comparison;
}
