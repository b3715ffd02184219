/*
 * Lays a model out for the block scorer. block_layout.h describes the result.
 *
 * Trees are sorted by output, so that one output's sums stay in the cache while its trees are
 * added. Each output still gets its trees in their order, which is all that the result's bits
 * depend on. No tree moves past a vector tree, since that adds to every output.
 *
 * Everything is allocated from the scorer's two arenas, so a longjmp from any check loses nothing.
 */
#include <stdlib.h>

#include "model/block_lanes.h"
#include "model/feature.h"

/* The most trees that are sorted together, and so the most in a stage. */
#define WINDOW_TREES 32768

/* Up to this many leaves, a tree is padded to a complete one however sparse it is. */
#define ALWAYS_PADDED_LEAVES 16

typedef struct Ordered {
    int32_t run; /* counts the vector trees before it twice, and itself once if it is one */
    int32_t output;
    int32_t tree;
} Ordered;

typedef struct Builder {
    BlockScorer *scorer;
    TestTable *table;
    Stage **next_stage;
    Ordered *order;

    /* Of the stage that is being filled. */
    BlockTree *trees;
    int32_t tree_count;

    float *next_vector; /* room for the remaining leaves of a vector tree */

    /* For each node of the tree that is being laid out. */
    uint16_t *masks;
    uint16_t *numbers; /* its depth, and then in a listed tree its number as a leaf */
} Builder;

static int32_t leaf_count(const ModelTree *tree)
{
    return (tree->node_count + 1) / 2;
}

static bool reserve_vectors(Builder *builder, const ModelTree *tree)
{
    BlockScorer *scorer = builder->scorer;

    if (!is_vector_tree(tree))
        return true;
    builder->next_vector = arena_allocate(&scorer->memory, leaf_count(tree),
                                          scorer->model->output_count * sizeof(float));
    return builder->next_vector != NULL;
}

static BlockLeaf copy_leaf(Builder *builder, const ModelTree *tree, const ModelNode *leaf)
{
    const Model *model = builder->scorer->model;
    float *vector = builder->next_vector;

    if (!is_vector_tree(tree))
        return model->float_sums ? (BlockLeaf){.single = (float)leaf->value}
                                 : (BlockLeaf){.value = leaf->value};
    builder->next_vector += model->output_count;
    return (BlockLeaf){.values =
                           memcpy(vector, leaf->values, model->output_count * sizeof *vector)};
}

/*
 * Fills in the subtree of `height` levels whose root is `node`, at `place` in preorder, with `leaf`
 * as its first leaf. An oblivious tree's rows go both ways below a leaf, so its value is repeated.
 */
static void pad_subtree(Builder *builder, const ModelTree *tree, BlockTree *padded, int32_t node,
                        int32_t height, int32_t place, int32_t leaf)
{
    const ModelNode *root = &tree->nodes[node];

    if (height == 0 || root->feature == NODE_LEAF) {
        const BlockLeaf copy = copy_leaf(builder, tree, root);

        for (int32_t i = 0; i < 1 << height; i++)
            padded->leaves[leaf + i] = copy;
        return;
    }

    const int32_t half = (1 << height) / 2;
    padded->splits[padded->shape == TREE_OBLIVIOUS ? height - 1 : place] = builder->masks[node];
    pad_subtree(builder, tree, padded, root->left, height - 1, place + 1, leaf);
    pad_subtree(builder, tree, padded, root->left + 1, height - 1, place + half, leaf + half);
}

static void list_splits(Builder *builder, const ModelTree *tree, BlockTree *listed)
{
    uint16_t *numbers = builder->numbers;
    uint16_t *split = listed->splits;
    uint16_t last_leaf = 0;

    numbers[0] = 0;
    for (int32_t i = 0; i < tree->node_count; i++) {
        const ModelNode *node = &tree->nodes[i];

        if (node->feature == NODE_LEAF) {
            listed->leaves[numbers[i]] = copy_leaf(builder, tree, node);
            continue;
        }
        *split++ = builder->masks[i];
        *split++ = numbers[i];
        numbers[node->left] = numbers[i];
        numbers[node->left + 1] = ++last_leaf;
    }
}

