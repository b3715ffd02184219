#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "utils/builtins.h"

#include "common/jsonb_builder.h"
#include "common/utf8.h"

static JsonbValue string_value(const char *utf8)
{
    const char *string = utf8_string_to_server(utf8);

    return (JsonbValue){.type = jbvString,
                        .val.string = {.len = (int)strlen(string), .val = (char *)string}};
}

static void add_key(JsonbBuilder *builder, const char *key)
{
    if (key != NULL) {
        JsonbValue value = string_value(key);

        pushJsonbValue(&builder->state, WJB_KEY, &value);
    }
}

static void add_value(JsonbBuilder *builder, const char *key, JsonbValue value)
{
    add_key(builder, key);
    pushJsonbValue(&builder->state, key != NULL ? WJB_VALUE : WJB_ELEM, &value);
}

void builder_open_object(JsonbBuilder *builder, const char *key)
{
    add_key(builder, key);
    pushJsonbValue(&builder->state, WJB_BEGIN_OBJECT, NULL);
}

void builder_open_array(JsonbBuilder *builder, const char *key)
{
    add_key(builder, key);
    pushJsonbValue(&builder->state, WJB_BEGIN_ARRAY, NULL);
}

void builder_close_object(JsonbBuilder *builder)
{
    pushJsonbValue(&builder->state, WJB_END_OBJECT, NULL);
}

void builder_close_array(JsonbBuilder *builder)
{
    pushJsonbValue(&builder->state, WJB_END_ARRAY, NULL);
}

void builder_add_text(JsonbBuilder *builder, const char *key, const char *text)
{
    add_value(builder, key, text != NULL ? string_value(text) : (JsonbValue){.type = jbvNull});
}

void builder_add_number(JsonbBuilder *builder, const char *key, double number)
{
    char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

    if (!isfinite(number)) {
        builder_add_text(builder, key, NULL);
        return;
    }
    /* A cast from float8 would keep only 15 digits. */
    double_to_shortest_decimal_buf(number, digits);

    const Datum exact = DirectFunctionCall3(numeric_in, CStringGetDatum(digits),
                                            ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
    add_value(builder, key,
              (JsonbValue){.type = jbvNumeric, .val.numeric = DatumGetNumeric(exact)});
}

void builder_add_jsonb(JsonbBuilder *builder, const char *key, Jsonb *container)
{
    JsonbValue value;

    JsonbToJsonbValue(container, &value);
    add_value(builder, key, value);
}

Jsonb *builder_finish(JsonbBuilder *builder)
{
    return JsonbValueToJsonb(pushJsonbValue(&builder->state, WJB_END_OBJECT, NULL));
}
