/*
 * Reads the encodings of a stored model, which anyone may have written.
 *
 * The first failure is remembered, and every read after it gives zero, so that loops end and the
 * code between needs few checks. A count is believed only if that many items could fit in the bytes
 * that are left, which keeps memory in proportion to the input.
 */
#ifndef BONSAI_MODEL_READER_H
#define BONSAI_MODEL_READER_H

#include "math/portable.h"
#include "model/format.h"

typedef struct Reader {
    const uint8_t *next;
    const uint8_t *end;
    Model *model;
    ModelArena **arena; /* for what is read; the model's, unless it will not be kept */
    ModelStatus status;
    bool allows_vector_trees; /* a section announces them */
    TreeVisitor visit_tree;   /* NULL unless only the outline is kept */
    void *visitor_state;
} Reader;

static inline void reader_fail(Reader *reader, ModelStatus status)
{
    if (reader->status == MODEL_OK)
        reader->status = status;
    reader->next = reader->end;
}

static inline bool reader_has(Reader *reader, uint64_t count)
{
    if (count > (uint64_t)(reader->end - reader->next))
        reader_fail(reader, MODEL_INVALID);
    return reader->status == MODEL_OK;
}

static inline uint64_t little_endian(const uint8_t *bytes, int width)
{
    uint64_t value = 0;

#pragma GCC unroll 8
    for (int i = 0; i < width; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

PORTABLE uint64_t take_fixed(Reader *reader, int width)
{
    if (!reader_has(reader, width))
        return 0;
    reader->next += width;
    return little_endian(reader->next - width, width);
}

PORTABLE uint64_t take_varint(Reader *reader)
{
    uint64_t value = 0;

    for (int shift = 0; shift < 63; shift += 7) {
        const uint64_t byte = take_fixed(reader, 1);

        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader_fail(reader, MODEL_INVALID);
    return 0;
}

PORTABLE int32_t take_below(Reader *reader, int32_t bound)
{
    const uint64_t value = take_varint(reader);

    if (value >= (uint64_t)bound)
        reader_fail(reader, MODEL_INVALID);
    return reader->status == MODEL_OK ? (int32_t)value : 0;
}

static inline bool take_flag(Reader *reader)
{
    return take_below(reader, 2) != 0;
}

/*
 * An objective, a metric or the like, of which this release knows `count`. In format 2 any other
 * comes from a later release, and fails with `if_unknown`. No release writes one in format 1.
 */
static inline int32_t take_id(Reader *reader, int32_t format_1_count, int32_t count,
                              ModelStatus if_unknown)
{
    const int32_t id =
        take_below(reader, reader->model->stored_format == 1 ? format_1_count : INT32_MAX);

    if (id < count)
        return id;
    reader_fail(reader, if_unknown);
    return 0;
}

/* For `count` items that take at least `stored_bytes` each. NULL after a failure. */
static inline void *reader_allocate(Reader *reader, size_t count, size_t size, size_t stored_bytes)
{
    if (!reader_has(reader, count * stored_bytes))
        return NULL;

    void *items = arena_allocate(reader->arena, count, size);
    if (items == NULL)
        reader_fail(reader, MODEL_NO_MEMORY);
    return items;
}

/* Reads a count and makes room for that many items. */
static inline void *take_list(Reader *reader, int32_t *count, size_t size, size_t stored_bytes)
{
    *count = take_below(reader, MAX_MODEL_BYTES);

    void *items = reader_allocate(reader, *count, size, stored_bytes);
    if (items == NULL)
        *count = 0;
    return items;
}

PORTABLE double take_number(Reader *reader, unsigned form)
{
    switch (form) {
    case FORM_DOUBLE:
        return bits_double(take_fixed(reader, 8));
    case FORM_FLOAT:
        return bits_float((uint32_t)take_fixed(reader, 4));
    case FORM_WHOLE:
        return (double)take_varint(reader);
    default:
        reader_fail(reader, MODEL_INVALID);
        return 0;
    }
}

static inline double take_one_number(Reader *reader)
{
    return take_number(reader, take_below(reader, FORM_WHOLE));
}

static inline double *take_numbers(Reader *reader, size_t count)
{
    const unsigned form = take_below(reader, FORM_WHOLE);
    double *numbers = reader_allocate(reader, count, sizeof *numbers, sizeof(float));

    for (size_t i = 0; numbers != NULL && i < count; i++)
        numbers[i] = take_number(reader, form);
    return numbers;
}

static inline const char *take_characters(Reader *reader, uint64_t length)
{
    char *text = reader_has(reader, length) ? reader_allocate(reader, length + 1, 1, 0) : NULL;

    if (text == NULL)
        return NULL;
    memcpy(text, reader->next, length);
    reader->next += length;
    if (strlen(text) != length)
        reader_fail(reader, MODEL_INVALID);
    return text;
}

static inline const char *take_text(Reader *reader)
{
    const uint64_t length_plus_one = take_varint(reader);

    return length_plus_one > 0 ? take_characters(reader, length_plus_one - 1) : NULL;
}

#endif
