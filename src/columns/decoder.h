/*
 * Turns a Datum into the fields of a model's column. Training and scoring both go through here, so
 * they cannot disagree. No result depends on a setting or on the database's encoding.
 *
 * Decoding may detoast or convert in CurrentMemoryContext, which the caller resets now and then.
 * A decoder holds pointers into its own process: each parallel worker makes its own.
 */
#ifndef BONSAI_COLUMNS_DECODER_H
#define BONSAI_COLUMNS_DECODER_H

#include "utils/array.h"

#include "columns/flatten.h"
#include "model/parts.h"

typedef struct ColumnDecoder ColumnDecoder;

struct ColumnDecoder {
    void (*decode)(ColumnDecoder *decoder, Datum value, FieldValue *fields);
    const ColumnType *type; /* NULL if only NULLs can be decoded */
    Oid type_id;
    Oid scalar_type;    /* of its numbers; only for a column with an origin */
    ModelColumn column; /* the name, which errors quote, is not copied */
    Zone zone;

    /* If the caller sets it, a number for an instant that seems not to count seconds is warned of.
     */
    const ColumnProfile *profile;

    /* A PostgreSQL array's elements. NULL for pgvector's vector. */
    const ColumnType *element;
    int16 element_length;
    bool element_by_value;
    char element_alignment;

    /* For a column with parts, which the caller must give these. */
    const Model *model;
    MemoryContext context; /* lasts as long as the decoder */
    Document *last;        /* where it leaves each document that it reads */
    struct DocumentDecoder *documents;

    char scratch[TEXT_SCRATCH_BYTES];
};

/*
 * Prepares to read values of `type` as `column`, which need not be of the type's own kind: any
 * scalar can be a category, a number can be an instant, and text is parsed. For a type that does
 * not suit, the error waits for the first value that is not NULL. `timezone` may be NULL for UTC.
 */
void column_decoder_init(ColumnDecoder *decoder, const ModelColumn *column, const char *timezone,
                         Oid type);

/* The field that a number becomes. */
static inline double column_number(const ModelColumn *column, double number)
{
    return column->single_precision ? (float)number : number - column->origin;
}

/* ARR_DATA_PTR for one dimension; that macro does not compile under -Wsign-compare. */
static inline const char *array_elements(const ArrayType *array)
{
    return (const char *)array +
           (ARR_HASNULL(array) ? (size_t)array->dataoffset : ARR_OVERHEAD_NONULLS(1));
}

/* Writes the column's field_count fields; `fields` points at the first of them. */
static inline void column_decode(ColumnDecoder *decoder, Datum value, bool is_null,
                                 FieldValue *fields)
{
    if (is_null)
        column_set_missing(&decoder->column, fields);
    else
        decoder->decode(decoder, value, fields);
}

/*
 * For a COLUMN_CATEGORY and a value that is not NULL: the key that column_decode gives, and the
 * whole text, which is valid until the next call on any decoder. A NaN gives CATEGORY_MISSING.
 */
uint64_t column_decode_category(ColumnDecoder *decoder, Datum value, Utf8Text *text);

/* The elements in a value, not NULL, of a COLUMN_ARRAY type. Ignores column.field_count. */
int32_t column_array_length(const ColumnDecoder *decoder, Datum value);

/* Detoasts a value, not NULL, of a PostgreSQL array type, and checks its shape. */
ArrayType *column_checked_array(const ColumnDecoder *decoder, Datum value);

/* The fields, calendar parts included, of a new column of any kind but COLUMN_ARRAY. */
int32_t column_kind_field_count(ColumnKind kind);

/*
 * The same decoding for values that come without a Datum. A number stands for itself, for the
 * category that has its text, or for seconds since 1970. A text is in the server's encoding.
 */
void column_decode_number(ColumnDecoder *decoder, double number, FieldValue *fields);
void column_decode_text(ColumnDecoder *decoder, const char *text, size_t length,
                        FieldValue *fields);

/* For a column with parts. */
void column_decode_json(ColumnDecoder *decoder, const JsonbValue *value, FieldValue *fields);

#endif
