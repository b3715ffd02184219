/* float8[], by position. A column that is itself an array takes one place for each element. */
#include "postgres.h"

#include <math.h>

#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "lib/stringinfo.h"

#include "predict/row_forms.h"

typedef struct Cursor {
    const bits8 *present;
    const double *next;
    int index;
} Cursor;

static Cursor cursor_at_start(ArrayType *array)
{
    return (Cursor){ARR_NULLBITMAP(array), (const double *)array_elements(array), 0};
}

static inline double take_element(Cursor *cursor)
{
    const int index = cursor->index++;

    return cursor->present != NULL && att_isnull(index, cursor->present) ? NAN : *cursor->next++;
}

static int32 places_of(const ModelColumn *column)
{
    return column->kind == COLUMN_ARRAY ? column->field_count : 1;
}

/* Checks the array's length. */
static bool lacks_optional(const RowShape *shape, ArrayType *array)
{
    int expected = 0;
    int optional = 0;

    for (int32 i = 0; i < shape->column_count; i++) {
        const ModelColumn *column = &shape->columns[i].column;

        expected += places_of(column);
        optional += column->is_optional ? places_of(column) : 0;
    }
    if (ARR_NDIM(array) > 1)
        ereport(ERROR, (errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
                        errmsg("row is an array of %d dimensions", ARR_NDIM(array)),
                        errhint("Pass one row at a time, as an array of one dimension.")));
    return row_shape_lacks_optional(
        shape, ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0], expected, optional,
        "Give a value for each column, with NULL for those that are unknown.");
}

void array_read(const RowShape *shape, ColumnDecoder **decoders, ArrayType *array,
                FieldValue *fields)
{
    const bool is_short = lacks_optional(shape, array);

    if (unlikely(*decoders == NULL))
        *decoders = row_shape_decoders(shape, FLOAT8OID);

    Cursor cursor = cursor_at_start(array);
    for (int32 i = 0; i < shape->column_count; i++) {
        const ModelColumn *column = &shape->columns[i].column;

        if (unlikely(is_short) && column->is_optional) {
            row_column_set_absent(column, fields);
            continue;
        }
        if (column->kind != COLUMN_NUMBER && column->kind != COLUMN_ARRAY) {
            column_decode_number(&(*decoders)[i], take_element(&cursor),
                                 fields + column->first_field);
            continue;
        }
        for (int32 j = 0; j < column->field_count; j++)
            fields[column->first_field + j].number = column_number(column, take_element(&cursor));
    }
}

void array_texts(const RowShape *shape, ArrayType *array, char **texts)
{
    const bool is_short = lacks_optional(shape, array);
    Cursor cursor = cursor_at_start(array);

    for (int32 i = 0; i < shape->column_count; i++) {
        const ModelColumn *column = &shape->columns[i].column;
        StringInfoData text;

        if (is_short && column->is_optional)
            continue;
        if (column->kind != COLUMN_ARRAY) {
            const double number = take_element(&cursor);

            texts[i] = isnan(number) ? NULL : double_to_shortest_decimal(number);
            continue;
        }
        initStringInfo(&text);
        for (int32 j = 0; j < column->field_count; j++) {
            const double number = take_element(&cursor);

            appendStringInfoChar(&text, j == 0 ? '{' : ',');
            appendStringInfoString(&text,
                                   isnan(number) ? "NULL" : double_to_shortest_decimal(number));
        }
        appendStringInfoChar(&text, '}');
        texts[i] = text.data;
    }
}
