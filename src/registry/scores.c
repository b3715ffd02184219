#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "common/jsonb_builder.h"
#include "common/utf8.h"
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

static Jsonb *one_score(Metric metric, double score, int64 rows)
{
    JsonbBuilder builder = {0};

    builder_open_object(&builder, NULL);
    builder_add_number(&builder, metric_table[metric].name, score);
    builder_add_number(&builder, "rows", (double)rows);
    return builder_finish(&builder);
}

Jsonb *scores_in_validation(const Model *model)
{
    const Validation *validation = &model->validation;

    if (validation->method == NULL)
        return NULL;
    return one_score(validation->metric, validation->score, validation->rows);
}

Jsonb *scores_in_training(const Model *model)
{
    if (model->round_count == 0)
        return NULL;
    return one_score(objective_table[model->objective].metric,
                     model->training_history[model->round_count - 1], model->rows);
}

bool same_name(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* The names of all that evaluating the model reads, but its label. */
static List *inputs_of(const Model *model)
{
    const char *const roles[] = {model->offset, model->weight, model->group};
    List *names = NIL;

    for (int32 i = 0; i < model->column_count; i++)
        names = lappend(names, (void *)utf8_string_to_server(model->columns[i].name));
    for (size_t i = 0; i < lengthof(roles); i++)
        if (roles[i] != NULL)
            names = lappend(names, (void *)utf8_string_to_server(roles[i]));
    return names;
}

bool scores_comparable(const Request *request, const Model *challenger, const Model *live)
{
    const ListCell *cell;

    if (live->label == NULL || !same_name(live->weight, challenger->weight) ||
        !same_name(live->group, challenger->group))
        return false;
    foreach (cell, inputs_of(live)) {
        const int column = source_find_column(request->source, lfirst(cell));
        if (column < 0 || request->source->columns[column].hidden)
            return false;
    }
    return true;
}

typedef struct SelectList {
    StringInfoData sql;
    List *names;
} SelectList;

static void select_as(SelectList *list, int column, const char *name)
{
    Node *alias = (Node *)makeString(pstrdup(name));

    if (list_member(list->names, alias))
        return;
    appendStringInfo(&list->sql, "%s%s AS %s", list->names != NIL ? ", " : "", rule_column(column),
                     quote_identifier(name));
    list->names = lappend(list->names, alias);
}

/* Only what is needed, since the caller's grants may not cover the rest. */
static void select_for(SelectList *list, const Request *request, const Model *model)
{
    const ListCell *cell;

    select_as(list, request->label, utf8_string_to_server(model->label));
    foreach (cell, inputs_of(model))
        select_as(list, source_find_column(request->source, lfirst(cell)), lfirst(cell));
}

void scores_measure(const Request *request, const Rule *rule, ScoredModel *challenger,
                    ScoredModel *live)
{
    ScoredModel *const models[] = {challenger, live};
    Statement statement = {
        .read_only = true, .parameter_type = BYTEAOID, .parameter_count = live != NULL ? 2 : 1};
    NullableDatum results[lengthof(models)];
    SelectList columns = {0};
    StringInfoData calls;

    initStringInfo(&columns.sql);
    initStringInfo(&calls);
    for (int i = 0; i < statement.parameter_count; i++) {
        statement.parameters[i] = models[i]->bytes;
        select_for(&columns, request, models[i]->model);
        appendStringInfo(&calls, "%s%s.bonsai_evaluate($%d, held_out.*)", i > 0 ? ", " : "",
                         request->schema, i + 1);
    }
    statement.sql =
        psprintf("SELECT %s FROM (SELECT %s %s AND %s IS NOT NULL) AS held_out", calls.data,
                 columns.sql.data, rule_held_out_rows(rule, request), rule_column(request->label));
    statement_run(statement, statement.parameter_count, results);
    for (int i = 0; i < statement.parameter_count; i++)
        models[i]->scores = results[i].isnull ? NULL : DatumGetJsonbP(results[i].value);

    if (!(score_named(challenger->scores, "rows") > 0))
        ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
                        errmsg("no held-out row has a label, so the challenger cannot be judged"),
                        errhint("Check the source, or change option \"validation\".")));
}
