/*
 * Reads JSON objects, whose keys match columns as a record's names do.
 *
 * Usually an object has every wanted key under its exact name, and each is found by a binary
 * search. Otherwise all of its keys are gone through, and json_keys.c says what each stands for.
 * An absent key is a missing value, so a misspelt one would go unnoticed: that is what the warnings
 * are for. They are not errors, since release 1.0 scored such rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/warn_once.h"
#include "predict/json_keys.h"

/* What the object in hand has for a column. */
typedef struct Member {
    KeyKind kind;     /* of the best key for it, or KEY_UNKNOWN */
    JsonbValue key;   /* unless it is exact */
    JsonbValue value; /* from KEY_ALIKE on */
    bool is_disputed; /* two keys are alike, and neither is taken */
} Member;

/* A column that is read, or whose absence must be noticed. */
typedef struct WantedColumn {
    int32 index;
    const char *key; /* in the server's encoding */
    int length;
} WantedColumn;

struct JsonState {
    ColumnDecoder *decoders;
    JsonKeys *keys;
    int32 wanted_count;
    WantedColumn *wanted;
    Member *members;    /* for each of the shape's columns */
    Member **member_of; /* the column's own, or that of the first with its name */
    bool was_inexact;   /* the last object lacked an exact key, so the next probably will */
};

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

static int32 first_of_name(const RowShape *shape, int32 column)
{
    for (int32 i = 0; i < column; i++)
        if (strcmp(shape->columns[i].column.name, shape->columns[column].column.name) == 0)
            return i;
    return column;
}

static JsonState *json_state_create(const RowShape *shape)
{
    /* A child of the caller's context until it is complete, so that an error frees it. */
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai JSON rows", ALLOCSET_SMALL_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    JsonState *state = palloc0(sizeof *state);

    state->wanted = palloc(shape->column_count * sizeof *state->wanted);
    state->members = palloc0(shape->column_count * sizeof *state->members);
    state->member_of = palloc(shape->column_count * sizeof(Member *));
    for (int32 i = 0; i < shape->column_count; i++) {
        state->member_of[i] = &state->members[first_of_name(shape, i)];
        if (shape->columns[i].is_read || shape->columns[i].column.is_optional) {
            const char *key = utf8_string_to_server(shape->columns[i].column.name);

            state->wanted[state->wanted_count++] = (WantedColumn){i, key, (int)strlen(key)};
        }
    }
    MemoryContextSwitchTo(outer);
    state->decoders = row_shape_decoders(shape, NUMERICOID);
    state->keys = json_keys_create(shape);
    MemoryContextSetParent(context, shape->context);
    return state;
}

/* False as soon as one is absent. */
static bool find_exact_keys(JsonState *state, Jsonb *object)
{
    if (state->was_inexact || JB_ROOT_COUNT(object) < (uint32)state->wanted_count)
        return false;
    for (int32 i = 0; i < state->wanted_count; i++) {
        const WantedColumn *wanted = &state->wanted[i];
        Member *member = state->member_of[wanted->index];

        if (getKeyJsonValueFromContainer(&object->root, wanted->key, wanted->length,
                                         &member->value) == NULL)
            return false;
        member->kind = KEY_EXACT;
    }
    return true;
}

static bool has_value(const Member *member)
{
    return member->kind == KEY_EXACT || (member->kind == KEY_ALIKE && !member->is_disputed);
}

/* Returns whether the object has keys that are unknown, and none for a feature. */
static bool match_all_keys(const RowShape *shape, JsonState *state, Jsonb *object)
{
    JsonbIterator *iterator = JsonbIteratorInit(&object->root);
    bool has_feature = false;
    bool has_unknown = false;
    JsonbValue key;
    JsonbValue value;

    for (int32 i = 0; i < shape->column_count; i++)
        state->members[i].kind = KEY_UNKNOWN;
    (void)JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        const KeyMeaning meaning =
            json_key_meaning(state->keys, shape, key.val.string.val, key.val.string.len);

        (void)JsonbIteratorNext(&iterator, &value, true);
        has_unknown |= meaning.kind == KEY_UNKNOWN || meaning.kind == KEY_NEAR;
        if (meaning.kind < KEY_NEAR)
            continue;

        Member *member = &state->members[meaning.column];
        has_feature |= meaning.kind > KEY_NEAR && shape->columns[meaning.column].role == NULL;
        if (meaning.kind >= member->kind)
            *member = (Member){meaning.kind, key, value, meaning.kind == member->kind};
    }
    return has_unknown && !has_feature;
}

