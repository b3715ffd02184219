/* bonsai_predict and its relatives. Each serves every form of row. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "common/jsonb_builder.h"
#include "common/utf8.h"
#include "model/interval.h"
#include "model/predict.h"
#include "model/survival.h"
#include "predict/lookahead.h"
#include "predict/predictor.h"

PG_FUNCTION_INFO_V1(bonsai_predict);
PG_FUNCTION_INFO_V1(bonsai_predict_class);
PG_FUNCTION_INFO_V1(bonsai_predict_interval);
PG_FUNCTION_INFO_V1(bonsai_predict_proba);
PG_FUNCTION_INFO_V1(bonsai_predict_raw);
PG_FUNCTION_INFO_V1(bonsai_predict_survival);

/* A row, which may lack its fields, and its raw scores: NULL if its offset is missing. */
typedef struct Scored {
    const Model *model;
    const Row *row;
    double *scores;
} Scored;

static Scored score_arguments(FunctionCallInfo fcinfo, bool needs_spread)
{
    RowForm form;
    CachedModel *cached = scoring_arguments(fcinfo, &form);
    const ScoringTask task = {.cached = cached, .reader = predictor_reader(cached), .form = form};
    Scored scored = {.model = cached_model(cached)};

    if (!needs_spread || scored.model->intervals.tree_count == 0)
        scored.row = lookahead_find(&task, PG_GETARG_DATUM(1), &scored.scores);
    if (scored.row == NULL) {
        scored.row = row_read(task.reader, form, PG_GETARG_DATUM(1));
        scored.scores = predictor_raw_scores(cached, scored.row);
    }
    return scored;
}

static double *raw_scores(FunctionCallInfo fcinfo, const Model **model)
{
    const Scored scored = score_arguments(fcinfo, false);

    *model = scored.model;
    return scored.scores;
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
    double *scores = raw_scores(fcinfo, &model);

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
    const double *scores = raw_scores(fcinfo, &model);

    require_classes(model);
    if (scores == NULL)
        PG_RETURN_NULL();
    return CStringGetTextDatum(
        utf8_string_to_server(model->classes[model_predicted_class(model, scores)]));
}

Datum bonsai_predict_proba(PG_FUNCTION_ARGS)
{
    const Model *model;
    double *scores = raw_scores(fcinfo, &model);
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
    const double *scores = raw_scores(fcinfo, &model);

    if (scores == NULL)
        PG_RETURN_NULL();

    Datum *elements = palloc(model->output_count * sizeof *elements);
    for (int32 i = 0; i < model->output_count; i++)
        elements[i] = Float8GetDatum(scores[i]);
    PG_RETURN_ARRAYTYPE_P(construct_array(elements, model->output_count, FLOAT8OID, sizeof(double),
                                          FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

static void require_intervals(const Model *model)
{
    if (!objective_predicts_numbers(model->objective))
        ereport(ERROR,
                (errcode(ERRCODE_WRONG_OBJECT_TYPE),
                 errmsg("intervals are for models that predict a number"),
                 errdetail("This model's objective is %s.", objective_table[model->objective].name),
                 model->objective == OBJECTIVE_SURVIVAL
                     ? errhint("bonsai_predict_survival gives the chance of lasting to any time.")
                     : 0));
    if (model->intervals.bin_count == 0)
        ereport(
            ERROR,
            (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
             errmsg("model has no held-out errors to make an interval from"),
             errdetail("It was imported, made by release 1.0, or trained with no rows held out."),
             errhint("Train it again with {\"intervals\": true}.")));
}

Datum bonsai_predict_interval(PG_FUNCTION_ARGS)
{
    const double coverage = PG_GETARG_FLOAT8(2);
    double bounds[2];

    if (!(coverage > 0 && coverage < 1))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("coverage must be above 0 and below 1, not %g", coverage),
                        errhint("For 95%%, give 0.95.")));

    const Scored scored = score_arguments(fcinfo, true);
    const Model *model = scored.model;
    require_intervals(model);
    if (scored.scores == NULL)
        PG_RETURN_NULL();

    const IntervalRow row = {.score = scored.scores[0] -
                                      (model->offset_is_exposure ? scored.row->offset : 0),
                             .exposure = scored.row->exposure,
                             .spread = spread_of_fields(model, scored.row->fields)};
    model_interval(model, row, coverage, bounds);

    Datum values[] = {Float8GetDatum(bounds[0]), Float8GetDatum(bounds[1])};
    bool nulls[] = {false, false};
    return HeapTupleGetDatum(heap_form_tuple(scoring_result_type(fcinfo), values, nulls));
}

Datum bonsai_predict_survival(PG_FUNCTION_ARGS)
{
    const double time = PG_GETARG_FLOAT8(2);
    const Model *model;
    const double *scores = raw_scores(fcinfo, &model);

    if (model->objective != OBJECTIVE_SURVIVAL)
        ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("model is not one of survival"),
                        errdetail("Its objective is %s.", objective_table[model->objective].name),
                        errhint("Train with option \"event\".")));
    if (!(time >= 0))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("time must be zero or more, not %g", time)));
    if (scores == NULL)
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(survival_at(&model->hazard, scores[0], time));
}
