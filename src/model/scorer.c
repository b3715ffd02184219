/*
 * Scores one row with all of a model's trees, quickly. model/predict.h has the same walk in plain
 * form.
 *
 * Walking trees one after another spends its time on mispredicted branches and on waiting for the
 * next node. So the trees are repacked into blocks of up to 64, at 12 bytes a node, and a block is
 * walked one level at a time: every tree takes its first step, then every tree its second. No step
 * branches on the data, and the processor has dozens of independent loads in flight.
 *
 * To need no branch, every step must be the same comparison. A row's feature values are first
 * copied to an array of *slots*. A numeric feature has two, which differ only for a missing value:
 * -Infinity in the first, which goes left at any threshold, and NaN in the second, which goes
 * right. A split reads the slot that sends missing values its way. A category's slot holds its
 * code, which is an offset into the split's set of bits.
 *
 * A leaf is its own left child and reads slot 0, which always goes left. So a tree that has reached
 * its leaf stays there while the deeper ones go on.
 */
#include "model/scorer.h"

#include <stdlib.h>

#include "math/portable.h"
#include "model/predict.h"

#define BLOCK_TREES 64
#define BLOCK_NODES UINT16_MAX

/* Past this depth many trees are at a leaf, and it pays to keep a list of those that are not. */
#define LOCKSTEP_LEVELS 8

_Static_assert(BLOCK_TREES <= UINT8_MAX + 1, "walk_block lists trees in bytes");

/* Half of a packed node. The other is an Operand. */
typedef struct Branch {
    uint16_t slot;
    uint16_t left; /* within the block */
} Branch;

typedef union Operand {
    double number;
    uint64_t bits; /* a category's code, or where a set begins */
} Operand;

/* An input is a feature that some split tests. They are grouped by kind, so each has its loop. */
typedef enum InputKind {
    INPUT_DOUBLE,    /* a field as it is */
    INPUT_FLOAT,     /* a field rounded to float */
    INPUT_COMPUTED,  /* any other numeric feature, left to feature_value */
    INPUT_STATISTIC, /* a coded feature that has thresholds */
    INPUT_CODE,      /* a coded feature that has sets */
    INPUT_KIND_COUNT
} InputKind;

typedef struct Block {
    int32_t first_tree;
    int32_t tree_count;
    size_t first_node;
    int32_t depth;
    bool has_sets;
} Block;

struct Scorer {
    const Model *model;
    Model *memory; /* an empty model, for its allocator */

    /* False for a model that overflows a Branch's members, which is walked as it is. */
    bool is_packed;

    /* Where each kind of input starts. Input i has slots 2 i + 1 and 2 i + 2. */
    int32_t first_input[INPUT_KIND_COUNT + 1];
    int32_t *input_fields;
    int32_t *input_features;
    Operand *slots;

    /* For each node: its slot and left child, and its threshold, set or leaf value. */
    Branch *branches;
    Operand *operands;

    int32_t *outputs;
    int32_t block_count;
    Block *blocks;
    uint32_t *right_sets; /* a bit for each code and one for missing, set to go right */
};

/* What a walk of one block reads. */
typedef struct Walk {
    const Branch *branches;
    const Operand *operands;
    const Operand *slots;
    size_t first_code_slot;
    const uint32_t *right_sets;
} Walk;

typedef struct Queued {
    const ModelNode *nodes;
    int32_t index;
    int32_t depth;
} Queued;

/* Scratch space for packing. measure fills in the totals, and set_bits then becomes a cursor. */
typedef struct Layout {
    uint16_t *slots; /* each feature's first; 0 if no split tests it */
    Queued *queue;
    size_t node_count;
    size_t set_bits;
} Layout;

static inline uint32_t first_slot(int32_t input)
{
    return 2 * input + 1;
}

static inline void fill_slots(Operand *slots, int32_t input, double number)
{
    Operand *pair = slots + first_slot(input);

    /* NaN fails the comparison, and so becomes -Infinity. */
    pair[0].number = number > -INFINITY ? number : -INFINITY;
    pair[1].number = number;
}

static void read_numbers(const Scorer *scorer, const FieldValue *fields, Operand *slots)
{
    const int32_t *input_fields = scorer->input_fields;
    const int32_t first_float = scorer->first_input[INPUT_FLOAT];
    const int32_t first_computed = scorer->first_input[INPUT_COMPUTED];

    for (int32_t i = 0; i < first_float; i++)
        fill_slots(slots, i, fields[input_fields[i]].number);
    for (int32_t i = first_float; i < first_computed; i++)
        fill_slots(slots, i, (float)fields[input_fields[i]].number);
    for (int32_t i = first_computed; i < scorer->first_input[INPUT_STATISTIC]; i++)
        fill_slots(slots, i,
                   feature_value(scorer->model, &scorer->model->features[scorer->input_features[i]],
                                 fields));
}

