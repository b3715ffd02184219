/* JSON objects, matched by key. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "predict/row_forms.h"

static void add_parse_context(void *unused)
{
    errcontext("reading a row given as text, which must be a JSON object");
}

Jsonb *json_parse_row(Datum json)
{
    ErrorContextCallback context = {.previous = error_context_stack, .callback = add_parse_context};

    error_context_stack = &context;

    const Datum parsed = DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(json)));
    error_context_stack = context.previous;
    return DatumGetJsonbP(parsed);
}

static bool has_key(Jsonb *object, const ModelColumn *column, JsonbValue *value)
{
    const char *key = utf8_string_to_server(column->name);

    return getKeyJsonValueFromContainer(&object->root, key, (int)strlen(key), value) != NULL;
}

/* False if the key is absent or null. */
static bool find_value(Jsonb *object, const ModelColumn *column, JsonbValue *value)
{
    return has_key(object, column, value) && value->type != jbvNull;
}

static char *value_text(const JsonbValue *value)
{
    switch (value->type) {
    case jbvString:
        return pnstrdup(value->val.string.val, value->val.string.len);
    case jbvNumeric:
        return DatumGetCString(
            DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
    case jbvBool:
        return pstrdup(value->val.boolean ? "true" : "false");
    default:
        return JsonbToCString(NULL, value->val.binary.data, value->val.binary.len);
    }
}

static void decode_value(ColumnDecoder *decoder, const JsonbValue *value, FieldValue *fields)
{
    if (value->type == jbvNumeric) {
        column_decode(decoder, NumericGetDatum(value->val.numeric), false, fields);
    } else if (value->type == jbvString) {
        column_decode_text(decoder, value->val.string.val, value->val.string.len, fields);
    } else if (value->type == jbvBool || decoder->column.kind == COLUMN_ARRAY) {
        const char *text = value_text(value);

        column_decode_text(decoder, text, strlen(text), fields);
    } else {
        ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
                        errmsg("column \"%s\" is a JSON %s where the model expects one value",
                               utf8_string_to_server(decoder->column.name),
                               JsonContainerIsArray(value->val.binary.data) ? "array" : "object"),
                        errhint("Give a number, a string, a boolean or null.")));
    }
}

void json_read(const RowShape *shape, ColumnDecoder **decoders, Jsonb *object, FieldValue *fields)
{
    if (!JB_ROOT_IS_OBJECT(object))
        ereport(ERROR,
                (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("row is not a JSON object"),
                 errhint("Name each value, as in {\"age\": 41}, or pass values by position "
                         "as a float8[].")));
    if (unlikely(*decoders == NULL))
        *decoders = row_shape_decoders(shape, NUMERICOID);
    for (int32 i = 0; i < shape->column_count; i++) {
        const ModelColumn *column = &shape->columns[i].column;
        JsonbValue value;

        if (column->is_optional && !has_key(object, column, &value)) {
            row_column_set_absent(column, fields);
            continue;
        }
        if (!shape->columns[i].is_read)
            continue;
        if (find_value(object, column, &value))
            decode_value(&(*decoders)[i], &value, fields + column->first_field);
        else
            column_set_missing(column, fields + column->first_field);
    }
}

void json_texts(const RowShape *shape, Jsonb *object, char **texts)
{
    JsonbValue value;

    for (int32 i = 0; i < shape->column_count; i++)
        if (find_value(object, &shape->columns[i].column, &value))
            texts[i] = value_text(&value);
}
