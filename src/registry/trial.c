#include "postgres.h"

#include <math.h>

#include "utils/snapmgr.h"

#include "registry/challenger.h"
#include "registry/guards.h"
#include "registry/live_columns.h"
#include "registry/survey_store.h"
#include "registry/trial.h"
#include "scan/snapshot.h"

static Survey *take_survey(const Comparison *comparison, const Reference *reference)
{
    const Survey *live = comparison->incumbent->survey;
    Survey *survey = survey_of_model(comparison->challenger);

    survey_take(survey, comparison->request, &comparison->rule, comparison->challenger, reference);
    survey->age = 1;
    survey->names_features = request_options(comparison->request, "features")->features != NIL ||
                             (live != NULL && live->names_features == 1);
    return survey;
}

/* If no reference passes the source, the first one's fault and survey are kept. */
static void consult_guards(Trial *trial)
{
    const Comparison *comparison = &trial->comparison;
    const Reference *references = comparison->incumbent->references;

    for (ReferenceKind kind = 0; kind < REFERENCE_COUNT; kind++) {
        const Reference *reference = &references[kind];

        if (reference->survey == NULL)
            continue;

        Survey *survey = take_survey(comparison, reference);
        const char *fault =
            guards_find_fault(survey, reference->survey, comparison->request->tolerance);
        if (fault == NULL || trial->survey == NULL) {
            trial->survey = survey;
            trial->fault = fault;
        }
        if (fault == NULL) {
            if (kind != REFERENCE_DEPLOYED || references[REFERENCE_LAST].survey == NULL)
                survey->age += fmax(reference->survey->age, 0);
            trial->passed_under = kind;
            return;
        }
    }
    if (trial->survey == NULL)
        trial->survey = take_survey(comparison, NULL);
}

Trial *trial_run(Request *request, const Incumbent *incumbent)
{
    Trial *trial = palloc0(sizeof(Trial));
    Comparison *comparison = &trial->comparison;
    Rule *rule = &comparison->rule;

    *comparison = (Comparison){
        .request = request, .incumbent = incumbent, .rule = challenger_prepare(request, incumbent)};

    /* The statement's own snapshot may be from before a long wait for another run. */
    snapshot_push_fresh(request->source);
    trial->column_changes = live_columns_report(request, incumbent, rule);
    comparison->challenger = challenger_train(request, incumbent, rule);
    comparison_measure(comparison);
    consult_guards(trial);
    if (incumbent->live != NULL && trial->fault == NULL)
        comparison_appeal(comparison, trial->survey);

    trial->promoted =
        incumbent->live == NULL || (trial->fault == NULL && !comparison->challenger_loses);
    trial->model = comparison->challenger->bytes;
    trial->boundary = rule->boundary;
    if (trial->promoted && rule->form == HOLD_OUT_LATEST) {
        trial->model = challenger_refit(request, incumbent, rule);
        trial->boundary = nextafter(rule->greatest, INFINITY);
    }
    PopActiveSnapshot();
    return trial;
}
