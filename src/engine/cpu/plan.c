/*
 * Split search on the CPU, and the plan that follows from it.
 *
 * For each new leaf and each feature, the histogram's bins are summed from left to right. Every
 * such prefix is a possible left child, and its gain is computed in a loop that vectorises.
 * Categories are first put in the order of their mean gradients, in which the best set is a prefix
 * too.
 *
 * The best feature's split becomes the leaf's. An oblivious tree instead adds the gains up over the
 * level's leaves, and gives them all one split. The leaves that gain most are then the next batch.
 * kernels/plan.cu does the same on a GPU, through the same functions of split.h and tree.h.
 */
#include "engine/cpu/cpu.h"

#include "engine/cpu/thread_pool.h"
#include "engine/support/threads.h"
#include "engine/tree/tree.h"

/* The running sums at each position where a split may fall. */
typedef struct Prefixes {
    int32_t count;
    int32_t positions[BIN_LIMIT];
    double gradients[BIN_LIMIT];
    double hessians[BIN_LIMIT];
    double counts[BIN_LIMIT];
} Prefixes;

PORTABLE Sums bin_sums(Cells cells, int32_t bin)
{
    return cell_sums(cells.words + (int64_t)bin * cells.cell_words, cells.cell_words);
}

/* Gives the smaller child its histogram, and leaves the larger one's in its parent's place. */
VECTORISED static void subtract_histogram(const ShardView *shard, int32_t entry, int32_t feature)
{
    const BinnedFeature *binned = &shard->data.features[feature];
    const int64_t words = (int64_t)binned->bins * shard->data.cell_words;
    const int32_t parent = child_leaf(shard, entry, 1);
    int64_t *restrict fresh = shard->tree.fresh + feature_words(shard, entry, binned);

    if (parent >= 0) {
        int64_t *restrict larger = shard->tree.histograms + feature_words(shard, parent, binned);
        for (int64_t word = 0; word < words; word++)
            larger[word] -= fresh[word];
    }
    memcpy(shard->tree.histograms + feature_words(shard, child_leaf(shard, entry, 0), binned),
           fresh, (size_t)words * sizeof *fresh);
    memset(fresh, 0, (size_t)words * sizeof *fresh);
}

static Sums root_sums(const ShardView *shard)
{
    const Cells cells = {shard->data.features, shard->tree.fresh, shard->data.cell_words};
    Sums total = {0};
    for (int32_t bin = 0; bin < cells.feature->bins; bin++)
        total = sums_plus(total, bin_sums(cells, bin));
    return total;
}

VECTORISED static void order_categories(const TreeParams *params, Cells cells, Sums total,
                                        uint8_t *positions)
{
    double pulls[BIN_LIMIT];
    for (int32_t bin = 0; bin < cells.feature->bins; bin++)
        pulls[bin] = category_pull(params, bin_sums(cells, bin), total);
    for (int32_t bin = 0; bin < cells.feature->bins; bin++) {
        int32_t position = 0;
        for (int32_t other = 0; other < cells.feature->bins; other++)
            position += category_precedes(pulls[other], other, pulls[bin], bin);
        positions[bin] = (uint8_t)position;
    }
}

/* Each category's position, in `own` or in the tree's shared order; NULL for a number. */
static const uint8_t *bin_positions(const ShardView *shard, const TreeParams *params, int32_t leaf,
                                    int32_t feature, uint8_t *own)
{
    if (!shard->data.features[feature].is_set)
        return NULL;
    if (params->grower == GROWER_OBLIVIOUS)
        return shard->tree.level_order + (int64_t)feature * BIN_LIMIT;
    order_categories(params, cells_of(shard, shard->tree.histograms, leaf, feature),
                     shard->tree.leaves[leaf].sums, own);
    return own;
}

PORTABLE void add_prefix(Prefixes *prefixes, int32_t *count, int32_t position, Sums running,
                         bool keep)
{
    prefixes->positions[*count] = position;
    prefixes->gradients[*count] = (double)running.gradient;
    prefixes->hessians[*count] = (double)running.hessian;
    prefixes->counts[*count] = (double)running.count;
    *count += keep;
}

