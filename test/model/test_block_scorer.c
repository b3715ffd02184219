/* The block scorer gives the bits that a naive walk gives, with each kernel. */
#include <setjmp.h>

#include "model/block_kernel.h"
#include "model/feature.h"
#include "random_model.h"
#include "tap.h"

/* What the layouts were made of, to be sure that the models reach all of the code. */
static struct {
    bool methods[LANE_LOOK_UP + 1];
    bool shapes[TREE_LISTED + 1][2]; /* with up to 256 leaves, and with more */
    bool sources[SOURCE_COMPUTED + 1];
    bool steps[2][9]; /* of searches among doubles, and among floats */
    bool walked;
    bool full_stage;
} met;

static void note_layout(const BlockScorer *scorer)
{
    for (const Stage *stage = scorer->stages; stage != NULL; stage = stage->next) {
        met.walked |= stage->walked != NULL;
        met.full_stage |= scorer->mask_count > MOST_MASKS - 1000 && stage->next != NULL;
        for (int32_t i = 0; i < stage->lane_count; i++) {
            met.methods[stage->lanes[i].method] = true;
            met.steps[stage->lanes[i].is_single][stage->lanes[i].buckets.steps] = true;
        }
        for (int32_t i = 0; i < stage->tree_count; i++)
            met.shapes[stage->trees[i].shape][stage->trees[i].split_count >= 256] = true;
    }
    for (int32_t i = 0; i < scorer->model->feature_count; i++)
        met.sources[scorer->sources[i]] = true;
}

static bool all_of(const bool *flags, size_t count)
{
    return memchr(flags, false, count) == NULL;
}

static bool has_threshold(const Model *model, const ModelNode *node)
{
    return node->feature != NODE_LEAF && !feature_tests_set(&model->features[node->feature]);
}

/* The threshold itself, a neighbour, or a number at which rounding to float is about to tip. */
static double number_near(double threshold)
{
    const float single = (float)threshold;
    const double neighbour = nextafterf(single, random_below(2) ? INFINITY : -INFINITY);
    const double halfway =
        (fmax(fmin(neighbour, 0x1p128), -0x1p128) + fmax(fmin(single, 0x1p128), -0x1p128)) / 2;
    const double number = random_below(2) ? threshold : halfway;

    return random_below(2) ? number : nextafter(number, random_below(2) ? INFINITY : -INFINITY);
}

static void fill_row(const Model *model, FieldValue *fields)
{
    random_row(model, fields);
    for (int32_t i = 0; model->tree_count > 0 && i < model->field_count; i++) {
        const ModelTree *tree = &model->trees[random_below(model->tree_count)];
        const ModelNode *node = &tree->nodes[random_below(1 + random_below(tree->node_count))];

        if (has_threshold(model, node) && !feature_is_coded(&model->features[node->feature]))
            fields[model->features[node->feature].inputs[0]].number = number_near(node->threshold);
    }
}

/* The rows past the end hold any bits. */
static void fill_block(const Model *model, RowBlock *block, int32_t count, double *expected)
{
    FieldValue *fields = calloc(model->field_count, sizeof *fields);

    for (int32_t row = 0; row < BLOCK_ROWS; row++) {
        if (row < count) {
            fill_row(model, fields);
            naive_scores(model, fields, expected + row * model->output_count);
        }
        for (int32_t i = 0; row >= count && i < model->field_count; i++)
            fields[i].key = random_bits();
        row_block_set_row(block, row, fields);
    }
    free(fields);
}

static void swap_trees(Model *model, Model *other)
{
    ModelTree *trees = model->trees;

    model->trees = other->trees;
    other->trees = trees;
}

/* From a copy of the trees that is then freed, so that the sanitizers report any later use of it.
 */
