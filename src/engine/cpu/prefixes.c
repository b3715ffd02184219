#include "engine/cpu/prefixes.h"

#include "engine/cpu/cpu.h"
#include "engine/objective/gradient.h"
#include "engine/support/threads.h"

/* Tells the compiler whether there are hessians. */
PORTABLE Prefixes with_words(Prefixes prefixes, int words)
{
    if (words == 2)
        prefixes.hessians = NULL;
    else if (!prefixes.hessians)
        __builtin_unreachable();
    return prefixes;
}

PORTABLE Sums take_cell(int64_t *cells, int words, int64_t bin)
{
    const Sums sums = cell_sums(cells + bin * words, words);

    memset(cells + bin * words, 0, (size_t)words * sizeof *cells);
    return sums;
}

PORTABLE void pack_root(Prefixes root, int64_t *cells, int words, int32_t bins)
{
    Sums running = {0};
    int32_t length = 0;

    for (int32_t bin = 0; bin < bins; bin++) {
        const Sums cell = take_cell(cells, words, bin);

        running = sums_plus(running, cell);
        put_prefix(root, length, bin, running);
        length += (cell.count != 0) | (bin == 0);
    }
    *root.length = length;
}

/* `cells` are the smaller child's. The larger one's prefixes overwrite its parent's. */
PORTABLE void subtract_histogram(Prefixes larger, Prefixes smaller, int64_t *cells, int words)
{
    const int32_t length = *larger.length;
    Sums running = {0};
    int64_t smaller_length = 0;
    int64_t larger_length = 0;
    int64_t smaller_rows = -1;
    int64_t larger_rows = -1;

    for (int32_t i = 0; i < length; i++) {
        const int32_t bin = larger.positions[i];

        running = sums_plus(running, take_cell(cells, words, bin));

        const Sums rest = sums_minus(prefix_sums(larger, i), running);
        put_prefix(smaller, (int32_t)smaller_length, bin, running);
        put_prefix(larger, (int32_t)larger_length, bin, rest);
        smaller_length += running.count != smaller_rows;
        larger_length += rest.count != larger_rows;
        smaller_rows = running.count;
        larger_rows = rest.count;
    }
    *smaller.length = (int32_t)smaller_length;
    *larger.length = (int32_t)larger_length;
}

typedef struct ShortList {
    int32_t count;
    int32_t rows[SHORT_LIST_ROWS];
    WordPair pairs[SHORT_LIST_ROWS];
    int64_t hessians[SHORT_LIST_ROWS];
} ShortList;

PORTABLE void read_list(const ShardView *shard, GrowStep step, int32_t entry, ShortList *list)
{
    const ListedRow *listed = shard->tree.listed + shard->tree.batch[entry].list_start;

    list->count = step_list_lengths(shard, step.index)[entry];
    for (int32_t i = 0; i < list->count; i++) {
        const Sums sums = row_sums(shard, shard->tree.output, listed[i].row, listed[i].gradient);

        list->rows[i] = listed[i].row;
        list->pairs[i] = (WordPair){sums.gradient, 1};
        list->hessians[i] = sums.hessian;
    }
}

PORTABLE void count_list(const ShortList *list, RowBins bins, int64_t *cells, int words)
{
    const int32_t count = list->count;

    for (int32_t i = 0; i < count; i++) {
        int64_t *cell = cells + (int64_t)*row_bins_at(bins, (uint32_t)list->rows[i]) * words;

        *(WordPair *)cell += list->pairs[i];
        if (words == 3)
            cell[WORD_HESSIAN] += list->hessians[i];
    }
}

PORTABLE void share_out(const ShardView *shard, GrowStep step, int32_t entry, int32_t first,
                        int32_t end, int words)
{
    /* Whatever is counted here is taken out again, so it is always zero between features. */
    static _Thread_local int64_t own_cells[BIN_LIMIT * 3];
    const bool counts = is_counted_late(shard, step, entry);
    const int32_t parent = child_leaf(shard, entry, 1);
    ShortList list;

    list.count = 0;
    if (counts)
        read_list(shard, step, entry, &list);
    for (int32_t feature = first; feature < end; feature++) {
        const BinnedFeature *binned = &shard->data.features[feature];
        const Prefixes smaller =
            with_words(leaf_prefixes(shard, child_leaf(shard, entry, 0), feature), words);
        int64_t *cells =
            counts ? own_cells : shard->tree.fresh + feature_words(shard, entry, binned);

        if (!feature_is_in_tree(shard->tree.params, binned)) {
            if (!counts)
                memset(cells, 0, (size_t)binned->bins * words * sizeof *cells);
            continue;
        }
        if (counts)
            count_list(&list, feature_row_bins(shard, feature), cells, words);
        if (parent < 0)
            pack_root(smaller, cells, words, binned->bins);
        else
            subtract_histogram(with_words(leaf_prefixes(shard, parent, feature), words), smaller,
                               cells, words);
    }
}

VECTORISED static void share_out_any(ShardView shard, GrowStep step, int32_t entry, int32_t first,
                                     int32_t end)
{
    if (shard.data.cell_words == 2)
        share_out(&shard, step, entry, first, end, 2);
    else
        share_out(&shard, step, entry, first, end, 3);
}

void share_out_histograms(const ShardView *shard, GrowStep step, int32_t entry,
                          int32_t first_feature, int32_t end_feature)
{
    share_out_any(*shard, step, entry, first_feature, end_feature);
}
