/*
 * The section that holds the trees, and nearly all of a model's bytes.
 *
 * A node starts with a byte of flags, which say how short a form each of its numbers has. Children
 * are usually numbered in the order of their parents, so that the kth split, from 0, has node
 * 2 k + 1 as its left child. That is the "usual left", and only another index is stored.
 *
 * A vector tree is stored with the number of outputs for its output. A release that knows no such
 * trees would call that damage, so an empty, required section announces them.
 */
#include <float.h>
#include <stdlib.h>

#include "model/check.h"
#include "model/feature.h"
#include "model/section.h"

#define LEAST_TREE_BYTES 5

/* A node's first byte. */
#define NODE_IS_SPLIT 0x01
#define NODE_MISSING_LEFT 0x02
#define NODE_HAS_LEFT 0x04 /* the left child is not the usual one */
#define NODE_FLOAT_GAIN 0x08
#define NODE_COVER_SHIFT 4
#define NODE_NUMBER_SHIFT 6 /* the form of the threshold, or of a leaf's value */
#define FORM_MASK 3

static void put_leaf(Writer *writer, const ModelNode *node)
{
    put_fixed(writer,
              form_of(node->cover) << NODE_COVER_SHIFT | form_of(node->value) << NODE_NUMBER_SHIFT,
              1);
    put_number(writer, node->cover, form_of(node->cover));
    put_number(writer, node->value, form_of(node->value));
}

static void put_vector_leaf(Writer *writer, const ModelNode *node, int32_t output_count)
{
    put_fixed(writer, form_of(node->cover) << NODE_COVER_SHIFT | FORM_FLOAT << NODE_NUMBER_SHIFT,
              1);
    put_number(writer, node->cover, form_of(node->cover));
    for (int32_t i = 0; i < output_count; i++)
        put_number(writer, node->values[i], FORM_FLOAT);
}

/* Bits beyond the last code are left out, so that they cannot change the bytes. */
static void put_set(Writer *writer, const uint32_t *set, int32_t last_code)
{
    for (int32_t code = 0; code <= last_code; code += 8) {
        const uint32_t wanted = (2U << LESSER(last_code - code, 7)) - 1;

        put_fixed(writer, set[code / 32] >> code % 32 & wanted, 1);
    }
}

static void put_split(Writer *writer, const Model *model, const ModelNode *node, int32_t usual_left)
{
    const ModelFeature *feature = &model->features[node->feature];
    const bool tests_set = feature_tests_set(feature);
    const NumberForm threshold_form = tests_set ? 0 : form_of(node->threshold);
    const bool float_gain = fabs(node->gain) <= FLT_MAX && fabs(node->gain) >= 2 * FLT_MIN;

    put_fixed(writer,
              NODE_IS_SPLIT | (node->missing_left ? NODE_MISSING_LEFT : 0) |
                  (node->left != usual_left ? NODE_HAS_LEFT : 0) |
                  (float_gain ? NODE_FLOAT_GAIN : 0) | form_of(node->cover) << NODE_COVER_SHIFT |
                  threshold_form << NODE_NUMBER_SHIFT,
              1);
    put_number(writer, node->cover, form_of(node->cover));
    put_varint(writer, node->feature);
    if (node->left != usual_left)
        put_varint(writer, node->left);
    put_number(writer, node->gain, float_gain ? FORM_FLOAT : FORM_DOUBLE);
    if (tests_set)
        put_set(writer, node->set, model->dictionaries[feature->dictionary].count);
    else
        put_number(writer, node->threshold, threshold_form);
}

static void put_tree(Writer *writer, const Model *model, const ModelTree *tree)
{
    int32_t usual_left = 1;

    put_varint(writer, is_vector_tree(tree) ? model->output_count : tree->output);
    put_varint(writer, tree->node_count);
    for (int32_t i = 0; i < tree->node_count; i++) {
        if (tree->nodes[i].feature != NODE_LEAF) {
            put_split(writer, model, &tree->nodes[i], usual_left);
            usual_left += 2;
        } else if (is_vector_tree(tree)) {
            put_vector_leaf(writer, &tree->nodes[i], model->output_count);
        } else {
            put_leaf(writer, &tree->nodes[i]);
        }
    }
}

void put_tree_list(Writer *writer, const Model *model, const ModelTree *trees, int32_t count)
{
    put_varint(writer, count);
    for (int32_t i = 0; i < count; i++)
        put_tree(writer, model, &trees[i]);
}

void put_trees(Writer *writer, const Model *model)
{
    put_tree_list(writer, model, model->trees, model->tree_count);
}

static float *take_leaf_vector(Reader *reader, unsigned form, int32_t output_count)
{
    if (form != FORM_FLOAT)
        reader_fail(reader, MODEL_INVALID);

    float *values = reader_allocate(reader, output_count, sizeof *values, sizeof *values);
    for (int32_t i = 0; values != NULL && i < output_count; i++)
        values[i] = bits_float((uint32_t)take_fixed(reader, sizeof *values));
    return values;
}

static uint32_t *take_set(Reader *reader, const Dictionary *dictionary)
{
    uint32_t *set = reader_allocate(reader, set_word_count(dictionary), sizeof *set, 1);

    for (int32_t code = 0; set != NULL && code <= dictionary->count; code += 8)
        set[code / 32] |= (uint32_t)take_fixed(reader, 1) << code % 32;
    return set;
}