static BlockScorer *laid_out(Model *model)
{
    const size_t size = model_stored_size(model);
    uint8_t *bytes = malloc(size);
    BlockScorer *scorer = block_scorer_create(model);
    Model *copy;

    model_store(model, bytes);
    if (model_load(bytes, size, &copy) != MODEL_OK)
        abort();
    swap_trees(model, copy);
    if (!block_scorer_lay_out(scorer, NULL))
        abort();
    swap_trees(model, copy);
    model_destroy(copy);
    free(bytes);
    note_layout(scorer);
    return scorer;
}

/* A block of `count` rows, with the kernel that the processor gets and with the portable one. */
static bool block_agrees(const BlockScorer *scorer, int32_t count)
{
    const size_t length = count * (size_t)scorer->model->output_count + 1;
    RowBlock *block = row_block_create(scorer);
    double *expected = calloc(length, sizeof *expected);
    double *scores = calloc(length, sizeof *scores);
    bool agrees = true;

    fill_block(scorer->model, block, count, expected);
    for (int kernel = 0; kernel < 2; kernel++) {
        memset(scores, 0, length * sizeof *scores);
        row_block_score(block, count, scores, NULL);
        agrees &= memcmp(scores, expected, length * sizeof *scores) == 0;
        row_block_use_kernel(block, &portable_block_kernel);
    }
    free(expected);
    free(scores);
    row_block_destroy(block);
    return agrees;
}

static bool agrees_with_naive_walk(Model *model)
{
    BlockScorer *scorer = laid_out(model);
    const bool agrees =
        block_agrees(scorer, BLOCK_ROWS) && block_agrees(scorer, 1 + random_below(BLOCK_ROWS / 4));

    block_scorer_destroy(scorer);
    model_destroy(model);
    return agrees;
}

static Model *as_it_is(Model *model)
{
    return model;
}

static Model *with_only_vector_trees(Model *model)
{
    return with_vector_trees(model, 1);
}

static Model *with_some_vector_trees(Model *model)
{
    return with_vector_trees(model, 4);
}

/* Spread evenly, with a long tail, or over every magnitude, depending on the feature. */
static Model *with_distinct_thresholds(Model *model)
{
    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        for (ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (!has_threshold(model, node))
                continue;

            const double widths[] = {0.1, 3, 1400};
            const double width = widths[(node->feature + model->rows) % 3];
            node->threshold = exp(width * (random_unit() - 0.5)) * (node->feature % 2 ? -1 : 1);
        }
    }
    return model;
}

static Model *with_thresholds_on_a_grid(Model *model)
{
    const int32_t count = 10 + random_below(300);

    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++)
        for (ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++)
            if (has_threshold(model, node))
                node->threshold = random_below(count) / 4.0 - 2;
    return model;
}

static Model *with_sentinels(Model *model)
{
    for (int32_t i = 0; i < model->feature_count; i++) {
        ModelFeature *feature = &model->features[i];

        if (feature->kind == FEATURE_NUMBER && !feature->zero_is_missing && random_below(2)) {
            feature->kind = FEATURE_SENTINEL;
            feature->sentinel = random_below(3) - 1;
        }
    }
    return model;
}

/* Zeros must keep their signs, and floats overflow as they do in a walk. */
static Model *with_awkward_leaves(Model *model)
{
    const bool are_zero = random_below(2);

    model->base_scores[0] = -0.0;
    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++)
        for (ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++)
            if (node->feature == NODE_LEAF)
                node->value = are_zero ? (random_below(9) ? -0.0 : 0.0)
                                       : fmin(fabs(awkward_number()), DBL_MAX);
    return model;
}

static Model *with_large_dictionaries(Model *model)
{
    static const int32_t counts[] = {254, 255, 256, 1022, 1023, 1024, 5000};

    for (Dictionary *d = model->dictionaries; d < model->dictionaries + model->dictionary_count;
         d++) {
        d->count = counts[random_below(7)];
        ALLOCATE(model, d->keys, d->count);
        ALLOCATE(model, d->texts, d->count);
        for (int32_t i = 0; i < d->count; i++) {
            d->keys[i] = 1 + 3 * (uint64_t)i;
            d->texts[i] = "text";
        }
    }
    for (ModelFeature *f = model->features; f < model->features + model->feature_count; f++) {
        if (f->kind != FEATURE_STATISTIC)
            continue;
        ALLOCATE(model, f->statistics, model->dictionaries[f->dictionary].count + 1);
        for (int32_t code = 0; code <= model->dictionaries[f->dictionary].count; code++)
            f->statistics[code] = awkward_number();
    }
    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        tree->node_count = 0;
        grow_tree(model, tree, 1 + random_below(12));
    }
    return model;
}

