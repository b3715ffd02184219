/*
 * Walking trees one after another spends its time on mispredicted branches and on waiting for the
 * next node. Here a row is first turned into 32-bit *ranks* that compare as its values do, and then
 * a block of trees is walked a level at a time, with no branch on the data, so that the processor
 * has dozens of independent loads in flight. A node takes 8 bytes, which keeps a model in cache.
 *
 * A float's rank is its bits, reordered. A double's or a statistic's is its place among the
 * feature's thresholds. Each such feature has two *slots* of ranks that differ only for a missing
 * value, which is least in one and greatest in the other: a split picks its slot by where it sends
 * missing values. A category's slot holds its code. A leaf tests slot 0, which is always zero, and
 * so steps to itself.
 */
#include "engine/model/scorer.h"

#include <stdlib.h>

#include "engine/math/portable.h"
#include "engine/model/predict.h"

#define BLOCK_TREES 64

/* Below this depth many trees have ended, and it pays to keep a list of the others. */
#define LOCKSTEP_LEVELS 8

typedef struct Step {
    uint32_t operand; /* the greatest rank that goes left, a set's first bit, or a leaf's index */
    uint16_t slot;
    uint16_t to_left; /* how far ahead the left child is; 0 in a leaf */
} Step;

typedef enum InputKind {
    INPUT_FLOAT,
    INPUT_DOUBLE,
    INPUT_STATISTIC,
    INPUT_CODE
} InputKind;

/* A feature that some split tests. */
typedef struct Input {
    InputKind kind;
    int32_t field;
    uint32_t slot;
    int32_t threshold_count;
    double *thresholds;    /* INPUT_DOUBLE and INPUT_STATISTIC: distinct and ascending */
    double missing_within; /* numbers this close to zero are missing; negative for none */
    const Dictionary *dictionary;
    uint32_t *rank_of_code; /* INPUT_STATISTIC */
} Input;

typedef struct Block {
    int32_t depth;
    bool has_sets;
} Block;

struct Scorer {
    const Model *model;
    Model *memory; /* an empty model, for its allocator */

    /* False for a model that overflows a Step's members, which is walked as it is. */
    bool is_packed;

    int32_t input_count;
    int32_t float_count; /* the first inputs */
    Input *inputs;
    uint32_t first_code_slot;
    uint32_t *ranks;

    Step *steps;
    uint32_t *roots;
    int32_t *outputs;
    Block *blocks;
    double *leaves;
    uint32_t *right_sets; /* for each split on a category, a bit a code and then one for missing */
};

/* What laying out needs to know beforehand, and its place in the arrays as it fills them. */
typedef struct Layout {
    int32_t *splits; /* of each feature */
    Input **inputs;  /* of each feature */
    uint16_t *depths;
    size_t step_count;
    size_t leaf_count;
    size_t set_bits;
} Layout;

static inline uint32_t float_rank(float value)
{
    /* Adding zero makes -0 positive. */
    const uint32_t bits = float_bits(value + 0.0F);

    return bits ^ (-(bits >> 31) | UINT32_C(1) << 31);
}

/* One more than the number of thresholds below the value, so never the rank of a missing one. */
static inline uint32_t searched_rank(const Input *input, double value)
{
    uint32_t below = 0;

    for (int32_t count = input->threshold_count; count > 1; count -= count / 2)
        below += -(uint32_t)(input->thresholds[below + count / 2 - 1] < value) & count / 2;
    return below + (input->thresholds[below] < value) + 1;
}

static inline void set_ranks(uint32_t *slots, uint32_t rank, bool is_missing)
{
    slots[0] = rank & ~-(uint32_t)is_missing;
    slots[1] = rank | -(uint32_t)is_missing;
}

static void rank_row(Scorer *scorer, const FieldValue *fields)
{
    const Input *coded = NULL;
    int32_t code = 0;

    for (int32_t i = 0; i < scorer->float_count; i++) {
        const Input *input = &scorer->inputs[i];
        const float value = (float)fields[input->field].number;

        set_ranks(&scorer->ranks[input->slot], float_rank(value),
                  !(fabsf(value) > input->missing_within));
    }
    for (int32_t i = scorer->float_count; i < scorer->input_count; i++) {
        const Input *input = &scorer->inputs[i];
        const FieldValue field = fields[input->field];
        uint32_t *slots = &scorer->ranks[input->slot];

        if (input->kind == INPUT_DOUBLE) {
            set_ranks(slots, searched_rank(input, field.number),
                      !(fabs(field.number) > input->missing_within));
            continue;
        }
        /* The statistics of one column are neighbours, and share a search. */
        if (coded == NULL || coded->field != input->field || coded->dictionary != input->dictionary)
            code = dictionary_code(input->dictionary, field.key);
        coded = input;
        if (input->kind == INPUT_STATISTIC)
            set_ranks(slots, input->rank_of_code[code], field.key == CATEGORY_MISSING);
        else
            *slots = field.key == CATEGORY_MISSING ? input->dictionary->count + 1 : code;
    }
}