static void warn_of_key(const WantedColumn *wanted, const Member *member)
{
    const char *key = pnstrdup(member->key.val.string.val, member->key.val.string.len);

    ereport(
        WARNING,
        (errmsg("key \"%s\" is missing from the row, and is taken as NULL", wanted->key),
         member->kind == KEY_ALIKE
             ? errdetail("The row has several keys that could stand for it, such as \"%s\".", key)
             : errdetail("The row has the key \"%s\", which is ignored.", key),
         errhint("Rename that key, or add \"%s\": null if the value is unknown.", wanted->key)));
}

static void warn_of_keys(const RowShape *shape, const JsonState *state, bool is_foreign)
{
    for (int32 i = 0; i < state->wanted_count; i++) {
        const Member *member = state->member_of[state->wanted[i].index];

        if (member->kind >= KEY_NEAR && !has_value(member) && claim_warning(WARN_JSON_KEY))
            warn_of_key(&state->wanted[i], member);
    }
    if (is_foreign && claim_warning(WARN_JSON_KEY))
        ereport(WARNING, (errmsg("row has none of the model's columns as a key"),
                          errdetail("It is scored as if they were all NULL."),
                          errhint("The model expects these keys, at the top level: %s.",
                                  row_shape_names(shape))));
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
    if (decoder->column.kind == COLUMN_PARTS) {
        column_decode_json(decoder, value, fields);
    } else if (value->type == jbvNumeric) {
        column_decode(decoder, NumericGetDatum(value->val.numeric), false, fields);
    } else if (value->type == jbvString) {
        column_decode_text(decoder, value->val.string.val, value->val.string.len, fields);
    } else if (value->type == jbvBool || decoder->column.kind == COLUMN_ARRAY ||
               decoder->column.document != DOCUMENT_NONE) {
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

void json_read(const RowShape *shape, JsonState **state, Jsonb *object, FieldValue *fields)
{
    if (!JB_ROOT_IS_OBJECT(object))
        ereport(ERROR,
                (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("row is not a JSON object"),
                 errhint("Name each value, as in {\"age\": 41}, or pass values by position "
                         "as a float8[].")));
    if (unlikely(*state == NULL))
        *state = json_state_create(shape);
    if (!find_exact_keys(*state, object))
        warn_of_keys(shape, *state, match_all_keys(shape, *state, object));
    (*state)->was_inexact = false;
    for (int32 i = 0; i < (*state)->wanted_count; i++) {
        const int32 index = (*state)->wanted[i].index;
        const ModelColumn *column = &shape->columns[index].column;
        const Member *member = (*state)->member_of[index];

        (*state)->was_inexact |= member->kind != KEY_EXACT;
        if (!has_value(member) && column->is_optional)
            row_column_set_absent(column, fields);
        else if (!has_value(member) || member->value.type == jbvNull)
            column_set_missing(column, fields + column->first_field);
        else if (shape->columns[index].is_read)
            decode_value(&(*state)->decoders[index], &member->value, fields + column->first_field);
    }
}

void json_texts(const RowShape *shape, JsonState **state, Jsonb *object, char **texts)
{
    if (*state == NULL)
        *state = json_state_create(shape);
    (void)match_all_keys(shape, *state, object);
    for (int32 i = 0; i < shape->column_count; i++) {
        const Member *member = (*state)->member_of[i];

        if (has_value(member) && member->value.type != jbvNull)
            texts[i] = value_text(&member->value);
    }
}
