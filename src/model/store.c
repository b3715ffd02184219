/* Writes a model's header and sections, in the earliest format that can hold them. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "model/section.h"

static void put_tagged_section(Writer *writer, const Model *model, const ModelSection *section)
{
    put_varint(writer, section->tag << 1 | (section->is_optional ? SECTION_OPTIONAL : 0));

    /* The length is filled in once it is known. */
    Writer length_writer = *writer;
    put_fixed(writer, 0, SECTION_LENGTH_BYTES);

    const size_t start = writer->length;
    if (section->put != NULL)
        section->put(writer, model);
    put_fixed(&length_writer, writer->length - start, SECTION_LENGTH_BYTES);
}

static void put_tagged_sections(Writer *writer, const Model *model)
{
    for (int32_t i = 0; i < model_section_count; i++)
        if (model_has_section(model, &model_sections[i]))
            put_tagged_section(writer, model, &model_sections[i]);
}

/* Returns false, having written less than format 2 will, if format 1 cannot hold the model. */
static bool put_format_1(Writer *writer, const Model *model)
{
    for (int32_t i = 0; i < model_section_count; i++)
        if (model_sections[i].is_present != NULL && model_sections[i].is_present(model))
            return false;
    for (int32_t i = 0; i < model_section_count; i++)
        if (model_sections[i].is_present == NULL)
            model_sections[i].put(writer, model);
    return !writer->needs_format_2;
}

size_t model_write(const Model *model, int32_t least_format, uint8_t *bytes)
{
    Writer writer = {.bytes = bytes, .length = MODEL_HEADER_BYTES};
    int32_t format = 1;

    if (least_format > 1 || !put_format_1(&writer, model)) {
        format = 2;
        writer.length = MODEL_HEADER_BYTES;
        put_tagged_sections(&writer, model);
    }
    if (bytes != NULL)
        model_seal(bytes, writer.length, format);
    return writer.length;
}

void model_hash(const uint8_t *bytes, size_t length, int32_t format, uint8_t hash[MODEL_HASH_BYTES])
{
    /* With this seed, damage that turns one format's number into the other's is seen as damage. */
    const XXH128_hash_t halves =
        XXH3_128bits_withSeed(bytes + MODEL_HEADER_BYTES, length - MODEL_HEADER_BYTES, format - 1);
    Writer writer = {0};

    writer.bytes = hash;
    put_fixed(&writer, halves.low64, 8);
    put_fixed(&writer, halves.high64, 8);
}

void model_seal(uint8_t *bytes, size_t length, int32_t format)
{
    Writer writer = {.bytes = bytes};

    put_bytes(&writer, MODEL_MAGIC, MODEL_MAGIC_BYTES);
    put_fixed(&writer, format, MODEL_LENGTH_AT - MODEL_FORMAT_AT);
    put_fixed(&writer, length, MODEL_HASH_AT - MODEL_LENGTH_AT);
    model_hash(bytes, length, format, bytes + MODEL_HASH_AT);
}

size_t model_stored_size(const Model *model)
{
    return model_write(model, 1, NULL);
}

void model_store(const Model *model, uint8_t *bytes)
{
    model_write(model, 1, bytes);
}