PORTABLE const Step *next_step(const Scorer *scorer, const Step *step, bool has_sets)
{
    const uint32_t rank = scorer->ranks[step->slot];
    uint32_t goes_right = rank > step->operand;

    if (has_sets) {
        const uint32_t if_set = -(uint32_t)(step->slot >= scorer->first_code_slot);

        /* Any other step reads bit 0, which belongs to no set. */
        goes_right =
            (goes_right & ~if_set) | set_has(scorer->right_sets, (step->operand + rank) & if_set);
    }
    return step + (step->to_left + goes_right);
}

PORTABLE void walk_block(const Scorer *scorer, const Step **restrict places, int32_t count,
                         int32_t depth, bool has_sets)
{
    uint8_t walking[BLOCK_TREES];

    for (int32_t level = 0; level < LESSER(depth, LOCKSTEP_LEVELS); level++) {
#pragma GCC unroll 4
        for (int32_t i = 0; i < count; i++)
            places[i] = next_step(scorer, places[i], has_sets);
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
            kept += places[tree]->to_left != 0;
            places[tree] = next_step(scorer, places[tree], has_sets);
        }
        count = kept;
    }
}

static inline void add_leaf(const Model *model, double *score, double value)
{
    *score = model->float_sums ? (float)*score + (float)value : *score + value;
}

static void add_block(const Scorer *scorer, int32_t first, double *scores)
{
    const Block block = scorer->blocks[first / BLOCK_TREES];
    const int32_t count = LESSER(scorer->model->tree_count - first, BLOCK_TREES);
    const Step *places[BLOCK_TREES];

    for (int32_t i = 0; i < count; i++)
        places[i] = scorer->steps + scorer->roots[first + i];
    if (block.has_sets)
        walk_block(scorer, places, count, block.depth, true);
    else
        walk_block(scorer, places, count, block.depth, false);

    if (scorer->model->output_count > 1) {
        for (int32_t i = 0; i < count; i++)
            add_leaf(scorer->model, &scores[scorer->outputs[first + i]],
                     scorer->leaves[places[i]->operand]);
        return;
    }
    /* In a register, each addition waits less for the one before. */
    if (scorer->model->float_sums) {
        float score = (float)scores[0];

        for (int32_t i = 0; i < count; i++)
            score += (float)scorer->leaves[places[i]->operand];
        scores[0] = score;
    } else {
        double score = scores[0];

        for (int32_t i = 0; i < count; i++)
            score += scorer->leaves[places[i]->operand];
        scores[0] = score;
    }
}

