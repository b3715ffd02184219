#include "postgres.h"

#include <math.h>

#include "datatype/timestamp.h"

#include "columns/leaves.h"
#include "columns/parse.h"
#include "math/hash.h"

/* From 2024-1-1 to a timestamp with nanoseconds and an offset. */
#define SHORTEST_MOMENT 8
#define LONGEST_MOMENT 48
#define DATE_LENGTH 10

void leaves_begin(LeafWriter *writer)
{
    initStringInfo(&writer->bytes);
    writer->hash = 0;
    writer->is_cut = writer->is_full = false;
    writer->place = (LeafPlace){.path = category_key("", 0)};
}

Document leaves_end(LeafWriter *writer)
{
    const LeafHeader cut = {.kind = LEAF_CUT};

    if (writer->is_cut)
        appendBinaryStringInfoNT(&writer->bytes, (const char *)&cut, sizeof cut);
    return (Document){writer->bytes.data, (size_t)writer->bytes.len};
}

uint64 leaves_key(const LeafWriter *writer)
{
    const uint64 key = hash_pair(writer->hash, writer->is_cut);

    return writer->bytes.len == 0 ? CATEGORY_MISSING : key + (key == CATEGORY_MISSING);
}

static bool refuse(LeafWriter *writer)
{
    writer->is_cut = true;
    return false;
}

static bool needs_quotes(Utf8Text key)
{
    for (size_t i = 0; i < key.length; i++)
        if (key.bytes[i] == '.' || key.bytes[i] == '"')
            return true;
    return key.length == 0;
}

/* As SQL quotes a name. */
static Utf8Text quoted(Utf8Text key)
{
    char *text = palloc(2 * key.length + 2);
    size_t length = 0;

    text[length++] = '"';
    for (size_t i = 0; i < key.length; i++) {
        if (key.bytes[i] == '"')
            text[length++] = '"';
        text[length++] = key.bytes[i];
    }
    text[length++] = '"';
    return (Utf8Text){text, length};
}

bool leaves_enter_key(LeafWriter *writer, Utf8Text key)
{
    LeafPlace *place = &writer->place;
    const size_t start = place->path_length + (place->path_length > 0);

    if (key.length <= MAX_PATH_BYTES && needs_quotes(key))
        key = quoted(key);
    if (place->depth == MAX_DOCUMENT_DEPTH || start + key.length > MAX_PATH_BYTES)
        return refuse(writer);
    writer->path[place->path_length] = '.';
    memcpy(writer->path + start, key.bytes, key.length);
    place->path_length = (int16)(start + key.length);
    place->path = category_key(writer->path, place->path_length);
    place->depth++;
    return true;
}

bool leaves_enter_element(LeafWriter *writer, int32 index)
{
    LeafPlace *place = &writer->place;

    if (place->depth == MAX_DOCUMENT_DEPTH || index >= MAX_CONTAINER_ITEMS || writer->is_full)
        return refuse(writer);
    place->position = hash_pair(place->position, index);
    place->is_in_array = true;
    place->depth++;
    return true;
}

static bool add_leaf(LeafWriter *writer, LeafHeader head)
{
    const LeafPlace *place = &writer->place;

    writer->is_full |= writer->bytes.len + head.length > MAX_DOCUMENT_BYTES;
    if (writer->is_full)
        return refuse(writer);
    head.path = place->path;
    head.is_in_array |= place->is_in_array;
    appendBinaryStringInfoNT(&writer->bytes, (const char *)&head, sizeof head);
    writer->hash += hash_pair(hash_pair(head.path ^ place->position, head.key),
                              2 * head.kind + head.is_in_array);
    if (writer->see_path != NULL && place->path_length > 0)
        writer->see_path(writer->state, place->path, (Utf8Text){writer->path, place->path_length});
    return true;
}

void leaves_add_number(LeafWriter *writer, double number)
{
    add_leaf(writer,
             (LeafHeader){.kind = LEAF_NUMBER, .number = isnan(number) ? NAN : number + 0.0});
}

void leaves_add_empty(LeafWriter *writer, bool is_array)
{
    add_leaf(writer, (LeafHeader){.kind = LEAF_EMPTY, .is_in_array = is_array});
}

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

void leaves_add_text(LeafWriter *writer, Utf8Text text)
{
    static const ModelColumn instant = {.kind = COLUMN_TIMESTAMPTZ, .field_count = MOMENT_FIELDS};
    Moment moment;
    const bool is_moment = text_moment(text, &moment);
    const LeafHeader head = {.kind = is_moment ? LEAF_MOMENT : LEAF_TEXT,
                             .key = category_key(text.bytes, text.length),
                             .length =
                                 (uint16)utf8_prefix_length(text.bytes, text.length, MAX_LEAF_TEXT),
                             .has_time = is_moment && without_blanks(text).length > DATE_LENGTH};

    if (!add_leaf(writer, head))
        return;
    appendBinaryStringInfoNT(&writer->bytes, text.bytes, head.length);
    writer->is_cut |= head.length < text.length;
    if (is_moment) {
        FieldValue fields[MOMENT_FIELDS];

        moment_to_fields(moment, &instant, &writer->zone, fields);
        appendBinaryStringInfoNT(&writer->bytes, (const char *)fields, sizeof fields);
    }
}
