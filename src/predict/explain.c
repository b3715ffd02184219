/* bonsai_explain. */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "common/result_set.h"
#include "model/shap.h"
#include "predict/explain.h"
#include "predict/predictor.h"

PG_FUNCTION_INFO_V1(bonsai_explain);

static void destroy_explainer(void *explainer)
{
    explainer_destroy(explainer);
}

Explainer *explainer_in_context(const Model *model, size_t *malloced)
{
    Explainer *explainer = explainer_create(model);

    if (explainer == NULL)
        report_model_status(MODEL_NO_MEMORY);
    destroy_with_context(destroy_explainer, explainer);
    *malloced += explainer_memory(explainer);
    return explainer;
}

static void *build_explainer(const Model *model, size_t *malloced)
{
    return explainer_in_context(model, malloced);
}

double *explain_fields(CachedModel *cached, const FieldValue *fields)
{
    const Model *model = cached_model(cached);
    double *contributions =
        palloc(sizeof(double) * model->output_count * (model->column_count + 1));

    explainer_explain(cached_model_attachment(cached, ATTACHMENT_EXPLAINER, build_explainer),
                      fields, contributions, check_for_interrupts);
    return contributions;
}

const char *class_of_output(const Model *model, int32 output)
{
    if (model->class_count == 0)
        return NULL;
    return model->classes[model->objective == OBJECTIVE_BINARY ? 1 : output];
}

/* `value` is in the server's encoding, unlike the names. */
static void add_line(ResultSet *result, const char *class_name, const char *feature,
                     const char *value, double contribution)
{
    result_add_text(result, class_name);
    result_add_text(result, feature);
    result_add(result, value != NULL ? CStringGetTextDatum(value) : 0, value == NULL);
    result_add_double(result, contribution);
}

/* Lets the bias take up the rounding of float_sums, so that the lines sum to the raw score. */
static void absorb_rounding(CachedModel *cached, const Row *row, double *contributions)
{
    const Model *model = cached_model(cached);
    const double *scores = predictor_raw_scores(cached, row);

    for (int32 output = 0; output < model->output_count; output++) {
        double rest = scores[output] - row->offset;

        for (int32 i = 0; i < model->column_count; i++)
            rest -= *contributions++;
        *contributions++ = rest;
    }
}

double *explain_row(CachedModel *cached, const Row *row)
{
    double *contributions = explain_fields(cached, row->fields);

    if (cached_model(cached)->float_sums)
        absorb_rounding(cached, row, contributions);
    return contributions;
}

Datum bonsai_explain(PG_FUNCTION_ARGS)
{
    RowForm form;
    CachedModel *cached = scoring_arguments(fcinfo, &form);
    const Model *model = cached_model(cached);
    RowReader *reader = predictor_reader(cached);
    const Row row = *row_read(reader, form, PG_GETARG_DATUM(1));
    ResultSet result;

    result_begin(&result, fcinfo);
    if (isnan(row.offset))
        return (Datum)0;

    const double *contribution = explain_row(cached, &row);
    char **texts = row_column_texts(reader, form, PG_GETARG_DATUM(1));
    for (int32 output = 0; output < model->output_count; output++) {
        const char *class_name = class_of_output(model, output);

        for (int32 i = 0; i < model->column_count; i++)
            add_line(&result, class_name, model->columns[i].name, texts[i], *contribution++);
        if (model->offset != NULL)
            add_line(&result, class_name, model->offset, texts[model->column_count], row.offset);
        add_line(&result, class_name, NULL, NULL, *contribution++);
    }
    return (Datum)0;
}