/* Grows tree t again to depth t % 11, level by level, and leaves a few leaves unsplit. */
static Model *grow_by_levels(Model *model, bool is_oblivious)
{
    for (int32_t t = 0; t < model->tree_count; t++) {
        ModelTree *tree = &model->trees[t];

        ALLOCATE(model, tree->nodes, 2 << t % 11)->feature = NODE_LEAF;
        tree->node_count = 1;
        for (int32_t level = 0, first = 0; level < t % 11; level++) {
            const int32_t end = tree->node_count;

            for (int32_t i = first; i < end; i++) {
                if (i > first && random_below(16) == 0)
                    continue;
                split_leaf(model, tree, &tree->nodes[i]);
                if (is_oblivious) {
                    tree->nodes[i] = tree->nodes[first];
                    tree->nodes[i].left = tree->node_count - 2;
                }
            }
            first = end;
        }
    }
    return model;
}

static Model *with_complete_trees(Model *model)
{
    return grow_by_levels(model, false);
}

static Model *with_oblivious_trees(Model *model)
{
    return grow_by_levels(model, true);
}

/* The largest tree that has masks, the least that is walked, and then others. */
static Model *with_huge_trees(Model *model)
{
    for (int32_t t = 1; t <= 2; t++) {
        model->trees[t].node_count = 0;
        grow_tree(model, &model->trees[t], MOST_MASKED_LEAVES + t - 1);
    }
    return with_vector_trees(model, 2);
}

static void check_models(Shape shape, Model *(*change)(Model *), int models,
                         const char *description)
{
    bool agrees = true;

    for (int seed = 0; agrees && seed < models; seed++)
        agrees = agrees_with_naive_walk(change(random_model(seed, shape)));
    check(agrees, description);
}

static void check_every_count(void)
{
    Model *model = with_some_vector_trees(random_model(1, (Shape){8, 20, 16, 2}));
    BlockScorer *scorer = laid_out(model);
    bool agrees = true;

    for (int32_t count = 0; count <= BLOCK_ROWS; count++)
        agrees &= block_agrees(scorer, count);
    check(agrees, "blocks of every number of rows");
    block_scorer_destroy(scorer);
    model_destroy(model);
}

static void check_rows_come_back(void)
{
    Model *model = random_model(2, (Shape){30, 30, 6, 1});
    BlockScorer *scorer = laid_out(model);
    RowBlock *block = row_block_create(scorer);
    double expected[BLOCK_ROWS];
    bool agrees = true;

    fill_block(model, block, BLOCK_ROWS, expected);
    for (int32_t row = 0; row < BLOCK_ROWS; row++) {
        FieldValue fields[5 * 30] = {0};
        double score;

        row_block_get_row(block, row, fields);
        naive_scores(model, fields, &score);
        agrees &= score == expected[row];
    }
    check(agrees, "a row that is taken back from a block scores as it did");
    row_block_destroy(block);
    block_scorer_destroy(scorer);
    model_destroy(model);
}

static jmp_buf interrupted;
static int checks_left;

static void interrupt_in_time(void)
{
    if (--checks_left == 0)
        longjmp(interrupted, 1);
}

static bool lay_out_is_interrupted(BlockScorer *scorer, int checks)
{
    checks_left = checks;
    if (setjmp(interrupted) != 0)
        return true;
    block_scorer_lay_out(scorer, interrupt_in_time);
    return false;
}

