/*
 * The part of a shard in which a tree is grown. Each tree overwrites the last one's.
 *
 * Rows never move. Each carries the number of its leaf. A tree grows in *steps*, each of which
 * splits a *batch* of leaves. The larger child of a split keeps its parent's leaf number and the
 * smaller takes a new one, so routing relabels only the rows of smaller children, and lists them as
 * it does; histograms are then built from those lists, and the siblings' come by subtraction.
 */
#ifndef BONSAI_ENGINE_DEVICE_TREE_WORKSPACE_H
#define BONSAI_ENGINE_DEVICE_TREE_WORKSPACE_H

#include "engine/device/params.h"

/* A histogram cell is 2 words, or 3 when hessians are not simply counts. */
enum {
    WORD_GRADIENT,
    WORD_COUNT,
    WORD_HESSIAN
};

/* Fixed-point sums over rows. */
typedef struct Sums {
    int64_t gradient;
    int64_t hessian;
    int64_t count;
} Sums;

typedef struct __attribute__((aligned(8))) ListedRow {
    int32_t row;
    uint32_t gradient; /* packed */
} ListedRow;

/* A feature's best split of a leaf. A gain of 0 means that it has none. */
typedef struct Candidate {
    double gain;
    int32_t feature;
    int32_t choice; /* twice the last position that goes left, plus 1 if missing values go right */
} Candidate;

typedef struct Split {
    double gain; /* 0: the leaf cannot be split */
    int32_t feature;
    int32_t last_left_bin; /* of a number; of a bundle, the one bin that goes right */
    uint32_t left_bins[BIN_WORDS];
} Split;

typedef struct Leaf {
    Sums sums;
    double lower; /* bounds on its weight */
    double upper;
    uint64_t interaction_groups; /* those that hold every column on its path */
    int32_t sole_column;         /* the only column on its path, or -1 */
    int32_t depth;
    int32_t node;
    Split split;
    Sums left; /* of that split */
} Leaf;

typedef struct GrownNode {
    Split split;
    int32_t left; /* 0 for a leaf; the right child is left + 1 */
    int32_t rows;
    double value; /* of a leaf; one with a vector has its number in split.feature instead */
} GrownNode;

/* The coordinator's decisions in one step, which every shard gets a copy of. */
typedef struct Plan {
    int32_t leaf_count;  /* after the step; the last `split_count` are the new ones */
    int32_t split_count; /* the size of the batch */
    int32_t build_count; /* the same, or 0 if the tree is finished */
    int32_t padding;
} Plan;

typedef struct BatchEntry {
    int32_t parent;     /* the leaf that was split; -1 for the root's histogram */
    int32_t list_start; /* where its smaller child's rows are listed */
} BatchEntry;

/* Aligned, so that it takes one load. */
typedef struct __attribute__((aligned(4))) RouteHead {
    uint16_t feature;
    int16_t entry; /* in the batch, or -1 if the leaf is not split */
} RouteHead;

typedef struct Route {
    RouteHead head;
    uint32_t moving_bins[BIN_WORDS];
} Route;

/* The state of a search for a quantile of a leaf's residuals, one byte of the float at a time. */
#define RENEWAL_DIGITS 256
typedef struct Selection {
    int64_t remaining; /* weight still to pass among the rows that match the prefix */
    uint64_t prefix;
} Selection;

/* Oblivious gains are summed over leaves in this many interleaved parts, on every back end. */
#define LEVEL_PARTS 16
#define CHOICES (2 * BIN_LIMIT)

typedef struct TreeWorkspace {
    /* Which tree is grown, and what the host must know of it to size the work. */
    int32_t round;
    int32_t output;
    Grower grower;
    int32_t max_leaves;
    bool is_only_shard;

    uint16_t *leaf_of_row;
    ListedRow *listed;
    int32_t *list_lengths; /* [step % 2][max_batch] */
    int32_t max_batch;
    int64_t *fresh; /* [entry]: the histograms that a step builds; zero between steps */
    Plan *plan;     /* one allocation with the next two */
    BatchEntry *batch;
    Route *routes;       /* [leaf] */
    double *leaf_values; /* [leaf], or [output][max_leaves] for vector leaves */
    int64_t *digits;     /* [leaf][RENEWAL_DIGITS], or the sums for vector leaves */
    Selection *selections;
    GrownNode *nodes; /* in the log of trees that the host fetches; leaves' vectors follow them */

    /* On the coordinator only. */
    TreeParams *params;
    int64_t *histograms; /* [leaf]; the CPU's are as in cpu/prefixes.h */
    Leaf *leaves;
    Candidate *candidates; /* one for each feature of each new leaf */
    double *level_gains;   /* [feature][LEVEL_PARTS][direction][position] */
    uint8_t *level_order;  /* [feature][bin]: each category's position at the root */
} TreeWorkspace;

/* The members that point into the workspace's own block of memory. */
#define WORKSPACE_ARRAYS(X) \
    X(leaf_of_row)          \
    X(listed)               \
    X(list_lengths)         \
    X(fresh)                \
    X(plan)                 \
    X(batch)                \
    X(routes)               \
    X(leaf_values)          \
    X(digits)               \
    X(selections)           \
    X(params)               \
    X(histograms)           \
    X(leaves)               \
    X(candidates)           \
    X(level_gains)          \
    X(level_order)

/* What the host knows of a step beforehand, from which it sizes the step's work. */
typedef struct GrowStep {
    int32_t index;
    int32_t max_leaves;  /* the most that there can be before it splits any */
    int32_t max_entries; /* the most histograms that it can have to build */
    bool is_last;
} GrowStep;

#endif
