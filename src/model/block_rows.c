/*
 * A block of rows, and its way through the stages of a layout. block_layout.h says how it works.
 *
 * The rows are kept field by field, so most features' values can be read where they are. The others
 * are computed by their operators, for one lane at a time.
 */
#include "model/block_scorer.h"

#include <stdlib.h>

#include "model/block_kernel.h"
#include "model/feature.h"

/* One cache line more than the rows need, so that a row's fields fall in different cache sets. */
typedef float SingleColumn[BLOCK_ROWS + CACHE_LINE / sizeof(float)];
typedef FieldValue DoubleColumn[BLOCK_ROWS + CACHE_LINE / sizeof(FieldValue)];

struct RowBlock {
    const BlockScorer *scorer;
    const BlockKernel *kernel;
    void *allocation; /* holds the four arrays below */
    SingleColumn *singles;
    DoubleColumn *doubles;
    Mask *masks;
    Mask *scratch;

    /* A category's features are neighbours, so its codes are kept from one to the next. */
    const ModelFeature *coded_like;
    int32_t codes[BLOCK_ROWS]; /* -1 if missing */
    double computed[BLOCK_ROWS];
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
    const size_t array_bytes = CACHE_LINE + scorer->singles.count * sizeof(SingleColumn) +
                               scorer->doubles.count * sizeof(DoubleColumn) +
                               (scorer->mask_count + scorer->scratch_masks) * sizeof(Mask);
    RowBlock *block = calloc(1, sizeof *block);

    if (block == NULL || (block->allocation = calloc(1, array_bytes)) == NULL) {
        free(block);
        return NULL;
    }
    block->scorer = scorer;
    block->kernel = quickest_kernel();
    block->singles = (SingleColumn *)ROUND_UP((uintptr_t)block->allocation, CACHE_LINE);
    block->doubles = (DoubleColumn *)(block->singles + scorer->singles.count);
    block->masks = (Mask *)(block->doubles + scorer->doubles.count);
    block->scratch = block->masks + scorer->mask_count;
    return block;
}

void row_block_destroy(RowBlock *block)
{
    if (block != NULL)
        free(block->allocation);
    free(block);
}

void row_block_use_kernel(RowBlock *block, const BlockKernel *kernel)
{
    block->kernel = kernel;
}

void row_block_set_row(RowBlock *block, int32_t row, const FieldValue *fields)
{
    const FieldList singles = block->scorer->singles;
    const FieldList doubles = block->scorer->doubles;
    SingleColumn *single_columns = block->singles;
    DoubleColumn *double_columns = block->doubles;

#pragma GCC unroll 4
    for (int32_t i = 0; i < singles.count; i++)
        single_columns[i][row] = (float)fields[singles.fields[i]].number;
#pragma GCC unroll 4
    for (int32_t i = 0; i < doubles.count; i++)
        double_columns[i][row] = fields[doubles.fields[i]];
}

/* These three are for a field that splits read. */
static bool has_single_column(const RowBlock *block, int32_t field)
{
    return block->scorer->places[field] <= block->scorer->singles.count;
}

static const void *column_of(const RowBlock *block, int32_t field)
{
    const int32_t place = block->scorer->places[field] - 1;
    const int32_t single_count = block->scorer->singles.count;

    return place < single_count ? (const void *)block->singles[place]
                                : block->doubles[place - single_count];
}

static FieldValue field_in_row(const RowBlock *block, int32_t field, int32_t row)
{
    if (has_single_column(block, field))
        return (FieldValue){.number = ((const float *)column_of(block, field))[row]};
    return ((const FieldValue *)column_of(block, field))[row];
}

void row_block_get_row(const RowBlock *block, int32_t row, FieldValue *fields)
{
    for (int32_t field = 0; field < block->scorer->model->field_count; field++)
        if (block->scorer->places[field] != 0)
            fields[field] = field_in_row(block, field, row);
}

static void gather_inputs(const RowBlock *block, const ModelFeature *feature, int32_t row,
                          FieldValue *inputs)
{
    for (int32_t i = 0; i < feature->input_count; i++)
        inputs[i] = field_in_row(block, feature->inputs[i], row);
}

static double value_in_row(const RowBlock *block, const ModelFeature *feature, int32_t row)
{
    FieldValue inputs[MAX_FEATURE_INPUTS] = {0};

    if (feature_is_coded(feature)) {
        const Dictionary *dictionary = &block->scorer->model->dictionaries[feature->dictionary];
        const uint64_t key = field_in_row(block, feature_sole_field(feature), row).key;

        return key == CATEGORY_MISSING
                   ? NAN
                   : coded_feature_value(feature, dictionary_code(dictionary, key));
    }
    gather_inputs(block, feature, row, inputs);
    return computed_feature_value(block->scorer->model, feature, inputs);
}

/* The feature is a copy, so that storing a value does not make the compiler read it again. */
static void compute_numeric_values(RowBlock *block, ModelFeature feature, int32_t count)
{
    double inputs[BLOCK_ROWS][MAX_NUMERIC_INPUTS];

    for (int32_t i = 0; i < feature.input_count; i++) {
        const void *column = column_of(block, feature.inputs[i]);
        const bool is_single = has_single_column(block, feature.inputs[i]);

        for (int32_t row = 0; row < count; row++)
            inputs[row][i] =
                is_single ? ((const float *)column)[row] : ((const double *)column)[row];
    }
    for (int32_t row = 0; row < count; row++)
        block->computed[row] = feature_value_of_inputs(&feature, inputs[row]);
}

