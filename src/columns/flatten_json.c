/* The leaves of JSON. Its depth is bounded by MAX_DOCUMENT_DEPTH, and so is the recursion here. */
#include "postgres.h"

#include <math.h>

#include "utils/fmgrprotos.h"

#include "columns/flatten.h"
#include "columns/numeric.h"
#include "common/attempt.h"

/* Parsing takes many times a text's size in memory, so a longer one is not read at all. */
#define MAX_JSON_TEXT (4 * 1024 * 1024)

static void add_value(Flattener *flattener, const JsonbValue *value);

static void add_container(Flattener *flattener, JsonbContainer *container)
{
    LeafWriter *writer = &flattener->writer;
    const LeafPlace place = writer->place;
    const bool is_array = JsonContainerIsArray(container);
    const int32 count = (int32)JsonContainerSize(container);
    JsonbIterator *iterator = JsonbIteratorInit(container);
    JsonbValue item;

    (void)JsonbIteratorNext(&iterator, &item, true);
    if (count == 0)
        leaves_add_empty(writer, is_array);
    writer->is_cut |= count > MAX_CONTAINER_ITEMS;
    for (int32 i = 0; i < Min(count, MAX_CONTAINER_ITEMS) && !writer->is_full; i++) {
        (void)JsonbIteratorNext(&iterator, &item, true);

        const bool is_within =
            is_array ? leaves_enter_element(writer, i)
                     : leaves_enter_key(writer,
                                        utf8_from_server(item.val.string.val, item.val.string.len));
        if (!is_array)
            (void)JsonbIteratorNext(&iterator, &item, true);
        if (is_within)
            add_value(flattener, &item);
        writer->place = place;
    }
    pfree(iterator);
}

/* The members of a list are texts, whatever JSON makes of them. A vector's elements are floats. */
static void add_numeric(Flattener *flattener, Datum numeric)
{
    if (flattener->kind == DOCUMENT_LIST || flattener->kind == DOCUMENT_TEXT)
        leaves_add_text(&flattener->writer, canonical_numeric_text(numeric));
    else if (flattener->kind == DOCUMENT_VECTOR)
        leaves_add_number(&flattener->writer, (float)numeric_datum_to_double(numeric));
    else
        leaves_add_number(&flattener->writer, numeric_datum_to_double(numeric));
}

static void add_value(Flattener *flattener, const JsonbValue *value)
{
    LeafWriter *writer = &flattener->writer;

    if (value->type == jbvBinary)
        add_container(flattener, value->val.binary.data);
    else if (value->type == jbvString)
        leaves_add_text(writer, utf8_from_server(value->val.string.val, value->val.string.len));
    else if (value->type == jbvNumeric)
        add_numeric(flattener, NumericGetDatum(value->val.numeric));
    else if (value->type == jbvBool)
        leaves_add_number(writer, value->val.boolean);
    else if (writer->place.is_in_array)
        leaves_add_number(writer, NAN);
}

void add_json(Flattener *flattener, const JsonbValue *value)
{
    if (value->type == jbvString)
        add_spelled(flattener, utf8_from_server(value->val.string.val, value->val.string.len));
    else if (value->type != jbvBinary || flattener->kind != DOCUMENT_TEXT)
        add_value(flattener, value);
}

static void parse_json(void *json)
{
    *(Datum *)json = DirectFunctionCall1(jsonb_in, *(Datum *)json);
}

/* Even the type json takes what jsonb refuses, such as \u0000. */
bool add_json_text(Flattener *flattener, const char *text, size_t length)
{
    if (length > (size_t)MAX_JSON_TEXT) {
        flattener->writer.is_cut = true;
        return true;
    }

    Datum json = CStringGetDatum(pnstrdup(text, length));
    if (!attempt_value(parse_json, &json))
        return false;
    add_jsonb(flattener, json);
    return true;
}
