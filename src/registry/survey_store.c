/* A survey is stored as JSON by name, so that a later release can add or leave out a figure. */
#include "postgres.h"

#include <math.h>

#include "common/utf8.h"
#include "model/predict.h"
#include "predict/parts.h"
#include "registry/survey_store.h"

/* A profile's bins give only a rough mean of logarithms. */
#define PROFILE_MAGNITUDE_ERROR 0.2

typedef struct Figure {
    const char *name;
    size_t offset;
} Figure;

/* clang-format off */
#define OF_COLUMN(member) {#member, offsetof(ColumnSummary, member)}
#define OF_SURVEY(member) {#member, offsetof(Survey, member)}

static const Figure column_figures[] = {
    OF_COLUMN(kind), OF_COLUMN(null_rate), OF_COLUMN(varies), OF_COLUMN(integers),
    OF_COLUMN(mean), OF_COLUMN(deviation), OF_COLUMN(magnitude), OF_COLUMN(magnitude_error),
    OF_COLUMN(minority), OF_COLUMN(strength), {0}};

static const Figure survey_figures[] = {
    OF_SURVEY(rows), OF_SURVEY(all.rows), OF_SURVEY(added.rows),
    OF_SURVEY(content_columns), OF_SURVEY(copies.share), OF_SURVEY(copies.distinct),
    OF_SURVEY(copies.once), OF_SURVEY(copies.twice), OF_SURVEY(copies.odd),
    OF_SURVEY(key_columns), OF_SURVEY(keys.share),
    OF_SURVEY(seen.correlation), OF_SURVEY(seen.error),
    OF_SURVEY(held_out.correlation), OF_SURVEY(held_out.error),
    OF_SURVEY(on_added.correlation), OF_SURVEY(on_added.error),
    OF_SURVEY(loss), OF_SURVEY(level), OF_SURVEY(age), OF_SURVEY(names_features), {0}};
/* clang-format on */

static void add_figures(JsonbBuilder *builder, const Figure *figures, const void *holder)
{
    for (const Figure *figure = figures; figure->name != NULL; figure++)
        builder_add_number(builder, figure->name,
                           *(const double *)((const char *)holder + figure->offset));
}

/* The label comes first. */
static void add_summary(JsonbBuilder *builder, const char *key, const Summary *summary)
{
    builder_open_array(builder, key);
    for (int i = -1; summary->rows > 0 && i < summary->column_count; i++) {
        const ColumnSummary *column = i < 0 ? &summary->label : &summary->columns[i];

        builder_open_object(builder, NULL);
        builder_add_text(builder, "name", column->name);
        add_figures(builder, column_figures, column);
        builder_close_object(builder);
    }
    builder_close_array(builder);
}

static void add_names(JsonbBuilder *builder, const char *key, const List *names)
{
    const ListCell *cell;

    builder_open_array(builder, key);
    foreach (cell, names)
        builder_add_text(builder, NULL, strVal(lfirst(cell)));
    builder_close_array(builder);
}

void survey_add_json(JsonbBuilder *builder, const char *key, const Survey *survey)
{
    builder_open_object(builder, key);
    add_figures(builder, survey_figures, survey);
    add_summary(builder, "all", &survey->all);
    add_summary(builder, "added", &survey->added);
    builder_add_text(builder, "keys", fingerprints_to_text(&survey->keys));
    add_names(builder, "source_columns", survey->source_columns);
    add_names(builder, "leaks", survey->leaks);
    builder_close_object(builder);
}

static const JsonbValue *member(const JsonbValue *object, const char *key)
{
    return getKeyJsonValueFromContainer(object->val.binary.data, key, (int)strlen(key), NULL);
}

/* With no object, every figure is unknown. */
static void read_figures(const JsonbValue *object, const Figure *figures, void *holder)
{
    for (const Figure *figure = figures; figure->name != NULL; figure++) {
        const JsonbValue *value = object != NULL ? member(object, figure->name) : NULL;
        double *number = (double *)((char *)holder + figure->offset);

        if (value == NULL || !value_number(value, number))
            *number = NAN;
    }
}

static void read_summary(const JsonbValue *array, Summary *summary)
{
    const List *items = value_items(array);
    const ListCell *cell;

    summary->columns = palloc(list_length(items) * sizeof(ColumnSummary));
    foreach (cell, items) {
        ColumnSummary *column = foreach_current_index(cell) == 0
                                    ? &summary->label
                                    : &summary->columns[summary->column_count++];

        column->name = utf8_string_from_server(value_text(member(lfirst(cell), "name")));
        read_figures(lfirst(cell), column_figures, column);
    }
}