PORTABLE void sum_prefixes(Cells cells, const uint8_t *positions, Grid grid, bool keep_empty,
                           Prefixes *prefixes)
{
    const int32_t bins = cells.feature->bins;
    int32_t count = 0;

    if (positions) {
        uint8_t order[BIN_LIMIT];
        Sums running = {0};
        for (int32_t bin = 0; bin < bins; bin++)
            order[positions[bin]] = (uint8_t)bin;
        for (int32_t position = 0; position < bins; position++) {
            const Sums sums = bin_sums(cells, order[position]);
            running = sums_plus(running, sums);
            add_prefix(prefixes, &count, position, running, keep_empty || sums.count != 0);
        }
    } else {
        Sums running = bin_sums(cells, 0);
        for (int32_t bin = 1; bin < bins; bin++) {
            const Sums sums = bin_sums(cells, bin);
            running = sums_plus(running, sums);
            add_prefix(prefixes, &count, bin, running,
                       grid_has(grid, bin, keep_empty || sums.count != 0));
        }
    }
    prefixes->count = count;
}

/* The gain at each prefix, with `aside` moved from its left to its right. */
PORTABLE void prefix_gains(TreeParams params, SplitContext context, bool plain,
                           const Prefixes *prefixes, GradStats aside, double *restrict gains)
{
    const int32_t count = prefixes->count;

    for (int32_t i = 0; i < count; i++) {
        const GradStats prefix = {prefixes->gradients[i] * params.gradient_unit,
                                  prefixes->hessians[i] * params.hessian_unit, prefixes->counts[i]};
        gains[i] = split_gain(&params, &context, plain, grad_stats_minus(prefix, aside));
    }
}

/* Fills in the gains with missing values on the left and, if it returns 2, on the right. */
VECTORISED static int score_feature(const ShardView *shard, const TreeParams *params, GrowStep step,
                                    int32_t leaf, int32_t feature, Prefixes *prefixes,
                                    double gains[2][BIN_LIMIT])
{
    const Leaf *state = &shard->tree.leaves[leaf];
    const Cells cells = cells_of(shard, shard->tree.histograms, leaf, feature);
    const SplitContext context = split_context(params, state, state->sums, cells.feature);
    const Sums missing = bin_sums(cells, 0);
    const int directions = !cells.feature->is_set && missing.count > 0 ? 2 : 1;
    uint8_t own[BIN_LIMIT];
    const uint8_t *positions = bin_positions(shard, params, leaf, feature, own);

    const Grid grid = threshold_grid(params, state, step.index, cells.feature);
    const bool oblivious = params->grower == GROWER_OBLIVIOUS;

    /* The leaves of an oblivious level must all list the same positions. */
    if (grid.stride > 0)
        sum_prefixes(cells, NULL, grid, false, prefixes);
    else if (oblivious)
        sum_prefixes(cells, positions, (Grid){0}, true, prefixes);
    else
        sum_prefixes(cells, positions, (Grid){0}, false, prefixes);
    for (int direction = 0; direction < directions; direction++) {
        const GradStats aside = direction ? grad_stats_of(params, missing) : (GradStats){0};
        if (params->plain_gain)
            prefix_gains(*params, context, true, prefixes, aside, gains[direction]);
        else
            prefix_gains(*params, context, false, prefixes, aside, gains[direction]);
    }
    return directions;
}

/* Gains are never negative, so their bits order them, and integer maxima vectorise. */
VECTORISED static Candidate improve(Candidate best, const double *gains, const Prefixes *prefixes,
                                    int direction)
{
    int64_t top = 0;
    for (int32_t i = 0; i < prefixes->count; i++)
        top = GREATER((int64_t)double_bits(gains[i]), top);
    if (top == 0)
        return best;

    int32_t first = 0;
    while ((int64_t)double_bits(gains[first]) != top)
        first++;
    const Candidate found = {gains[first], best.feature,
                             2 * prefixes->positions[first] + direction};
    return candidate_beats(found, best) ? found : best;
}

