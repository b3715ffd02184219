/*
 * bonsai_importance_parts, and the names of parts.
 *
 * A split on a score gains by all of its terms at once. That gain is shared among them by how much
 * each makes the score vary: the square of its weight, times the share of the rows that have it.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "lib/stringinfo.h"

#include "common/result_set.h"
#include "common/utf8.h"
#include "math/exp_log.h"
#include "model/feature.h"
#include "predict/model_cache.h"
#include "predict/parts.h"

PG_FUNCTION_INFO_V1(bonsai_importance_parts);

const Model *unfolded_model(const Model *model)
{
    bool has_parts = false;

    for (int32 i = 0; i < model->column_count; i++)
        has_parts |= model->columns[i].part_count > 0;
    if (!has_parts)
        return model;

    const int32 count = model_part_count(model);
    Model *unfolded = palloc(sizeof *unfolded);

    *unfolded = model_by_parts(model, palloc(count * sizeof(ModelColumn)),
                               palloc(count * sizeof(ColumnProfile)));
    return unfolded;
}

const char *term_name(const Model *model, const ModelColumn *part, int32 code)
{
    return psprintf(part->path != NULL ? "%s: \"%s\"" : "%s.%s", part->name,
                    model->dictionaries[part->vocabulary->dictionary].texts[code]);
}

const char *field_part_name(const Model *model, const ModelColumn *part, int32 field)
{
    static const char *const calendar[MOMENT_FIELDS] = {NULL, "month", "day", "weekday", "hour"};
    static const char *const summary[SUMMARY_FIELDS] = {"count", "sum", "mean", "least",
                                                        "greatest"};
    const int32 index = field - part->first_field;

    Assert(index >= 0 && index < part->field_count);
    if (part->kind == COLUMN_ARRAY)
        return psprintf("%d", index + 1);
    if (part->kind == COLUMN_SUMMARY)
        return summary[index];
    if (part->vocabulary == NULL)
        return calendar[index];
    if (index == 0)
        return "count";
    return part->vocabulary->score_count > 1 && index <= model->class_count
               ? psprintf("score of %s", model->classes[index - 1])
               : "score";
}

const char *path_value(Document document, const char *path)
{
    const uint64 key = path != NULL ? category_key(path, strlen(path)) : CATEGORY_MISSING;
    StringInfoData text;
    int count = 0;

    initStringInfo(&text);
    for (DocumentLeaf leaf; next_leaf(&document, &leaf);) {
        const bool is_number = leaf.head.kind == LEAF_NUMBER && !isnan(leaf.head.number);

        if (leaf.head.path != key || !(is_number || leaf_has_text(&leaf)))
            continue;
        appendStringInfoString(&text, count++ > 0 ? ", " : "");
        if (is_number)
            appendStringInfoString(&text, double_to_shortest_decimal(leaf.head.number));
        else
            appendBinaryStringInfo(&text, leaf.text, leaf.head.length);
    }
    return count > 0 ? utf8_string_to_server(text.data) : NULL;
}

PartImportance *field_importance(const Model *model)
{
    PartImportance *fields = palloc0(model->field_count * sizeof *fields);

    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        for (const ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (node->feature == NODE_LEAF)
                continue;

            const ModelFeature *feature = &model->features[node->feature];
            for (int32 i = 0; i < feature->input_count; i++) {
                PartImportance *field = &fields[feature->inputs[i]];

                field->gain += node->gain / feature->input_count;
                field->splits += tree_output_count(model, tree);
                if (node->missing_left)
                    field->least_rows = fmax(field->least_rows, tree->nodes[node->left + 1].cover);
            }
        }
    }
    return fields;
}

static double term_variance(const Vocabulary *vocabulary, int32 code, int32 score)
{
    const double weight = vocabulary->weights[code * vocabulary->score_count + score];

    return weight * weight * portable_exp(-fabsf(vocabulary->rarities[code]));
}

/* Fills in a line for each term. The splits on the scores stay with the path's own line. */
static void credit_terms(const Model *model, const ModelColumn *part, const PartImportance *fields,
                         PartImportance *own, PartImportance *terms)
{
    const Vocabulary *vocabulary = part->vocabulary;
    const int32 count = model->dictionaries[vocabulary->dictionary].count;

    for (int32 code = 0; code < count; code++) {
        terms[code] = (PartImportance){.column = own->column, .name = term_name(model, part, code)};
        if (vocabulary->score_count > 0 && vocabulary->rarities[code] >= 1)
            terms[code].least_rows = (double)model->rows * exp(1.0 - vocabulary->rarities[code]);
    }
    for (int32 i = 0; i < vocabulary->tested_count; i++) {
        const PartImportance *field = &fields[first_term_field(part) + i];
        PartImportance *term = &terms[vocabulary->tested[i]];

        term->gain += field->gain;
        term->splits += field->splits;
        term->least_rows = fmax(term->least_rows, field->least_rows);
    }
    for (int32 score = 0; score < vocabulary->score_count; score++) {
        const PartImportance *field = &fields[first_score_field(part) + score];
        double total = 0;

        for (int32 code = 0; code < count; code++)
            total += term_variance(vocabulary, code, score);
        for (int32 code = 0; total > 0 && code < count; code++)
            terms[code].gain += field->gain * (term_variance(vocabulary, code, score) / total);
        own->gain += total > 0 ? 0 : field->gain;
        own->splits += field->splits;
    }
}

