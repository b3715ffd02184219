#include "postgres.h"

#include <math.h>

#include "executor/executor.h"

#include "registry/contest.h"
#include "registry/meaning.h"
#include "registry/store.h"
#include "registry/verdict.h"
#include "score/model_cache.h"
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

static Contestant contestant_of(Datum bytes)
{
    return (Contestant){.bytes = bytes, .model = cached_model(model_cache_get(bytes))};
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
    incumbent.live = contestant_of(field(row, "model").value);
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

void contest_check(Request *request, const Incumbent *incumbent)
{
    const Rule rule = prepare(request, incumbent);

    select_inputs(rule_training_options(&rule, request), NULL);
}

bool contest_rescores(const Contest *contest)
{
    return contest->comparison == COMPARED_SAME_ROWS || contest->comparison == COMPARED_SEEN_ROWS;
}

bool contest_has_same_rule(const Contest *contest, const Incumbent *incumbent)
{
    return contest->stored_rule != NULL && incumbent->rule != NULL &&
           compareJsonbContainers(&contest->stored_rule->root, &incumbent->rule->root) == 0;
}

/* The fairest that is possible. The last two favour the live model, which errs on the safe side. */
static Comparison choose_comparison(const Request *request, const Contest *contest,
                                    const Incumbent *incumbent)
{
    const Model *live = incumbent->live.model;

    if (live == NULL || meaning_change(live, contest->challenger.model) != NULL)
        return COMPARED_NOT;

    const bool can_rescore =
        rule_has_key(&contest->rule) && scores_comparable(request, contest->challenger.model, live);
    if (can_rescore && contest_has_same_rule(contest, incumbent))
        return COMPARED_SAME_ROWS;
    if (!isnan(score_of(incumbent->live.scores, contest->metric)))
        return COMPARED_STORED_SCORES;
    if (can_rescore)
        return COMPARED_SEEN_ROWS;
    if (!isnan(score_of(scores_in_training(live), contest->metric)))
        return COMPARED_TRAINING_LOSS;
    return COMPARED_NOT;
}

static void measure(const Request *request, Contest *contest, const Incumbent *incumbent)
{
    const Comparison comparison = contest->comparison;
    const bool rescored = contest_rescores(contest);
    Contestant live = incumbent->live;

    if (rule_has_key(&contest->rule))
        scores_measure(request, &contest->rule, &contest->challenger, rescored ? &live : NULL);
    else
        contest->challenger.scores = scores_in_validation(contest->challenger.model);

    if (comparison == COMPARED_TRAINING_LOSS)
        contest->live_scores = scores_in_training(live.model);
    else if (comparison != COMPARED_NOT)
        contest->live_scores = live.scores;
}

Contest *contest_run(Request *request, const Incumbent *incumbent)
{
    Contest *contest = palloc0(sizeof(Contest));
    instr_time began;

    INSTR_TIME_SET_CURRENT(began);
    contest->rule = prepare(request, incumbent);
    if (rule_has_key(&contest->rule))
        contest->stored_rule = rule_to_jsonb(&contest->rule, request->source);

    /* The live model was trained on the rows before its own boundary. */
    rule_find_boundary(&contest->rule, request,
                       contest_has_same_rule(contest, incumbent) ? incumbent->boundary : NAN);

    Options *options = rule_training_options(&contest->rule, request);
    const int32 metric = options->parameters.metric;
    contest->challenger = contestant_of(PointerGetDatum(run_training(options, NULL, began)));
    contest->metric = metric != UNSET
                          ? (Metric)metric
                          : objective_table[contest->challenger.model->objective].metric;
    contest->comparison = choose_comparison(request, contest, incumbent);
    measure(request, contest, incumbent);
    verdict_decide(contest, incumbent, request->tolerance);
    return contest;
}
