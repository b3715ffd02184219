/* bonsai_importance, bonsai_history, bonsai_trials and bonsai_trees. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/result_set.h"
#include "common/utf8.h"
#include "model/predict.h"
#include "predict/categories.h"
#include "predict/explain.h"
#include "predict/inspect.h"
#include "predict/parts.h"

PG_FUNCTION_INFO_V1(bonsai_importance);
PG_FUNCTION_INFO_V1(bonsai_history);
PG_FUNCTION_INFO_V1(bonsai_trials);
PG_FUNCTION_INFO_V1(bonsai_trees);

static int by_falling_gain(const void *left, const void *right)
{
    const ColumnImportance *a = left;
    const ColumnImportance *b = right;
    const int order = (a->gain < b->gain) - (a->gain > b->gain);

    return order != 0 ? order : a->column - b->column;
}

ColumnImportance *model_importance(const Model *model)
{
    ColumnImportance *columns = palloc(model->column_count * sizeof *columns);
    const PartImportance *fields = field_importance(model);

    for (int32 i = 0; i < model->column_count; i++)
        columns[i] = (ColumnImportance){.column = i};
    for (int32 field = 0; field < model->field_count; field++) {
        ColumnImportance *column = &columns[model_column_of_field(model, field)];

        column->gain += fields[field].gain;
        column->splits += fields[field].splits;
    }
    qsort(columns, model->column_count, sizeof *columns, by_falling_gain);
    return columns;
}

Datum bonsai_importance(PG_FUNCTION_ARGS)
{
    const Model *model = cached_model(model_cache_get(PG_GETARG_DATUM(0)));
    const ColumnImportance *columns = model_importance(model);
    ResultSet result;

    result_begin(&result, fcinfo);
    for (int32 i = 0; i < model->column_count; i++) {
        result_add_text(&result, model->columns[columns[i].column].name);
        result_add_double(&result, columns[i].gain);
        result_add(&result, Int64GetDatum(columns[i].splits), false);
    }
    return (Datum)0;
}

Datum bonsai_history(PG_FUNCTION_ARGS)
{
    const Model *model = cached_model(model_cache_get_outline(PG_GETARG_DATUM(0)));
    const bool is_validated = model->validation.method != NULL;
    ResultSet result;

    result_begin(&result, fcinfo);
    for (int32 i = 0; i < model->round_count; i++) {
        result_add(&result, Int32GetDatum(i + 1), false);
        result_add_double(&result, model->training_history[i]);
        result_add_double(&result, model->validation_history[i]);
        result_add_text(&result, metric_table[objective_table[model->objective].metric].name);
        result_add_text(&result, is_validated
                                     ? metric_table[metric_of_rounds(model->validation.metric)].name
                                     : NULL);
    }
    return (Datum)0;
}

Datum bonsai_trials(PG_FUNCTION_ARGS)
{
    const Model *model = cached_model(model_cache_get_outline(PG_GETARG_DATUM(0)));
    ResultSet result;

    result_begin(&result, fcinfo);
    for (int32 i = 0; i < model->trial_count; i++) {
        const char *options = utf8_string_to_server(model->trials[i].options);

        result_add(&result, Int32GetDatum(i + 1), false);
        result_add(&result, DirectFunctionCall1(jsonb_in, CStringGetDatum(options)), false);
        result_add_double(&result, model->trials[i].score);
        result_add_double(&result, model->trials[i].weight);
    }
    return (Datum)0;
}

/* Those whose texts the model does not keep come last, as NULLs. */
static Datum left_categories(const Dictionary *dictionary, const uint32 *set)
{
    const char **texts = palloc(dictionary->count * sizeof *texts);
    Datum *elements = palloc(dictionary->count * sizeof *elements);
    bool *nulls = palloc(dictionary->count * sizeof *nulls);
    int first = 1;
    int named = 0;
    int count = 0;

    for (int32 code = 0; code < dictionary->count; code++) {
        count += set_has(set, code);
        if (set_has(set, code) && dictionary_text(dictionary, code) != NULL)
            texts[named++] = dictionary->texts[code];
    }
    qsort((void *)texts, named, sizeof *texts, pg_qsort_strcmp);
    for (int i = 0; i < count; i++) {
        nulls[i] = i >= named;
        elements[i] = nulls[i] ? 0 : CStringGetTextDatum(utf8_string_to_server(texts[i]));
    }
    return PointerGetDatum(
        construct_md_array(elements, nulls, 1, &count, &first, TEXTOID, -1, false, TYPALIGN_INT));
}

/* What tells a feature from the others of its column; NULL for the column's own value. */
static const char *feature_part_name(const Model *model, const ModelColumn *column,
                                     const ModelFeature *feature)
{
    if (feature->zero_is_missing)
        return "nonzero";
    if (feature->kind == FEATURE_NUMBER || feature->kind == FEATURE_CATEGORY ||
        feature->kind == FEATURE_SENTINEL)
        return field_part_name(model, column, feature_sole_field(feature));
    return feature_operators[feature->kind].name;
}

