/* Rows cannot be laid out until each array column has shown its length. */
#ifndef BONSAI_SCAN_ARRAY_LENGTHS_H
#define BONSAI_SCAN_ARRAY_LENGTHS_H

#include "executor/tuptable.h"
#include "nodes/plannodes.h"
#include "tcop/dest.h"

#include "scan/layout.h"

/* Takes what lengths it can from one row of the inputs. */
void learn_array_lengths(RowLayout *layout, TupleTableSlot *slot);

/* Whether reading the source's first rows is quick, and reading them again gives the same. */
bool can_probe_array_lengths(const PlannedStmt *statement, const Query *query);

/* A receiver that learns the lengths from the first rows, and then ends the scan. */
DestReceiver *array_length_probe(RowLayout *layout);

/* Arrays of integers that have shown one length are guessed to have it always. */
void settle_integer_arrays(RowLayout *layout);

#endif
