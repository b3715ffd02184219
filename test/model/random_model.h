/*
 * Seeded models and rows that meet each other on awkward values, and a walk written from model.h.
 */
#ifndef BONSAI_TEST_RANDOM_MODEL_H
#define BONSAI_TEST_RANDOM_MODEL_H

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/model.h"

#define ALLOCATE(model, pointer, count) \
    ((pointer) = model_allocate(model, count, sizeof *(pointer)))

typedef struct Shape {
    int32_t columns;
    int32_t trees;
    int32_t most_leaves;
    int32_t outputs;
} Shape;

static uint64_t random_state;

/* SplitMix64. */
static inline uint64_t random_bits(void)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline int32_t random_below(int32_t bound)
{
    return (int32_t)(random_bits() % (uint64_t)bound);
}

static inline double random_unit(void)
{
    return (double)(random_bits() >> 11) * 0x1p-53;
}

/* From few enough values that rows often lie on thresholds, or a float or a double away. */
static inline double awkward_number(void)
{
    static const double values[] = {0,       1,       0.1,      0.671, 3,     20240131, NEAR_ZERO,
                                    FLT_MIN, FLT_MAX, INFINITY, 1e-50, 1e300, 0x1p28,   5e-324};
    const double value = values[random_below(sizeof values / sizeof *values)];
    const double forms[] = {value, (float)value, nextafter(value, 0), nextafterf((float)value, 9),
                            random_unit()};

    return forms[random_below(5)] * (random_below(2) ? 1 : -1);
}