static void read_statistics(const Scorer *scorer, const FieldValue *fields, Operand *slots)
{
    const Model *model = scorer->model;
    const int32_t end = scorer->first_input[INPUT_CODE];
    uint64_t last_key = CATEGORY_MISSING;
    int32_t last_dictionary = -1;
    int32_t code = 0;

    for (int32_t i = scorer->first_input[INPUT_STATISTIC]; i < end; i++) {
        const ModelFeature *feature = &model->features[scorer->input_features[i]];
        const uint64_t key = fields[scorer->input_fields[i]].key;

        if (key == CATEGORY_MISSING) {
            fill_slots(slots, i, NAN);
            continue;
        }
        /* A column's statistics are consecutive inputs, so one look-up serves them all. */
        if (key != last_key || feature->dictionary != last_dictionary)
            code = dictionary_code(&model->dictionaries[feature->dictionary], key);
        last_key = key;
        last_dictionary = feature->dictionary;
        fill_slots(slots, i, coded_feature_value(feature, code));
    }
}

/* The code after "unseen" stands for a missing category, as it does in right_sets. */
static void read_codes(const Scorer *scorer, const FieldValue *fields, Operand *slots)
{
    const Model *model = scorer->model;
    const int32_t end = scorer->first_input[INPUT_KIND_COUNT];

    for (int32_t i = scorer->first_input[INPUT_CODE]; i < end; i++) {
        const ModelFeature *feature = &model->features[scorer->input_features[i]];
        const Dictionary *dictionary = &model->dictionaries[feature->dictionary];
        const uint64_t key = fields[scorer->input_fields[i]].key;

        slots[first_slot(i)].bits =
            key == CATEGORY_MISSING ? dictionary->count + 1 : dictionary_code(dictionary, key);
    }
}

PORTABLE size_t next_node(const Walk *walk, size_t node, bool has_sets)
{
    const size_t slot = walk->branches[node].slot;
    const Operand value = walk->slots[slot];
    const Operand operand = walk->operands[node];
    const size_t is_above = !(value.number <= operand.number);

    if (!has_sets)
        return walk->branches[node].left + is_above;

    /* A mask in place of a branch: all ones for a split on a category. Any other node reads
     * bit 0, which belongs to no set and is clear. */
    const uint32_t if_set = -(uint32_t)(slot >= walk->first_code_slot);
    return walk->branches[node].left + (is_above & ~if_set) +
           set_has(walk->right_sets, (uint32_t)(operand.bits + value.bits) & if_set);
}

PORTABLE void walk_block(const Walk *walk, size_t *restrict places, int32_t count, int32_t depth,
                         bool has_sets)
{
    uint8_t walking[BLOCK_TREES];

    for (int32_t level = 0; level < LESSER(depth, LOCKSTEP_LEVELS); level++) {
#pragma GCC unroll 4
        for (int32_t i = 0; i < count; i++)
            places[i] = next_node(walk, places[i], has_sets);
    }
    if (depth <= LOCKSTEP_LEVELS)
        return;

    for (int32_t i = 0; i < count; i++)
        walking[i] = (uint8_t)i;
    while (count > 0) {
        int32_t kept = 0;

        for (int32_t i = 0; i < count; i++) {
            const uint8_t tree = walking[i];

            walking[kept] = tree;
            kept += walk->branches[places[tree]].left != places[tree];
            places[tree] = next_node(walk, places[tree], has_sets);
        }
        count = kept;
    }
}

static inline void add_leaf(const Model *model, double *score, double value)
{
    *score = model->float_sums ? (float)*score + (float)value : *score + value;
}

static void add_leaves(const Scorer *scorer, Block block, const size_t *places, double *scores)
{
    const Operand *operands = scorer->operands + block.first_node;
    const int32_t count = block.tree_count;

    if (scorer->model->output_count > 1) {
        for (int32_t i = 0; i < count; i++)
            add_leaf(scorer->model, &scores[scorer->outputs[block.first_tree + i]],
                     operands[places[i]].number);
    } else if (scorer->model->float_sums) {
        /* Each addition waits for the last, so the sum is kept in a register. */
        float score = (float)*scores;

        for (int32_t i = 0; i < count; i++)
            score += (float)operands[places[i]].number;
        *scores = score;
    } else {
        double score = *scores;

        for (int32_t i = 0; i < count; i++)
            score += operands[places[i]].number;
        *scores = score;
    }
}

