/* The part of a shard that one fit owns from its first round to its last: scores and gradients. */
#ifndef BONSAI_ENGINE_DEVICE_FIT_STATE_H
#define BONSAI_ENGINE_DEVICE_FIT_STATE_H

#include "engine/device/binned_data.h"

/* Whole numbers too large for a packed gradient. Ranking also passes its gradients in these. */
typedef struct WideGradient {
    float gradient;
    float hessian;
} WideGradient;

/* Buckets by exponent, and for gradients by two more bits. */
#define GRADIENT_SIZES 1024
#define HESSIAN_SIZES 256
#define AUC_BUCKETS 16384

typedef struct LossSum {
    int64_t whole;
    int64_t fraction; /* in units of 2^-31 */
} LossSum;

/* What a fit does with a row. */
typedef enum Side {
    SIDE_TRAINING,
    SIDE_HELD_OUT,
    SIDE_COUNT,
    SIDE_UNUSED = SIDE_COUNT /* neither learnt from nor judged, as rows later than those held out */
} Side;

/* What a pass over the rows measures. All of it adds up across shards. */
typedef struct RoundStats {
    LossSum loss[SIDE_COUNT];
    int64_t sizes[GRADIENT_SIZES + HESSIAN_SIZES];
    int64_t auc[AUC_BUCKETS][2]; /* last, so that it is left out when unused */
} RoundStats;

typedef struct FitState {
    struct FitControl *control;
    Bins bins;            /* of the features that BinnedData leaves to each fit */
    uint8_t *sides;       /* each row's Side; NULL if they all train */
    uint64_t *identities; /* NULL unless rows are sampled */

    /* Each is [output][row]; see output_start. */
    double *scores;
    uint32_t *gradients; /* packed, as gradient.h describes */
    WideGradient *wide;
    RoundStats *stats;

    /* Ranking. */
    int32_t *top_rows; /* beside query_rows: the first of each query, best first */
    uint8_t *ranks;

    /* Vector leaves. There is then one row of gradients, for the round's one tree. */
    bool has_vector_leaves;
    float *probabilities; /* [output][row] */

    /* What the host has drawn for the coming rounds; see drawn_round. */
    int32_t drawn_rounds;
    uint64_t *draw_limits; /* [round][output]: for TreeParams.tree_draw_limit */
    double *directions;    /* [round][output]: see vector_leaves.h */
} FitState;

/* The members that point into the fit's own block of memory, and are never NULL. */
#define FIT_ARRAYS(X) \
    X(scores)         \
    X(gradients)      \
    X(wide)           \
    X(stats)          \
    X(top_rows)       \
    X(ranks)          \
    X(probabilities)  \
    X(draw_limits)    \
    X(directions)

#endif
