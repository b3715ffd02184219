#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "common/json_value.h"
#include "common/utf8.h"

#define JSON_SPACE " \t\r\n"
#define MAX_SHOWN_BYTES 80

/* No option needs more than three levels, and no parameter set comes near this many values. */
#define MAX_NESTING 8
#define MAX_VALUES 1000000

static Jsonb *parse_json(const char *json)
{
    return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
}

static void check_size(int count, int limit, const char *what)
{
    if (count > limit)
        ereport(ERROR,
                (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                 errmsg("the options have %d %s, and at most %d are allowed", count, what, limit),
                 errhint("The manual's options page shows the form of each.")));
}

static void check_shape(Jsonb *json)
{
    JsonbIterator *iterator = JsonbIteratorInit(&json->root);
    JsonbIteratorToken token;
    JsonbValue value;
    int depth = 0;
    int deepest = 0;
    int values = 0;

    while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE) {
        CHECK_FOR_INTERRUPTS();
        depth += token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT;
        depth -= token == WJB_END_ARRAY || token == WJB_END_OBJECT;
        deepest = Max(deepest, depth);
        values += token != WJB_KEY && token != WJB_END_ARRAY && token != WJB_END_OBJECT;
    }
    check_size(deepest, MAX_NESTING, "levels of nesting");
    check_size(values, MAX_VALUES, "values");
}

const JsonbValue *value_of_jsonb(Jsonb *json)
{
    JsonbValue *value = palloc(sizeof(JsonbValue));

    check_shape(json);
    if (!JsonbExtractScalar(&json->root, value))
        JsonbToJsonbValue(json, value);
    return value;
}

const JsonbValue *value_of_text(const char *string)
{
    JsonbValue *value = palloc(sizeof(JsonbValue));

    value->type = jbvString;
    value->val.string.val = pstrdup(string);
    value->val.string.len = (int)strlen(string);
    return value;
}

const JsonbValue *value_of_json_text(const char *json)
{
    return value_of_jsonb(parse_json(json));
}

bool value_is_object(const JsonbValue *value)
{
    return value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data);
}

bool value_is_array(const JsonbValue *value)
{
    return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

/* A container's items, or its keys and values in turn. */
static List *children_of(const JsonbValue *container)
{
    JsonbIterator *iterator = JsonbIteratorInit(container->val.binary.data);
    List *children = NIL;
    JsonbIteratorToken token;
    JsonbValue child;

    while ((token = JsonbIteratorNext(&iterator, &child, true)) != WJB_DONE)
        if (token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM)
            children = lappend(children, memcpy(palloc(sizeof(child)), &child, sizeof(child)));
    return children;
}

List *value_members(const JsonbValue *value)
{
    const List *children = children_of(value);
    List *members = NIL;

    for (int i = 0; i < list_length(children); i += 2) {
        JsonMember *member = palloc(sizeof(JsonMember));
        member->key = value_text(list_nth(children, i));
        member->value = list_nth(children, i + 1);
        members = lappend(members, member);
    }
    return members;
}

List *value_items(const JsonbValue *value)
{
    return value_is_array(value) ? children_of(value) : list_make1((void *)value);
}

const char *value_text(const JsonbValue *value)
{
    switch (value->type) {
    case jbvString:
        return pnstrdup(value->val.string.val, value->val.string.len);
    case jbvNumeric:
        return numeric_normalize(value->val.numeric);
    case jbvBool:
        return value->val.boolean ? "true" : "false";
    default:
        return NULL;
    }
}

bool value_number(const JsonbValue *value, double *number)
{
    const char *string = value_text(value);
    char *end;

    if (string == NULL)
        return false;
    *number = strtod(string, &end);
    return end != string && end[strspn(end, JSON_SPACE)] == '\0' && isfinite(*number);
}

bool value_boolean(const JsonbValue *value, bool *boolean)
{
    const char *string = value_text(value);
    return string != NULL && parse_bool(string, boolean);
}

const char *value_shown(const JsonbValue *value)
{
    Jsonb *json = JsonbValueToJsonb((JsonbValue *)value);
    const char *shown = JsonbToCString(NULL, &json->root, -1);
    const int length = (int)strlen(shown);

    if (length <= MAX_SHOWN_BYTES)
        return shown;
    return psprintf("%.*s...", pg_mbcliplen(shown, length, MAX_SHOWN_BYTES), shown);
}

char *canonical_number(double number)
{
    return double_to_shortest_decimal(number == 0 ? 0 : number);
}

char *canonical_string(const char *string)
{
    StringInfoData json;

    initStringInfo(&json);
    escape_json(&json, utf8_string_from_server(string));
    return json.data;
}

char *canonical_member(const char *key, const char *json)
{
    return psprintf("%s:%s", canonical_string(key), json);
}

static char *enclose(const List *items, char open, char close)
{
    StringInfoData json;

    initStringInfo(&json);
    appendStringInfoChar(&json, open);
    for (int i = 0; i < list_length(items); i++)
        appendStringInfo(&json, "%s%s", i > 0 ? "," : "", (const char *)list_nth(items, i));
    appendStringInfoChar(&json, close);
    return json.data;
}

char *canonical_array(const List *items)
{
    return enclose(items, '[', ']');
}

static int compare_strings(const ListCell *a, const ListCell *b)
{
    return strcmp(lfirst(a), lfirst(b));
}

List *canonical_order(List *items)
{
    List *distinct = NIL;
    ListCell *cell;

    list_sort(items, compare_strings);
    foreach (cell, items)
        if (distinct == NIL || strcmp(llast(distinct), lfirst(cell)) != 0)
            distinct = lappend(distinct, lfirst(cell));
    return distinct;
}

char *canonical_object(List *members)
{
    return enclose(canonical_order(members), '{', '}');
}