static void compute_coded_values(RowBlock *block, const ModelFeature *feature, int32_t count)
{
    const ModelFeature *last = block->coded_like;

    if (last == NULL || last->dictionary != feature->dictionary ||
        feature_sole_field(last) != feature_sole_field(feature)) {
        const Dictionary *dictionary = &block->scorer->model->dictionaries[feature->dictionary];
        const FieldValue *values = column_of(block, feature_sole_field(feature));

        for (int32_t row = 0; row < count; row++)
            block->codes[row] = dictionary_code(dictionary, values[row].key) |
                                -(values[row].key == CATEGORY_MISSING);
        block->coded_like = feature;
    }
    for (int32_t row = 0; row < count; row++)
        block->computed[row] =
            block->codes[row] < 0 ? NAN : coded_feature_value(feature, block->codes[row]);
}

/* dictionary_code, with all the searches taking each step together, so that their reads overlap. */
static void find_codes(const Dictionary *dictionary, const uint64_t *keys, int32_t count,
                       int32_t *codes)
{
    memset(codes, 0, count * sizeof *codes);
    for (int32_t left = dictionary->count; left > 1; left -= left / 2)
        for (int32_t row = 0; row < count; row++)
            codes[row] +=
                -(int32_t)(dictionary->keys[codes[row] + left / 2] <= keys[row]) & left / 2;
    for (int32_t row = 0; dictionary->count > 0 && row < count; row++)
        codes[row] = dictionary->keys[codes[row]] == keys[row] ? codes[row] : dictionary->count;
}

static void compute_keyed_values(RowBlock *block, ModelFeature feature, int32_t count)
{
    FieldValue inputs[MAX_FEATURE_INPUTS] = {0};
    uint64_t keys[BLOCK_ROWS];
    int32_t codes[BLOCK_ROWS];

    for (int32_t row = 0; row < count; row++) {
        gather_inputs(block, &feature, row, inputs);
        keys[row] = combined_key(&feature, inputs);
    }
    find_codes(&block->scorer->model->dictionaries[feature.dictionary], keys, count, codes);
    for (int32_t row = 0; row < count; row++) {
        if (feature.kind == FEATURE_DEVIATION)
            gather_inputs(block, &feature, row, inputs);
        block->computed[row] =
            keyed_feature_value(feature.kind, feature.statistics[codes[row]], inputs);
    }
}

/* For whole runs of rows. */
static const void *lane_values(RowBlock *block, const Lane *lane, int32_t row_count)
{
    const ModelFeature *feature = &block->scorer->model->features[lane->feature];
    const FeatureSource source = block->scorer->sources[lane->feature];
    const int32_t count = ROUND_UP(row_count, RUN_ROWS);

    if (source == SOURCE_FIELD)
        return column_of(block, feature_sole_field(feature));
    if (source == SOURCE_CODED)
        compute_coded_values(block, feature, count);
    else if (feature_is_keyed(feature))
        compute_keyed_values(block, *feature, count);
    else
        compute_numeric_values(block, *feature, count);
    return block->computed;
}

static void add_stage(RowBlock *block, const BlockWork *work, const Stage *stage)
{
    const BlockTree *end = stage->trees + stage->tree_count;
    const void *values = NULL;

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

static int32_t child_for_row(const RowBlock *block, const WalkedNode *node, int32_t row)
{
    const ModelFeature *feature = &block->scorer->model->features[node->feature];
    const double value = value_in_row(block, feature, row);

    if (value != value)
        return node->left + !node->missing_left;
    if (feature_tests_set(feature))
        return node->left + !set_has(node->set, (uint32_t)value);
    return node->left + (value > node->threshold);
}

static void add_leaf(const Model *model, int32_t output, BlockLeaf leaf, double *scores)
{
    if (output != TREE_ALL_OUTPUTS)
        scores[output] =
            model->float_sums ? (float)scores[output] + leaf.single : scores[output] + leaf.value;
    for (int32_t i = 0; output == TREE_ALL_OUTPUTS && i < model->output_count; i++)
        scores[i] =
            model->float_sums ? (float)scores[i] + leaf.values[i] : scores[i] + leaf.values[i];
}

/* All the rows take a step together, so that their reads of the tree's nodes overlap. */
static void add_walked_tree(const RowBlock *block, const BlockWork *work, const Stage *stage)
{
    const WalkedNode *reached[BLOCK_ROWS];
    int32_t walking[BLOCK_ROWS];

    for (int32_t row = 0; row < work->row_count; row++) {
        reached[row] = stage->walked;
        walking[row] = row;
    }
    for (int32_t count = work->row_count, kept = 0; count > 0; count = kept, kept = 0) {
        if (work->check != NULL)
            work->check();
        for (int32_t i = 0; i < count; i++) {
            const int32_t row = walking[i];

            if (reached[row]->feature == NODE_LEAF)
                continue;
            reached[row] = &stage->walked[child_for_row(block, reached[row], row)];
            __builtin_prefetch(reached[row]);
            walking[kept++] = row;
        }
    }
    for (int32_t row = 0; row < work->row_count; row++)
        add_leaf(work->model, stage->walked_output, reached[row]->leaf,
                 work->scores + (size_t)row * work->model->output_count);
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
            add_walked_tree(block, &work, stage);
        else
            add_stage(block, &work, stage);
    }
}
