/*
 * The trees that one operation works on at once: a few of a round's, for each of several fits.
 *
 * The fits of a cohort have the same layout in memory, at even distances, and so do the workspaces
 * of each. So a kernel is given the first lane's view by value, and reckons its own from that. On
 * the CPU, where a thread does best to keep to one tree, an operation has just one lane.
 */
#ifndef BONSAI_ENGINE_DEVICE_LANES_H
#define BONSAI_ENGINE_DEVICE_LANES_H

#include "engine/device/shard.h"

#define MOST_COHORT_FITS 128

/* Times the fits, it stays within the third dimension of a grid. */
#define MOST_TREES_AT_ONCE 256

typedef struct Lanes {
    ShardView first;

    /* In bytes, from one fit to the next. */
    int64_t fit_stride;
    int64_t column_stride;
    int64_t row_stride;
    int64_t fit_log_stride;

    /* And from one of a fit's trees to the next. */
    int64_t tree_stride;
    int64_t tree_log_stride;

    int32_t tree_count; /* of each fit */
    int32_t fit_count;  /* of those that are still running */
    uint8_t fits[MOST_COHORT_FITS];
} Lanes;

#define MOVE(pointer, bytes) ((pointer) = (__typeof__(pointer))((char *)(pointer) + (bytes)))

/* `fit` counts all of the cohort's fits, running or not. */
PORTABLE ShardView lane_view(const Lanes *lanes, int32_t fit, int32_t tree)
{
    const int64_t to_fit = fit * lanes->fit_stride;
    const int64_t to_tree = to_fit + tree * lanes->tree_stride;
    ShardView view = lanes->first;

    view.fit.control += fit;
    if (view.fit.bins.column_count > 0 && view.data.rows > 0) {
        MOVE(view.fit.bins.columns, fit * lanes->column_stride);
        MOVE(view.fit.bins.rows, fit * lanes->row_stride);
    }
    if (view.fit.sides)
        MOVE(view.fit.sides, to_fit);
#define X(member) MOVE(view.fit.member, to_fit);
    FIT_ARRAYS(X)
#undef X

    view.tree.output += tree;
    MOVE(view.tree.nodes, fit * lanes->fit_log_stride + tree * lanes->tree_log_stride);
#define X(member) MOVE(view.tree.member, to_tree);
    WORKSPACE_ARRAYS(X)
#undef X
    return view;
}

#endif
