/* Scores, a block at a time, the rows that a plan node has read ahead of the calls for them. */
#ifndef BONSAI_PREDICT_LOOKAHEAD_H
#define BONSAI_PREDICT_LOOKAHEAD_H

#include "model/block_scorer.h"
#include "predict/model_cache.h"
#include "predict/row_reader.h"

/* For the node. */

typedef struct Lookahead Lookahead;

/* At most BLOCK_ROWS rows, as arguments of a scoring function. Row i is at [i * stride]. */
typedef struct RowsAhead {
    int count;
    const Datum *values;
    const bool *nulls;
    int stride;
} RowsAhead;

/* It lives in CurrentMemoryContext. `is_computed` says that the rows take the node some work. */
Lookahead *lookahead_create(bool is_computed);

/* The rows must last until lookahead_end. Each call that they answer adds 1 to *counter, if any. */
void lookahead_begin(Lookahead *lookahead, RowsAhead rows, double *counter);

/* From now on, a call that is passed `value`, the very pointer, is for this row of the block. */
void lookahead_move(Lookahead *lookahead, int row, Datum value);

/* Returns whether the block saved time, or brought a model closer to being laid out. */
bool lookahead_end(Lookahead *lookahead);

/* Frees what is kept from one block to the next. */
void lookahead_release(Lookahead *lookahead);

/* For the scoring functions. */

/* A model, and how a function reads its rows. */
typedef struct ScoringTask {
    CachedModel *cached;
    RowReader *reader;
    RowForm form;

    /* In place of row_read, for a function that also reads a label and checks it. */
    const Row *(*read_labelled)(const struct ScoringTask *task, Datum value);
} ScoringTask;

/*
 * The row, without its fields, if it has been read ahead and scored; otherwise NULL. Then *scores
 * is what predictor_raw_scores would return.
 */
const Row *lookahead_find(const ScoringTask *task, Datum value, double **scores);

#endif