static List *read_names(const JsonbValue *array)
{
    List *names = NIL;
    const ListCell *cell;

    foreach (cell, value_items(array))
        names = names_add(names, utf8_string_from_server(value_text(lfirst(cell))));
    return names;
}

Survey *survey_from_json(const JsonbValue *json)
{
    Survey *survey = palloc0(sizeof *survey);

    read_figures(json, survey_figures, survey);
    read_summary(member(json, "all"), &survey->all);
    read_summary(member(json, "added"), &survey->added);
    survey->keys = fingerprints_from_text(value_text(member(json, "keys")), survey->keys.share);
    survey->source_columns = read_names(member(json, "source_columns"));
    survey->leaks = read_names(member(json, "leaks"));
    return survey;
}

/* From the bins that lie between two edges of one sign, if those hold most of the values. */
static double magnitude_of_profile(const ColumnProfile *profile, double origin)
{
    double share = 0;
    double sum = 0;

    for (int32 i = 1; i < profile->edge_count; i++) {
        const double product =
            (profile->edges[i - 1].number + origin) * (profile->edges[i].number + origin);

        if (product > 0 && isfinite(product)) {
            share += profile->shares[i];
            sum += profile->shares[i] * log(product) / 2;
        }
    }
    return share > 0.5 ? sum / share : NAN;
}

static Summary summary_of_profiles(const Model *model)
{
    Summary summary = {.rows = (double)model->rows,
                       .columns = palloc(model->column_count * sizeof(ColumnSummary))};

    for (int32 i = 0; model->profiles != NULL && i < model->column_count; i++) {
        ColumnSummary *column = &summary.columns[summary.column_count++];

        *column = column_summary_unknown(model->columns[i].name, model->columns[i].kind);
        column->null_rate = model->profiles[i].null_rate;
        if (model->columns[i].kind == COLUMN_NUMBER) {
            column->magnitude = magnitude_of_profile(&model->profiles[i], model->columns[i].origin);
            column->magnitude_error = PROFILE_MAGNITUDE_ERROR;
        }
    }
    return summary;
}

/*
 * A model's gain on a constant, as a share of the constant's loss, is near the square of its
 * correlation or below it; by ranks or errors, near the correlation itself. The first round's loss
 * can stand in for the constant's.
 */
static Agreement implied_agreement(Metric metric, double score, double constant, double rows)
{
    const double gain = 1 - score_as_loss(metric, score) / score_as_loss(metric, constant);
    const bool is_linear = metric_table[metric].higher_is_better || metric == METRIC_ERROR;
    const double correlation = is_linear ? fmax(gain, 0) : sqrt(fmax(gain, 0));

    return (Agreement){correlation, correlation, 1 / sqrt(rows)};
}

static void read_scores(Survey *survey, const ScoredModel *scored)
{
    const Model *model = scored->model;
    const Metric own = objective_table[model->objective].metric;
    const Validation *validation = &model->validation;
    const double first = model->round_count > 0 ? model->training_history[0] : NAN;
    const double last = score_of(scores_in_training(model), own);

    survey->seen = survey->held_out = implied_agreement(own, last, first, (double)model->rows);
    survey->loss = score_as_loss(own, score_of(scored->scores, own));
    if (validation->method != NULL && model->diagnosis.has_baseline)
        survey->held_out = implied_agreement(validation->metric, validation->score,
                                             model->diagnosis.baseline, (double)validation->rows);
    else if (!isnan(survey->loss))
        survey->held_out = implied_agreement(own, score_of(scored->scores, own), first,
                                             score_named(scored->scores, "rows"));
}

Survey *survey_of_model(const ScoredModel *scored)
{
    const Model *model = scored->model;
    Survey *survey = palloc0(sizeof *survey);

    read_figures(NULL, survey_figures, survey);
    survey->all = summary_of_profiles(unfolded_model(model));
    read_scores(survey, scored);
    if (model->rows > 0)
        survey->rows = (double)model->rows;
    if (model->rows > 0 && model->class_count == 0 && model->offset == NULL &&
        model->event == NULL) {
        survey->level = model->base_scores[0];
        model_apply_link(model, &survey->level);
    }
    for (int32 i = 0; i < model->diagnosis.finding_count; i++) {
        const Finding *finding = &model->diagnosis.findings[i];

        if (strcmp(finding->kind, "leak") == 0 && finding->column != NULL)
            survey->leaks = names_add(survey->leaks, finding->column);

        /* Its rows may have been loaded twice, so fewer now are no sign of a partial load. */
        if (strcmp(finding->kind, "copies") == 0)
            survey->rows /= 2;
    }
    return survey;
}
