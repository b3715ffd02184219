/* bonsai_describe. */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "common/jsonb_builder.h"
#include "common/utf8.h"
#include "predict/model_cache.h"
#include "predict/parts.h"

PG_FUNCTION_INFO_V1(bonsai_describe);

static Datum parse_options(const char *options)
{
    const char *text = options != NULL ? utf8_string_to_server(options) : "{}";

    return DirectFunctionCall1(jsonb_in, CStringGetDatum(text));
}

static void add_classes(JsonbBuilder *builder, const Model *model)
{
    builder_add_text(builder, "positive_class",
                     model->objective == OBJECTIVE_BINARY ? model->classes[1] : NULL);
    builder_add_number(builder, "threshold",
                       model->objective != OBJECTIVE_BINARY ? NAN
                       : model->has_threshold               ? model->threshold
                                                            : 0.5);
    if (model->class_count == 0) {
        builder_add_text(builder, "classes", NULL);
        return;
    }
    builder_open_array(builder, "classes");
    for (int32 i = 0; i < model->class_count; i++)
        builder_add_text(builder, NULL, model->classes[i]);
    builder_close_array(builder);
}

static const char *kind_name(const ModelColumn *column)
{
    static const char *const kinds[COLUMN_KIND_COUNT] = {[COLUMN_NUMBER] = "number",
                                                         [COLUMN_CATEGORY] = "category",
                                                         [COLUMN_DATE] = "date",
                                                         [COLUMN_TIMESTAMP] = "timestamp",
                                                         [COLUMN_TIMESTAMPTZ] = "timestamptz",
                                                         [COLUMN_ARRAY] = "array",
                                                         [COLUMN_SUMMARY] = "numbers",
                                                         [COLUMN_SET] = "set",
                                                         [COLUMN_WORDS] = "words"};
    static const char *const documents[DOCUMENT_KIND_COUNT] = {
        [DOCUMENT_TEXT] = "words",    [DOCUMENT_JSON] = "json",          [DOCUMENT_LIST] = "set",
        [DOCUMENT_LEXEMES] = "words", [DOCUMENT_RANGE] = "range",        [DOCUMENT_POINT] = "point",
        [DOCUMENT_VECTOR] = "array",  [DOCUMENT_SPARSE_VECTOR] = "array"};

    return column->kind == COLUMN_PARTS ? documents[column->document] : kinds[column->kind];
}

static void add_parts(JsonbBuilder *builder, const Model *model)
{
    builder_open_array(builder, "parts");
    for (int32 i = 0; i < model->column_count; i++) {
        for (int32 j = 0; j < model->columns[i].part_count; j++) {
            const ModelColumn *part = &model->columns[i].parts[j];

            builder_open_object(builder, NULL);
            builder_add_text(builder, "feature", model->columns[i].name);
            builder_add_text(builder, "part", part->name);
            builder_add_text(builder, "kind", part->path != NULL ? kind_name(part) : "rare paths");
            builder_close_object(builder);
        }
    }
    builder_close_array(builder);
}

static void add_features(JsonbBuilder *builder, const Model *model)
{
    builder_open_array(builder, "features");
    for (int32 i = 0; i < model->column_count; i++)
        builder_add_text(builder, NULL, model->columns[i].name);
    builder_close_array(builder);

    builder_open_array(builder, "feature_kinds");
    for (int32 i = 0; i < model->column_count; i++)
        builder_add_text(builder, NULL, kind_name(&model->columns[i]));
    builder_close_array(builder);
    if (unfolded_model(model) != model)
        add_parts(builder, model);

    builder_open_array(builder, "optional_features");
    for (int32 i = 0; i < model->column_count; i++)
        if (model->columns[i].is_optional)
            builder_add_text(builder, NULL, model->columns[i].name);
    builder_close_array(builder);
}

