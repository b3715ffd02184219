/*
 * A block of rows, and its way through the stages of a layout. block_layout.h says how it works.
 *
 * The rows are kept field by field, so most features' values can be read where they are. The others
 * are computed by their operators, for one lane at a time.
 */
#include "model/block_scorer.h"

#include <stdlib.h>

#include "model/block_kernel.h"
#include "model/predict.h"

/* One cache line more than the rows need, so that a row's fields fall in different cache sets. */
#define FIELD_STRIDE (BLOCK_ROWS + 8)

typedef FieldValue Column[FIELD_STRIDE];

struct RowBlock {
    const BlockScorer *scorer;
    const BlockKernel *kernel;
    size_t memory;
    void *allocation; /* holds the three arrays below */
    Column *columns;  /* one for each of the scorer's fields */
    Mask *masks;
    Mask *scratch;

    /* A category's features are neighbours, so its codes are kept from one to the next. */
    const ModelFeature *coded_like;
    int32_t codes[BLOCK_ROWS]; /* -1 if missing */
    FieldValue computed[BLOCK_ROWS];
    FieldValue row[]; /* for feature_value: room for each of the model's fields */
};

static const BlockKernel *quickest_kernel(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return &avx2_block_kernel;
#endif
    return &portable_block_kernel;
}

RowBlock *row_block_create(const BlockScorer *scorer)
{
    const size_t cache_line = 64;
    const size_t own_bytes = sizeof(RowBlock) + scorer->model->field_count * sizeof(FieldValue);
    const size_t array_bytes = cache_line + scorer->field_count * sizeof(Column) +
                               (scorer->mask_count + scorer->scratch_masks) * sizeof(Mask);
    RowBlock *block = calloc(1, own_bytes);

    if (block == NULL || (block->allocation = calloc(1, array_bytes)) == NULL) {
        free(block);
        return NULL;
    }
    block->scorer = scorer;
    block->kernel = quickest_kernel();
    block->memory = own_bytes + array_bytes;
    block->columns = (Column *)ROUND_UP((uintptr_t)block->allocation, cache_line);
    block->masks = (Mask *)(block->columns + scorer->field_count);
    block->scratch = block->masks + scorer->mask_count;
    return block;
}

void row_block_destroy(RowBlock *block)
{
    if (block != NULL)
        free(block->allocation);
    free(block);
}

size_t row_block_memory(const RowBlock *block)
{
    return block->memory;
}

void row_block_use_kernel(RowBlock *block, const BlockKernel *kernel)
{
    block->kernel = kernel;
}

static FieldValue *tested_field(const RowBlock *block, int32_t field)
{
    return block->columns[block->scorer->places[field] - 1];
}

FieldValue *row_block_field(RowBlock *block, int32_t field)
{
    return block->scorer->places[field] != 0 ? tested_field(block, field) : NULL;
}

void row_block_set_row(RowBlock *block, int32_t row, const FieldValue *fields)
{
    const int32_t *end = block->scorer->fields + block->scorer->field_count;
    Column *column = block->columns;

    for (const int32_t *field = block->scorer->fields; field < end; field++, column++)
        (*column)[row] = fields[*field];
}

void row_block_get_row(const RowBlock *block, int32_t row, FieldValue *fields)
{
    for (int32_t i = 0; i < block->scorer->field_count; i++)
        fields[block->scorer->fields[i]] = block->columns[i][row];
}

static double compute_value(RowBlock *block, const ModelFeature *feature, int32_t row)
{
    for (int32_t i = 0; i < feature->input_count; i++)
        block->row[feature->inputs[i]] = tested_field(block, feature->inputs[i])[row];
    return feature_value(block->scorer->model, feature, block->row);
}

static void compute_coded_values(RowBlock *block, const ModelFeature *feature, int32_t count)
{
    const ModelFeature *last = block->coded_like;

    if (last == NULL || last->dictionary != feature->dictionary ||
        feature_sole_field(last) != feature_sole_field(feature)) {
        const Dictionary *dictionary = &block->scorer->model->dictionaries[feature->dictionary];
        const FieldValue *values = tested_field(block, feature_sole_field(feature));

        for (int32_t row = 0; row < count; row++)
            block->codes[row] = dictionary_code(dictionary, values[row].key) |
                                -(values[row].key == CATEGORY_MISSING);
        block->coded_like = feature;
    }
    for (int32_t row = 0; row < count; row++)
        block->computed[row].number =
            block->codes[row] < 0 ? NAN : coded_feature_value(feature, block->codes[row]);
}

