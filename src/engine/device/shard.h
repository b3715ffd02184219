/*
 * A shard as one fit sees it, which is what the back ends' operations work on.
 *
 * The view is a copy of addresses in the device's memory, so that a kernel can take it by value.
 * Its three parts live for a job, for a fit and for a tree.
 */
#ifndef BONSAI_ENGINE_DEVICE_SHARD_H
#define BONSAI_ENGINE_DEVICE_SHARD_H

#include "engine/device/tree_workspace.h"

typedef struct ShardView {
    BinnedData data;
    FitState fit;
    TreeWorkspace tree;
} ShardView;

/* Routing loads this many rows' leaves and gradients at once, so their arrays are padded to it. */
#define ROW_GROUP 4

PORTABLE int64_t padded_rows(const ShardView *shard)
{
    return ROUND_UP(shard->data.rows, ROW_GROUP);
}

PORTABLE int64_t output_start(const ShardView *shard, int64_t output)
{
    return output * padded_rows(shard);
}

PORTABLE int32_t trees_a_round(const ShardView *shard)
{
    return shard->fit.has_vector_leaves ? 1 : shard->data.outputs;
}

/* Where a round's items start in the fit's rings of draws. */
PORTABLE int64_t drawn_round(const ShardView *shard, int32_t round)
{
    return (int64_t)(round % shard->fit.drawn_rounds) * shard->data.outputs;
}

PORTABLE RoundParams round_params(const ShardView *shard, int32_t round)
{
    RoundParams params = shard->fit.control->round;

    params.seed = hash_pair(params.seed, (uint64_t)round);
    return params;
}

PORTABLE int32_t *step_list_lengths(const ShardView *shard, int32_t step)
{
    return shard->tree.list_lengths + (int64_t)(step % 2) * shard->tree.max_batch;
}

PORTABLE bool has_bin(const uint32_t *bins, unsigned bin)
{
    return bins[bin / 32] >> (bin % 32) & 1;
}

PORTABLE const uint8_t *feature_column_bins(const ShardView *shard, int32_t feature)
{
    const int32_t own = feature - shard->fit.bins.first_column;

    return (own < 0 ? shard->data.bins.columns : shard->fit.bins.columns) +
           (int64_t)(own < 0 ? feature : own) * shard->data.rows;
}

/* A feature's bins by row. Those of the features after it in its strip follow each. */
typedef struct RowBins {
    const uint8_t *first;
    uint32_t stride;
} RowBins;

PORTABLE RowBins feature_row_bins(const ShardView *shard, int32_t feature)
{
    const int32_t own = feature - shard->fit.bins.first_in_row;
    const RowBins bins = {
        own < 0 ? shard->data.bins.rows + feature : shard->fit.bins.rows + own,
        (uint32_t)(own < 0 ? shard->data.bins.row_stride : shard->fit.bins.row_stride)};
    return bins;
}

PORTABLE const uint8_t *row_bins_at(RowBins bins, uint32_t row)
{
    return bins.first + (uint64_t)row * bins.stride;
}

#endif