static Candidate search_leaf(const ShardView *shard, const TreeParams *params, GrowStep step,
                             int32_t leaf, int32_t feature)
{
    Candidate best = {.feature = feature};
    Prefixes prefixes;
    double gains[2][BIN_LIMIT];

    if (!worth_searching(shard, params, step, leaf, feature))
        return best;
    const int directions = score_feature(shard, params, step, leaf, feature, &prefixes, gains);
    for (int direction = 0; direction < directions; direction++)
        best = improve(best, gains[direction], &prefixes, direction);
    return best;
}

VECTORISED static void add_gains(double *restrict sums, const double *restrict gains, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        sums[i] += gains[i];
}

/* The one split of this feature that gains most over all leaves. */
static Candidate search_level(const ShardView *shard, const TreeParams *params, GrowStep step,
                              int32_t feature)
{
    const int32_t leaf_count = shard->tree.plan->leaf_count;
    Prefixes prefixes;
    double totals[2][BIN_LIMIT] = {0};

    if (step.index == 0 && shard->data.features[feature].is_set)
        order_categories(params, cells_of(shard, shard->tree.histograms, 0, feature),
                         shard->tree.leaves[0].sums,
                         shard->tree.level_order + (int64_t)feature * BIN_LIMIT);

    prefixes.count = 0;
    for (int32_t part = 0; part < LESSER(LEVEL_PARTS, leaf_count); part++) {
        double sums[2][BIN_LIMIT] = {0};
        for (int32_t leaf = part; leaf < leaf_count; leaf += LEVEL_PARTS) {
            double gains[2][BIN_LIMIT];
            if (!worth_searching(shard, params, step, leaf, feature))
                continue;
            const int directions =
                score_feature(shard, params, step, leaf, feature, &prefixes, gains);
            add_gains(sums[0], gains[0], prefixes.count);
            add_gains(sums[1], gains[directions - 1], prefixes.count);
        }
        add_gains(totals[0], sums[0], prefixes.count);
        add_gains(totals[1], sums[1], prefixes.count);
    }
    const Candidate none = {.feature = feature};
    return improve(improve(none, totals[0], &prefixes, 0), totals[1], &prefixes, 1);
}

/* Takes the best of the features' candidates as the leaf's split. */
static void adopt_split(const ShardView *shard, const TreeParams *params, GrowStep step,
                        int32_t index, const Candidate *candidates)
{
    Leaf *leaf = &shard->tree.leaves[index];
    Candidate best = {0};

    for (int32_t feature = 0; feature < shard->data.feature_count; feature++)
        best = candidate_beats(candidates[feature], best) ? candidates[feature] : best;
    leaf->split = (Split){0};
    if (best.gain == 0.0 || !worth_searching(shard, params, step, index, best.feature))
        return;

    const Cells cells = cells_of(shard, shard->tree.histograms, index, best.feature);
    const int32_t choice =
        params->grower == GROWER_OBLIVIOUS ? best.choice : centre_choice(cells, best.choice);
    uint8_t own[BIN_LIMIT];
    const uint8_t *positions = bin_positions(shard, params, index, best.feature, own);

    Sums left = {0};
    for (int32_t bin = 0; bin < cells.feature->bins; bin++)
        if (position_goes_left(cells.feature, choice, positions ? positions[bin] : bin))
            left = sums_plus(left, bin_sums(cells, bin));
    for (int32_t bin = 0; bin < cells.feature->bins; bin++) {
        const bool goes_left =
            bin_follows_heavier(cells.feature, bin, bin_sums(cells, bin).count)
                ? left_is_heavier(left, leaf->sums)
                : position_goes_left(cells.feature, choice, positions ? positions[bin] : bin);
        leaf->split.left_bins[bin / 32] |= (uint32_t)goes_left << (bin % 32);
    }
    record_split(params, leaf, cells.feature, best.feature, choice, left);
}