static void take_node(Reader *reader, const Model *model, bool has_vectors, ModelNode *node,
                      int32_t *usual_left)
{
    const unsigned flags = (unsigned)take_fixed(reader, 1);

    node->cover = take_number(reader, flags >> NODE_COVER_SHIFT & FORM_MASK);
    if ((flags & NODE_IS_SPLIT) == 0) {
        node->feature = NODE_LEAF;
        if (has_vectors)
            node->values =
                take_leaf_vector(reader, flags >> NODE_NUMBER_SHIFT, model->output_count);
        else
            node->value = take_number(reader, flags >> NODE_NUMBER_SHIFT);
        return;
    }
    node->missing_left = (flags & NODE_MISSING_LEFT) != 0;
    node->feature = take_below(reader, model->feature_count);
    node->left = flags & NODE_HAS_LEFT ? take_below(reader, MAX_MODEL_BYTES) : *usual_left;
    *usual_left += 2;
    node->gain = take_number(reader, flags & NODE_FLOAT_GAIN ? FORM_FLOAT : FORM_DOUBLE);
    if (reader->status != MODEL_OK)
        return;

    const ModelFeature *feature = &model->features[node->feature];
    if (model->is_tested != NULL)
        model->is_tested[node->feature] = true;
    if (feature_tests_set(feature))
        node->set = take_set(reader, &model->dictionaries[feature->dictionary]);
    else
        node->threshold = take_number(reader, flags >> NODE_NUMBER_SHIFT);
}

static void take_tree(Reader *reader, const Model *model, ModelTree *tree)
{
    int32_t usual_left = 1;

    tree->output = take_below(reader, model->output_count + reader->allows_vector_trees);
    if (tree->output == model->output_count)
        tree->output = TREE_ALL_OUTPUTS;
    tree->nodes = take_list(reader, &tree->node_count, sizeof *tree->nodes, 3);
    for (int32_t i = 0; i < tree->node_count && reader->status == MODEL_OK; i++)
        take_node(reader, model, is_vector_tree(tree), &tree->nodes[i], &usual_left);
}

static bool leaf_holds(const Model *model, const ModelTree *tree, const ModelNode *leaf)
{
    if (!is_vector_tree(tree))
        return isfinite(leaf->value);

    bool holds = leaf->values != NULL;
    for (int32_t i = 0; holds && i < model->output_count; i++)
        holds = isfinite(leaf->values[i]);
    return holds;
}

/*
 * Parents come before their children, so one pass finds a node with no parent or with two. `levels`
 * has room for the tree's nodes: 1 for the root, and 0 until a node's parent has been seen.
 */
static bool tree_holds(const Model *model, const ModelTree *tree, uint16_t *levels)
{
    const bool output_holds = is_vector_tree(tree) ? model->output_count > 1
                                                   : in_range(tree->output, model->output_count);

    if (!output_holds || tree->node_count < 1)
        return false;
    memset(levels, 0, tree->node_count * sizeof *levels);
    levels[0] = 1;
    for (int32_t i = 0; i < tree->node_count; i++) {
        const ModelNode *node = &tree->nodes[i];

        if (levels[i] == 0 || !isfinite(node->cover) || node->cover < 0)
            return false;
        if (node->feature == NODE_LEAF) {
            if (!leaf_holds(model, tree, node))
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

/* Shows a tree to the outline's visitor. The nodes are then freed, so they are checked here. */
static void visit_tree(Reader *reader, Model *model, ModelTree *tree)
{
    ModelArena *nodes = NULL;

    reader->arena = &nodes;
    take_tree(reader, model, tree);

    uint16_t *levels = reader_allocate(reader, tree->node_count, sizeof *levels, 0);
    if (levels != NULL && !tree_holds(model, tree, levels))
        reader_fail(reader, MODEL_INVALID);
    if (reader->status == MODEL_OK && !reader->visit_tree(reader->visitor_state, model, tree))
        reader_fail(reader, MODEL_NO_MEMORY);
    reader->arena = &model->arena;
    tree->nodes = NULL;
    arena_free(&nodes);
}

ModelTree *take_tree_list(Reader *reader, const Model *model, int32_t *count)
{
    ModelTree *trees = take_list(reader, count, sizeof *trees, LEAST_TREE_BYTES);

    for (int32_t i = 0; i < *count && reader->status == MODEL_OK; i++)
        take_tree(reader, model, &trees[i]);
    return trees;
}

void take_trees(Reader *reader, Model *model)
{
    if (reader->visit_tree == NULL) {
        model->trees = take_tree_list(reader, model, &model->tree_count);
        return;
    }
    model->trees = take_list(reader, &model->tree_count, sizeof *model->trees, LEAST_TREE_BYTES);
    model->is_tested = reader_allocate(reader, model->feature_count, sizeof(bool), 0);
    for (int32_t i = 0; i < model->tree_count && reader->status == MODEL_OK; i++)
        visit_tree(reader, model, &model->trees[i]);
}

ModelStatus check_tree_list(const Model *model, const ModelTree *trees, int32_t count)
{
    int32_t most_nodes = 1;
    bool holds = true;

    for (int32_t i = 0; i < count; i++)
        most_nodes = GREATER(most_nodes, trees[i].node_count);

    uint16_t *levels = malloc(most_nodes * sizeof *levels);
    if (levels == NULL)
        return MODEL_NO_MEMORY;
    for (int32_t i = 0; holds && i < count; i++)
        holds = tree_holds(model, &trees[i], levels);
    free(levels);
    return valid_if(holds);
}

ModelStatus check_trees(const Model *model)
{
    /* An outline's trees were checked as they were read. */
    return model->is_tested != NULL ? MODEL_OK
                                    : check_tree_list(model, model->trees, model->tree_count);
}