static void add_block(const Scorer *scorer, Block block, double *scores)
{
    const int32_t count = block.tree_count;
    const Walk walk = {scorer->branches + block.first_node, scorer->operands + block.first_node,
                       scorer->slots, first_slot(scorer->first_input[INPUT_CODE]),
                       scorer->right_sets};
    size_t places[BLOCK_TREES];

    for (int32_t i = 0; i < count; i++)
        places[i] = i;
    if (block.has_sets)
        walk_block(&walk, places, count, block.depth, true);
    else
        walk_block(&walk, places, count, block.depth, false);
    add_leaves(scorer, block, places, scores);
}

static void add_unpacked_trees(const Model *model, const FieldValue *fields, double *scores)
{
    for (int32_t i = 0; i < model->tree_count; i++) {
        const ModelNode *nodes = model->trees[i].nodes;
        const ModelNode *node = nodes;

        while (node->feature != NODE_LEAF) {
            const double value = feature_value(model, &model->features[node->feature], fields);

            node = &nodes[split_child(model, node, value)];
        }
        for (int32_t j = 0; j < tree_output_count(model, &model->trees[i]); j++)
            add_leaf(model, &scores[tree_first_output(&model->trees[i]) + j],
                     leaf_value(&model->trees[i], node, j));
    }
}

void scorer_raw_scores(Scorer *scorer, const FieldValue *fields, double *scores)
{
    const Model *model = scorer->model;

    for (int32_t i = 0; i < model->output_count; i++)
        scores[i] = model->base_scores[i];
    if (!scorer->is_packed) {
        add_unpacked_trees(model, fields, scores);
        return;
    }
    read_numbers(scorer, fields, scorer->slots);
    read_statistics(scorer, fields, scorer->slots);
    read_codes(scorer, fields, scorer->slots);
    for (int32_t i = 0; i < scorer->block_count; i++)
        add_block(scorer, scorer->blocks[i], scores);
}

/* Counts what the model needs, and says whether it fits the 16-bit indexes of a Branch. */
static bool measure(const Model *model, Layout *layout)
{
    int32_t input_count = 0;
    bool fits = true;

    for (int32_t t = 0; t < model->tree_count; t++) {
        layout->node_count += model->trees[t].node_count;
        fits &= model->trees[t].node_count <= BLOCK_NODES && !is_vector_tree(&model->trees[t]);
        for (int32_t i = 0; i < model->trees[t].node_count; i++) {
            const ModelNode *node = &model->trees[t].nodes[i];

            if (node->feature == NODE_LEAF)
                continue;

            const ModelFeature *feature = &model->features[node->feature];
            input_count += layout->slots[node->feature] == 0;
            layout->slots[node->feature] = 1;
            if (feature_tests_set(feature))
                layout->set_bits += (size_t)model->dictionaries[feature->dictionary].count + 2;
        }
    }
    return fits && first_slot(input_count) <= UINT16_MAX && layout->set_bits < UINT32_MAX;
}

static InputKind input_kind(const Model *model, const ModelFeature *feature)
{
    if (feature_is_coded(feature))
        return feature_tests_set(feature) ? INPUT_CODE : INPUT_STATISTIC;
    if (feature->kind != FEATURE_NUMBER || feature->zero_is_missing)
        return INPUT_COMPUTED;
    return model->columns[feature_column(model, feature)].single_precision ? INPUT_FLOAT
                                                                           : INPUT_DOUBLE;
}

static void list_inputs(Scorer *scorer, const Layout *layout)
{
    const Model *model = scorer->model;
    int32_t count = 0;

    for (InputKind kind = 0; kind < INPUT_KIND_COUNT; kind++) {
        for (int32_t i = 0; i < model->feature_count; i++) {
            if (layout->slots[i] != 0 && input_kind(model, &model->features[i]) == kind) {
                layout->slots[i] = (uint16_t)first_slot(count);
                scorer->input_fields[count] = feature_sole_field(&model->features[i]);
                scorer->input_features[count++] = i;
            }
        }
        scorer->first_input[kind + 1] = count;
    }
}

/* Appends a split's set to right_sets, and returns the index of its first bit. */
static uint64_t lay_out_set(Scorer *scorer, Layout *layout, const ModelNode *split)
{
    const Model *model = scorer->model;
    const uint32_t missing =
        model->dictionaries[model->features[split->feature].dictionary].count + 1;
    const uint32_t first_bit = (uint32_t)layout->set_bits;

    for (uint32_t code = 0; code <= missing; code++)
        if (code == missing ? !split->missing_left : !set_has(split->set, code))
            set_add(scorer->right_sets, first_bit + code);
    layout->set_bits += missing + 1;
    return first_bit;
}

