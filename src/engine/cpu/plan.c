/*
 * A step's plan on the CPU. The best feature's split becomes each new leaf's. An oblivious tree
 * instead adds the gains up over the level's leaves, and gives them all one split. The leaves that
 * gain most are then the next batch.
 *
 * Each thread takes some features of every leaf, so a histogram stays in one core's cache.
 */
#include "engine/cpu/cpu.h"

#include "engine/cpu/search.h"
#include "engine/support/thread_pool.h"
#include "engine/support/threads.h"

typedef struct Search {
    const ShardView *shard;
    GrowStep step;
} Search;

static Sums root_sums(const ShardView *shard)
{
    const int words = shard->data.cell_words;
    Sums total = {0};

    for (int64_t bin = 0; bin < shard->data.features[0].bins; bin++)
        total = sums_plus(total, cell_sums(shard->tree.fresh + bin * words, words));
    return total;
}

/* How many searches a step has for each feature: one for each new leaf, or one for the level. */
static int32_t search_count(const ShardView *shard, GrowStep step)
{
    return step.index == 0 || shard->tree.grower == GROWER_OBLIVIOUS
               ? 1
               : 2 * shard->tree.plan->build_count;
}

/* Candidates lie [feature][search], so that threads write to different cache lines. */
static void search_features(void *context, Span span)
{
    const ShardView *shard = ((const Search *)context)->shard;
    const GrowStep step = ((const Search *)context)->step;
    const bool oblivious = shard->tree.grower == GROWER_OBLIVIOUS;
    const int64_t searches = search_count(shard, step);

    for (int32_t entry = 0; entry < shard->tree.plan->build_count; entry++) {
        share_out_histograms(shard, step, entry, span.first, span.end);
        for (int32_t i = 2 * entry; !oblivious && i < LESSER(2 * entry + 2, searches); i++)
            for (int32_t feature = span.first; feature < span.end; feature++)
                shard->tree.candidates[feature * searches + i] =
                    search_leaf(shard, step, child_leaf(shard, entry, i % 2), feature);
    }
    for (int32_t feature = span.first; oblivious && feature < span.end; feature++)
        shard->tree.candidates[feature] = search_level(shard, step, feature);
}

static Candidate best_candidate(const ShardView *shard, int64_t searches, int32_t search)
{
    Candidate best = {0};

    for (int32_t feature = 0; feature < shard->data.feature_count; feature++) {
        const Candidate own = shard->tree.candidates[feature * searches + search];
        best = candidate_beats(own, best) ? own : best;
    }
    return best;
}

static void adopt_for_children(void *context, Span span)
{
    const Search *search = context;
    const ShardView *shard = search->shard;

    for (int32_t i = span.first; i < span.end; i++)
        adopt_split(shard, search->step, child_leaf(shard, i / 2, i % 2),
                    best_candidate(shard, search_count(shard, search->step), i));
}

static void adopt_for_level(void *context, Span span)
{
    const Search *search = context;
    const Candidate best = best_candidate(search->shard, 1, 0);

    for (int32_t leaf = span.first; leaf < span.end; leaf++)
        adopt_split(search->shard, search->step, leaf, best);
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

void cpu_plan_step(Device *device, const Lanes *lanes, GrowStep step)
{
    const ShardView *shard = &lanes->first;
    const TreeParams *params = shard->tree.params;
    const int32_t features = shard->data.feature_count;

    if (step.index == 0)
        plant_root(shard, root_sums(shard));
    if (shard->tree.plan->build_count == 0) {
        close_plan(shard->tree.plan, params, step, 0);
        return;
    }

    const bool oblivious = params->grower == GROWER_OBLIVIOUS;
    const int32_t leaves = oblivious ? shard->tree.plan->leaf_count : search_count(shard, step);
    const int32_t parts =
        thread_pool_parts((2 * shard->data.histogram_words + 200 * (int64_t)features) *
                          shard->tree.plan->build_count);
    Search search = {shard, step};

    thread_pool_run(features, LESSER(parts, features), search_features, &search);
    thread_pool_run(leaves, thread_pool_parts(leaves * (50 + (int64_t)features)),
                    oblivious ? adopt_for_level : adopt_for_children, &search);
    choose_batch(shard, params, step);
}
