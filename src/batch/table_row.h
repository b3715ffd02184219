/* The whole row of a scanned table, as a copy of its tuple. Nothing is deformed or fetched. */
#ifndef BONSAI_BATCH_TABLE_ROW_H
#define BONSAI_BATCH_TABLE_ROW_H

#include "executor/tuptable.h"

typedef struct TableRow TableRow;

/* `type` is the table's row type, or that of a table that it is a partition or child of. */
TableRow *table_row_create(TupleDesc table, Oid type);

/*
 * Copies the slot's row into CurrentMemoryContext. Unlike a composite value, the copy may point to
 * TOAST values, so it is only for row_read and table_row_value.
 */
Datum table_row_copy(const TableRow *row, TupleTableSlot *slot);

/* The copy as a value that any expression can take. It is valid until the next call. */
Datum table_row_value(TableRow *row, Datum copy);

#endif
