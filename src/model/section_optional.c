/* The section that lists the columns which a row may lack. */
#include "model/section.h"

static int32_t count_optional(const Model *model)
{
    int32_t count = 0;

    for (int32_t i = 0; i < model->column_count; i++)
        count += model->columns[i].is_optional;
    return count;
}

bool has_optional_columns(const Model *model)
{
    return count_optional(model) > 0;
}

void put_optional_columns(Writer *writer, const Model *model)
{
    put_varint(writer, count_optional(model));
    for (int32_t i = 0; i < model->column_count; i++)
        if (model->columns[i].is_optional)
            put_varint(writer, i);
}

void take_optional_columns(Reader *reader, Model *model)
{
    const int32_t count = take_below(reader, model->column_count + 1);

    for (int32_t i = 0, last = -1; i < count; i++) {
        const int32_t column = take_below(reader, model->column_count);

        if (column <= last) {
            reader_fail(reader, MODEL_INVALID);
            return;
        }
        model->columns[column].is_optional = true;
        last = column;
    }
}
