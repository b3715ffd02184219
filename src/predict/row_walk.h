/* Finds some attributes of a tuple, without extracting the others. */
#ifndef BONSAI_PREDICT_ROW_WALK_H
#define BONSAI_PREDICT_ROW_WALK_H

#include "access/htup_details.h"

#define NULL_POSITION (-1)

typedef struct RowWalk RowWalk;

/*
 * For the first `count` attributes of a row type. In a row without NULLs, it finds only those that
 * are flagged. It lives in CurrentMemoryContext.
 */
RowWalk *row_walk_create(TupleDesc row_type, int count, const bool *is_wanted);

/*
 * For each attribute, where it lies in the tuple's data, or NULL_POSITION; valid until the next
 * call. The tuple has at least `count` attributes.
 */
const int32 *row_walk_positions(const RowWalk *walk, HeapTupleHeader tuple);

#endif
