/*
 * Scores one row with all of a model's trees, as scorer_layout.h describes. model/predict.h has the
 * same walk in plain form.
 */
#include "math/portable.h"
#include "model/feature.h"
#include "model/scorer_layout.h"

/* Past this depth many trees are at a leaf, and it pays to keep a list of those that are not. */
#define LOCKSTEP_LEVELS 8

#define PREFETCHED_THRESHOLDS 4096
#define THRESHOLDS_A_LINE 8

_Static_assert(GROUP_TREES <= UINT8_MAX + 1, "walk_group lists trees in bytes");

/* What a walk of one group reads. */
typedef struct Walk {
    const PackedNode *nodes;
    const uint32_t *wide_steps;
    const Slot *slots;
    const uint64_t *slot_bits;
    size_t first_code_slot;
    const double *thresholds;
    uint32_t last_threshold;
    const uint32_t *right_sets;
} Walk;

static inline void fill_slots(Slot *slots, const Input *input, double number)
{
    /* NaN fails the comparison, and so becomes -Infinity. */
    slots[input->slot].number = number > -INFINITY ? number : -INFINITY;
    slots[input->slot + 1].number = number;
}

static void read_numbers(const Scorer *scorer, const FieldValue *fields, Slot *slots)
{
    const Model *model = scorer->model;
    const Input *input = scorer->inputs;
    const Input *first_float = input + scorer->first_input[INPUT_FLOAT];
    const Input *first_computed = input + scorer->first_input[INPUT_COMPUTED];
    const Input *end = input + scorer->first_input[INPUT_STATISTIC];

    for (; input < first_float; input++)
        fill_slots(slots, input, fields[input->field].number);
    for (; input < first_computed; input++)
        fill_slots(slots, input, (float)fields[input->field].number);
    for (; input < end; input++)
        fill_slots(slots, input, feature_value(model, &model->features[input->feature], fields));
}

static void read_statistics(const Scorer *scorer, const FieldValue *fields, Slot *slots)
{
    const Model *model = scorer->model;
    const Input *input = scorer->inputs + scorer->first_input[INPUT_STATISTIC];
    const Input *end = scorer->inputs + scorer->first_input[INPUT_CODE];
    uint64_t last_key = CATEGORY_MISSING;
    int32_t last_dictionary = -1;
    int32_t code = 0;

    for (; input < end; input++) {
        const ModelFeature *feature = &model->features[input->feature];
        const uint64_t key = fields[input->field].key;

        if (key == CATEGORY_MISSING) {
            fill_slots(slots, input, NAN);
            continue;
        }
        /* A column's statistics are consecutive inputs, so one look-up serves them all. */
        if (key != last_key || feature->dictionary != last_dictionary)
            code = dictionary_code(&model->dictionaries[feature->dictionary], key);
        last_key = key;
        last_dictionary = feature->dictionary;
        fill_slots(slots, input, coded_feature_value(feature, code));
    }
}

/* The code after "unseen" stands for a missing category, as it does in right_sets. */
static void read_codes(const Scorer *scorer, const FieldValue *fields, Slot *slots)
{
    const Model *model = scorer->model;
    const Input *input = scorer->inputs + scorer->first_input[INPUT_CODE];
    const Input *end = scorer->inputs + scorer->first_input[INPUT_KIND_COUNT];

    for (; input < end; input++) {
        const ModelFeature *feature = &model->features[input->feature];
        const Dictionary *dictionary = &model->dictionaries[feature->dictionary];
        const uint64_t key = fields[input->field].key;
        const int32_t code =
            key == CATEGORY_MISSING ? dictionary->count + 1 : dictionary_code(dictionary, key);

        if (input->slot < scorer->first_code_slot)
            scorer->slot_bits[input->slot] = UINT64_C(1) << code;
        else
            slots[input->slot].code = code;
    }
}

PORTABLE size_t step_of(const Walk *walk, const PackedNode *node, bool is_wide)
{
    return is_wide ? walk->wide_steps[node - walk->nodes] : node->step;
}

PORTABLE const PackedNode *next_node(const Walk *walk, const PackedNode *node, SetForm sets,
                                     bool is_wide)
{
    const size_t slot = is_wide ? node->wide_slot : node->slot;
    const Slot value = walk->slots[slot];
    /* For a leaf or a large set, any threshold will do. */
    const double threshold = walk->thresholds[LESSER(node->index, walk->last_threshold)];
    size_t goes_right = !(value.number <= threshold);

    if (sets != SETS_NONE)
        goes_right += (walk->slot_bits[slot] & double_bits(threshold)) != 0;
    if (sets == SETS_LARGE) {
        /* A mask in place of a branch: all ones for a split on a large set. Any other node reads
         * bit 0, which belongs to no set and is clear. */
        const uint32_t if_set = -(uint32_t)(slot >= walk->first_code_slot);

        goes_right = (goes_right & ~if_set) +
                     set_has(walk->right_sets, (node->index + (uint32_t)value.code) & if_set);
    }
    return node + (step_of(walk, node, is_wide) + goes_right);
}

