#include "model/leaf_writer.h"

#include <math.h>

#include "math/hash.h"

#define FIRST_CAPACITY 1024
#define LEAF_START_BYTES (1 + sizeof(uint64_t))

/* A text of up to this many bytes is hashed again sooner than its key is stored and fetched. */
#define LONGEST_SHORT_TEXT 64

void leaves_begin(LeafWriter *writer)
{
    writer->bytes = writer->resize(NULL, FIRST_CAPACITY);
    writer->capacity = FIRST_CAPACITY;
    writer->length = writer->hash = 0;
    writer->is_cut = writer->is_full = false;
    writer->place = (LeafPlace){.path = category_key("", 0)};
}

static inline char *extend(LeafWriter *writer, size_t size)
{
    writer->length += size;
    if (writer->length > writer->capacity) {
        writer->capacity = 2 * writer->length;
        writer->bytes = writer->resize(writer->bytes, writer->capacity);
    }
    return writer->bytes + writer->length - size;
}

Document leaves_end(LeafWriter *writer)
{
    if (writer->is_cut)
        *(char *)memset(extend(writer, LEAF_START_BYTES), 0, LEAF_START_BYTES) = LEAF_CUT;
    return (Document){writer->bytes, writer->length};
}

uint64_t leaves_key(const LeafWriter *writer)
{
    const uint64_t key = hash_pair(writer->hash, writer->is_cut);

    return writer->length == 0 ? CATEGORY_MISSING : key + (key == CATEGORY_MISSING);
}

static bool refuse(LeafWriter *writer)
{
    writer->is_cut = true;
    return false;
}

/* Quotes a key as SQL does a name, if a path would be ambiguous without. Returns its length. */
static size_t spell_key(const char *key, size_t length, char spelled[2 * MAX_PATH_BYTES + 2])
{
    const bool is_quoted = length == 0 || memchr(key, '.', length) || memchr(key, '"', length);
    size_t end = 0;

    if (is_quoted)
        spelled[end++] = '"';
    for (size_t i = 0; i < length; i++) {
        if (key[i] == '"')
            spelled[end++] = '"';
        spelled[end++] = key[i];
    }
    if (is_quoted)
        spelled[end++] = '"';
    return end;
}

static void extend_path(LeafWriter *writer, const char *key, size_t length)
{
    LeafPlace *place = &writer->place;

    if (place->path_length > 0)
        writer->path[place->path_length++] = '.';
    memcpy(writer->path + place->path_length, key, length);
    place->path_length = (int16_t)(place->path_length + length);
    place->depth++;
}

static bool enter_new_key(LeafWriter *writer, const char *key, size_t length, uint64_t step)
{
    LeafPlace *place = &writer->place;
    char spelled[2 * MAX_PATH_BYTES + 2];
    const size_t spelled_length = spell_key(key, length, spelled);

    if (place->path_length + (place->path_length > 0) + spelled_length > MAX_PATH_BYTES)
        return refuse(writer);
    extend_path(writer, spelled, spelled_length);
    place->path = category_key(writer->path, place->path_length);
    if (spelled_length == length)
        writer->known[step % KNOWN_PATHS] = (KnownPath){step, place->path};
    if (writer->see_path != NULL)
        writer->see_path(writer->state, place->path, writer->path, place->path_length);
    return true;
}

bool leaves_enter_key(LeafWriter *writer, const char *key, size_t length)
{
    if (writer->place.depth == MAX_DOCUMENT_DEPTH || length > MAX_PATH_BYTES)
        return refuse(writer);

    const uint64_t step = hash_pair(writer->place.path, category_key(key, length));
    const KnownPath *known = &writer->known[step % KNOWN_PATHS];
    if (known->step != step || known->path == CATEGORY_MISSING)
        return enter_new_key(writer, key, length, step);
    extend_path(writer, key, length);
    writer->place.path = known->path;
    return true;
}

bool leaves_enter_element(LeafWriter *writer, int32_t index)
{
    LeafPlace *place = &writer->place;

    if (place->depth == MAX_DOCUMENT_DEPTH || index >= MAX_CONTAINER_ITEMS || writer->is_full)
        return refuse(writer);
    place->position = hash_pair(place->position, index);
    place->is_in_array = true;
    place->depth++;
    return true;
}

static inline char *put(char *room, const void *bytes, size_t size)
{
    return (char *)memcpy(room, bytes, size) + size;
}

/* Returns where the value's `size` bytes go, or NULL if the document is full. */
static inline char *add_leaf(LeafWriter *writer, int tag, uint64_t key, size_t size)
{
    const LeafPlace *place = &writer->place;

    writer->is_full |= writer->length + size > (size_t)MAX_DOCUMENT_BYTES;
    if (writer->is_full) {
        refuse(writer);
        return NULL;
    }
    tag |= place->is_in_array ? LEAF_IN_ARRAY : 0;
    writer->hash += hash_pair(hash_pair(place->path ^ place->position, key), tag);

    char *room = extend(writer, LEAF_START_BYTES + size);
    *room = (char)tag;
    return put(room + 1, &place->path, sizeof place->path);
}

void leaves_add_number(LeafWriter *writer, double number)
{
    const double exact = isnan(number) ? NAN : number + 0.0;
    const float single = (float)exact;
    const bool is_short = single == exact;
    char *room = add_leaf(writer, LEAF_NUMBER | (is_short ? LEAF_IS_SHORT : 0), double_bits(exact),
                          is_short ? sizeof single : sizeof exact);

    if (room != NULL && is_short)
        put(room, &single, sizeof single);
    else if (room != NULL)
        put(room, &exact, sizeof exact);
}

void leaves_add_empty(LeafWriter *writer, bool is_array)
{
    add_leaf(writer, LEAF_EMPTY | (is_array ? LEAF_IN_ARRAY : 0), 0, 0);
}

/* Returns where the `more` bytes that follow the text go, or NULL. */
static inline char *add_text_leaf(LeafWriter *writer, int tag, const char *text, size_t length,
                                  size_t more)
{
    const uint64_t key = category_key(text, length);
    const uint16_t kept = (uint16_t)utf8_prefix_length(text, length, (size_t)MAX_LEAF_TEXT);
    const bool is_short = length <= LONGEST_SHORT_TEXT;
    char *room = add_leaf(writer, tag | (is_short ? LEAF_IS_SHORT : 0), key,
                          (is_short ? 1 : sizeof kept + sizeof key) + kept + more);

    writer->is_cut |= kept < length;
    if (room == NULL)
        return NULL;
    if (is_short)
        *room++ = (char)kept;
    else
        room = put(put(room, &kept, sizeof kept), &key, sizeof key);
    return put(room, text, kept);
}

void leaves_add_text(LeafWriter *writer, const char *text, size_t length)
{
    add_text_leaf(writer, LEAF_TEXT, text, length, 0);
}

void leaves_add_moment(LeafWriter *writer, const char *text, size_t length, bool has_time,
                       const FieldValue fields[MOMENT_FIELDS])
{
    const size_t size = MOMENT_FIELDS * sizeof *fields;
    char *room =
        add_text_leaf(writer, LEAF_MOMENT | (has_time ? LEAF_HAS_TIME : 0), text, length, size);

    if (room != NULL)
        put(room, fields, size);
}
