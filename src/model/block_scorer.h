/*
 * Scores a block of rows at once, with the same bits as scorer.h gives for each of them.
 *
 * A BlockScorer is a model laid out for that. Once laid out it is only read, so any number of
 * RowBlocks can share it. A RowBlock holds the rows, and the scratch space for scoring them.
 */
#ifndef BONSAI_MODEL_BLOCK_SCORER_H
#define BONSAI_MODEL_BLOCK_SCORER_H

#include "model/model.h"

#define BLOCK_ROWS 256

typedef struct BlockScorer BlockScorer;
typedef struct RowBlock RowBlock;

/* Called every few milliseconds of long work, unless it is NULL. It may leave by longjmp. */
typedef void (*InterruptCheck)(void);

/* About how many rows must be scored in blocks to save the time that laying out takes. */
int64_t block_scorer_rows_to_pay(const Model *model);

/*
 * It is not laid out yet. Once it is, it reads only the model's outline, which must outlive it.
 * NULL without memory.
 */
BlockScorer *block_scorer_create(const Model *model);
void block_scorer_destroy(BlockScorer *scorer);

/*
 * To be called once, before any function below. False without memory. After that, or after a
 * longjmp, the scorer can only be destroyed, which frees everything.
 */
bool block_scorer_lay_out(BlockScorer *scorer, InterruptCheck check);

/* What the scorer has allocated, in bytes. */
size_t block_scorer_memory(const BlockScorer *scorer);

/* Fewer rows than this are quicker to score one by one than as a block. */
int32_t block_scorer_least_rows(const BlockScorer *scorer);

/* The scorer must outlive its use, though not its destruction. NULL without memory. */
RowBlock *row_block_create(const BlockScorer *scorer);
void row_block_destroy(RowBlock *block);

/*
 * These copy between a row of the block and an array of all the model's fields. Only the fields
 * that splits read are copied, and one of single precision is rounded.
 */
void row_block_set_row(RowBlock *block, int32_t row, const FieldValue *fields);
void row_block_get_row(const RowBlock *block, int32_t row, FieldValue *fields);

/*
 * Scores the first `count` rows, and writes scores[row * output_count + output]: the base score
 * plus the trees, without any offset. A row whose scores are not wanted need not be set.
 * The block can be used again after a longjmp.
 */
void row_block_score(RowBlock *block, int32_t count, double *scores, InterruptCheck check);

#endif
