/*
 * The part of a shard that every fit shares and none changes: its rows' bins, labels and weights.
 *
 * Bins are kept twice. Routing reads one feature of many rows, so it wants them by column.
 * Histograms read a *strip* of neighbouring features of one row, so they want them by row.
 *
 * Most features have the same bins in every fit. Those of a category's statistics depend on which
 * rows a fit holds out, so the features from the first such one on are in the fit's own Bins. By
 * row, the fit's part starts at the beginning of that feature's strip, which keeps strips whole.
 */
#ifndef BONSAI_ENGINE_DEVICE_BINNED_DATA_H
#define BONSAI_ENGINE_DEVICE_BINNED_DATA_H

#include "engine/device/fields.h"

#define BIN_WORDS (BIN_LIMIT / 32)
#define MAX_BINNED_FEATURES 65535

/* One byte of each row. A model feature with more than 255 bins is several of these. */
typedef struct BinnedFeature {
    int32_t bins;       /* with the missing bin */
    int32_t first_cell; /* in a leaf's histogram; a multiple of 4 */
    int32_t column;     /* for interaction constraints */
    int32_t draw;       /* for column sampling: it counts the model's features, from 0 */
    uint64_t interaction_groups;
    int8_t monotone;
    bool is_set; /* the bins are categories, with no order */

    /* Each bin but the first is a term, which a split sends right alone; see data/bundles.c. */
    bool is_bundle;
} BinnedFeature;

/* Of a row of bins: the features that a histogram pass takes at once, and its padding. */
typedef struct StripShape {
    int32_t width;
    int32_t alignment;
} StripShape;

/* The bins of a range of features. Kernels stream a copy that the GPU has no room for. */
typedef struct Bins {
    uint8_t *columns; /* [feature - first_column][row] */
    int32_t first_column;
    int32_t column_count;

    uint8_t *rows; /* [row][feature - first_in_row], with row_stride bytes from row to row */
    int32_t first_in_row;
    int32_t row_features;
    int32_t row_stride;

    bool columns_on_host;
    bool rows_on_host;
} Bins;

typedef struct BinnedData {
    int32_t rows;
    int32_t outputs;
    Objective objective;
    int32_t feature_count;   /* with those whose bins are a fit's own */
    int32_t cell_words;      /* 2, or 3 when hessians are not simply counts */
    int64_t histogram_words; /* of one leaf */
    StripShape strip;

    BinnedFeature *features;
    Bins bins;
    double *labels;
    double *weights; /* or NULL */

    /* Ranking. A query's rows are in the order of their identities. */
    int32_t query_count;
    int32_t *query_starts;
    int32_t *query_rows;
    double *ideal_dcg; /* [query][2]: over the ranks that train, and over those of the metric */
} BinnedData;

#endif