static void add_unpacked_trees(const Model *model, const FieldValue *fields, double *scores)
{
    for (int32_t i = 0; i < model->tree_count; i++) {
        const ModelNode *nodes = model->trees[i].nodes;
        const ModelNode *node = nodes;

        while (node->feature != NODE_LEAF)
            node =
                nodes + split_child(model, node,
                                    feature_value(model, &model->features[node->feature], fields));
        add_leaf(model, &scores[model->trees[i].output], node->value);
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
    rank_row(scorer, fields);
    for (int32_t first = 0; first < model->tree_count; first += BLOCK_TREES)
        add_block(scorer, first, scores);
}

/* Counts what the model needs, and says whether steps can express it. */
static bool measure(const Model *model, Layout *layout)
{
    size_t slot_count = 1;
    bool fits = true;

    for (int32_t t = 0; t < model->tree_count; t++) {
        layout->step_count += model->trees[t].node_count;
        for (int32_t i = 0; i < model->trees[t].node_count; i++) {
            const ModelNode *node = &model->trees[t].nodes[i];

            if (node->feature == NODE_LEAF) {
                layout->leaf_count++;
                continue;
            }

            const ModelFeature *feature = &model->features[node->feature];
            if (layout->splits[node->feature]++ == 0)
                slot_count += 2;
            if (feature->kind == FEATURE_CATEGORY)
                layout->set_bits += (size_t)model->dictionaries[feature->dictionary].count + 2;
            fits &= node->left - i <= UINT16_MAX;
        }
    }
    return fits && slot_count <= UINT16_MAX && layout->set_bits < UINT32_MAX &&
           layout->step_count < UINT32_MAX;
}

static InputKind input_kind(const Model *model, const ModelFeature *feature)
{
    if (feature->kind != FEATURE_NUMBER)
        return feature->kind == FEATURE_CATEGORY ? INPUT_CODE : INPUT_STATISTIC;
    return model->columns[model_column_of_field(model, feature->field)].single_precision
               ? INPUT_FLOAT
               : INPUT_DOUBLE;
}

/* Lists the inputs by kind, and gives them their slots. Returns the number of slots. */
static uint32_t list_inputs(Scorer *scorer, const Layout *layout)
{
    const Model *model = scorer->model;
    uint32_t slot = 1;

    for (InputKind kind = INPUT_FLOAT; kind <= INPUT_CODE; kind++) {
        scorer->first_code_slot = slot;
        for (int32_t i = 0; i < model->feature_count; i++) {
            const ModelFeature *feature = &model->features[i];

            if (layout->splits[i] == 0 || input_kind(model, feature) != kind)
                continue;

            Input *input = layout->inputs[i] = &scorer->inputs[scorer->input_count++];
            *input = (Input){.kind = kind,
                             .field = feature->field,
                             .slot = slot,
                             .missing_within = feature->zero_is_missing ? NEAR_ZERO : -1};
            if (feature->kind != FEATURE_NUMBER)
                input->dictionary = &model->dictionaries[feature->dictionary];
            scorer->float_count += kind == INPUT_FLOAT;
            slot += kind == INPUT_CODE ? 1 : 2;
        }
    }
    return slot;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;

    return (a > b) - (a < b);
}

static bool is_searched(const Input *input)
{
    return input != NULL && (input->kind == INPUT_DOUBLE || input->kind == INPUT_STATISTIC);
}

/* Moves the distinct thresholds from the pool, where all were gathered, to the scorer's memory. */
static bool finish_searched_input(Scorer *scorer, Input *input, const ModelFeature *feature)
{
    double *gathered = input->thresholds;
    int32_t count = 1;

    qsort(gathered, input->threshold_count, sizeof *gathered, compare_doubles);
    for (int32_t i = 1; i < input->threshold_count; i++)
        if (gathered[i] != gathered[count - 1])
            gathered[count++] = gathered[i];
    input->threshold_count = count;
    if ((input->thresholds = model_allocate(scorer->memory, count, sizeof *gathered)) == NULL)
        return false;
    memcpy(input->thresholds, gathered, count * sizeof *gathered);
    if (input->kind != INPUT_STATISTIC)
        return true;

    input->rank_of_code =
        model_allocate(scorer->memory, (size_t)input->dictionary->count + 1, sizeof(uint32_t));
    for (int32_t code = 0; input->rank_of_code != NULL && code <= input->dictionary->count; code++)
        input->rank_of_code[code] = searched_rank(input, feature->statistics[code]);
    return input->rank_of_code != NULL;
}

static bool gather_thresholds(Scorer *scorer, const Layout *layout)
{
    const Model *model = scorer->model;
    double *pool = malloc((layout->step_count - layout->leaf_count + 1) * sizeof *pool);
    size_t used = 0;
    bool ok = pool != NULL;

    for (int32_t i = 0; ok && i < model->feature_count; i++) {
        if (is_searched(layout->inputs[i])) {
            layout->inputs[i]->thresholds = pool + used;
            used += layout->splits[i];
        }
    }
    for (int32_t t = 0; ok && t < model->tree_count; t++) {
        for (int32_t i = 0; i < model->trees[t].node_count; i++) {
            const ModelNode *node = &model->trees[t].nodes[i];
            Input *input = node->feature != NODE_LEAF ? layout->inputs[node->feature] : NULL;

            if (is_searched(input))
                input->thresholds[input->threshold_count++] = node->threshold;
        }
    }
    for (int32_t i = 0; ok && i < model->feature_count; i++)
        if (is_searched(layout->inputs[i]))
            ok = finish_searched_input(scorer, layout->inputs[i], &model->features[i]);
    free(pool);
    return ok;
}

static uint32_t split_operand(Scorer *scorer, Layout *layout, const ModelNode *split)
{
    const Input *input = layout->inputs[split->feature];

    if (input->kind == INPUT_FLOAT) {
        const float nearest = (float)split->threshold;

        return float_rank(nearest > split->threshold ? nextafterf(nearest, -INFINITY) : nearest);
    }
    if (input->kind != INPUT_CODE)
        return searched_rank(input, split->threshold);

    const uint32_t first_bit = (uint32_t)layout->set_bits;
    const uint32_t missing = input->dictionary->count + 1;
    for (uint32_t code = 0; code <= missing; code++)
        if (code == missing ? !split->missing_left : !set_has(split->set, code))
            set_add(scorer->right_sets, first_bit + code);
    layout->set_bits += missing + 1;
    return first_bit;
}

static void lay_out_tree(Scorer *scorer, Layout *layout, int32_t index)
{
    const ModelTree *tree = &scorer->model->trees[index];
    Block *block = &scorer->blocks[index / BLOCK_TREES];
    Step *steps = scorer->steps + layout->step_count;
    uint16_t *depths = layout->depths + layout->step_count;

    scorer->roots[index] = (uint32_t)layout->step_count;
    scorer->outputs[index] = tree->output;
    layout->step_count += tree->node_count;
    for (int32_t i = 0; i < tree->node_count; i++) {
        const ModelNode *node = &tree->nodes[i];

        if (node->feature == NODE_LEAF) {
            steps[i].operand = (uint32_t)layout->leaf_count;
            scorer->leaves[layout->leaf_count++] = node->value;
            block->depth = GREATER(block->depth, depths[i]);
            continue;
        }

        const Input *input = layout->inputs[node->feature];
        const bool second_slot = input->kind != INPUT_CODE && !node->missing_left;
        steps[i] = (Step){split_operand(scorer, layout, node),
                          (uint16_t)(input->slot + second_slot), (uint16_t)(node->left - i)};
        depths[node->left] = depths[node->left + 1] = depths[i] + 1;
        block->has_sets |= input->kind == INPUT_CODE;
    }
}

static bool lay_out(Scorer *scorer, Layout *layout)
{
    const Model *model = scorer->model;
    Model *memory = scorer->memory;

    scorer->inputs = model_allocate(memory, model->feature_count, sizeof(Input));
    scorer->steps = model_allocate(memory, layout->step_count, sizeof(Step));
    scorer->roots = model_allocate(memory, model->tree_count, sizeof(uint32_t));
    scorer->outputs = model_allocate(memory, model->tree_count, sizeof(int32_t));
    scorer->blocks =
        model_allocate(memory, CEIL_DIV(model->tree_count, BLOCK_TREES), sizeof(Block));
    scorer->leaves = model_allocate(memory, layout->leaf_count, sizeof(double));
    scorer->right_sets = model_allocate(memory, layout->set_bits / 32 + 1, sizeof(uint32_t));
    layout->depths = calloc(layout->step_count + 1, sizeof *layout->depths);
    if (!scorer->inputs || !scorer->steps || !scorer->roots || !scorer->outputs ||
        !scorer->blocks || !scorer->leaves || !scorer->right_sets || !layout->depths)
        return false;

    scorer->ranks = model_allocate(memory, list_inputs(scorer, layout), sizeof(uint32_t));
    if (scorer->ranks == NULL || !gather_thresholds(scorer, layout))
        return false;

    layout->step_count = 0;
    layout->leaf_count = 0;
    layout->set_bits = 1;
    for (int32_t i = 0; i < model->tree_count; i++)
        lay_out_tree(scorer, layout, i);
    return true;
}

Scorer *scorer_create(const Model *model)
{
    Scorer *scorer = calloc(1, sizeof *scorer);
    Layout layout = {.splits = calloc((size_t)model->feature_count + 1, sizeof(int32_t)),
                     .inputs = calloc((size_t)model->feature_count + 1, sizeof(Input *)),
                     .set_bits = 1};
    bool ok = scorer != NULL && layout.splits != NULL && layout.inputs != NULL &&
              (scorer->memory = model_create()) != NULL;

    if (ok) {
        scorer->model = model;
        scorer->is_packed = measure(model, &layout);
        ok = !scorer->is_packed || lay_out(scorer, &layout);
    }
    free(layout.splits);
    free(layout.inputs);
    free(layout.depths);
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
