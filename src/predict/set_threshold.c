/* bonsai_set_threshold. */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/json_value.h"
#include "common/utf8.h"
#include "predict/revised_model.h"

PG_FUNCTION_INFO_V1(bonsai_set_threshold);

/* It is recorded as an option too, in place of any rule, so that retraining keeps it. */
static const char *options_with_threshold(const char *given, double threshold)
{
    const char *added = psprintf("{\"threshold\": %s}", canonical_number(threshold));
    Jsonb *options = DatumGetJsonbP(DirectFunctionCall2(
        jsonb_concat, DirectFunctionCall1(jsonb_in, CStringGetDatum(utf8_string_to_server(given))),
        DirectFunctionCall1(jsonb_in, CStringGetDatum(added))));

    return utf8_string_from_server(JsonbToCString(NULL, &options->root, -1));
}

static void set_threshold(Model *model, const void *threshold)
{
    if (model->objective != OBJECTIVE_BINARY)
        ereport(
            ERROR,
            (errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("thresholds are for models of two classes"),
             errdetail("This model's objective is %s.", objective_table[model->objective].name)));
    model->has_threshold = true;
    model->threshold = *(const double *)threshold;
    if (model->given_options != NULL)
        model->given_options = options_with_threshold(model->given_options, model->threshold);
}

Datum bonsai_set_threshold(PG_FUNCTION_ARGS)
{
    const double threshold = PG_GETARG_FLOAT8(1);

    if (!(threshold >= 0 && threshold <= 1))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("threshold must be a probability from 0 to 1, not %g", threshold)));
    PG_RETURN_BYTEA_P(
        revised_model(fcinfo, canonical_number(threshold), set_threshold, &threshold));
}
