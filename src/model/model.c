/* A model's memory, and look-ups in it. */
#include "model/model.h"

#include <stdlib.h>
#include <string.h>

Model *model_create(void)
{
    return calloc(1, sizeof(Model));
}

void model_destroy(Model *model)
{
    if (model != NULL)
        arena_free(&model->arena);
    free(model);
}

void *model_allocate(Model *model, size_t count, size_t size)
{
    return arena_allocate(&model->arena, count, size);
}

size_t model_memory(const Model *model)
{
    return sizeof *model + arena_size(model->arena);
}

/* A binary search with no branch on the data, since scoring could not predict one. */
int32_t dictionary_code(const Dictionary *dictionary, uint64_t key)
{
    const uint64_t *found = dictionary->keys;

    if (dictionary->count == 0)
        return 0;
    for (int32_t count = dictionary->count; count > 1; count -= count / 2)
        found += found[count / 2] <= key ? count / 2 : 0;
    return *found == key ? (int32_t)(found - dictionary->keys) : dictionary->count;
}

bool has_vector_trees(const Model *model)
{
    for (int32_t i = 0; i < model->tree_count; i++)
        if (is_vector_tree(&model->trees[i]))
            return true;
    return false;
}

int32_t model_ordinary_tree_count(const Model *model)
{
    int32_t count = 0;

    for (int32_t i = 0; i < model->tree_count; i++)
        count += tree_output_count(model, &model->trees[i]);
    return count;
}

ModelTree ordinary_tree(const Model *model, const ModelTree *tree, int32_t output, ModelNode *nodes)
{
    if (!is_vector_tree(tree))
        return *tree;
    for (int32_t i = 0; i < tree->node_count; i++) {
        nodes[i] = tree->nodes[i];
        if (nodes[i].feature == NODE_LEAF)
            nodes[i].value = tree->nodes[i].values[output];
        else
            nodes[i].gain /= model->output_count;
    }
    return (ModelTree){output, tree->node_count, nodes};
}

static int32_t owner_of_field(const ModelColumn *columns, int32_t count, int32_t field)
{
    int32_t found = 0;

    for (; count > 1; count -= count / 2)
        found += columns[found + count / 2].first_field <= field ? count / 2 : 0;
    return found;
}

int32_t model_column_of_field(const Model *model, int32_t field)
{
    return owner_of_field(model->columns, model->column_count, field);
}

const ModelColumn *model_part_of_field(const Model *model, int32_t field)
{
    const ModelColumn *column = &model->columns[model_column_of_field(model, field)];

    if (column->part_count == 0)
        return column;
    return &column->parts[owner_of_field(column->parts, column->part_count, field)];
}

int32_t model_part_count(const Model *model)
{
    int32_t count = 0;

    for (int32_t i = 0; i < model->column_count; i++)
        count += model->columns[i].part_count > 0 ? model->columns[i].part_count : 1;
    return count;
}

Model model_by_parts(const Model *model, ModelColumn *columns, ColumnProfile *profiles)
{
    Model flat = *model;

    flat.columns = columns;
    flat.profiles = model->profiles != NULL ? profiles : NULL;
    flat.column_count = 0;
    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];

        if (column->part_count == 0 && model->profiles != NULL)
            profiles[flat.column_count] = model->profiles[i];
        if (column->part_count == 0)
            columns[flat.column_count++] = *column;
        for (int32_t j = 0; j < column->part_count; j++) {
            profiles[flat.column_count] = *column->parts[j].profile;
            columns[flat.column_count++] = column->parts[j];
        }
    }
    return flat;
}