static int by_falling_gain(const void *left, const void *right)
{
    const PartImportance *a = left;
    const PartImportance *b = right;

    if (a->gain != b->gain)
        return a->gain < b->gain ? 1 : -1;
    return a->column != b->column || a->name == NULL ? a->column - b->column
                                                     : strcmp(a->name, b->name);
}

PartImportance *part_importance(const Model *model, int32 *count)
{
    const Model *unfolded = unfolded_model(model);
    const PartImportance *fields = field_importance(model);
    size_t most = unfolded->column_count;

    for (int32 i = 0; i < unfolded->column_count; i++)
        if (unfolded->columns[i].vocabulary != NULL)
            most += model->dictionaries[unfolded->columns[i].vocabulary->dictionary].count;

    PartImportance *lines = palloc_extended(most * sizeof *lines, MCXT_ALLOC_HUGE);
    PartImportance *own = NULL;
    *count = 0;
    for (int32 i = 0; i < unfolded->column_count; i++) {
        const ModelColumn *part = &unfolded->columns[i];
        const int32 column = model_column_of_field(model, part->first_field);

        if (own == NULL || own->column != column || strcmp(own->name, part->name) != 0) {
            own = &lines[(*count)++];
            *own =
                (PartImportance){.column = column,
                                 .name = model->columns[column].part_count > 0 ? part->name : NULL,
                                 .least_rows = INFINITY};
        }
        for (int32 j = 0; j < (part->vocabulary != NULL ? 1 : part->field_count); j++) {
            own->gain += fields[part->first_field + j].gain;
            own->splits += fields[part->first_field + j].splits;
        }
        if (part->vocabulary != NULL) {
            credit_terms(model, part, fields, own, lines + *count);
            *count += model->dictionaries[part->vocabulary->dictionary].count;
        }
    }
    qsort(lines, *count, sizeof *lines, by_falling_gain);
    return lines;
}

Datum bonsai_importance_parts(PG_FUNCTION_ARGS)
{
    const Model *model = cached_model(model_cache_get(PG_GETARG_DATUM(0)));
    int32 count;
    const PartImportance *lines = part_importance(model, &count);
    ResultSet result;

    result_begin(&result, fcinfo);
    for (int32 i = 0; i < count; i++) {
        result_add_text(&result, model->columns[lines[i].column].name);
        result_add_text(&result, lines[i].name);
        result_add_double(&result, lines[i].gain);
        result_add(&result, Int64GetDatum(lines[i].splits), false);
    }
    return (Datum)0;
}
