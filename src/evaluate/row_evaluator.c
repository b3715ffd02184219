#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/utf8.h"
#include "evaluate/ranking.h"
#include "evaluate/row_evaluator.h"
#include "model/predict.h"

#define MOST_CLASSES_IN_ERROR 10

RowRequest row_evaluator_request(const Model *model)
{
    const bool ranks = model->objective == OBJECTIVE_LAMBDARANK;

    if (model->label == NULL || (ranks && model->group == NULL))
        ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                        errmsg("model does not know the name of its %s column",
                               model->label == NULL ? "label" : "group"),
                        errdetail("The files of other libraries do not record it."),
                        errhint("Name it, as in bonsai_with_label(model, %s).",
                                ranks ? "'relevance', \"group\" => 'query_id'" : "'churned'")));
    return (RowRequest){.label = model->label,
                        .weight = model->weight,
                        .group = model->group,
                        .event = model->event};
}

RowEvaluator row_evaluator_create(const Model *model, RowRequest request)
{
    return (RowEvaluator){row_reader_create(model, request), eval_spec_of_model(model)};
}

static void report_unknown_class(const Model *model, char **texts)
{
    StringInfoData classes;

    initStringInfo(&classes);
    for (int32 i = 0; i < Min(model->class_count, MOST_CLASSES_IN_ERROR); i++)
        appendStringInfo(&classes, "%s\"%s\"", i > 0 ? ", " : "",
                         utf8_string_to_server(model->classes[i]));
    if (model->class_count > MOST_CLASSES_IN_ERROR)
        appendStringInfo(&classes, " and %d more", model->class_count - MOST_CLASSES_IN_ERROR);
    ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
                    errmsg("label column \"%s\" has the value \"%s\", which is not a class of the "
                           "model",
                           utf8_string_to_server(model->label),
                           texts[model->column_count + (model->offset != NULL)]),
                    errdetail("Its classes are %s.", classes.data),
                    errhint("Leave such rows out, or train a model that knows the class.")));
}

static void require(bool holds, const char *role, const char *column, const char *need)
{
    if (!holds)
        ereport(ERROR,
                (errcode(ERRCODE_DATA_EXCEPTION),
                 errmsg("%s column \"%s\" must hold %s", role, utf8_string_to_server(column), need),
                 errhint("Correct the rows where it does not, or leave them out.")));
}

const Row *read_labelled_row(const RowEvaluator *evaluator, const Model *model, RowForm form,
                             Datum value)
{
    const Row *row = row_read(evaluator->reader, form, value);

    if (isnan(row->label))
        return row;
    if (model->class_count > 0 && row->label == UNKNOWN_CLASS)
        report_unknown_class(model, row_column_texts(evaluator->reader, form, value));
    require(!isinf(row->label), "label", model->label, "finite numbers");
    require(!isinf(row->offset), "offset", model->offset, "finite numbers");
    require(isfinite(row->weight) && row->weight >= 0, "weight", model->weight,
            "finite numbers of zero or more, and no NULL");
    if (model->objective == OBJECTIVE_LAMBDARANK)
        require(row->label >= 0 && row->label <= MAX_RELEVANCE && row->label == floor(row->label),
                "label", model->label, "whole numbers from 0 to 31");
    if (model->objective == OBJECTIVE_SURVIVAL) {
        require(row->label >= 0, "label", model->label, "times of zero or more");
        require(row->event == 0 || row->event == 1, "event", model->event,
                "true or false, and no NULL");
    }
    return row;
}

Answer evaluate_row(const RowEvaluator *evaluator, CachedModel *cached, RowForm form, Datum value)
{
    const Model *model = cached_model(cached);
    const Row *row = read_labelled_row(evaluator, model, form, value);

    return (Answer){model, row, row_is_judged(row) ? predictor_raw_scores(cached, row) : NULL};
}

double answer_prediction(Answer answer)
{
    double prediction = answer.scores[0];

    model_apply_link(answer.model, &prediction);
    return prediction;
}

CurvePoint answer_point(Answer answer)
{
    const Row *row = answer.row;

    return (CurvePoint){answer_prediction(answer), row->weight * row->label,
                        row->weight * (1 - row->label)};
}

void answer_predictions(Answer answer, double *predictions)
{
    memcpy(predictions, answer.scores, answer.model->output_count * sizeof(double));
    model_apply_link(answer.model, predictions);
}
