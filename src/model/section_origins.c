/* The section that gives the columns' origins; see origin.h. */
#include "model/section.h"

bool has_origins(const Model *model)
{
    for (int32_t i = 0; i < model->column_count; i++)
        if (model->columns[i].origin != 0)
            return true;
    return false;
}

void put_origins(Writer *writer, const Model *model)
{
    for (int32_t i = 0; i < model->column_count; i++)
        put_numbers(writer, &model->columns[i].origin, 1);
}

void take_origins(Reader *reader, Model *model)
{
    for (int32_t i = 0; i < model->column_count; i++)
        model->columns[i].origin = take_one_number(reader);
}

static bool is_bigint(double number)
{
    return number >= -0x1p63 && number < 0x1p63 && number == (double)(int64_t)number;
}

ModelStatus check_origins(const Model *model)
{
    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];
        const bool holds_doubles =
            (column->kind == COLUMN_NUMBER || column->kind == COLUMN_ARRAY) &&
            !column->single_precision;

        if (column->origin != 0 && !(holds_doubles && is_bigint(column->origin)))
            return MODEL_INVALID;
    }
    return MODEL_OK;
}
