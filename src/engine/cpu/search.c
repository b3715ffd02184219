/*
 * Every prefix of a feature's bins is a possible left child, and its gain is computed in a loop
 * that vectorises. Categories are first put in the order of their mean gradients, in which the best
 * set is a prefix too.
 *
 * kernels/search.cuh and plan.cu do the same on a GPU, through the same functions of split.h.
 */
#include "engine/cpu/search.h"

#include "engine/support/threads.h"

/* A run of equal gains is written this many at a time, past its end if need be. */
#define FILL_WIDTH 8

/* The places where a split may fall, with the gains of sending missing values to either side. */
typedef struct Scored {
    PrefixRoom room;
    const uint8_t *positions;
    int32_t count;
    int directions;  /* 1 if the gains are the same */
    bool is_on_grid; /* a position that is not listed is not tried */
    double gains[2][BIN_LIMIT];
} Scored;

/* The same as a cast, in operations that AVX2 has. */
PORTABLE double nearest_double(int64_t value)
{
    const uint64_t high = ((uint64_t)value >> 32) ^ 0x4530000080000000ULL;
    const uint64_t low = ((uint64_t)value & UINT32_MAX) | 0x4330000000000000ULL;

    return (bits_double(high) - (0x1p84 + 0x1p63 + 0x1p52)) + bits_double(low);
}

VECTORISED static void order_categories(const TreeParams *params, const Sums *cells, int32_t bins,
                                        Sums total, uint8_t *positions)
{
    double pulls[BIN_LIMIT];

    for (int32_t bin = 0; bin < bins; bin++)
        pulls[bin] = category_pull(params, cells[bin], total);
    for (int32_t bin = 0; bin < bins; bin++) {
        int32_t position = 0;
        for (int32_t other = 0; other < bins; other++)
            position += category_precedes(pulls[other], other, pulls[bin], bin);
        positions[bin] = (uint8_t)position;
    }
}

/* Fills in each category's sums, and returns its position, in `own` or in the tree's shared order.
 */
static const uint8_t *place_categories(const ShardView *shard, int32_t leaf, int32_t feature,
                                       Sums *cells, uint8_t *own)
{
    const int32_t bins = shard->data.features[feature].bins;

    unpack_prefixes(leaf_prefixes(shard, leaf, feature), bins, cells);
    if (shard->tree.grower == GROWER_OBLIVIOUS)
        return shard->tree.level_order + (int64_t)feature * BIN_LIMIT;
    order_categories(shard->tree.params, cells, bins, shard->tree.leaves[leaf].sums, own);
    return own;
}

PORTABLE Prefixes prefixes_in(PrefixRoom *room)
{
    return (Prefixes){room->gradients, room->hessians, room->counts, room->positions,
                      &room->length};
}

static Prefixes category_prefixes(const ShardView *shard, int32_t leaf, int32_t feature,
                                  PrefixRoom *room)
{
    const int32_t bins = shard->data.features[feature].bins;
    Sums cells[BIN_LIMIT];
    uint8_t own[BIN_LIMIT];
    uint8_t order[BIN_LIMIT] = {0};
    const uint8_t *positions = place_categories(shard, leaf, feature, cells, own);
    Sums running = {0};
    int32_t length = 0;

    for (int32_t bin = 0; bin < bins; bin++)
        order[positions[bin]] = (uint8_t)bin;
    for (int32_t position = 0; position < bins; position++) {
        running = sums_plus(running, cells[order[position]]);
        put_prefix(prefixes_in(room), length, position, running);
        length += cells[order[position]].count != 0;
    }
    room->length = length;
    return prefixes_in(room);
}

/* The index of the last prefix that ends at or before a position. */
PORTABLE int32_t prefix_at(Prefixes prefixes, int32_t position)
{
    int32_t found = 0;

    for (int32_t left = *prefixes.length; left > 1; left -= left / 2)
        found += prefixes.positions[found + left / 2] <= position ? left / 2 : 0;
    return found;
}

