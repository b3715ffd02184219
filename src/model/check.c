/* Checks all that the users of a model take for granted. */
#include <stdlib.h>

#include "math/portable.h"
#include "model/feature.h"

static bool in_range(int32_t index, int32_t count)
{
    return index >= 0 && index < count;
}

/* Refuses overlong forms and surrogates, as PostgreSQL does. NULL passes. */
static bool is_utf8(const char *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};

    for (const uint8_t *next = (const uint8_t *)text; next != NULL && *next != 0;) {
        const uint32_t lead = *next++;
        const int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
        uint32_t point = lead & (0x7fU >> more);

        if ((lead & 0xc0) == 0x80)
            return false;
        for (int i = 0; i < more; i++) {
            if ((*next & 0xc0) != 0x80)
                return false;
            point = point << 6 | (*next++ & 0x3fU);
        }
        if (point < least[more] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
            return false;
    }
    return true;
}

static bool texts_hold(const Model *model)
{
    const char *const texts[] = {
        model->label,    model->weight,        model->offset,         model->group,
        model->timezone, model->given_options, model->chosen_options, model->validation.method};

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (!is_utf8(texts[i]))
            return false;
    for (int32_t i = 0; i < model->class_count; i++)
        if (model->classes[i] == NULL || !is_utf8(model->classes[i]))
            return false;
    return true;
}

static bool outputs_hold(const Model *model)
{
    for (int32_t i = 0; i < model->output_count; i++)
        if (!isfinite(model->base_scores[i]))
            return false;
    if (model->output_count == 0)
        return model->class_count <= MAX_CLASSES;
    if (model->objective == OBJECTIVE_MULTICLASS)
        return model->class_count == model->output_count && model->class_count >= 2 &&
               model->class_count <= MAX_CLASSES;
    return model->output_count == 1 &&
           model->class_count == (model->objective == OBJECTIVE_BINARY ? 2 : 0);
}

static bool field_count_suits(const ModelColumn *column)
{
    switch (column->kind) {
    case COLUMN_DATE:
        return column->field_count == 1 || column->field_count == 4;
    case COLUMN_TIMESTAMP:
    case COLUMN_TIMESTAMPTZ:
        return column->field_count == 1 || column->field_count == 5;
    case COLUMN_ARRAY:
        return column->field_count >= 1 && column->field_count <= MAX_FIELDS;
    default:
        return column->field_count == 1;
    }
}

static bool columns_hold(const Model *model)
{
    int32_t field_count = 0;

    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];

        if (column->name == NULL || !is_utf8(column->name) || column->first_field != field_count ||
            !field_count_suits(column) || (field_count += column->field_count) > MAX_FIELDS)
            return false;
    }
    return field_count == model->field_count;
}

static bool dictionary_holds(const Dictionary *dictionary)
{
    for (int32_t i = 0; i < dictionary->count; i++)
        if (dictionary->keys[i] <= (i > 0 ? dictionary->keys[i - 1] : CATEGORY_MISSING) ||
            !is_utf8(dictionary->texts[i]))
            return false;
    return true;
}

static bool inputs_hold(const Model *model, const ModelFeature *feature)
{
    if (feature->input_count != feature_operators[feature->kind].input_count)
        return false;
    for (int32_t i = 0; i < feature->input_count; i++)
        if (!in_range(feature->inputs[i], model->field_count) ||
            model_column_of_field(model, feature->inputs[i]) != feature_column(model, feature))
            return false;
    return feature_is_coded(feature) ==
           (model->columns[feature_column(model, feature)].kind == COLUMN_CATEGORY);
}

static bool feature_holds(const Model *model, const ModelFeature *feature)
{
    if (!inputs_hold(model, feature))
        return false;
    if (feature_is_coded(feature) && !in_range(feature->dictionary, model->dictionary_count))
        return false;
    if (feature_operators[feature->kind].has_statistics)
        for (int32_t code = 0; code <= model->dictionaries[feature->dictionary].count; code++)
            if (isnan(feature->statistics[code]))
                return false;
    return true;
}

/* `levels` has room for the tree's nodes. The root's level is 1, and 0 is for "has no parent". */
static bool tree_holds(const Model *model, const ModelTree *tree, uint16_t *levels)
{
    if (!in_range(tree->output, model->output_count) || tree->node_count < 1)
        return false;
    memset(levels, 0, tree->node_count * sizeof *levels);
    levels[0] = 1;
    for (int32_t i = 0; i < tree->node_count; i++) {
        const ModelNode *node = &tree->nodes[i];

        if (levels[i] == 0 || !isfinite(node->cover) || node->cover < 0)
            return false;
        if (node->feature == NODE_LEAF) {
            if (!isfinite(node->value))
                return false;
            continue;
        }
        if (!in_range(node->feature, model->feature_count) || node->left <= i ||
            node->left >= tree->node_count - 1 || levels[node->left] != 0 ||
            levels[node->left + 1] != 0 || levels[i] > MAX_TREE_DEPTH)
            return false;
        if (feature_tests_set(&model->features[node->feature]) ? node->set == NULL
                                                               : isnan(node->threshold))
            return false;
        levels[node->left] = levels[node->left + 1] = levels[i] + 1;
    }
    return true;
}

static ModelStatus check_trees(const Model *model)
{
    int32_t most_nodes = 1;
    bool holds = true;

    for (int32_t i = 0; i < model->tree_count; i++)
        most_nodes = GREATER(most_nodes, model->trees[i].node_count);

    uint16_t *levels = malloc(most_nodes * sizeof *levels);
    if (levels == NULL)
        return MODEL_NO_MEMORY;
    for (int32_t i = 0; holds && i < model->tree_count; i++)
        holds = tree_holds(model, &model->trees[i], levels);
    free(levels);
    return holds ? MODEL_OK : MODEL_INVALID;
}

ModelStatus model_check(const Model *model)
{
    if (!texts_hold(model) || !outputs_hold(model) || !columns_hold(model))
        return MODEL_INVALID;
    for (int32_t i = 0; i < model->dictionary_count; i++)
        if (!dictionary_holds(&model->dictionaries[i]))
            return MODEL_INVALID;
    for (int32_t i = 0; i < model->feature_count; i++)
        if (!feature_holds(model, &model->features[i]))
            return MODEL_INVALID;
    return check_trees(model);
}