/* As option "split" is written. Release 1.0 did not record it. */
static void add_split(JsonbBuilder *builder, const Diagnosis *diagnosis)
{
    if (diagnosis->split_by == NULL && diagnosis->split_latest == NULL) {
        builder_add_text(builder, "split", diagnosis->has_baseline ? "random" : NULL);
        return;
    }
    builder_open_object(builder, "split");
    if (diagnosis->split_by != NULL)
        builder_add_text(builder, "by", diagnosis->split_by);
    if (diagnosis->split_latest != NULL)
        builder_add_text(builder, "latest", diagnosis->split_latest);
    builder_close_object(builder);
}

static void add_validation(JsonbBuilder *builder, const Model *model)
{
    const Validation *validation = &model->validation;
    const Metric metric =
        validation->method != NULL ? validation->metric : objective_usual_metric(model->objective);

    builder_add_text(builder, "metric", metric_table[metric].name);
    if (validation->method == NULL) {
        builder_add_text(builder, "validation", NULL);
        return;
    }
    builder_open_object(builder, "validation");
    builder_add_text(builder, "method", validation->method);
    builder_add_text(builder, "metric", metric_table[metric].name);
    if (metric == METRIC_NDCG)
        builder_add_number(builder, "ndcg_at", validation->ndcg_at);
    builder_add_number(builder, "rows", (double)validation->rows);
    builder_add_number(builder, "score", validation->score);
    builder_add_number(builder, "baseline",
                       model->diagnosis.has_baseline ? model->diagnosis.baseline : NAN);
    add_split(builder, &model->diagnosis);
    builder_close_object(builder);
}

static void add_findings(JsonbBuilder *builder, const Diagnosis *diagnosis)
{
    builder_open_array(builder, "findings");
    for (int32 i = 0; i < diagnosis->finding_count; i++) {
        const Finding *finding = &diagnosis->findings[i];

        builder_open_object(builder, NULL);
        builder_add_text(builder, "kind", finding->kind);
        builder_add_text(builder, "column", finding->column);
        builder_add_text(builder, "message", finding->message);
        builder_add_text(builder, "remedy", finding->remedy);
        builder_close_object(builder);
    }
    builder_close_array(builder);
}

/* With GOSS, release 1.0 recorded a subsample that it never used, and that training refuses. */
static Datum options_used(const Model *model)
{
    const Datum options = DirectFunctionCall2(jsonb_concat, parse_options(model->chosen_options),
                                              parse_options(model->given_options));

    if (!DatumGetBool(DirectFunctionCall2(jsonb_contains, options,
                                          parse_options("{\"sampling\": \"goss\"}"))))
        return options;
    return DirectFunctionCall2(jsonb_concat, options, parse_options("{\"subsample\": 1}"));
}

Datum bonsai_describe(PG_FUNCTION_ARGS)
{
    const Model *model = cached_model(model_cache_get_outline(PG_GETARG_DATUM(0)));
    const Datum options = options_used(model);
    JsonbBuilder builder = {0};

    builder_open_object(&builder, NULL);
    builder_add_number(&builder, "format", model->stored_format);
    builder_add_text(&builder, "objective", objective_table[model->objective].name);
    builder_add_text(&builder, "label", model->label);
    builder_add_text(&builder, "weight", model->weight);
    builder_add_text(&builder, "offset", model->offset_is_exposure ? NULL : model->offset);
    builder_add_text(&builder, "exposure", model->offset_is_exposure ? model->offset : NULL);
    builder_add_text(&builder, "event", model->event);
    builder_add_text(&builder, "group", model->group);
    builder_add_text(&builder, "timezone", model->timezone != NULL ? model->timezone : "UTC");
    builder_add_number(&builder, "rows", (double)model->rows);
    builder_add_number(&builder, "trees", model_ordinary_tree_count(model));
    builder_add_jsonb(&builder, "options", DatumGetJsonbP(options));
    add_classes(&builder, model);
    add_features(&builder, model);
    add_validation(&builder, model);
    add_findings(&builder, &model->diagnosis);
    PG_RETURN_JSONB_P(builder_finish(&builder));
}