static Prefixes grid_prefixes(Prefixes all, Grid grid, PrefixRoom *room)
{
    int32_t length = 1;

    put_prefix(prefixes_in(room), 0, 1, prefix_sums(all, prefix_at(all, 1)));
    for (int32_t next = grid.start > 1 ? grid.start : grid.start + grid.stride, position = 0;
         position < grid.last; next += grid.stride) {
        position = LESSER(next, grid.last);
        put_prefix(prefixes_in(room), length++, position,
                   prefix_sums(all, prefix_at(all, position)));
    }
    room->length = length;
    return prefixes_in(room);
}

/* A gain is the same whichever child is called left, so each term stands in for a prefix. */
static Prefixes bundle_terms(Prefixes all, PrefixRoom *room)
{
    room->length = *all.length - 1;
    for (int32_t i = 0; i < room->length; i++)
        put_prefix(prefixes_in(room), i, all.positions[i + 1],
                   sums_minus(prefix_sums(all, i + 1), prefix_sums(all, i)));
    return prefixes_in(room);
}

/* The gain at each prefix, with `aside` moved from its left to its right. */
PORTABLE void prefix_gains(TreeParams params, SplitContext context, bool plain, bool has_hessians,
                           Prefixes prefixes, GradStats aside, double *restrict gains)
{
    const int32_t count = *prefixes.length;

    for (int32_t i = 0; i < count; i++) {
        const double rows = prefixes.counts[i];
        const double hessian = has_hessians ? nearest_double(prefixes.hessians[i]) : rows;
        const GradStats prefix = {nearest_double(prefixes.gradients[i]) * params.gradient_unit,
                                  hessian * params.hessian_unit, rows};
        gains[i] = split_gain(&params, &context, plain, grad_stats_minus(prefix, aside));
    }
}

PORTABLE void score_feature(const ShardView *shard, GrowStep step, int32_t leaf, int32_t feature,
                            Scored *scored)
{
    const TreeParams *params = shard->tree.params;
    const Leaf *state = &shard->tree.leaves[leaf];
    const BinnedFeature *binned = &shard->data.features[feature];
    const SplitContext context = split_context(params, state, state->sums, binned);
    const Grid grid = threshold_grid(params, state, step.index, binned);
    const Prefixes all = leaf_prefixes(shard, leaf, feature);
    const Sums missing = prefix_sums(all, 0);
    const Prefixes prefixes = binned->is_set
                                  ? category_prefixes(shard, leaf, feature, &scored->room)
                              : binned->is_bundle ? bundle_terms(all, &scored->room)
                              : grid.stride > 0   ? grid_prefixes(all, grid, &scored->room)
                                                  : all;

    scored->positions = prefixes.positions;
    scored->count = *prefixes.length;
    scored->directions = !binned->is_set && !binned->is_bundle && missing.count > 0 ? 2 : 1;
    scored->is_on_grid = grid.stride > 0 || binned->is_bundle;
    for (int direction = 0; direction < scored->directions; direction++) {
        const GradStats aside = direction ? grad_stats_of(params, missing) : (GradStats){0};
        double *gains = scored->gains[direction];

        if (params->plain_gain && prefixes.hessians)
            prefix_gains(*params, context, true, true, prefixes, aside, gains);
        else if (params->plain_gain)
            prefix_gains(*params, context, true, false, prefixes, aside, gains);
        else if (prefixes.hessians)
            prefix_gains(*params, context, false, true, prefixes, aside, gains);
        else
            prefix_gains(*params, context, false, false, prefixes, aside, gains);
    }
}

/*
 * Gains are never negative, so their bits order them, and integer maxima vectorise. Without
 * `positions`, a gain's index is its position.
 */
PORTABLE Candidate improve(Candidate best, const double *gains, const uint8_t *positions,
                           int32_t count, int direction)
{
    int64_t top = 0;
    for (int32_t i = 0; i < count; i++)
        top = GREATER((int64_t)double_bits(gains[i]), top);
    if (top == 0)
        return best;

    int32_t first = 0;
    while (first + 1 < count && (int64_t)double_bits(gains[first]) != top)
        first++;
    const Candidate found = {gains[first], best.feature,
                             2 * (positions ? positions[first] : first) + direction};
    return candidate_beats(found, best) ? found : best;
}

