/*
 * What a shard keeps in its device's memory, and the arguments of the operations on it.
 *
 * Rows never move. Each carries the number of its leaf. A tree grows in *steps*, each of which
 * splits a *batch* of leaves. The larger child of a split keeps its parent's leaf number and the
 * smaller takes a new one, so routing relabels only the rows of smaller children, and lists them as
 * it does; histograms are then built from those lists, and the siblings' come by subtraction.
 */
#ifndef BONSAI_ENGINE_DEVICE_SHARD_H
#define BONSAI_ENGINE_DEVICE_SHARD_H

#include "engine/device/fields.h"
#include "model/objective.h"

#define BIN_WORDS (BIN_LIMIT / 32)
#define MAX_BINNED_FEATURES 65535

/* One byte of each row. A model feature with more than 255 bins is several of these. */
typedef struct BinnedFeature {
    int32_t bins;       /* with the missing bin */
    int32_t first_cell; /* in a leaf's histogram; a multiple of 4 */
    int32_t column;     /* for interaction constraints */
    int32_t draw;       /* for column sampling: the index of its model feature */
    uint64_t interaction_groups;
    int8_t monotone;
    bool is_set; /* the bins are categories, with no order */
} BinnedFeature;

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

/* Whole numbers too large for a packed gradient. Ranking also passes its gradients in these. */
typedef struct WideGradient {
    float gradient;
    float hessian;
} WideGradient;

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
    int32_t last_left_bin; /* of a feature that is not a set */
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
    double value;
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

/* Buckets by exponent, and for gradients by two more bits. */
#define GRADIENT_SIZES 1024
#define HESSIAN_SIZES 256
#define AUC_BUCKETS 16384

typedef struct LossSum {
    int64_t whole;
    int64_t fraction; /* in units of 2^-31 */
} LossSum;

typedef enum Side {
    SIDE_TRAINING,
    SIDE_HELD_OUT,
    SIDE_COUNT
} Side;

/* What a pass over the rows measures. All of it adds up across shards. */
typedef struct RoundStats {
    LossSum loss[SIDE_COUNT];
    int64_t sizes[GRADIENT_SIZES + HESSIAN_SIZES];
    int64_t auc[AUC_BUCKETS][2]; /* last, so that it is left out when unused */
} RoundStats;

/* The state of a search for a quantile of a leaf's residuals, one byte of the float at a time. */
#define RENEWAL_DIGITS 256
typedef struct Selection {
    int64_t remaining; /* weight still to pass among the rows that match the prefix */
    uint64_t prefix;
} Selection;

/* Oblivious gains are summed over leaves in this many interleaved parts, on every back end. */
#define LEVEL_PARTS 16
#define CHOICES (2 * BIN_LIMIT)

/* A shard's bins, twice. Kernels stream a copy that the GPU has no room for from the host. */
typedef struct Bins {
    uint8_t *columns; /* [feature][row], for routing */
    uint8_t *rows;    /* [row][row_stride], for histograms */
    bool columns_on_host;
    bool rows_on_host;
} Bins;

typedef struct Shard {
    int32_t rows;
    int32_t outputs;
    int32_t feature_count;
    int32_t cell_words;
    int32_t strip_width;     /* the features of a row that a histogram pass takes at once */
    int32_t row_stride;      /* a multiple of strip_width */
    int64_t histogram_words; /* of one leaf */

    BinnedFeature *features;
    Bins bins;
    double *labels;
    double *weights;      /* or NULL */
    uint64_t *identities; /* NULL unless rows are sampled */
    uint8_t *held_out;    /* or NULL */

    /* Ranking. A query's rows are in the order of their identities. */
    int32_t query_count;
    int32_t *query_starts;
    int32_t *query_rows;
    double *ideal_dcg; /* [query][2]: over the ranks that train, and over those of the metric */
    int32_t *top_rows; /* beside query_rows: the first of each query, best first */
    uint8_t *ranks;

    /* Each is [output][row]; see output_start. */
    double *scores;
    uint32_t *gradients; /* packed */
    WideGradient *wide;
    RoundStats *stats;

    uint16_t *leaf_of_row;
    ListedRow *listed;
    int32_t *list_lengths; /* [step][max_batch] */
    int32_t max_batch;
    int64_t *fresh; /* [entry]: the histograms that a step builds; zero between steps */
    Plan *plan;     /* one allocation with the next two */
    BatchEntry *batch;
    Route *routes; /* [leaf] */
    double *leaf_values;
    int64_t *digits; /* [leaf][RENEWAL_DIGITS] */
    Selection *selections;
    GrownNode *nodes;

    /* On the coordinator only. */
    int64_t *histograms; /* [leaf] */
    Leaf *leaves;
    Candidate *candidates; /* [entry][2][feature] */
    double *level_gains;   /* [feature][LEVEL_PARTS][direction][position] */
    uint8_t *level_order;  /* [feature][bin]: each category's position at the root */
} Shard;

/* The arguments of a pass that turns scores into gradients and losses. */
typedef struct RoundParams {
    Objective objective;
    Metric metrics[SIDE_COUNT];
    double parameter;
    int32_t ndcg_at;
    double class_damping;  /* all classes move at once, which the hessian's diagonal understates */
    double gradient_scale; /* powers of two */
    double hessian_scale;
    double loss_scales[SIDE_COUNT];
    double weight_scale;
    double sum_limit; /* the largest term that a 64-bit sum over all rows can take */
    uint64_t seed;
    double keep_rate; /* of the rows whose gradient is under always_keep */
    double always_keep;
    double amplification;       /* of those that are kept by chance */
    double pending_leaf_weight; /* unless 0, scores first gain their leaves' values times this */
} RoundParams;

/* The arguments of the steps that grow one tree. */
typedef struct TreeParams {
    Grower grower;
    int32_t output;
    int32_t max_depth;
    int32_t max_leaves;
    double min_rows;
    double min_hessian;
    double min_gain;
    double lambda;
    double alpha;
    double max_step;
    double learning_rate;
    double gradient_unit;
    double hessian_unit;
    bool plain_gain; /* no bounds on weights and no L1, so the short formula holds */
    bool has_interactions;
    uint64_t seed;
    uint64_t tree_draw_limit; /* a feature is in this tree if its hash is at most this */
    int32_t draw_count;
    double node_rate;
    int32_t thresholds; /* how many of a number's a node tries, or 0 for all */
} TreeParams;

typedef struct GrowStep {
    int32_t index;
    int32_t max_leaves;  /* the most that there can be before it splits any */
    int32_t max_entries; /* the most histograms that it can have to build */
    bool is_last;
} GrowStep;

/* Routing loads this many rows' leaves and gradients at once, so their arrays are padded to it. */
#define ROW_GROUP 4

PORTABLE int64_t padded_rows(const Shard *shard)
{
    return ROUND_UP(shard->rows, ROW_GROUP);
}

PORTABLE int64_t output_start(const Shard *shard, int64_t output)
{
    return output * padded_rows(shard);
}

PORTABLE int64_t column_bytes(const Shard *shard)
{
    return (int64_t)shard->feature_count * shard->rows;
}

PORTABLE int32_t *step_list_lengths(const Shard *shard, int32_t step)
{
    return shard->list_lengths + (int64_t)step * shard->max_batch;
}

PORTABLE bool has_bin(const uint32_t *bins, unsigned bin)
{
    return bins[bin / 32] >> (bin % 32) & 1;
}

PORTABLE const uint8_t *feature_column(const Shard *shard, int32_t feature)
{
    return shard->bins.columns + (int64_t)feature * shard->rows;
}

#endif