PORTABLE void walk_group(const Walk *walk, const PackedNode **restrict places, int32_t count,
                         int32_t depth, SetForm sets, bool is_wide)
{
    uint8_t walking[GROUP_TREES];

    for (int32_t level = 0; level < LESSER(depth, LOCKSTEP_LEVELS); level++) {
#pragma GCC unroll 4
        for (int32_t i = 0; i < count; i++) {
            places[i] = next_node(walk, places[i], sets, is_wide);
            /* Unlike a load, this does not hold up the next trees while it waits. */
            __builtin_prefetch(places[i]);
        }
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
            kept += step_of(walk, places[tree], is_wide) != 0;
            places[tree] = next_node(walk, places[tree], sets, is_wide);
        }
        count = kept;
    }
}

static void add_vectors(const Model *model, const TreeGroup *group, const PackedNode **leaves,
                        double *restrict scores)
{
    const int32_t outputs = model->output_count;

    for (int32_t i = 0; i < group->tree_count; i++) {
        const float *values = (const float *)group->leaves + leaves[i]->index;

        if (model->float_sums)
            for (int32_t k = 0; k < outputs; k++)
                scores[k] = (float)scores[k] + values[k];
        else
            for (int32_t k = 0; k < outputs; k++)
                scores[k] += values[k];
    }
}

PORTABLE void add_numbers(const Model *model, const TreeGroup *group, const ModelTree *trees,
                          const PackedNode **leaves, double *scores, bool are_floats)
{
    const double *doubles = group->leaves;
    const int32_t count = group->tree_count;

    if (model->output_count > 1) {
        for (int32_t i = 0; i < count; i++) {
            double *score = &scores[trees[i].output];

            if (are_floats && model->float_sums)
                *score = (float)*score + leaves[i]->value;
            else
                *score += are_floats ? leaves[i]->value : doubles[leaves[i]->index];
        }
    } else if (are_floats && model->float_sums) {
        /* Each addition waits for the last, so the sum is kept in a register. */
        float score = (float)*scores;

        for (int32_t i = 0; i < count; i++)
            score += leaves[i]->value;
        *scores = score;
    } else {
        double score = *scores;

        for (int32_t i = 0; i < count; i++)
            score += are_floats ? leaves[i]->value : doubles[leaves[i]->index];
        *scores = score;
    }
}

static void add_group(const Scorer *scorer, const TreeGroup *group, const ModelTree *trees,
                      double *scores)
{
    const int32_t count = group->tree_count;
    const Walk walk = {group->nodes,           group->wide_steps,       scorer->slots,
                       scorer->slot_bits,      scorer->first_code_slot, scorer->thresholds,
                       scorer->last_threshold, scorer->right_sets};
    const PackedNode *places[GROUP_TREES];

    for (int32_t i = 0; i < count; i++)
        places[i] = group->nodes + i;
    if (group->wide_steps != NULL)
        walk_group(&walk, places, count, group->depth, SETS_LARGE, true);
    else if (group->sets == SETS_LARGE)
        walk_group(&walk, places, count, group->depth, SETS_LARGE, false);
    else if (group->sets == SETS_SMALL)
        walk_group(&walk, places, count, group->depth, SETS_SMALL, false);
    else
        walk_group(&walk, places, count, group->depth, SETS_NONE, false);

    if (group->leaf_form == LEAF_VECTOR)
        add_vectors(scorer->model, group, places, scores);
    else if (group->leaf_form == LEAF_FLOAT)
        add_numbers(scorer->model, group, trees, places, scores, true);
    else
        add_numbers(scorer->model, group, trees, places, scores, false);
}

void scorer_raw_scores(Scorer *scorer, const FieldValue *fields, double *scores)
{
    const Model *model = scorer->model;
    const ModelTree *trees = model->trees;

    /* Where rows have different models, most steps would otherwise wait for their threshold. */
    static _Thread_local const Scorer *last;
    const uint32_t cold =
        scorer != last ? LESSER(scorer->last_threshold, PREFETCHED_THRESHOLDS) : 0;
    last = scorer;
    for (uint32_t i = 0; i < cold; i += THRESHOLDS_A_LINE)
        __builtin_prefetch(&scorer->thresholds[i], 0, 2);

    for (int32_t i = 0; i < model->output_count; i++)
        scores[i] = model->base_scores[i];
    read_numbers(scorer, fields, scorer->slots);
    read_statistics(scorer, fields, scorer->slots);
    read_codes(scorer, fields, scorer->slots);
    for (int32_t i = 0; i < scorer->group_count; i++) {
        add_group(scorer, &scorer->groups[i], trees, scores);
        trees += scorer->groups[i].tree_count;
    }
}