/* A float8 could not hold a threshold with the origin added, so the part says what is tested. */
static const char *part_with_origin(const ModelColumn *column, const char *part)
{
    if (column->origin == 0)
        return part;
    return psprintf("%s%s%s %.0f", part != NULL ? part : "", part != NULL ? " " : "",
                    column->origin > 0 ? "minus" : "plus", fabs(column->origin));
}

/* As in "ratio(water, cement)". */
static const char *generated_name(const Model *model, const ModelFeature *feature)
{
    const char *name = feature_operators[feature->kind].name;

    for (int32 i = 0; i < feature->input_count; i++) {
        const ModelColumn *part = model_part_of_field(model, feature->inputs[i]);
        const char *field = field_part_name(model, part, feature->inputs[i]);

        name = psprintf("%s%s%s%s%s", name, i > 0 ? ", " : "(", part->name,
                        field != NULL ? ": " : "", field != NULL ? field : "");
    }
    return psprintf("%s)", name);
}

/* In a column with parts, the name starts with the path. */
static const char *tested_part(const Model *model, const ModelColumn *column,
                               const ModelFeature *feature)
{
    const int32 field = feature->inputs[0];
    const ModelColumn *part = model_part_of_field(model, field);

    if (feature_is_generated(feature))
        return generated_name(model, feature);
    if (part->vocabulary != NULL && field >= first_term_field(part))
        return term_name(model, part, part->vocabulary->tested[field - first_term_field(part)]);

    const char *name = feature_part_name(model, part, feature);
    if (part == column)
        return part_with_origin(column, name);
    return name != NULL ? psprintf("%s: %s", part->name, name) : part->name;
}

/* The columns from `feature` to `gain`. */
#define SPLIT_COLUMNS 9

static void add_split(ResultSet *result, const Model *model, const ModelNode *split)
{
    const ModelFeature *feature = &model->features[split->feature];
    const ModelColumn *column = &model->columns[feature_column(model, feature)];
    const bool tests_set = feature_tests_set(feature);
    Datum categories = 0;
    bool unseen_left = false;

    if (feature_is_coded(feature)) {
        const Dictionary *dictionary = &model->dictionaries[feature->dictionary];
        const double unseen = coded_feature_value(feature, dictionary->count);

        categories = tests_set ? left_categories(dictionary, split->set) : 0;
        unseen_left = split_child(model, split, unseen) == split->left;
    }
    result_add_text(result, column->name);
    result_add_text(result, tested_part(model, column, feature));
    result_add_double(result, tests_set ? NAN : split->threshold);
    result_add(result, categories, !tests_set);
    result_add(result, BoolGetDatum(split->missing_left), false);
    result_add(result, BoolGetDatum(unseen_left), !feature_is_coded(feature));
    result_add(result, Int32GetDatum(split->left), false);
    result_add(result, Int32GetDatum(split->left + 1), false);
    result_add_double(result, split->gain);
}

static void add_tree(ResultSet *result, const Model *model, const ModelTree *tree, int32 index)
{
    int32 *depths = palloc0(tree->node_count * sizeof *depths);

    for (int32 i = 0; i < tree->node_count; i++) {
        const ModelNode *node = &tree->nodes[i];

        result_add(result, Int32GetDatum(index), false);
        result_add_text(result, class_of_output(model, tree->output));
        result_add(result, Int32GetDatum(i), false);
        result_add(result, Int32GetDatum(depths[i]), false);
        if (node->feature == NODE_LEAF) {
            for (int column = 0; column < SPLIT_COLUMNS; column++)
                result_add(result, 0, true);
        } else {
            add_split(result, model, node);
            depths[node->left] = depths[node->left + 1] = depths[i] + 1;
        }
        result_add_double(result, node->feature == NODE_LEAF ? node->value : NAN);
        result_add_double(result, node->cover);
    }
}

Datum bonsai_trees(PG_FUNCTION_ARGS)
{
    const Model *model = cached_model(model_cache_get(PG_GETARG_DATUM(0)));
    MemoryContext tree_memory =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai tree", ALLOCSET_DEFAULT_SIZES);
    ResultSet result;

    result_begin(&result, fcinfo);

    MemoryContext outer = MemoryContextSwitchTo(tree_memory);
    for (int32 t = 0, index = 0; t < model->tree_count; t++) {
        const ModelTree *stored = &model->trees[t];

        for (int32 output = 0; output < tree_output_count(model, stored); output++) {
            const ModelTree tree = ordinary_tree(model, stored, output,
                                                 palloc(stored->node_count * sizeof(ModelNode)));

            add_tree(&result, model, &tree, index++);
            MemoryContextReset(tree_memory);
        }
    }
    MemoryContextSwitchTo(outer);
    return (Datum)0;
}
