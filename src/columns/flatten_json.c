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

/*
 * Reads a container's children in order, as jsonb.h lays them out. A JsonbIterator would take
 * longer than all the rest of a scan.
 */
typedef struct Children {
    const JEntry *entry;
    char *data;
    uint32 offset;
} Children;

static inline JsonbValue next_child(Children *children)
{
    const JEntry entry = *children->entry++;
    const uint32 start = children->offset;
    char *aligned = children->data + INTALIGN(start);

    JBE_ADVANCE_OFFSET(children->offset, entry);
    if (JBE_ISSTRING(entry))
        return (JsonbValue){
            jbvString, .val.string = {(int)(children->offset - start), children->data + start}};
    if (JBE_ISNUMERIC(entry))
        return (JsonbValue){jbvNumeric, .val.numeric = (Numeric)aligned};
    if (JBE_ISCONTAINER(entry))
        return (JsonbValue){jbvBinary, .val.binary.data = (JsonbContainer *)aligned};
    return (JsonbValue){JBE_ISNULL(entry) ? jbvNull : jbvBool,
                        .val.boolean = JBE_ISBOOL_TRUE(entry)};
}

static bool enter_key(LeafWriter *writer, JsonbValue key)
{
    const Utf8Text text = utf8_from_server(key.val.string.val, key.val.string.len);

    return leaves_enter_key(writer, text.bytes, text.length);
}

static void add_container(Flattener *flattener, JsonbContainer *container)
{
    LeafWriter *writer = &flattener->writer;
    const LeafPlace place = writer->place;
    const bool is_array = JsonContainerIsArray(container);
    const int32 count = (int32)JsonContainerSize(container);
    const int32 key_count = is_array ? 0 : count;
    char *data = (char *)(container->children + key_count + count);
    Children keys = {container->children, data, 0};
    Children values = {container->children + key_count, data, getJsonbOffset(container, key_count)};

    if (count == 0)
        leaves_add_empty(writer, is_array);
    writer->is_cut |= count > MAX_CONTAINER_ITEMS;
    for (int32 i = 0; i < Min(count, MAX_CONTAINER_ITEMS) && !writer->is_full; i++) {
        const JsonbValue value = next_child(&values);

        if (is_array ? leaves_enter_element(writer, i) : enter_key(writer, next_child(&keys)))
            add_value(flattener, &value);
        writer->place = place;
    }
}

/* The members of a list are texts, whatever JSON makes of them. A vector's elements are floats. */
static void add_numeric(Flattener *flattener, Datum numeric)
{
    if (flattener->kind == DOCUMENT_LIST || flattener->kind == DOCUMENT_TEXT)
        add_text(flattener, canonical_numeric_text(numeric));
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
        add_text(flattener, utf8_from_server(value->val.string.val, value->val.string.len));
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
