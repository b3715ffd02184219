#include "postgres.h"

#include <math.h>

#include "commands/async.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "registry/meaning.h"
#include "registry/run_log.h"
#include "registry/store.h"
#include "registry/survey_store.h"
#include "registry/verdict.h"

#define RUNS_CHANNEL "bonsai_runs"

/* Runs in a row without a promotion. On rows that hardly change, half lose by chance. */
#define RUNS_BEFORE_WARNING 3
#define CLOSE_RUNS_BEFORE_WARNING 30

static const char *const reference_names[] = {
    [REFERENCE_LAST] = "last", [REFERENCE_DEPLOYED] = "deployed", [REFERENCE_FORMER] = "former"};

/* The survey lies among the scores, where a registry of any release keeps it with the version. */
static Jsonb *scores_with_survey(const Trial *trial)
{
    Jsonb *scores = trial->comparison.challenger->scores;
    JsonbBuilder builder = {0};

    builder_open_object(&builder, NULL);
    survey_add_json(&builder, SURVEY_KEY, trial->survey);

    Jsonb *survey = builder_finish(&builder);
    if (scores == NULL)
        return survey;
    return DatumGetJsonbP(
        DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(scores), JsonbPGetDatum(survey)));
}

static void report_trial(JsonbBuilder *report, const Trial *trial)
{
    const Comparison *comparison = &trial->comparison;
    const ScoredModel *challenger = comparison->challenger;
    const ScoredModel *live = comparison->incumbent->live;

    builder_add_text(report, "comparison", verdict_basis_name(comparison->basis));
    builder_add_text(report, "metric", metric_table[comparison->metric].name);
    builder_add_number(report, "score", comparison->score);
    builder_add_number(report, "baseline", score_of(challenger->baselines, comparison->metric));
    builder_add_number(report, "live_score", comparison->live_score);
    builder_add_number(report, "rows", score_named(challenger->scores, "rows"));
    builder_add_jsonb(report, "scores", scores_with_survey(trial));
    if (rule_has_key(&comparison->rule))
        builder_add_jsonb(report, "hold_out",
                          rule_to_jsonb(&comparison->rule, comparison->request->source));

    /* The survey becomes the reference, if the version that is now live can be its witness. */
    if (trial->promoted || (trial->fault == NULL && comparison->basis != COMPARED_NOT &&
                            meaning_change(live->model, challenger->model) == NULL))
        builder_add_text(report, "sound_by", reference_names[trial->passed_under]);
}

static Jsonb *report_of(const Attempt *attempt)
{
    const Request *request = attempt->request;
    const char *source = request_source_name(request);
    JsonbBuilder report = {0};

    builder_open_object(&report, NULL);
    builder_add_text(&report, "outcome", attempt->outcome);
    builder_add_text(&report, "reason", utf8_string_from_server(attempt->reason));
    builder_add_text(&report, "source", source != NULL ? utf8_string_from_server(source) : NULL);
    builder_add_text(&report, "scheduled", request->scheduled ? "true" : "false");
    builder_add_number(&report, "keep_versions", request->keep_versions);
    if (attempt->incumbent.version > 0)
        builder_add_number(&report, "live_version", attempt->incumbent.version);
    if (attempt->trial != NULL)
        report_trial(&report, attempt->trial);
    return builder_finish(&report);
}

static void warn_if_stale(const Attempt *attempt)
{
    const Trial *trial = attempt->trial;
    const int runs = attempt->incumbent.unpromoted_runs + 1;

    if (trial == NULL || trial->promoted)
        return;

    const bool by_chance = trial->fault == NULL && trial->comparison.repeats_live &&
                           comparison_is_close(&trial->comparison);
    if (runs >= (by_chance ? CLOSE_RUNS_BEFORE_WARNING : RUNS_BEFORE_WARNING))
        ereport(WARNING,
                (errcode(ERRCODE_WARNING),
                 errmsg("model \"%s\" has had no challenger promoted in %d runs",
                        attempt->request->name, runs),
                 errdetail("This one was rejected: %s.", attempt->reason),
                 errhint("Version %d is still live. Repair the source or the options, or make a "
                         "challenger live with bonsai_deploy.",
                         attempt->incumbent.version)));
}

Datum run_log_record(const Attempt *attempt)
{
    const Trial *trial = attempt->trial;
    const double boundary = trial != NULL ? trial->boundary : NAN;
    const NullableDatum arguments[] = {
        {JsonbPGetDatum(report_of(attempt)), false},
        {TimestampTzGetDatum(attempt->started), false},
        {trial != NULL ? trial->model : (Datum)0, trial == NULL},
        {Float8GetDatum(boundary), isnan(boundary)},
    };
    const Datum run =
        store_call("record_run", attempt->request->name, lengthof(arguments), arguments).value;
    bool is_null;
    const Datum id = GetAttributeByName(DatumGetHeapTupleHeader(run), "id", &is_null);

    /* Any role can listen, so nothing more is told. bonsai_runs shows each role what it may see. */
    Async_Notify(RUNS_CHANNEL, psprintf(INT64_FORMAT, DatumGetInt64(id)));
    warn_if_stale(attempt);
    return run;
}