VECTORISED static Candidate best_of_leaf(const ShardView *shard, GrowStep step, int32_t leaf,
                                         int32_t feature)
{
    Candidate best = {.feature = feature};
    Scored scored;

    score_feature(shard, step, leaf, feature, &scored);
    for (int direction = 0; direction < scored.directions; direction++) {
        /* A number's first position has only the missing values. */
        if (!shard->data.features[feature].is_set && !scored.is_on_grid)
            scored.gains[direction][0] = 0.0;
        best = improve(best, scored.gains[direction], scored.positions, scored.count, direction);
    }
    return best;
}

Candidate search_leaf(const ShardView *shard, GrowStep step, int32_t leaf, int32_t feature)
{
    if (!worth_searching(shard, shard->tree.params, step, leaf, feature))
        return (Candidate){.feature = feature};
    return best_of_leaf(shard, step, leaf, feature);
}

/* Adds a leaf's gain at each position. Where it has no rows, that is the last position's. */
PORTABLE void add_leaf_gains(double *restrict sums, const Scored *scored, int direction,
                             int32_t bins)
{
    const double *gains = scored->gains[LESSER(direction, scored->directions - 1)];
    double filled[BIN_LIMIT + FILL_WIDTH];

    if (scored->is_on_grid) {
        for (int32_t i = 0; i < scored->count; i++)
            sums[scored->positions[i]] += gains[i];
        return;
    }
    for (int32_t i = 0; scored->count < bins && i < scored->count; i++) {
        const int32_t end = i + 1 < scored->count ? scored->positions[i + 1] : bins;
        const double gain = gains[i];
        int32_t position = scored->positions[i];

        do {
            UNROLLED
            for (int j = 0; j < FILL_WIDTH; j++)
                filled[position + j] = gain;
        } while ((position += FILL_WIDTH) < end);
    }

    const double *each = scored->count < bins ? filled : gains;
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a searched leaf has a prefix. */
    for (int32_t position = scored->positions[0]; position < bins; position++)
        sums[position] += each[position];
}

PORTABLE bool level_has_missing(const ShardView *shard, int32_t feature)
{
    bool has_missing = false;

    for (int32_t leaf = 0; !has_missing && leaf < shard->tree.plan->leaf_count; leaf++)
        has_missing = leaf_prefixes(shard, leaf, feature).counts[0] > 0;
    return has_missing;
}

VECTORISED static Candidate best_of_level(const ShardView *shard, GrowStep step, int32_t feature)
{
    const BinnedFeature *binned = &shard->data.features[feature];
    const int32_t leaf_count = shard->tree.plan->leaf_count;
    const int directions =
        !binned->is_set && !binned->is_bundle && level_has_missing(shard, feature) ? 2 : 1;
    const int32_t bins = binned->bins;
    double totals[2][BIN_LIMIT];
    double sums[2][BIN_LIMIT];
    Candidate best = {.feature = feature};
    Scored scored;

    for (int direction = 0; direction < directions; direction++)
        for (int32_t position = 0; position < bins; position++)
            totals[direction][position] = sums[direction][position] = 0.0;
    for (int32_t part = 0; part < LESSER(LEVEL_PARTS, leaf_count); part++) {
        /* A part of one leaf is its own sum. */
        const bool is_single = part + LEVEL_PARTS >= leaf_count;

        for (int32_t leaf = part; leaf < leaf_count; leaf += LEVEL_PARTS) {
            if (!worth_searching(shard, shard->tree.params, step, leaf, feature))
                continue;
            score_feature(shard, step, leaf, feature, &scored);
            for (int direction = 0; direction < directions; direction++)
                add_leaf_gains((is_single ? totals : sums)[direction], &scored, direction, bins);
        }
        for (int direction = 0; !is_single && direction < directions; direction++)
            for (int32_t position = 0; position < bins; position++) {
                totals[direction][position] += sums[direction][position];
                sums[direction][position] = 0.0;
            }
    }
    for (int direction = 0; direction < directions; direction++) {
        if (!binned->is_set)
            totals[direction][0] = 0.0;
        best = improve(best, totals[direction], NULL, bins, direction);
    }
    return best;
}

