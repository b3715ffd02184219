/* Rows cannot be laid out until each array column has shown its length. */
#ifndef BONSAI_ARRAY_LENGTHS_H
#define BONSAI_ARRAY_LENGTHS_H

#include "executor/tuptable.h"

#include "train/layout.h"
#include "train/scan_plan.h"

/* Takes what lengths it can from one row of the inputs. */
void learn_array_lengths(RowLayout *layout, TupleTableSlot *slot);

/* Looks at the source's first rows, if that is quick and reading them again gives the same. */
void probe_array_lengths(RowLayout *layout, const ScanPlan *plan, const Query *query);

#endif
