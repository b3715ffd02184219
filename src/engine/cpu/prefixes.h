/*
 * A leaf's histograms as the CPU keeps them.
 *
 * Most leaves of a small table have rows in few of a feature's bins. So only those bins are kept,
 * and the work on a leaf follows its size. Each holds the sums up to and including it, which are
 * the left child of a split there. The missing bin comes first even if it is empty.
 *
 * They take the place of the feature's cells in TreeWorkspace.histograms, as an array for each
 * word.
 */
#ifndef BONSAI_ENGINE_CPU_PREFIXES_H
#define BONSAI_ENGINE_CPU_PREFIXES_H

#include "engine/tree/tree.h"

typedef struct Prefixes {
    int64_t *gradients;
    int64_t *hessians; /* NULL where they are the counts */
    int32_t *counts;
    uint8_t *positions;
    int32_t *length;
} Prefixes;

/* Room for prefixes that belong to no leaf. */
typedef struct PrefixRoom {
    int64_t gradients[BIN_LIMIT];
    int64_t hessians[BIN_LIMIT];
    int32_t counts[BIN_LIMIT];
    uint8_t positions[BIN_LIMIT];
    int32_t length;
} PrefixRoom;

PORTABLE Prefixes leaf_prefixes(const ShardView *shard, int32_t leaf, int32_t feature)
{
    const BinnedFeature *binned = &shard->data.features[feature];
    const int64_t cells = ROUND_UP(binned->bins, 4);
    int64_t *words = shard->tree.histograms + feature_words(shard, leaf, binned);

    /* Of a cell's word for the count, 4 bytes hold that and 1 the position, which leaves 3. */
    int32_t *length = (int32_t *)words;
    uint8_t *positions = (uint8_t *)(length + 1);
    int32_t *counts = length + cells;
    return (Prefixes){words + cells, shard->data.cell_words == 3 ? words + 2 * cells : NULL, counts,
                      positions, length};
}

PORTABLE Sums prefix_sums(Prefixes prefixes, int32_t index)
{
    return (Sums){prefixes.gradients[index],
                  prefixes.hessians ? prefixes.hessians[index] : prefixes.counts[index],
                  prefixes.counts[index]};
}

PORTABLE void put_prefix(Prefixes prefixes, int32_t index, int32_t position, Sums sums)
{
    prefixes.gradients[index] = sums.gradient;
    if (prefixes.hessians)
        prefixes.hessians[index] = sums.hessian;
    prefixes.counts[index] = (int32_t)sums.count;
    prefixes.positions[index] = (uint8_t)position;
}

/* The sums of each single bin. */
PORTABLE void unpack_prefixes(Prefixes prefixes, int32_t bins, Sums *cells)
{
    Sums before = {0};

    memset(cells, 0, (size_t)bins * sizeof *cells);
    for (int32_t i = 0; i < *prefixes.length; i++) {
        cells[prefixes.positions[i]] = sums_minus(prefix_sums(prefixes, i), before);
        before = prefix_sums(prefixes, i);
    }
}

/*
 * For a range of features, gives each child of a batch entry its prefixes, and clears the entry's
 * fresh histograms. A feature that the tree has not drawn gets none.
 */
void share_out_histograms(const ShardView *shard, GrowStep step, int32_t entry,
                          int32_t first_feature, int32_t end_feature);

/* Fewer rows than this are counted just as they are shared out, in the first-level cache. */
#define SHORT_LIST_ROWS 384

PORTABLE bool is_counted_late(const ShardView *shard, GrowStep step, int32_t entry)
{
    return shard->tree.is_only_shard && step.index > 0 &&
           step_list_lengths(shard, step.index)[entry] < SHORT_LIST_ROWS;
}

#endif
