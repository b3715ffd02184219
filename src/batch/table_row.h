/* A row of a scanned table, made straight from its tuple: if possible, just as a copy of that. */
#ifndef BONSAI_BATCH_TABLE_ROW_H
#define BONSAI_BATCH_TABLE_ROW_H

#include "executor/tuptable.h"

typedef struct TableRow TableRow;

/* For an expression that is_table_row or is_row_of_columns. */
TableRow *table_row_create(TupleDesc table, Node *expression);

/*
 * Copies the slot's row into CurrentMemoryContext. Unlike a composite value, the copy may point to
 * TOAST values, so it is only for row_read and table_row_value.
 */
Datum table_row_copy(const TableRow *row, TupleTableSlot *slot);

/* The copy as a value that any expression can take. It is valid until the next call. */
Datum table_row_value(TableRow *row, Datum copy);

#endif
