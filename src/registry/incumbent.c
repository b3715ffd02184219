#include "postgres.h"

#include <math.h>

#include "executor/executor.h"

#include "registry/incumbent.h"
#include "registry/store.h"
#include "registry/survey_store.h"

static NullableDatum field(Datum row, const char *name)
{
    NullableDatum result;

    result.value = GetAttributeByName(DatumGetHeapTupleHeader(row), name, &result.isnull);
    return result;
}

static Jsonb *jsonb_field(Datum row, const char *name)
{
    const NullableDatum json = field(row, name);

    return json.isnull ? NULL : DatumGetJsonbP(json.value);
}

static void read_live_version(Incumbent *incumbent, Datum row)
{
    Jsonb *scores = jsonb_field(row, "scores");
    const NullableDatum boundary = field(row, "boundary");
    const JsonbValue *survey =
        scores != NULL
            ? getKeyJsonValueFromContainer(&scores->root, SURVEY_KEY, strlen(SURVEY_KEY), NULL)
            : NULL;

    incumbent->version = DatumGetInt32(field(row, "version").value);
    incumbent->rule = jsonb_field(row, "hold_out");
    if (!boundary.isnull)
        incumbent->boundary = DatumGetFloat8(boundary.value);
    incumbent->live = scored_model_of(field(row, "model").value);
    if (scores != NULL)
        incumbent->live->scores = scores;
    incumbent->survey =
        survey != NULL ? survey_from_json(survey) : survey_of_model(incumbent->live);
    incumbent->references[REFERENCE_DEPLOYED] = (Reference){incumbent->survey, incumbent->live};
}

static Reference read_reference(Datum row, const char *survey_field, const char *model_field)
{
    Jsonb *survey = jsonb_field(row, survey_field);
    const NullableDatum model = field(row, model_field);

    return (Reference){survey != NULL ? survey_from_json(value_of_jsonb(survey)) : NULL,
                       model.isnull ? NULL : scored_model_of(model.value)};
}

static void read_history(Incumbent *incumbent, Datum row)
{
    const NullableDatum witness = field(row, "witness");

    incumbent->unpromoted_runs = DatumGetInt32(field(row, "unpromoted_runs").value);
    incumbent->references[REFERENCE_LAST] = read_reference(row, "survey", "model");
    incumbent->references[REFERENCE_FORMER] = read_reference(row, "former_survey", "former_model");
    if (!witness.isnull && DatumGetInt32(witness.value) == incumbent->version)
        incumbent->references[REFERENCE_DEPLOYED].survey = NULL;
}

Incumbent incumbent_read(const char *name)
{
    const Datum row = store_call("incumbent", name, 0, NULL).value;
    Incumbent incumbent = {.stored_rule = jsonb_field(row, "stored_rule"), .boundary = NAN};

    if (!field(row, "version").isnull)
        read_live_version(&incumbent, row);

    /* At extension version 1.0, the live version's own survey is all that there is. */
    if (store_has("history", 0))
        read_history(&incumbent, store_call("history", name, 0, NULL).value);
    return incumbent;
}

bool incumbent_has_rule(const Incumbent *incumbent, const Rule *rule, const Source *source)
{
    return incumbent->rule != NULL && rule_has_key(rule) &&
           compareJsonbContainers(&rule_to_jsonb(rule, source)->root, &incumbent->rule->root) == 0;
}
