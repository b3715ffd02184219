/* Between row_reader.c and the files that each read one form of row. */
#ifndef BONSAI_PREDICT_ROW_FORMS_H
#define BONSAI_PREDICT_ROW_FORMS_H

#include "utils/array.h"
#include "utils/jsonb.h"

#include "columns/decoder.h"

/* A column that a row should have: the model's own, then the offset and those of the request. */
typedef struct RowColumn {
    ModelColumn column;
    bool is_read;
    const char *role; /* NULL for a feature; else "offset", "label", ... */
} RowColumn;

typedef struct RowShape {
    const Model *model;
    int32 column_count;
    RowColumn *columns;
    Document *documents;   /* the last that was read, for each column with parts */
    MemoryContext context; /* lasts as long as the reader */
} RowShape;

/* Each form prepares itself on first use, in *state or *decoders, which start as NULL. */
typedef struct RecordState RecordState;
typedef struct JsonState JsonState;

void record_read(const RowShape *shape, RecordState **state, Datum record, FieldValue *fields);
void record_texts(const RowShape *shape, RecordState **state, Datum record, char **texts);

Jsonb *json_parse_row(Datum json);
void json_read(const RowShape *shape, JsonState **state, Jsonb *object, FieldValue *fields);
void json_texts(const RowShape *shape, JsonState **state, Jsonb *object, char **texts);

void array_read(const RowShape *shape, ColumnDecoder **decoders, ArrayType *array,
                FieldValue *fields);
void array_texts(const RowShape *shape, ArrayType *array, char **texts);

/* A decoder of `type` for one of the shape's columns. */
void row_shape_init_decoder(const RowShape *shape, int32 column, Oid type, ColumnDecoder *decoder);

/* For a message: the first of the shape's columns, quoted. */
const char *row_shape_names(const RowShape *shape);

/* A decoder of `type` for each of the shape's columns, in the shape's context. */
ColumnDecoder *row_shape_decoders(const RowShape *shape, Oid type);

/*
 * Whether a positional row of `given` values is without the optional columns. It has `expected`
 * values with them all, of which `optional` are theirs. Any other number is an error.
 */
bool row_shape_lacks_optional(const RowShape *shape, int given, int expected, int optional,
                              const char *hint);

/* For an optional column that the row lacks: marks its fields as missing, and warns. */
void row_column_set_absent(const ModelColumn *column, FieldValue *fields);

#endif