typedef struct Search {
    const ShardView *shard;
    const TreeParams *params;
    GrowStep step;
} Search;

/* An item is one feature of one batch entry. */
static void search_children(void *context, Span span)
{
    const Search *search = context;
    const ShardView *shard = search->shard;

    for (int32_t item = span.first; item < span.end; item++) {
        const int32_t entry = item / shard->data.feature_count;
        const int32_t feature = item % shard->data.feature_count;

        subtract_histogram(shard, entry, feature);
        for (int child = 0; child < (search->step.index == 0 ? 1 : 2); child++)
            shard->tree
                .candidates[(int64_t)(2 * entry + child) * shard->data.feature_count + feature] =
                search_leaf(shard, search->params, search->step, child_leaf(shard, entry, child),
                            feature);
    }
}

static void adopt_for_children(void *context, Span span)
{
    const Search *search = context;
    const ShardView *shard = search->shard;

    for (int32_t i = span.first; i < span.end; i++)
        adopt_split(shard, search->params, search->step, child_leaf(shard, i / 2, i % 2),
                    shard->tree.candidates + (int64_t)i * shard->data.feature_count);
}

static void search_levels(void *context, Span span)
{
    const Search *search = context;
    const ShardView *shard = search->shard;

    for (int32_t feature = span.first; feature < span.end; feature++) {
        for (int32_t entry = 0; entry < shard->tree.plan->build_count; entry++)
            subtract_histogram(shard, entry, feature);
        shard->tree.candidates[feature] =
            search_level(shard, search->params, search->step, feature);
    }
}

static void adopt_for_level(void *context, Span span)
{
    const Search *search = context;

    for (int32_t leaf = span.first; leaf < span.end; leaf++)
        adopt_split(search->shard, search->params, search->step, leaf,
                    search->shard->tree.candidates);
}

VECTORISED static void choose_batch(const ShardView *shard, const TreeParams *params, GrowStep step)
{
    const int32_t leaf_count = shard->tree.plan->leaf_count;
    double gains[MAX_LEAVES];
    int32_t smaller_rows[MAX_LEAVES];
    int32_t split_count = 0;

    for (int32_t leaf = 0; leaf < leaf_count; leaf++) {
        gains[leaf] = shard->tree.leaves[leaf].split.gain;
        smaller_rows[leaf] = smaller_child_rows(&shard->tree.leaves[leaf]);
    }
    for (int32_t leaf = 0; leaf < leaf_count; leaf++)
        split_count += plan_leaf(shard, params, gains, smaller_rows, leaf_count, leaf);
    close_plan(shard->tree.plan, params, step, split_count);
}

void cpu_plan_step(Device *device, const ShardView *shard, const TreeParams *params, GrowStep step)
{
    if (step.index == 0)
        plant_root(shard, params, root_sums(shard));
    if (shard->tree.plan->build_count == 0) {
        close_plan(shard->tree.plan, params, step, 0);
        return;
    }

    const int32_t entries = shard->tree.plan->build_count;
    const int32_t children = step.index == 0 ? 1 : 2 * entries;
    const int32_t search_parts = thread_pool_parts(3 * shard->data.histogram_words * entries);
    const int32_t adopt_parts =
        thread_pool_parts(children * (1000 + 4 * (int64_t)shard->data.feature_count));
    Search search = {shard, params, step};

    if (params->grower == GROWER_OBLIVIOUS) {
        thread_pool_run(shard->data.feature_count, search_parts, search_levels, &search);
        thread_pool_run(shard->tree.plan->leaf_count, adopt_parts, adopt_for_level, &search);
    } else {
        thread_pool_run(entries * shard->data.feature_count, search_parts, search_children,
                        &search);
        thread_pool_run(children, adopt_parts, adopt_for_children, &search);
    }
    choose_batch(shard, params, step);
}