/* Numbers the tree's tests, and chooses its shape. */
static BlockTree survey_tree(const Builder *builder, const ModelTree *tree)
{
    const int32_t most_padded = GREATER(2 * leaf_count(tree), ALWAYS_PADDED_LEAVES);
    uint16_t *depths = builder->numbers;
    uint16_t level_masks[16] = {0};
    bool is_oblivious = true;
    int32_t depth = 0;

    depths[0] = 0;
    for (int32_t i = 0; i < tree->node_count; i++) {
        const ModelNode *node = &tree->nodes[i];
        uint16_t *level_mask = &level_masks[depths[i] % 16];

        if (node->feature == NODE_LEAF)
            continue;
        builder->masks[i] = test_table_add(builder->table, node);
        is_oblivious &= *level_mask == 0 || *level_mask == builder->masks[i];
        *level_mask = builder->masks[i];
        depths[node->left] = depths[node->left + 1] = depths[i] + 1;
        depth = GREATER(depth, depths[i] + 1);
    }

    /* A listed split takes about twice as long as one of a complete tree. */
    if (depth >= 16 || 1 << depth > most_padded)
        return (BlockTree){tree->output, leaf_count(tree) - 1, TREE_LISTED, 0, NULL, NULL};
    return (BlockTree){
        tree->output, (1 << depth) - 1, is_oblivious ? TREE_OBLIVIOUS : TREE_COMPLETE, depth, NULL,
        NULL};
}

static bool add_tree(Builder *builder, const ModelTree *tree)
{
    BlockScorer *scorer = builder->scorer;
    BlockTree *added = &builder->trees[builder->tree_count++];

    *added = survey_tree(builder, tree);

    const size_t number_count = added->shape == TREE_LISTED     ? 2 * added->split_count
                                : added->shape == TREE_COMPLETE ? added->split_count
                                                                : ROUND_UP(added->depth, 8);
    added->splits = arena_allocate(&scorer->memory, GREATER(number_count, 8), sizeof(uint16_t));
    added->leaves = arena_allocate(&scorer->memory, added->split_count + 1, sizeof(BlockLeaf));
    if (added->splits == NULL || added->leaves == NULL)
        return false;

    if (added->shape == TREE_LISTED) {
        list_splits(builder, tree, added);
        scorer->scratch_masks = GREATER(scorer->scratch_masks, leaf_count(tree) + 7);
    } else {
        pad_subtree(builder, tree, added, 0, added->depth, 0, 0);
    }
    return true;
}

static Stage *add_stage(Builder *builder)
{
    Stage *stage = arena_allocate(&builder->scorer->memory, 1, sizeof *stage);

    if (stage != NULL) {
        *builder->next_stage = stage;
        builder->next_stage = &stage->next;
    }
    return stage;
}

static bool finish_stage(Builder *builder)
{
    if (builder->tree_count == 0)
        return true;

    Stage *stage = add_stage(builder);
    BlockTree *trees = arena_allocate(&builder->scorer->memory, builder->tree_count, sizeof *trees);

    if (stage == NULL || trees == NULL)
        return false;
    stage->trees = memcpy(trees, builder->trees, builder->tree_count * sizeof *trees);
    stage->tree_count = builder->tree_count;
    builder->tree_count = 0;
    return test_table_finish(builder->table, stage);
}

static bool add_walked_tree(Builder *builder, const ModelTree *tree)
{
    BlockScorer *scorer = builder->scorer;
    const Model *model = scorer->model;
    Stage *stage = finish_stage(builder) ? add_stage(builder) : NULL;
    WalkedNode *copies = arena_allocate(&scorer->memory, tree->node_count, sizeof *copies);

    if (stage == NULL || copies == NULL)
        return false;
    stage->walked = copies;
    stage->walked_output = tree->output;
    for (int32_t i = 0; i < tree->node_count; i++) {
        const ModelNode *node = &tree->nodes[i];

        copies[i] = (WalkedNode){node->feature, node->left, node->missing_left, {0}};
        if (node->feature == NODE_LEAF) {
            copies[i].leaf = copy_leaf(builder, tree, node);
        } else if (feature_tests_set(&model->features[node->feature])) {
            const Dictionary *dictionary =
                &model->dictionaries[model->features[node->feature].dictionary];

            copies[i].set =
                layout_copy(scorer, node->set, set_word_count(dictionary) * sizeof *node->set);
            if (copies[i].set == NULL)
                return false;
        } else {
            copies[i].threshold = node->threshold;
        }
    }
    return true;
}

static FeatureSource source_of(const ModelFeature *feature)
{
    if (feature_is_coded(feature))
        return SOURCE_CODED;
    return feature->kind == FEATURE_NUMBER && !feature->zero_is_missing ? SOURCE_FIELD
                                                                        : SOURCE_COMPUTED;
}

static void note_features(BlockScorer *scorer, const ModelTree *tree)
{
    for (const ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
        if (node->feature == NODE_LEAF || scorer->sources[node->feature] != SOURCE_UNTESTED)
            continue;

        const ModelFeature *feature = &scorer->model->features[node->feature];
        scorer->sources[node->feature] = source_of(feature);
        for (int32_t i = 0; i < feature->input_count; i++)
            scorer->places[feature->inputs[i]] = 1;
    }
}

