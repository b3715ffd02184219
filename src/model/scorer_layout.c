/*
 * Builds a Scorer one tree at a time, so that a stored model can be laid out as it is read.
 *
 * Nothing says in advance how large a part will be. Each is gathered in a Buffer, and then copied
 * to memory of just its size.
 */
#include "model/scorer_layout.h"

#include <stdlib.h>

#include "math/portable.h"
#include "model/feature.h"

/* A group takes no more trees than let its steps fit 16 bits. */
#define GROUP_NODES UINT16_MAX

/* The table of recent thresholds has about 64 entries for each tree, within these powers of 2. */
#define LEAST_RECENT_BITS 8
#define MOST_RECENT_BITS 16

typedef struct Buffer {
    void *bytes;
    size_t length;
    size_t capacity;
} Buffer;

typedef struct PackedFeature {
    uint32_t slot;
    uint32_t set_bits; /* 0 if its splits have thresholds */
    bool is_tested;
} PackedFeature;

typedef struct WaitingNode {
    PackedNode packed; /* with its wide_slot */
    uint32_t left;     /* within the group; 0 for a leaf */
} WaitingNode;

typedef struct Packer {
    Scorer *scorer;
    PackedFeature *features;
    uint32_t slot_count;

    /* By a hash of its value, where a threshold may be already. A collision only repeats one. */
    uint32_t *recent;
    int recent_bits;

    Buffer thresholds;
    Buffer right_sets;
    size_t set_bits;
    Buffer groups;

    /* The group that is being filled, tree after tree. */
    TreeGroup group;
    uint32_t roots[GROUP_TREES];
    Buffer nodes;
    Buffer leaves;
    Buffer queue;
} Packer;