static inline int compare_keys(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static inline void fill_dictionary(Model *model, Dictionary *dictionary)
{
    static const int32_t counts[] = {0, 1, 3, 7, 8, 31, 32, 50, 51, 70};

    dictionary->count = counts[random_below(sizeof counts / sizeof *counts)];
    ALLOCATE(model, dictionary->keys, dictionary->count);
    ALLOCATE(model, dictionary->texts, dictionary->count);
    for (int32_t i = 0; i < dictionary->count; i++)
        dictionary->keys[i] = i == 0 ? category_key("größe", strlen("größe")) : random_bits();
    qsort(dictionary->keys, dictionary->count, sizeof(uint64_t), compare_keys);
    for (int32_t i = 0; i < dictionary->count; i++)
        dictionary->texts[i] = "größe";
}

static inline void add_category_features(Model *model, int32_t field)
{
    Dictionary *dictionary = &model->dictionaries[model->dictionary_count];

    fill_dictionary(model, dictionary);
    for (int i = 0; i < 3; i++) {
        ModelFeature *feature = &model->features[model->feature_count++];

        *feature = (ModelFeature){.kind = i == 0 ? FEATURE_CATEGORY : FEATURE_STATISTIC,
                                  .input_count = 1,
                                  .inputs = {field},
                                  .dictionary = model->dictionary_count};
        if (i > 0)
            ALLOCATE(model, feature->statistics, dictionary->count + 1);
        for (int32_t code = 0; i > 0 && code <= dictionary->count; code++)
            feature->statistics[code] = awkward_number();
    }
    model->dictionary_count++;
}

static inline void add_column(Model *model)
{
    static const int32_t field_counts[COLUMN_PARTS] = {1, 1, 4, 5, 1, 3};
    const ColumnKind kind = random_below(2) ? random_below(2) : random_below(COLUMN_PARTS);
    ColumnProfile *profile = &model->profiles[model->column_count];

    model->columns[model->column_count++] =
        (ModelColumn){.name = "column",
                      .kind = kind,
                      .single_precision = kind != COLUMN_CATEGORY && random_below(2),
                      .first_field = model->field_count,
                      .field_count = field_counts[kind]};
    *profile = (ColumnProfile){.null_rate = random_unit(), .edge_count = 1};
    ALLOCATE(model, profile->edges, 1)->key = random_bits();
    ALLOCATE(model, profile->shares, 2)[1] = random_unit();
    for (int32_t i = 0; i < field_counts[kind]; i++, model->field_count++) {
        if (kind == COLUMN_CATEGORY)
            add_category_features(model, model->field_count);
        else
            model->features[model->feature_count++] =
                (ModelFeature){.kind = FEATURE_NUMBER,
                               .input_count = 1,
                               .inputs = {model->field_count},
                               .dictionary = -1,
                               .zero_is_missing = model->rows % 2 == 0 && random_below(4) == 0};
    }
}

static inline void split_leaf(Model *model, ModelTree *tree, ModelNode *node)
{
    const double share = random_below(8) ? random_unit() : 0.5;

    *node = (ModelNode){.feature = random_below(model->feature_count),
                        .left = tree->node_count,
                        .missing_left = random_below(2),
                        .gain = (float)random_unit(),
                        .cover = node->cover};
    if (model->features[node->feature].kind == FEATURE_CATEGORY) {
        const Dictionary *dictionary =
            &model->dictionaries[model->features[node->feature].dictionary];

        ALLOCATE(model, node->set, set_word_count(dictionary));
        for (int32_t code = 0; code <= dictionary->count; code++)
            if (random_below(2))
                set_add(node->set, code);
    } else {
        node->threshold = awkward_number();
    }
    for (int side = 0; side < 2; side++)
        tree->nodes[tree->node_count++] =
            (ModelNode){.feature = NODE_LEAF,
                        .value = random_unit() - 0.5,
                        .cover = node->cover * (side ? share : 1 - share)};
}

/* Half the trees split their newest leaves, and so grow deep. */
static inline void grow_tree(Model *model, ModelTree *tree, int32_t leaves)
{
    const bool grows_deep = leaves < MAX_TREE_DEPTH && random_below(2);

    ALLOCATE(model, tree->nodes, 2 * leaves - 1);
    tree->nodes[tree->node_count++] =
        (ModelNode){.feature = NODE_LEAF, .value = random_unit(), .cover = 1024};
    while (tree->node_count < 2 * leaves - 1) {
        const int32_t choices = grows_deep && tree->node_count > 3 ? 3 : tree->node_count;
        ModelNode *node = &tree->nodes[tree->node_count - 1 - random_below(choices)];

        if (node->feature == NODE_LEAF)
            split_leaf(model, tree, node);
    }
}

static inline Model *random_model(uint64_t seed, Shape shape)
{
    Model *model = model_create();

    random_state = seed;
    model->objective = shape.outputs > 1 ? OBJECTIVE_MULTICLASS : OBJECTIVE_REGRESSION;
    model->float_sums = seed % 4 == 3;
    model->label = "label";
    model->given_options = "{}";
    model->rows = (int64_t)(random_bits() >> 30);
    model->output_count = shape.outputs;
    model->class_count = shape.outputs > 1 ? shape.outputs : 0;
    ALLOCATE(model, model->base_scores, shape.outputs);
    ALLOCATE(model, model->classes, shape.outputs);
    for (int32_t i = 0; i < shape.outputs; i++) {
        model->base_scores[i] = random_unit();
        model->classes[i] = "class";
    }

    ALLOCATE(model, model->columns, shape.columns);
    ALLOCATE(model, model->profiles, shape.columns);
    ALLOCATE(model, model->dictionaries, shape.columns);
    ALLOCATE(model, model->features, 5 * (size_t)shape.columns);
    while (model->column_count < shape.columns)
        add_column(model);

    ALLOCATE(model, model->trees, shape.trees);
    for (; model->tree_count < shape.trees; model->tree_count++) {
        model->trees[model->tree_count].output = random_below(shape.outputs);
        grow_tree(model, &model->trees[model->tree_count], 1 + random_below(shape.most_leaves));
    }

    model->round_count = 2;
    ALLOCATE(model, model->training_history, 2)[1] = random_unit();
    ALLOCATE(model, model->validation_history, 2)[1] = NAN;
    model->validation = (Validation){"fraction", METRIC_MAE, 3, 77, random_unit()};
    return model;
}

/* Turns about one in `one_in` of a multiclass model's trees into vector trees. */
static inline Model *with_vector_trees(Model *model, int32_t one_in)
{
    for (int32_t t = 0; model->output_count > 1 && t < model->tree_count; t++) {
        ModelTree *tree = &model->trees[t];

        if (random_below(one_in) != 0)
            continue;
        tree->output = TREE_ALL_OUTPUTS;
        for (ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (node->feature != NODE_LEAF)
                continue;
            ALLOCATE(model, node->values, model->output_count);
            for (int32_t i = 0; i < model->output_count; i++)
                node->values[i] = (float)(random_unit() - 0.5);
        }
    }
    return model;
}

static inline void random_row(const Model *model, FieldValue *fields)
{
    for (int32_t i = 0; i < model->field_count; i++)
        fields[i].number = random_below(8) ? awkward_number() : NAN;
    for (int32_t i = 0; i < model->feature_count; i++) {
        const ModelFeature *feature = &model->features[i];

        if (feature->kind == FEATURE_SENTINEL && random_below(4) == 0)
            fields[feature->inputs[0]].number = feature->sentinel;
        if (feature->kind == FEATURE_NUMBER || feature->kind == FEATURE_SENTINEL)
            continue;

        const Dictionary *dictionary = &model->dictionaries[feature->dictionary];
        const int32_t code = random_below(dictionary->count + 2) - 2;
        fields[feature->inputs[0]].key = code >= 0    ? dictionary->keys[code]
                                         : code == -1 ? CATEGORY_MISSING
                                                      : random_bits();
    }
}

static inline int32_t column_of(const Model *model, int32_t field)
{
    int32_t column = model->column_count - 1;

    while (model->columns[column].first_field > field)
        column--;
    return column;
}

static inline bool naive_goes_left(const Model *model, const ModelNode *split,
                                   const FieldValue *fields)
{
    const ModelFeature *feature = &model->features[split->feature];
    const FieldValue field = fields[feature->inputs[0]];

    if (feature->kind == FEATURE_NUMBER || feature->kind == FEATURE_SENTINEL) {
        const bool single = model->columns[column_of(model, feature->inputs[0])].single_precision;
        const double number = single ? (float)field.number : field.number;

        if (isnan(number) || (feature->zero_is_missing && fabs(number) <= NEAR_ZERO) ||
            (feature->kind == FEATURE_SENTINEL && number == feature->sentinel))
            return split->missing_left;
        return number <= split->threshold;
    }
    if (field.key == CATEGORY_MISSING)
        return split->missing_left;

    const Dictionary *dictionary = &model->dictionaries[feature->dictionary];
    int32_t code = 0;
    while (code < dictionary->count && dictionary->keys[code] != field.key)
        code++;
    if (feature->kind == FEATURE_STATISTIC)
        return feature->statistics[code] <= split->threshold;
    return (split->set[code / 32] & 1U << code % 32) != 0;
}

static inline void naive_scores(const Model *model, const FieldValue *fields, double *scores)
{
    memcpy(scores, model->base_scores, model->output_count * sizeof *scores);
    for (int32_t i = 0; i < model->tree_count; i++) {
        const ModelNode *node = model->trees[i].nodes;

        while (node->feature != NODE_LEAF)
            node = &model->trees[i].nodes[node->left + !naive_goes_left(model, node, fields)];
        for (int32_t k = 0; k < model->output_count; k++) {
            const int32_t output = model->trees[i].output;

            if (output == k || output == TREE_ALL_OUTPUTS) {
                const double value = output == k ? node->value : node->values[k];

                scores[k] = model->float_sums ? (float)scores[k] + (float)value : scores[k] + value;
            }
        }
    }
}

#endif