Candidate search_level(const ShardView *shard, GrowStep step, int32_t feature)
{
    const BinnedFeature *binned = &shard->data.features[feature];

    if (step.index == 0 && binned->is_set && feature_is_in_tree(shard->tree.params, binned)) {
        Sums cells[BIN_LIMIT];

        unpack_prefixes(leaf_prefixes(shard, 0, feature), binned->bins, cells);
        order_categories(shard->tree.params, cells, binned->bins, shard->tree.leaves[0].sums,
                         shard->tree.level_order + (int64_t)feature * BIN_LIMIT);
    }
    if (!feature_is_drawn(shard->tree.params, shard->tree.leaves, step.index, binned))
        return (Candidate){.feature = feature};
    return best_of_level(shard, step, feature);
}

/* These three fill in the split's bins, and return the sums of its left child. */
static Sums divide_categories(const ShardView *shard, int32_t index, Candidate best)
{
    const BinnedFeature *feature = &shard->data.features[best.feature];
    Leaf *leaf = &shard->tree.leaves[index];
    Sums cells[BIN_LIMIT];
    uint8_t own[BIN_LIMIT];
    const uint8_t *positions = place_categories(shard, index, best.feature, cells, own);
    Sums left = {0};

    for (int32_t bin = 0; bin < feature->bins; bin++)
        if (position_goes_left(feature, best.choice, positions[bin]))
            left = sums_plus(left, cells[bin]);
    for (int32_t bin = 0; bin < feature->bins; bin++) {
        const bool goes_left = bin_follows_heavier(feature, bin, cells[bin].count)
                                   ? left_is_heavier(left, leaf->sums)
                                   : position_goes_left(feature, best.choice, positions[bin]);
        leaf->split.left_bins[bin / 32] |= (uint32_t)goes_left << (bin % 32);
    }
    return left;
}

static Sums divide_bundle(const ShardView *shard, int32_t index, Candidate best)
{
    const BinnedFeature *feature = &shard->data.features[best.feature];
    Leaf *leaf = &shard->tree.leaves[index];
    Sums cells[BIN_LIMIT];

    unpack_prefixes(leaf_prefixes(shard, index, best.feature), feature->bins, cells);
    for (int32_t bin = 0; bin < feature->bins; bin++)
        leaf->split.left_bins[bin / 32] |= (uint32_t)position_goes_left(feature, best.choice, bin)
                                           << (bin % 32);
    return sums_minus(leaf->sums, cells[best.choice / 2]);
}

static Sums divide_numbers(const ShardView *shard, int32_t index, Candidate *best)
{
    const BinnedFeature *feature = &shard->data.features[best->feature];
    const Prefixes prefixes = leaf_prefixes(shard, index, best->feature);
    const int32_t last = prefix_at(prefixes, best->choice / 2);
    const Sums missing = prefix_sums(prefixes, 0);
    Leaf *leaf = &shard->tree.leaves[index];
    bool missing_left = position_goes_left(feature, best->choice, 0);
    const Sums left = sums_minus(prefix_sums(prefixes, last), missing_left ? (Sums){0} : missing);

    if (shard->tree.grower != GROWER_OBLIVIOUS)
        best->choice = centre_choice(feature, best->choice,
                                     last + 1 < *prefixes.length ? prefixes.positions[last + 1]
                                                                 : feature->bins);
    if (bin_follows_heavier(feature, 0, missing.count))
        missing_left = left_is_heavier(left, leaf->sums);
    for (int32_t word = 0, bits = best->choice / 2 + 1; bits > 0; word++, bits -= 32)
        leaf->split.left_bins[word] = UINT32_MAX >> GREATER(32 - bits, 0);
    leaf->split.left_bins[0] -= !missing_left;
    return left;
}

void adopt_split(const ShardView *shard, GrowStep step, int32_t index, Candidate best)
{
    const BinnedFeature *feature = &shard->data.features[best.feature];
    Leaf *leaf = &shard->tree.leaves[index];

    leaf->split = (Split){0};
    if (best.gain == 0.0 || !worth_searching(shard, shard->tree.params, step, index, best.feature))
        return;

    const Sums left = feature->is_set      ? divide_categories(shard, index, best)
                      : feature->is_bundle ? divide_bundle(shard, index, best)
                                           : divide_numbers(shard, index, &best);
    record_split(shard->tree.params, leaf, feature, best.feature, best.choice, left);
}
