/*
 * A shard's part of a cohort is one allocation, since each costs a GPU as much as a small tree:
 *
 *     each fit's FitControl | each fit's log of trees | each fit's arrays, then its workspaces
 *
 * It is laid out twice, first with no memory, to find its size.
 */
#include "engine/tree/workspace.h"

#include "engine/support/log.h"
#include "engine/tree/vector_leaves.h"

/* Lets a leafwise tree catch up after steps in which too few leaves could be split. */
#define SPARE_STEPS 2

#define ALIGNMENT 256

StepList list_steps(const CohortShape *shape)
{
    const bool leafwise = shape->grower == GROWER_LEAFWISE;
    StepList steps = {0};
    int32_t leaves = 1;
    int32_t batch = 1;
    int32_t spare = SPARE_STEPS;
    GrowStep *step;

    INVARIANT(shape->max_leaves >= 2 && shape->max_leaves <= MAX_LEAVES);
    INVARIANT(shape->max_depth >= 1 && shape->max_depth <= MAX_DEPTH);
    do {
        step = &steps.items[steps.count];
        *step = (GrowStep){steps.count++, leaves, batch, false};
        steps.max_entries = GREATER(steps.max_entries, batch);

        batch = LESSER(batch_limit(shape->grower, leaves, INT32_MAX), shape->max_leaves / 2);
        leaves = LESSER(leaves + batch, shape->max_leaves);
        steps.max_batch = GREATER(steps.max_batch, batch);
        step->is_last = steps.count == (leafwise ? MAX_DEPTH : shape->max_depth) ||
                        (leafwise && leaves == shape->max_leaves && spare-- == 0);
    } while (!step->is_last);
    return steps;
}

int64_t plan_bytes(const StepList *steps, int32_t leaves)
{
    return (int64_t)(sizeof(Plan) + steps->max_batch * sizeof(BatchEntry) + leaves * sizeof(Route));
}

int64_t histogram_bytes(const BinnedData *data, int32_t count)
{
    return count * data->histogram_words * (int64_t)sizeof(int64_t);
}

int64_t digit_bytes(const BinnedData *data, const CohortShape *shape)
{
    if (shape->has_vector_leaves)
        return (int64_t)shape->max_leaves * data->outputs * (int64_t)sizeof(ClassSums);
    if (objective_table[data->objective].leaves == LEAF_NEWTON)
        return 0;
    return (int64_t)shape->max_leaves * RENEWAL_DIGITS * (int64_t)sizeof(int64_t);
}

int64_t leaf_value_bytes(const BinnedData *data, const CohortShape *shape)
{
    return (int64_t)shape->max_leaves * (shape->has_vector_leaves ? data->outputs : 1) *
           (int64_t)sizeof(double);
}

typedef struct Layout {
    const CohortShape *shape;
    StepList steps;
    char *memory; /* NULL while it is only measured */
    int64_t bytes;
} Layout;

static void *take(Layout *layout, int64_t bytes)
{
    void *part = layout->memory ? layout->memory + layout->bytes : NULL;

    /* Even an empty array lies inside the allocation. */
    layout->bytes += ROUND_UP(GREATER(bytes, 1), ALIGNMENT);
    return part;
}

#define TAKE(array, count) ((array) = take(layout, (int64_t)(count) * (int64_t)sizeof *(array)))

static void lay_out_fit(Layout *layout, ShardView *view)
{
    const int64_t rows = padded_rows(view);
    const int64_t outputs = view->data.outputs;
    const int64_t ranked_rows = view->data.objective == OBJECTIVE_LAMBDARANK ? rows : 0;
    FitState *fit = &view->fit;

    /* A spell ends with the pass for the next one's first round. */
    fit->drawn_rounds = layout->shape->spell_rounds + 1;
    TAKE(fit->draw_limits, fit->drawn_rounds * outputs);
    TAKE(fit->directions, fit->drawn_rounds * outputs);
    TAKE(fit->stats, 1);
    TAKE(fit->scores, rows * outputs);
    TAKE(fit->gradients, rows * trees_a_round(view));
    TAKE(fit->wide, rows * trees_a_round(view));
    TAKE(fit->probabilities, fit->has_vector_leaves ? rows * outputs : 0);
    TAKE(fit->top_rows, ranked_rows);
    TAKE(fit->ranks, ranked_rows);
    if (layout->shape->has_sides)
        TAKE(fit->sides, rows);
}

