/* Streams the rows of a relation, as the caller's SELECT would see them. */
#ifndef BONSAI_SCAN_SOURCE_SCAN_H
#define BONSAI_SCAN_SOURCE_SCAN_H

#include "predict/row_reader.h"
#include "scan/source.h"

/* Runs in a memory context that is reset after each row. The record is for ROW_RECORD. */
typedef void (*RecordVisitor)(Datum record, void *state);

/* Reads only the model's columns, its offset and what the request names. */
void scan_source(const Source *source, const Model *model, RowRequest request, RecordVisitor visit,
                 void *state);

/* The same for any SELECT, under the active snapshot. */
void scan_query(const char *query, RecordVisitor visit, void *state);

#endif