static bool scoring_is_interrupted(RowBlock *block, double *scores, int checks)
{
    checks_left = checks;
    if (setjmp(interrupted) != 0)
        return true;
    row_block_score(block, BLOCK_ROWS, scores, interrupt_in_time);
    return false;
}

/* The sanitizers would report any memory that the longjmp lost. */
static void check_interrupts(void)
{
    Model *model = random_model(3, (Shape){5, 400, 8, 1});
    BlockScorer *scorer = block_scorer_create(model);
    double expected[BLOCK_ROWS];
    double scores[BLOCK_ROWS];
    bool agrees = true;

    check(lay_out_is_interrupted(scorer, 400), "laying out can be interrupted at each tree");
    block_scorer_destroy(scorer);

    scorer = laid_out(model);
    RowBlock *block = row_block_create(scorer);
    fill_block(model, block, BLOCK_ROWS, expected);
    check(scoring_is_interrupted(block, scores, 400 / GROUP_TREES),
          "scoring can be interrupted at each group of trees");
    row_block_score(block, BLOCK_ROWS, scores, NULL);
    for (int32_t row = 0; row < BLOCK_ROWS; row++)
        agrees &= scores[row] == expected[row];
    check(agrees, "and the block can then be scored again");
    row_block_destroy(block);
    block_scorer_destroy(scorer);
    model_destroy(model);
}

int main(void)
{
    check_models((Shape){3, 0, 1, 1}, as_it_is, 4, "no trees");
    check_models((Shape){3, 5, 1, 9}, as_it_is, 4, "trees of one leaf, and outputs with no tree");
    check_models((Shape){1, 6, 4, 1}, as_it_is, 200,
                 "a few thresholds, with rows on and beside them");
    check_models((Shape){2, 40, 16, 1}, as_it_is, 60,
                 "many thresholds, infinite and tiny among them");
    check_models((Shape){2, 40, 60, 1}, with_thresholds_on_a_grid, 12, "evenly spaced thresholds");
    check_models((Shape){6, 30, 16, 1}, with_sentinels, 8, "sentinels");
    check_models((Shape){3, 3, 8, 1}, with_awkward_leaves, 24, "signed zeros and overflow");
    check_models((Shape){3, 40, 60, 1}, with_distinct_thresholds, 30,
                 "several lanes for a feature");
    check_models((Shape){4, 30, 1, 1}, with_large_dictionaries, 12, "thousands of categories");
    check_models((Shape){12, 20, 700, 3}, as_it_is, 8, "deep and sparse trees");
    check_models((Shape){12, 22, 1, 1}, with_complete_trees, 8, "full trees of each depth");
    check_models((Shape){12, 22, 1, 1}, with_oblivious_trees, 8, "oblivious trees of each depth");
    check_models((Shape){12, 5, 8, 3}, with_huge_trees, 4, "trees that are too large for masks");
    check_models((Shape){6, 300, 6, MAX_CLASSES}, with_some_vector_trees, 1, "the most classes");
    check_models((Shape){6, 19, 40, 3}, with_only_vector_trees, 4, "vector trees of three outputs");
    check_models((Shape){6, 19, 40, 9}, with_only_vector_trees, 4, "vector trees of nine outputs");
    check_models((Shape){6, 90, 20, 4}, with_some_vector_trees, 8, "both kinds of tree, mixed");
    check_models((Shape){9, 400, 600, 2}, with_distinct_thresholds, 1, "tests for several stages");
    check_models((Shape){1, 33000, 2, 2}, as_it_is, 1, "trees for several stages");
    check_every_count();
    check_rows_come_back();
    check_interrupts();

    check(all_of(met.methods, sizeof met.methods) &&
              all_of((const bool *)met.steps, sizeof met.steps) &&
              all_of(met.sources, sizeof met.sources),
          "the models had every kind of lane");
    check(all_of((const bool *)met.shapes, sizeof met.shapes) && met.walked && met.full_stage,
          "and every kind of tree and stage");
    return done_testing();
}