static void lay_out_tree(Layout *layout, ShardView *view, int64_t all_rows, bool searches)
{
    const CohortShape *shape = layout->shape;
    const StepList *steps = &layout->steps;
    const int64_t features = searches ? view->data.feature_count : 0;
    const int64_t level_features = shape->grower == GROWER_OBLIVIOUS ? features : 0;
    TreeWorkspace *tree = &view->tree;

    tree->grower = shape->grower;
    tree->max_leaves = shape->max_leaves;
    tree->max_batch = steps->max_batch;
    TAKE(tree->leaf_of_row, padded_rows(view));
    /* The coordinator places the lists by their lengths over all shards: at most half the rows. */
    TAKE(tree->listed, all_rows / 2);
    TAKE(tree->list_lengths, 2 * steps->max_batch);
    tree->fresh = take(layout, histogram_bytes(&view->data, steps->max_entries));
    tree->plan = take(layout, plan_bytes(steps, shape->max_leaves));
    if (tree->plan) {
        tree->batch = (BatchEntry *)(tree->plan + 1);
        tree->routes = (Route *)(tree->batch + steps->max_batch);
    }
    tree->leaf_values = take(layout, leaf_value_bytes(&view->data, shape));
    tree->digits = take(layout, digit_bytes(&view->data, shape));
    TAKE(tree->selections, shape->max_leaves);

    TAKE(tree->params, 1);
    TAKE(tree->histograms,
         searches ? steps->items[steps->count - 1].max_leaves * view->data.histogram_words : 0);
    TAKE(tree->leaves, searches ? shape->max_leaves : 0);
    TAKE(tree->candidates, 2 * features * steps->max_entries);
    TAKE(tree->level_gains, level_features * LEVEL_PARTS * CHOICES);
    TAKE(tree->level_order, level_features * BIN_LIMIT);
}

static int64_t lay_out(const DeviceGroup *group, int32_t rank, const CohortShape *shape,
                       void *memory, Lanes *lanes)
{
    const DeviceShard *last = &group->shards[group->count - 1];
    Layout whole = {shape, list_steps(shape), memory, 0};
    Layout *layout = &whole;
    ShardView *view = &lanes->first;

    view->data = group->shards[rank].data;
    view->fit.has_vector_leaves = shape->has_vector_leaves;
    TAKE(view->fit.control, shape->fit_count);

    const int64_t vector_bytes =
        shape->has_vector_leaves ? leaf_value_bytes(&view->data, shape) / 2 : 0;
    lanes->tree_log_stride = (2 * shape->max_leaves - 1) * (int64_t)sizeof(GrownNode) +
                             ROUND_UP(vector_bytes, (int64_t)sizeof(double));
    lanes->fit_log_stride = lanes->tree_log_stride * trees_a_round(view) *
                            (shape->logs_spell ? shape->spell_rounds : 1);
    view->tree.nodes = take(layout, shape->fit_count * lanes->fit_log_stride);

    const int64_t fits_start = layout->bytes;
    lay_out_fit(layout, view);

    const int64_t trees_start = layout->bytes;
    lay_out_tree(layout, view, last->first_row + last->data.rows, rank == 0);
    view->tree.is_only_shard = group->count == 1;
    lanes->tree_stride = layout->bytes - trees_start;
    lanes->fit_stride = trees_start - fits_start + shape->trees_at_once * lanes->tree_stride;
    return fits_start + shape->fit_count * lanes->fit_stride;
}

int64_t workspace_bytes(const DeviceGroup *group, const CohortShape *shape)
{
    return lay_out(group, 0, shape, NULL, &(Lanes){0});
}

void workspace_create(DeviceGroup *group, int32_t rank, const CohortShape *shape, Buffers *buffers,
                      Lanes *lanes)
{
    const int64_t bytes = lay_out(group, rank, shape, NULL, lanes);

    lay_out(group, rank, shape, group_allocate_zeroed(group, buffers, &group->shards[rank], bytes),
            lanes);
    lanes->tree_count = 1;
    lanes->fit_count = shape->fit_count;
    for (int32_t fit = 0; fit < shape->fit_count; fit++)
        lanes->fits[fit] = (uint8_t)fit;
}
