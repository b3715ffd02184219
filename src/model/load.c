/*
 * Reads a stored model: its header, then its sections, and last model_check for whatever reading
 * did not itself depend on.
 *
 * The tags of a model in format 2 are all looked at before any section is read. A required section
 * from a later release may change what the others mean, and they must not then be called damaged.
 */
#include "model/section.h"

/* A section of format 2, as it is stored. */
typedef struct StoredSection {
    int32_t tag;
    bool is_optional;
    Reader content;
} StoredSection;

static StoredSection take_stored_section(Reader *reader)
{
    const int32_t tag_and_bit = take_below(reader, INT32_MAX);
    const uint64_t length = take_fixed(reader, SECTION_LENGTH_BYTES);
    StoredSection stored = {tag_and_bit >> 1, (tag_and_bit & SECTION_OPTIONAL) != 0, *reader};

    if (reader_has(reader, length))
        reader->next += length;
    stored.content.end = reader->next;
    return stored;
}

/* NULL if this release does not know the tag. */
static const ModelSection *section_with_tag(int32_t tag)
{
    for (int32_t i = 0; i < model_section_count; i++)
        if (model_sections[i].tag == tag)
            return &model_sections[i];
    return NULL;
}

/* Tags ascend, none is unknown and required, and those that every model has are there. */
static ModelStatus check_tags(Reader *whole)
{
    Reader reader = *whole;
    int32_t last_tag = 0;
    int32_t absent = 0;

    for (int32_t i = 0; i < model_section_count; i++)
        absent += model_sections[i].is_present == NULL;
    while (reader.next != reader.end) {
        const StoredSection stored = take_stored_section(&reader);
        const ModelSection *section = section_with_tag(stored.tag);

        if (reader.status != MODEL_OK || stored.tag <= last_tag)
            return MODEL_INVALID;
        if (section == NULL && !stored.is_optional)
            return MODEL_LATER_SECTION;
        absent -= section != NULL && section->is_present == NULL;
        whole->allows_vector_trees |= stored.tag == VECTOR_TREES_TAG;
        last_tag = stored.tag;
    }
    return absent == 0 ? MODEL_OK : MODEL_INVALID;
}

/* The outcome of a reader that should have used all of its bytes. */
static ModelStatus final_status(const Reader *reader)
{
    return reader->next == reader->end ? reader->status : MODEL_INVALID;
}

static ModelStatus take_format_1(Reader *reader)
{
    for (int32_t i = 0; i < model_section_count; i++)
        if (model_sections[i].is_present == NULL)
            model_sections[i].take(reader, reader->model);
    return final_status(reader);
}

static ModelStatus take_format_2(Reader *reader)
{
    ModelStatus status = check_tags(reader);

    while (status == MODEL_OK && reader->next != reader->end) {
        StoredSection stored = take_stored_section(reader);
        const ModelSection *section = section_with_tag(stored.tag);

        if (section != NULL) {
            if (section->take != NULL)
                section->take(&stored.content, reader->model);
            status = final_status(&stored.content);
        }
    }
    return status;
}

static ModelStatus check_header(const uint8_t *bytes, size_t length, int32_t *format)
{
    uint8_t hash[MODEL_HASH_BYTES];

    if (length < MODEL_MAGIC_BYTES || memcmp(bytes, MODEL_MAGIC, MODEL_MAGIC_BYTES) != 0)
        return MODEL_NOT_A_MODEL;
    if (length < MODEL_HEADER_BYTES)
        return MODEL_TRUNCATED;

    *format = (int32_t)little_endian(bytes + MODEL_FORMAT_AT, MODEL_LENGTH_AT - MODEL_FORMAT_AT);
    if (*format > LATEST_MODEL_FORMAT)
        return MODEL_LATER_FORMAT;
    if (*format < 1)
        return MODEL_DAMAGED;

    const uint64_t stated = little_endian(bytes + MODEL_LENGTH_AT, MODEL_HASH_AT - MODEL_LENGTH_AT);
    if (stated != length)
        return stated > length ? MODEL_TRUNCATED : MODEL_DAMAGED;

    model_hash(bytes, length, *format, hash);
    if (memcmp(hash, bytes + MODEL_HASH_AT, sizeof hash) != 0)
        return MODEL_DAMAGED;
    return length <= (size_t)MAX_MODEL_BYTES ? MODEL_OK : MODEL_INVALID;
}

/* Without a visitor, the whole model is kept. */
static ModelStatus load(const uint8_t *bytes, size_t length, TreeVisitor visit, void *state,
                        Model **model)
{
    int32_t format;
    ModelStatus status = check_header(bytes, length, &format);

    *model = NULL;
    if (status != MODEL_OK)
        return status;

    Reader reader = {bytes + MODEL_HEADER_BYTES, bytes + length, .model = model_create(),
                     .visit_tree = visit, .visitor_state = state};
    if (reader.model == NULL)
        return MODEL_NO_MEMORY;
    reader.arena = &reader.model->arena;
    reader.model->stored_format = format;
    status = format == 1 ? take_format_1(&reader) : take_format_2(&reader);
    if (status == MODEL_OK)
        status = model_check(reader.model);
    if (status == MODEL_OK)
        *model = reader.model;
    else
        model_destroy(reader.model);
    return status;
}

ModelStatus model_load(const uint8_t *bytes, size_t length, Model **model)
{
    return load(bytes, length, NULL, NULL, model);
}

ModelStatus model_load_outline(const uint8_t *bytes, size_t length, TreeVisitor visit, void *state,
                               Model **outline)
{
    return load(bytes, length, visit, state, outline);
}
