#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "common/jsonb_builder.h"
#include "common/utf8.h"
#include "predict/revised_model.h"
#include "registry/scores.h"
#include "registry/store.h"

double score_named(Jsonb *scores, const char *name)
{
    const JsonbValue *value =
        scores != NULL ? getKeyJsonValueFromContainer(&scores->root, name, (int)strlen(name), NULL)
                       : NULL;
    double number;

    return value != NULL && value_number(value, &number) ? number : NAN;
}

double score_of(Jsonb *scores, Metric metric)
{
    return score_named(scores, metric_table[metric].name);
}

double score_as_loss(Metric metric, double score)
{
    return metric_table[metric].higher_is_better ? 1 - score : score;
}

static Jsonb *one_score(Metric metric, double score, int64 rows)
{
    JsonbBuilder builder = {0};

    builder_open_object(&builder, NULL);
    builder_add_number(&builder, metric_table[metric].name, score);
    builder_add_number(&builder, "rows", (double)rows);
    return builder_finish(&builder);
}

ScoredModel *scored_model_of(Datum bytes)
{
    ScoredModel *scored = palloc0(sizeof *scored);

    scored->bytes = bytes;
    scored->cached = model_cache_get(bytes);
    scored->model = cached_model(scored->cached);

    const Validation *validation = &scored->model->validation;
    const Diagnosis *diagnosis = &scored->model->diagnosis;
    if (validation->method != NULL)
        scored->scores = one_score(validation->metric, validation->score, validation->rows);
    if (diagnosis->has_baseline)
        scored->baselines = one_score(validation->metric, diagnosis->baseline, validation->rows);
    return scored;
}

Jsonb *scores_in_training(const Model *model)
{
    if (model->round_count == 0)
        return NULL;
    return one_score(objective_table[model->objective].metric,
                     model->training_history[model->round_count - 1], model->rows);
}

/* The source's columns are read under the names that the models have for them. */
typedef struct SelectList {
    StringInfoData sql;
    List *names;
} SelectList;

static List *add_input(List *names, const char *utf8)
{
    return utf8 != NULL ? names_add(names, utf8_string_to_server(utf8)) : names;
}

static List *inputs_to_predict(const Model *model)
{
    List *names = NIL;

    for (int32 i = 0; i < model->column_count; i++)
        names = add_input(names, model->columns[i].name);
    return add_input(names, model->offset);
}

bool scores_can_predict(const Request *request, const Model *model)
{
    const ListCell *cell;

    foreach (cell, inputs_to_predict(model)) {
        const int column = source_find_column(request->source, strVal(lfirst(cell)));
        if (column < 0 || request->source->columns[column].hidden)
            return false;
    }
    return true;
}

bool scores_comparable(const Request *request, const Model *challenger, const Model *live)
{
    return live->label != NULL && same_name(live->weight, challenger->weight) &&
           same_name(live->group, challenger->group) && scores_can_predict(request, live);
}

static void select_as(SelectList *list, int column, const char *name)
{
    if (names_have(list->names, name))
        return;
    appendStringInfo(&list->sql, "%s%s AS %s", list->names != NIL ? ", " : "", rule_column(column),
                     quote_identifier(name));
    list->names = names_add(list->names, name);
}

static void select_inputs_named(SelectList *list, const Source *source, const List *names)
{
    const ListCell *cell;

    foreach (cell, names)
        select_as(list, source_find_column(source, strVal(lfirst(cell))), strVal(lfirst(cell)));
}

/* Only what is needed, since the caller's grants may not cover the rest. */
const char *scores_select_list(const Request *request, const Model *model, const Model *other)
{
    SelectList list = {0};

    initStringInfo(&list.sql);
    select_as(&list, request->label, utf8_string_to_server(model->label));
    select_inputs_named(
        &list, request->source,
        add_input(add_input(add_input(inputs_to_predict(model), model->weight), model->group),
                  model->event));
    if (other != NULL)
        select_inputs_named(&list, request->source, inputs_to_predict(other));
    if (other != NULL && other->label != NULL)
        select_as(&list, request->label, utf8_string_to_server(other->label));
    return list.sql.data;
}

/* Without its trees, a model predicts the best constant for its training rows. */
static Datum constant_of(const Model *model)
{
    Model constant = *model;

    constant.tree_count = constant.round_count = 0;
    return PointerGetDatum(model_to_bytea(&constant));
}

void scores_measure(const Request *request, const Rule *rule, ScoredModel *challenger,
                    ScoredModel *live)
{
    Statement statement = {
        .read_only = true,
        .parameter_type = BYTEAOID,
        .parameter_count = live != NULL ? 3 : 2,
        .parameters = {challenger->bytes, constant_of(challenger->model),
                       live != NULL ? live->bytes : (Datum)0},
    };
    NullableDatum results[lengthof(statement.parameters)];
    StringInfoData calls;

    initStringInfo(&calls);
    for (int i = 0; i < statement.parameter_count; i++)
        appendStringInfo(&calls, "%s%s.bonsai_evaluate($%d, held_out.*)", i > 0 ? ", " : "",
                         request->schema, i + 1);
    statement.sql = psprintf(
        "SELECT %s FROM (SELECT %s FROM %s WHERE %s AND %s IS NOT NULL) AS held_out", calls.data,
        scores_select_list(request, challenger->model, live != NULL ? live->model : NULL),
        rule_from_item(request), rule_held_out_condition(rule, request),
        rule_column(request->label));
    statement_run(statement, statement.parameter_count, results);

    challenger->scores = results[0].isnull ? NULL : DatumGetJsonbP(results[0].value);
    if (!(score_named(challenger->scores, "rows") > 0))
        ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
                        errmsg("no held-out row has a label, so the challenger cannot be judged"),
                        errhint("Check the source, or change option \"validation\".")));
    challenger->baselines = DatumGetJsonbP(results[1].value);
    if (live != NULL)
        live->scores = DatumGetJsonbP(results[2].value);
}