/* For whole runs of rows. Values of single precision are not rounded: their cuts allow for that. */
static const FieldValue *lane_values(RowBlock *block, const Lane *lane, int32_t row_count)
{
    const ModelFeature *feature = &block->scorer->model->features[lane->feature];
    const FeatureSource source = block->scorer->sources[lane->feature];
    const int32_t count = ROUND_UP(row_count, RUN_ROWS);

    if (source == SOURCE_FIELD || source == SOURCE_SINGLE)
        return tested_field(block, feature_sole_field(feature));
    if (source == SOURCE_CODED)
        compute_coded_values(block, feature, count);
    for (int32_t row = 0; source == SOURCE_COMPUTED && row < count; row++)
        block->computed[row].number = compute_value(block, feature, row);
    return block->computed;
}

static void add_stage(RowBlock *block, const BlockWork *work, const Stage *stage)
{
    const BlockTree *end = stage->trees + stage->tree_count;
    const FieldValue *values = NULL;

    for (const Lane *lane = stage->lanes; lane < stage->lanes + stage->lane_count; lane++) {
        if (work->check != NULL)
            work->check();
        if (lane == stage->lanes || lane->feature != lane[-1].feature)
            values = lane_values(block, lane, work->row_count);
        block->kernel->answer_lane(work, lane, values);
    }
    for (const BlockTree *first = stage->trees, *next = first; first < end; first = next) {
        while (next < end && next->output == first->output)
            next++;
        block->kernel->add_trees(work, first, (int32_t)(next - first));
    }
}

static double value_in_row(RowBlock *block, int32_t feature_index, int32_t row)
{
    const ModelFeature *feature = &block->scorer->model->features[feature_index];
    const FeatureSource source = block->scorer->sources[feature_index];

    if (source != SOURCE_FIELD && source != SOURCE_SINGLE)
        return compute_value(block, feature, row);

    const double number = tested_field(block, feature->inputs[0])[row].number;
    return source == SOURCE_SINGLE ? (float)number : number;
}

/* All the rows take a step together, so that their reads of the tree's nodes overlap. */
static void add_walked_tree(RowBlock *block, const BlockWork *work, const ModelTree *tree)
{
    const Model *model = work->model;
    const ModelNode *reached[BLOCK_ROWS];
    int32_t walking[BLOCK_ROWS];

    for (int32_t row = 0; row < work->row_count; row++) {
        reached[row] = tree->nodes;
        walking[row] = row;
    }
    for (int32_t count = work->row_count, kept = 0; count > 0; count = kept, kept = 0) {
        if (work->check != NULL)
            work->check();
        for (int32_t i = 0; i < count; i++) {
            const int32_t row = walking[i];
            const ModelNode *node = reached[row];

            if (node->feature == NODE_LEAF)
                continue;
            reached[row] =
                &tree->nodes[split_child(model, node, value_in_row(block, node->feature, row))];
            __builtin_prefetch(reached[row]);
            walking[kept++] = row;
        }
    }

    for (int32_t row = 0; row < work->row_count; row++) {
        double *scores = work->scores + (size_t)row * model->output_count + tree_first_output(tree);

        for (int32_t i = 0; i < tree_output_count(model, tree); i++) {
            const double value = leaf_value(tree, reached[row], i);

            scores[i] = model->float_sums ? (float)scores[i] + (float)value : scores[i] + value;
        }
    }
}

void row_block_score(RowBlock *block, int32_t count, double *scores, InterruptCheck check)
{
    const Model *model = block->scorer->model;
    const BlockWork work = {model, count, block->masks, block->scratch, scores, check};

    for (size_t row = 0; row < (size_t)count; row++)
        for (int32_t i = 0; i < model->output_count; i++)
            scores[row * model->output_count + i] = model->base_scores[i];
    block->coded_like = NULL;
    for (const Stage *stage = block->scorer->stages; stage != NULL; stage = stage->next) {
        if (stage->walked != NULL)
            add_walked_tree(block, &work, stage->walked);
        else
            add_stage(block, &work, stage);
    }
}
