/*
 * A libFuzzer target for model_load. Anyone can compute the header's hash, so each input is loaded
 * as it is, and again under a header that suits it, for each format.
 */
#include "exercise.h"
#include "model/format.h"

#define MUTATIONS_BETWEEN_MODELS 256

/* An optional section with tag 1000 and two bytes. */
static const uint8_t unknown_section[] = {0xd1, 0x0f, 2, 0, 0, 0, 7, 7};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Now and then starts afresh from a sound model in either format, so that no seeds need be kept. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (size >= MODEL_HEADER_BYTES && seed % MUTATIONS_BETWEEN_MODELS != 0)
        return LLVMFuzzerMutate(data, size, room);

    random_state = seed;
    const Shape shape = {1 + random_below(3), random_below(10), 1 + random_below(12),
                         1 + random_below(3)};
    Model *model = random_model(random_bits(), shape);
    const int32_t format = 1 + random_below(LATEST_MODEL_FORMAT);
    if (format > 1)
        with_vector_trees(model, 3);
    if (format > 1 && random_below(2) == 0)
        with_parts(model);
    if (format > 1 && random_below(2) == 0)
        with_outcomes(model);
    if (model_write(model, format, NULL) + sizeof unknown_section <= room) {
        size = model_write(model, format, data);
        if (format > 1 && random_below(2) == 0) {
            memcpy(data + size, unknown_section, sizeof unknown_section);
            size += sizeof unknown_section;
            model_seal(data, size, format);
        }
    }
    model_destroy(model);
    return size;
}

static void load(const uint8_t *bytes, size_t length)
{
    Model *model;
    Model *outline;
    Scorer *scorer;
    const bool loads = model_load(bytes, length, &model) == MODEL_OK;

    require(loads == (scorer_load(bytes, length, &outline, &scorer) == MODEL_OK),
            "both loaders accept the same bytes");
    if (loads)
        exercise(model);
    scorer_destroy(scorer);
    model_destroy(outline);
    model_destroy(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    load(data, size);
    for (int32_t format = 1; size >= MODEL_HEADER_BYTES && format <= LATEST_MODEL_FORMAT;
         format++) {
        uint8_t *sealed = malloc(size);

        memcpy(sealed, data, size);
        model_seal(sealed, size, format);
        if (memcmp(sealed, data, size) != 0)
            load(sealed, size);
        free(sealed);
    }
    return 0;
}