/* Breadth first through all its trees at once, so that the roots come first. */
static void lay_out_block(Scorer *scorer, Layout *layout, Block *block)
{
    const ModelTree *trees = scorer->model->trees + block->first_tree;
    Branch *branches = scorer->branches + block->first_node;
    Operand *operands = scorer->operands + block->first_node;
    Queued *queue = layout->queue;
    size_t end = 0;

    for (int32_t i = 0; i < block->tree_count; i++) {
        queue[end++] = (Queued){trees[i].nodes, 0, 0};
        scorer->outputs[block->first_tree + i] = trees[i].output;
    }
    for (size_t i = 0; i < end; i++) {
        const ModelNode *node = &queue[i].nodes[queue[i].index];

        block->depth = queue[i].depth;
        if (node->feature == NODE_LEAF) {
            branches[i].left = (uint16_t)i;
            operands[i].number = node->value;
            continue;
        }

        const bool tests_set = feature_tests_set(&scorer->model->features[node->feature]);
        branches[i].slot = layout->slots[node->feature] + (!tests_set && !node->missing_left);
        branches[i].left = (uint16_t)end;
        if (tests_set)
            operands[i].bits = lay_out_set(scorer, layout, node);
        else
            operands[i].number = node->threshold;
        block->has_sets |= tests_set;
        for (int32_t side = 0; side < 2; side++)
            queue[end++] = (Queued){queue[i].nodes, node->left + side, queue[i].depth + 1};
    }
}

static void lay_out_blocks(Scorer *scorer, Layout *layout)
{
    const Model *model = scorer->model;
    size_t node_count = 0;

    for (int32_t tree = 0; tree < model->tree_count;) {
        Block *block = &scorer->blocks[scorer->block_count++];

        *block = (Block){.first_tree = tree, .first_node = node_count};
        while (tree < model->tree_count && block->tree_count < BLOCK_TREES &&
               node_count - block->first_node + model->trees[tree].node_count <= BLOCK_NODES) {
            node_count += model->trees[tree++].node_count;
            block->tree_count++;
        }
        lay_out_block(scorer, layout, block);
    }
}

static bool lay_out(Scorer *scorer, Layout *layout)
{
    const Model *model = scorer->model;
    Model *memory = scorer->memory;

    scorer->input_fields = model_allocate(memory, model->feature_count, sizeof(int32_t));
    scorer->input_features = model_allocate(memory, model->feature_count, sizeof(int32_t));
    scorer->slots = model_allocate(memory, first_slot(model->feature_count), sizeof(Operand));
    scorer->branches = model_allocate(memory, layout->node_count, sizeof(Branch));
    scorer->operands = model_allocate(memory, layout->node_count, sizeof(Operand));

    scorer->outputs = model_allocate(memory, model->tree_count, sizeof(int32_t));
    scorer->blocks = model_allocate(memory, model->tree_count, sizeof(Block));
    scorer->right_sets = model_allocate(memory, layout->set_bits / 32 + 1, sizeof(uint32_t));
    layout->queue = calloc(LESSER(layout->node_count + 1, BLOCK_NODES), sizeof(Queued));
    if (!scorer->input_fields || !scorer->input_features || !scorer->slots || !scorer->branches ||
        !scorer->operands || !scorer->outputs || !scorer->blocks || !scorer->right_sets ||
        !layout->queue)
        return false;

    scorer->slots[0].number = -INFINITY;
    list_inputs(scorer, layout);
    layout->set_bits = 1;
    lay_out_blocks(scorer, layout);
    return true;
}

Scorer *scorer_create(const Model *model)
{
    Scorer *scorer = calloc(1, sizeof *scorer);
    Layout layout = {.slots = calloc((size_t)model->feature_count + 1, sizeof(uint16_t)),
                     .set_bits = 1};
    bool ok = scorer != NULL && layout.slots != NULL && (scorer->memory = model_create()) != NULL;

    if (ok) {
        scorer->model = model;
        scorer->is_packed = measure(model, &layout);
        ok = !scorer->is_packed || lay_out(scorer, &layout);
    }
    free(layout.slots);
    free(layout.queue);
    if (ok)
        return scorer;
    scorer_destroy(scorer);
    return NULL;
}

void scorer_destroy(Scorer *scorer)
{
    if (scorer != NULL)
        model_destroy(scorer->memory);
    free(scorer);
}

size_t scorer_memory(const Scorer *scorer)
{
    return sizeof *scorer + model_memory(scorer->memory);
}
