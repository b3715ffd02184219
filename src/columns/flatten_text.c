/*
 * Reads a document from the text that its type's output function writes, as to_jsonb and CSV have
 * it. The types' own input functions would depend on settings or on an extension's presence. A text
 * that does not parse has no leaves.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"

#include "columns/flatten.h"
#include "columns/parse.h"
#include "common/attempt.h"
#include "common/warn_once.h"

/* From 2024-1-1 to a timestamp with nanoseconds and an offset. */
#define SHORTEST_MOMENT 8
#define LONGEST_MOMENT 48
#define DATE_LENGTH 10

static Utf8Text without_blanks(Utf8Text text)
{
    while (text.length > 0 && text.bytes[0] == ' ')
        text = (Utf8Text){text.bytes + 1, text.length - 1};
    return utf8_without_padding(text);
}

bool text_moment(Utf8Text text, Moment *moment)
{
    char string[LONGEST_MOMENT + 1];

    text = without_blanks(text);
    if (text.length < SHORTEST_MOMENT || text.length > LONGEST_MOMENT || text.bytes[4] != '-')
        return false;
    memcpy(string, text.bytes, text.length);
    string[text.length] = '\0';
    return parse_moment(string, moment);
}

void add_text(Flattener *flattener, Utf8Text text)
{
    static const ModelColumn instant = {.kind = COLUMN_TIMESTAMPTZ, .field_count = MOMENT_FIELDS};
    FieldValue fields[MOMENT_FIELDS];
    Moment moment;

    if (!text_moment(text, &moment)) {
        leaves_add_text(&flattener->writer, text.bytes, text.length);
        return;
    }
    moment_to_fields(moment, &instant, &flattener->zone, fields);
    leaves_add_moment(&flattener->writer, text.bytes, text.length,
                      without_blanks(text).length > DATE_LENGTH, fields);
}

static bool is_enclosed(const char *string, const char *openers, const char *closers)
{
    const size_t length = strlen(string);

    return length >= 2 && strchr(openers, string[0]) != NULL &&
           strchr(closers, string[length - 1]) != NULL;
}

static void parse_array(void *value)
{
    *(Datum *)value =
        OidInputFunctionCall(F_ARRAY_IN, DatumGetCString(*(Datum *)value), TEXTOID, -1);
}

static void parse_lexemes(void *value)
{
    *(Datum *)value = DirectFunctionCall1(tsvectorin, *(Datum *)value);
}

static void parse_point(void *value)
{
    *(Datum *)value = DirectFunctionCall1(point_in, *(Datum *)value);
}

/* Reads the text as a type whose input depends on no setting. */
static void add_parsed(Flattener *flattener, const char *string, void (*parse)(void *), Oid type)
{
    Datum value = CStringGetDatum(string);

    if (attempt_value(parse, &value))
        add_datum_as(flattener, type, value);
}

/* Unlike a date's, a range's text in to_jsonb follows DateStyle. */
static Utf8Text bound_text(const char *start, const char *end)
{
    const bool is_quoted = end - start >= 2 && *start == '"';
    const Utf8Text text = {start + is_quoted, end - start - (is_quoted ? 2 : 0)};
    double number;
    Moment moment;

    if (strcspn(text.bytes, "0123456789") < text.length &&
        text_number(text.bytes, text.length, &number) == SPELLS_NO_NUMBER &&
        !text_moment(text, &moment) && claim_warning(WARN_RANGE_BOUND))
        ereport(WARNING,
                (errmsg("range bound \"%.*s\" is not in ISO 8601, and is taken as missing",
                        (int)text.length, text.bytes),
                 errhint("Pass the range itself, or make its text with DateStyle set to ISO.")));
    return text;
}

static void add_range_text(Flattener *flattener, const char *string)
{
    const char *comma = strchr(string, ',');

    if (pg_strcasecmp(string, "empty") == 0)
        add_member(&flattener->writer, "length", 0);
    else if (comma != NULL && is_enclosed(string, "[(", "])"))
        add_range(flattener, bound_text(string + 1, comma),
                  bound_text(comma + 1, strchr(comma, '\0') - 1));
}

/* As in {1:0.5,7:2}/10. */
static void add_sparse_text(LeafWriter *writer, const char *string)
{
    while (*string == '{' || *string == ',') {
        char *end;
        const long index = strtol(string + 1, &end, 10);

        if (*end != ':')
            return;
        add_member(writer, psprintf("%ld", index), strtof(end + 1, &end));
        string = end;
    }
}

void add_spelled(Flattener *flattener, Utf8Text text)
{
    if (flattener->kind == DOCUMENT_TEXT) {
        add_text(flattener, flattener->blank_padded ? utf8_without_padding(text) : text);
        return;
    }

    const char *string = utf8_string_to_server(pnstrdup(text.bytes, text.length));
    string += strspn(string, " \t\r\n");
    if (flattener->kind == DOCUMENT_RANGE)
        add_range_text(flattener, string);
    else if (flattener->kind == DOCUMENT_SPARSE_VECTOR)
        add_sparse_text(&flattener->writer, string);
    else if (flattener->kind == DOCUMENT_POINT)
        add_parsed(flattener, string, parse_point, POINTOID);
    else if (flattener->kind == DOCUMENT_LEXEMES)
        add_parsed(flattener, string, parse_lexemes, TSVECTOROID);
    else if (flattener->kind == DOCUMENT_LIST && *string == '{')
        add_parsed(flattener, string, parse_array, TEXTARRAYOID);
    else if (!((*string == '{' || *string == '[') &&
               add_json_text(flattener, string, strlen(string))) &&
             flattener->kind == DOCUMENT_JSON)
        add_text(flattener, text);
}
