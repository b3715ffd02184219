/* bonsai_predict and its relatives. Each serves every form of row. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "common/jsonb_builder.h"
#include "common/utf8.h"
#include "model/predict.h"
#include "predict/lookahead.h"
#include "predict/predictor.h"

PG_FUNCTION_INFO_V1(bonsai_predict);
PG_FUNCTION_INFO_V1(bonsai_predict_class);
PG_FUNCTION_INFO_V1(bonsai_predict_proba);
PG_FUNCTION_INFO_V1(bonsai_predict_raw);

/* NULL if the row's offset is missing. */
static double *score_arguments(FunctionCallInfo fcinfo, const Model **model)
{
    RowForm form;
    CachedModel *cached = scoring_arguments(fcinfo, &form);
    const ScoringTask task = {.cached = cached, .reader = predictor_reader(cached), .form = form};
    double *scores;

    *model = cached_model(cached);
    if (lookahead_find(&task, PG_GETARG_DATUM(1), &scores) != NULL)
        return scores;
    return predictor_raw_scores(cached, row_read(task.reader, form, PG_GETARG_DATUM(1)));
}

static void require_classes(const Model *model)
{
    if (model->class_count == 0)
        ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("model has no classes"),
                        errdetail("Its objective is %s.", objective_table[model->objective].name),
                        errhint("Use bonsai_predict, or train with the objective binary or "
                                "multiclass.")));
}

Datum bonsai_predict(PG_FUNCTION_ARGS)
{
    const Model *model;
    double *scores = score_arguments(fcinfo, &model);

    if (model->objective == OBJECTIVE_MULTICLASS && model->class_values == NULL)
        ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
                        errmsg("classes of this model are not numbers; use bonsai_predict_class"),
                        errhint("bonsai_predict_class gives the likeliest class, and "
                                "bonsai_predict_proba the probability of each.")));
    if (scores == NULL)
        PG_RETURN_NULL();
    if (model->objective == OBJECTIVE_MULTICLASS)
        PG_RETURN_FLOAT8(model->class_values[model_likeliest_class(model, scores)]);
    model_apply_link(model, scores);
    PG_RETURN_FLOAT8(scores[0]);
}

Datum bonsai_predict_class(PG_FUNCTION_ARGS)
{
    const Model *model;
    const double *scores = score_arguments(fcinfo, &model);

    require_classes(model);
    if (scores == NULL)
        PG_RETURN_NULL();
    return CStringGetTextDatum(
        utf8_string_to_server(model->classes[model_likeliest_class(model, scores)]));
}

Datum bonsai_predict_proba(PG_FUNCTION_ARGS)
{
    const Model *model;
    double *scores = score_arguments(fcinfo, &model);
    JsonbBuilder builder = {0};

    require_classes(model);
    if (scores == NULL)
        PG_RETURN_NULL();
    model_apply_link(model, scores);
    builder_open_object(&builder, NULL);
    if (model->objective == OBJECTIVE_BINARY) {
        builder_add_number(&builder, model->classes[0], 1 - scores[0]);
        builder_add_number(&builder, model->classes[1], scores[0]);
    } else {
        for (int32 i = 0; i < model->class_count; i++)
            builder_add_number(&builder, model->classes[i], scores[i]);
    }
    PG_RETURN_JSONB_P(builder_finish(&builder));
}

Datum bonsai_predict_raw(PG_FUNCTION_ARGS)
{
    const Model *model;
    const double *scores = score_arguments(fcinfo, &model);

    if (scores == NULL)
        PG_RETURN_NULL();

    Datum *elements = palloc(model->output_count * sizeof *elements);
    for (int32 i = 0; i < model->output_count; i++)
        elements[i] = Float8GetDatum(scores[i]);
    PG_RETURN_ARRAYTYPE_P(construct_array(elements, model->output_count, FLOAT8OID, sizeof(double),
                                          FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}