/* Makes room for `more` bytes, and returns where they would start; NULL without memory. */
static void *buffer_reserve(Buffer *buffer, size_t more)
{
    if (buffer->length + more >= buffer->capacity) {
        const size_t capacity = GREATER(buffer->length + more + 1, 2 * buffer->capacity);
        void *bytes = realloc(buffer->bytes, capacity);

        if (bytes == NULL)
            return NULL;
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    return (char *)buffer->bytes + buffer->length;
}

static bool buffer_append(Buffer *buffer, const void *bytes, size_t length)
{
    void *end = buffer_reserve(buffer, length);

    if (end == NULL)
        return false;
    memcpy(end, bytes, length);
    buffer->length += length;
    return true;
}

/* Moves the content to the scorer's memory. */
static void *buffer_keep(Buffer *buffer, Scorer *scorer)
{
    void *kept = arena_allocate(&scorer->memory, buffer->length, 1);

    if (kept != NULL && buffer->length > 0)
        memcpy(kept, buffer->bytes, buffer->length);
    buffer->length = 0;
    return kept;
}

static SetForm set_form_of(uint32_t set_bits)
{
    return set_bits == 0 ? SETS_NONE : set_bits <= SMALL_SET_BITS ? SETS_SMALL : SETS_LARGE;
}

static void number_slots(Packer *packer, SetForm form)
{
    const Model *model = packer->scorer->model;

    for (int32_t i = 0; i < model->feature_count; i++) {
        const ModelFeature *feature = &model->features[i];
        const uint32_t set_bits =
            feature_tests_set(feature) ? model->dictionaries[feature->dictionary].count + 2 : 0;

        if (set_form_of(set_bits) == form) {
            packer->features[i] = (PackedFeature){packer->slot_count, set_bits, false};
            packer->slot_count += form == SETS_NONE ? 2 : 1;
        }
    }
}

/* Slot 0, threshold 0 and bit 0 of the sets belong to no split. */
static bool packer_begin(Packer *packer, const Model *model)
{
    static const double no_threshold = 0;
    static const uint32_t no_set = 0;

    packer->recent_bits = LEAST_RECENT_BITS;
    while (packer->recent_bits < MOST_RECENT_BITS &&
           1 << packer->recent_bits < 64 * (int64_t)model->tree_count)
        packer->recent_bits++;
    packer->recent = calloc((size_t)1 << packer->recent_bits, sizeof *packer->recent);
    packer->features = calloc((size_t)model->feature_count + 1, sizeof *packer->features);
    packer->scorer = calloc(1, sizeof *packer->scorer);
    if (packer->recent == NULL || packer->features == NULL || packer->scorer == NULL)
        return false;

    packer->scorer->model = model;
    packer->slot_count = 1;
    number_slots(packer, SETS_NONE);
    number_slots(packer, SETS_SMALL);
    packer->scorer->first_code_slot = packer->slot_count;
    number_slots(packer, SETS_LARGE);
    packer->set_bits = 1;
    return buffer_append(&packer->thresholds, &no_threshold, sizeof no_threshold) &&
           buffer_append(&packer->right_sets, &no_set, sizeof no_set);
}

/* The caller has reserved room for it. */
static uint32_t add_threshold(Packer *packer, double threshold)
{
    const uint64_t bits = double_bits(threshold);
    const uint64_t hash = (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t *recent = &packer->recent[hash >> (64 - packer->recent_bits)];
    double *thresholds = packer->thresholds.bytes;

    if (thresholds[*recent] != threshold) {
        *recent = (uint32_t)(packer->thresholds.length / sizeof threshold);
        thresholds[*recent] = threshold;
        packer->thresholds.length += sizeof threshold;
    }
    return *recent;
}

/* A number from 1 up to 2, whose fraction has the bits that add_set would append. */
static double small_set(const ModelNode *split, uint32_t bit_count)
{
    const uint32_t code_count = bit_count - 1;
    const uint64_t left = split->set[0] | (code_count > 32 ? (uint64_t)split->set[1] << 32 : 0);
    const uint64_t missing = UINT64_C(1) << code_count;

    return bits_double(double_bits(1.0) | (~left & (missing - 1)) |
                       (split->missing_left ? 0 : missing));
}

/* Appends the complement of a split's set, and then a bit for missing values. */
static bool add_set(Packer *packer, const ModelNode *split, uint32_t bit_count)
{
    const size_t first = packer->set_bits;
    const size_t length = ((first + bit_count) / 32 + 2) * sizeof(uint32_t);
    const size_t more = length - packer->right_sets.length;
    void *end = first + bit_count < UINT32_MAX ? buffer_reserve(&packer->right_sets, more) : NULL;

    if (end == NULL)
        return false;
    memset(end, 0, more);
    packer->right_sets.length = length;
    packer->set_bits += bit_count;

    uint32_t *words = (uint32_t *)packer->right_sets.bytes + first / 32;
    const uint32_t code_count = bit_count - 1;
    for (uint32_t code = 0; code < code_count; code += 32) {
        const uint64_t wanted = (UINT64_C(1) << LESSER(code_count - code, 32)) - 1;
        const uint64_t shifted = (~split->set[code / 32] & wanted) << first % 32;

        words[code / 32] |= (uint32_t)shifted;
        words[code / 32 + 1] |= (uint32_t)(shifted >> 32);
    }
    if (!split->missing_left)
        set_add(packer->right_sets.bytes, (uint32_t)first + code_count);
    return true;
}

static bool add_leaf(Packer *packer, const ModelNode *leaf, PackedNode *packed)
{
    const Model *model = packer->scorer->model;

    if (packer->group.leaf_form == LEAF_FLOAT) {
        packed->value = (float)leaf->value;
        return true;
    }

    const bool is_vector = packer->group.leaf_form == LEAF_VECTOR;
    packed->index =
        (uint32_t)(packer->leaves.length / (is_vector ? sizeof(float) : sizeof(double)));
    return is_vector
               ? buffer_append(&packer->leaves, leaf->values, model->output_count * sizeof(float))
               : buffer_append(&packer->leaves, &leaf->value, sizeof leaf->value);
}

static bool add_nodes(Packer *packer, const ModelTree *tree)
{
    const size_t count = tree->node_count;
    const uint32_t root = (uint32_t)(packer->nodes.length / sizeof(WaitingNode));
    WaitingNode *waiting = buffer_reserve(&packer->nodes, count * sizeof *waiting);
    bool ok =
        waiting != NULL && buffer_reserve(&packer->thresholds, count / 2 * sizeof(double)) != NULL;

    packer->roots[packer->group.tree_count++] = root;
    packer->nodes.length += count * sizeof *waiting;
    for (const ModelNode *node = tree->nodes; ok && node < tree->nodes + count; node++, waiting++) {
        if (node->feature == NODE_LEAF) {
            *waiting = (WaitingNode){0};
            ok = add_leaf(packer, node, &waiting->packed);
            continue;
        }

        PackedFeature *feature = &packer->features[node->feature];
        const SetForm form = set_form_of(feature->set_bits);
        feature->is_tested = true;
        packer->group.sets = GREATER(packer->group.sets, form);
        waiting->left = root + node->left;
        waiting->packed.wide_slot = feature->slot + (form == SETS_NONE && !node->missing_left);
        if (form == SETS_LARGE) {
            waiting->packed.index = (uint32_t)packer->set_bits;
            ok = add_set(packer, node, feature->set_bits);
        } else {
            waiting->packed.index = add_threshold(
                packer, form == SETS_NONE ? node->threshold : small_set(node, feature->set_bits));
        }
    }
    return ok;
}

/* Breadth first through all the trees at once. `queue` has room for two more than the nodes. */
static void place_nodes(const Packer *packer, TreeGroup *group, uint32_t *queue)
{
    const WaitingNode *waiting = packer->nodes.bytes;
    uint32_t end = group->tree_count;

    memcpy(queue, packer->roots, end * sizeof *queue);
    for (uint32_t i = 0, level_end = end; i < end; i++) {
        const WaitingNode node = waiting[queue[i]];
        const uint32_t step = node.left != 0 ? end - i : 0;

        if (i == level_end) {
            group->depth++;
            level_end = end;
        }
        group->nodes[i] = node.packed;
        if (group->wide_steps != NULL) {
            group->wide_steps[i] = step;
        } else {
            group->nodes[i].slot = (uint16_t)node.packed.wide_slot;
            group->nodes[i].step = (uint16_t)step;
        }
        /* Written for a leaf too, since a branch here could not be predicted. */
        queue[end] = node.left;
        queue[end + 1] = node.left + 1;
        end += node.left != 0 ? 2 : 0;
    }
}

static bool finish_group(Packer *packer)
{
    Scorer *scorer = packer->scorer;
    TreeGroup group = packer->group;
    const size_t count = packer->nodes.length / sizeof(WaitingNode);
    const bool is_wide = count > GROUP_NODES || packer->slot_count > UINT16_MAX;

    if (group.tree_count == 0)
        return true;

    uint32_t *queue = buffer_reserve(&packer->queue, (count + 2) * sizeof *queue);
    group.nodes = arena_allocate(&scorer->memory, count, sizeof *group.nodes);
    group.leaves = buffer_keep(&packer->leaves, scorer);
    if (is_wide)
        group.wide_steps = arena_allocate(&scorer->memory, count, sizeof *group.wide_steps);
    if (!queue || !group.nodes || !group.leaves || (is_wide && !group.wide_steps))
        return false;

    place_nodes(packer, &group, queue);
    packer->group = (TreeGroup){0};
    packer->nodes.length = 0;
    scorer->group_count++;
    return buffer_append(&packer->groups, &group, sizeof group);
}

static LeafForm leaf_form_of(const Model *model, const ModelTree *tree)
{
    bool are_floats = true;

    if (is_vector_tree(tree))
        return LEAF_VECTOR;
    for (const ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
        const double value = node->feature == NODE_LEAF ? node->value : 0;

        are_floats &= value == (float)value;
    }
    return are_floats || model->float_sums ? LEAF_FLOAT : LEAF_DOUBLE;
}

/* A TreeVisitor. A tree joins the last group if that group's form can hold it. */
static bool packer_add_tree(void *state, const Model *model, const ModelTree *tree)
{
    Packer *packer = state;

    if (packer->scorer == NULL && !packer_begin(packer, model))
        return false;

    const TreeGroup *group = &packer->group;
    const LeafForm form = leaf_form_of(model, tree);
    const bool joins =
        group->tree_count > 0 && group->tree_count < GROUP_TREES &&
        packer->nodes.length / sizeof(WaitingNode) + tree->node_count <= GROUP_NODES &&
        (form == group->leaf_form || (form == LEAF_FLOAT && group->leaf_form == LEAF_DOUBLE));

    if (!joins) {
        if (!finish_group(packer))
            return false;
        packer->group.leaf_form = form;
    }
    return add_nodes(packer, tree);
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

static bool list_inputs(const Packer *packer)
{
    Scorer *scorer = packer->scorer;
    const Model *model = scorer->model;
    int32_t count = 0;

    for (int32_t i = 0; i < model->feature_count; i++)
        count += packer->features[i].is_tested;
    if ((scorer->inputs = arena_allocate(&scorer->memory, count, sizeof(Input))) == NULL)
        return false;

    count = 0;
    for (InputKind kind = 0; kind < INPUT_KIND_COUNT; kind++) {
        for (int32_t i = 0; i < model->feature_count; i++)
            if (packer->features[i].is_tested && input_kind(model, &model->features[i]) == kind)
                scorer->inputs[count++] =
                    (Input){i, feature_sole_field(&model->features[i]), packer->features[i].slot};
        scorer->first_input[kind + 1] = count;
    }
    return true;
}

static bool packer_finish(Packer *packer, const Model *model)
{
    if ((packer->scorer == NULL && !packer_begin(packer, model)) || !finish_group(packer) ||
        !list_inputs(packer))
        return false;

    Scorer *scorer = packer->scorer;
    scorer->last_threshold = (uint32_t)(packer->thresholds.length / sizeof(double) - 1);
    scorer->slots = arena_allocate(&scorer->memory, packer->slot_count, sizeof(Slot));
    scorer->slot_bits = arena_allocate(&scorer->memory, packer->slot_count, sizeof(uint64_t));
    scorer->groups = buffer_keep(&packer->groups, scorer);
    scorer->thresholds = buffer_keep(&packer->thresholds, scorer);
    scorer->right_sets = buffer_keep(&packer->right_sets, scorer);
    if (!scorer->slots || !scorer->slot_bits || !scorer->groups || !scorer->thresholds ||
        !scorer->right_sets)
        return false;
    for (uint32_t slot = 0; slot < scorer->first_code_slot; slot++)
        scorer->slots[slot].number = -INFINITY;
    return true;
}

/* Frees the scratch space. The scorer is returned if all went well, and destroyed otherwise. */
static Scorer *packer_end(Packer *packer, bool ok)
{
    free(packer->features);
    free(packer->recent);
    free(packer->thresholds.bytes);
    free(packer->right_sets.bytes);
    free(packer->groups.bytes);
    free(packer->nodes.bytes);
    free(packer->leaves.bytes);
    free(packer->queue.bytes);
    if (ok)
        return packer->scorer;
    scorer_destroy(packer->scorer);
    return NULL;
}

Scorer *scorer_create(const Model *model)
{
    Packer packer = {0};
    bool ok = true;

    for (int32_t i = 0; ok && i < model->tree_count; i++)
        ok = packer_add_tree(&packer, model, &model->trees[i]);
    return packer_end(&packer, ok && packer_finish(&packer, model));
}

ModelStatus scorer_load(const uint8_t *bytes, size_t length, Model **outline, Scorer **scorer)
{
    Packer packer = {0};
    const ModelStatus status = model_load_outline(bytes, length, packer_add_tree, &packer, outline);

    *scorer = packer_end(&packer, status == MODEL_OK && packer_finish(&packer, *outline));
    if (status != MODEL_OK || *scorer != NULL)
        return status;
    model_destroy(*outline);
    *outline = NULL;
    return MODEL_NO_MEMORY;
}

void scorer_destroy(Scorer *scorer)
{
    if (scorer != NULL)
        arena_free(&scorer->memory);
    free(scorer);
}

size_t scorer_memory(const Scorer *scorer)
{
    return sizeof *scorer + arena_size(scorer->memory);
}