static int by_run_and_output(const void *left, const void *right)
{
    const Ordered *a = left;
    const Ordered *b = right;

    if (a->run != b->run)
        return a->run - b->run;
    return a->output != b->output ? a->output - b->output : a->tree - b->tree;
}

static bool add_window(Builder *builder, const ModelTree *trees, int32_t count,
                       InterruptCheck check)
{
    for (int32_t i = 0, run = 0; i < count; i++) {
        builder->order[i] = (Ordered){run + is_vector_tree(&trees[i]), trees[i].output, i};
        run += 2 * is_vector_tree(&trees[i]);
    }
    qsort(builder->order, count, sizeof *builder->order, by_run_and_output);

    for (int32_t i = 0; i < count; i++) {
        const ModelTree *tree = &trees[builder->order[i].tree];
        bool is_added;

        if (check != NULL)
            check();
        note_features(builder->scorer, tree);
        if (!reserve_vectors(builder, tree))
            return false;
        if (leaf_count(tree) > MOST_MASKED_LEAVES)
            is_added = add_walked_tree(builder, tree);
        else if (leaf_count(tree) > test_table_room(builder->table))
            is_added = finish_stage(builder) && add_tree(builder, tree);
        else
            is_added = add_tree(builder, tree);
        if (!is_added)
            return false;
    }
    return finish_stage(builder);
}

static bool begin_building(BlockScorer *scorer, Builder *builder)
{
    const Model *model = scorer->model;
    const size_t window = LESSER(model->tree_count, WINDOW_TREES);
    int64_t split_count = 0;
    int32_t most_nodes = 0;

    for (int32_t i = 0; i < model->tree_count; i++) {
        split_count += model->trees[i].node_count / 2;
        most_nodes = GREATER(most_nodes, model->trees[i].node_count);
    }
    most_nodes = LESSER(most_nodes, 2 * MOST_MASKED_LEAVES);

    scorer->sources = arena_allocate(&scorer->memory, model->feature_count, 1);
    scorer->singles.fields = arena_allocate(&scorer->memory, model->field_count, sizeof(int32_t));
    scorer->places = arena_allocate(&scorer->memory, model->field_count, sizeof(int32_t));
    *builder = (Builder){.scorer = scorer,
                         .table = test_table_create(scorer, split_count),
                         .next_stage = &scorer->stages,
                         .order = arena_allocate(&scorer->scratch, window, sizeof(Ordered)),
                         .trees = arena_allocate(&scorer->scratch, window, sizeof(BlockTree)),
                         .masks = arena_allocate(&scorer->scratch, most_nodes, sizeof(uint16_t)),
                         .numbers = arena_allocate(&scorer->scratch, most_nodes, sizeof(uint16_t))};
    return scorer->sources && scorer->singles.fields && scorer->places && builder->table &&
           builder->order && builder->trees && builder->masks && builder->numbers;
}

/* Until now, the place of every field that is read has been 1. */
static void list_fields(BlockScorer *scorer, bool are_single, FieldList *list)
{
    for (int32_t field = 0; field < scorer->model->field_count; field++) {
        if (scorer->places[field] != 0 && is_single_field(scorer->model, field) == are_single) {
            list->fields[list->count++] = field;
            scorer->places[field] = scorer->singles.count + scorer->doubles.count;
        }
    }
}

bool block_scorer_lay_out(BlockScorer *scorer, InterruptCheck check)
{
    const Model *model = scorer->model;
    Builder builder;

    if (!begin_building(scorer, &builder))
        return false;
    for (int32_t first = 0; first < model->tree_count; first += WINDOW_TREES)
        if (!add_window(&builder, model->trees + first,
                        LESSER(model->tree_count - first, WINDOW_TREES), check))
            return false;
    list_fields(scorer, true, &scorer->singles);
    scorer->doubles.fields = scorer->singles.fields + scorer->singles.count;
    list_fields(scorer, false, &scorer->doubles);
    arena_free(&scorer->scratch);
    estimate_least_rows(scorer);
    return true;
}

BlockScorer *block_scorer_create(const Model *model)
{
    BlockScorer *scorer = calloc(1, sizeof *scorer);

    if (scorer != NULL)
        scorer->model = model;
    return scorer;
}

void block_scorer_destroy(BlockScorer *scorer)
{
    if (scorer != NULL) {
        arena_free(&scorer->memory);
        arena_free(&scorer->scratch);
    }
    free(scorer);
}

size_t block_scorer_memory(const BlockScorer *scorer)
{
    return sizeof *scorer + arena_size(scorer->memory);
}
