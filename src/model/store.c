/* Writes a model. The same code measures it, by writing to nowhere. */
#include <float.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "math/portable.h"
#include "model/feature.h"
#include "model/format.h"

typedef struct Writer {
    uint8_t *bytes; /* NULL to count only */
    size_t length;
} Writer;

static void put_bytes(Writer *writer, const void *bytes, size_t length)
{
    if (writer->bytes != NULL && length > 0)
        memcpy(writer->bytes + writer->length, bytes, length);
    writer->length += length;
}

static void put_fixed(Writer *writer, uint64_t value, int width)
{
    for (int i = 0; writer->bytes != NULL && i < width; i++)
        writer->bytes[writer->length + i] = (uint8_t)(value >> 8 * i);
    writer->length += width;
}

static void put_varint(Writer *writer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_fixed(writer, value | 0x80, 1);
    put_fixed(writer, value, 1);
}

static NumberForm form_of(double number)
{
    /* Beyond 2^28 a varint is longer than a float. */
    if (!signbit(number) && number < 0x1p28 && number == (uint32_t)number)
        return FORM_WHOLE;
    return isnan(number) || number == (float)number ? FORM_FLOAT : FORM_DOUBLE;
}

static void put_number(Writer *writer, double number, NumberForm form)
{
    if (form == FORM_WHOLE)
        put_varint(writer, (uint64_t)number);
    else if (form == FORM_FLOAT)
        /* Processors disagree on the bits of the NaN that they make. */
        put_fixed(writer, isnan(number) ? 0x7fc00000 : float_bits((float)number), 4);
    else
        put_fixed(writer, isnan(number) ? UINT64_C(0x7ff8) << 48 : double_bits(number), 8);
}

/* NULL stands for NaNs. */
static void put_numbers(Writer *writer, const double *numbers, size_t count)
{
    NumberForm form = FORM_FLOAT;

    for (size_t i = 0; numbers != NULL && i < count; i++)
        if (!isnan(numbers[i]) && numbers[i] != (float)numbers[i])
            form = FORM_DOUBLE;
    put_varint(writer, form);
    for (size_t i = 0; i < count; i++)
        put_number(writer, numbers != NULL ? numbers[i] : NAN, form);
}

static void put_text(Writer *writer, const char *text)
{
    put_varint(writer, text != NULL ? strlen(text) + 1 : 0);
    if (text != NULL)
        put_bytes(writer, text, strlen(text));
}

static void put_task(Writer *writer, const Model *model)
{
    put_varint(writer, model->objective);
    put_numbers(writer, &model->objective_parameter, 1);
    put_text(writer, model->label);
    put_text(writer, model->weight);
    put_text(writer, model->offset);
    put_text(writer, model->group);
    put_text(writer, model->timezone);
    put_text(writer, model->given_options);
    put_text(writer, model->chosen_options);

    put_varint(writer, model->class_count);
    for (int32_t i = 0; i < model->class_count; i++)
        put_text(writer, model->classes[i]);
    put_varint(writer, model->class_values != NULL);
    if (model->class_values != NULL)
        put_numbers(writer, model->class_values, model->class_count);

    put_varint(writer, model->rows);
    put_varint(writer, model->output_count);
    put_numbers(writer, model->base_scores, model->output_count);
    put_varint(writer, model->float_sums);
}

static void put_profile(Writer *writer, const ColumnProfile *profile)
{
    put_numbers(writer, &profile->null_rate, 1);
    put_varint(writer, profile->edge_count);
    for (int32_t i = 0; i < profile->edge_count; i++)
        put_fixed(writer, profile->edges[i].key, 8);
    put_numbers(writer, profile->shares, (size_t)profile->edge_count + 1);
}

static void put_columns(Writer *writer, const Model *model)
{
    put_varint(writer, model->column_count);
    for (int32_t i = 0; i < model->column_count; i++) {
        put_text(writer, model->columns[i].name);
        put_varint(writer, model->columns[i].kind);
        put_varint(writer, model->columns[i].single_precision);
        put_varint(writer, model->columns[i].blank_padded);
        put_varint(writer, model->columns[i].field_count);
    }
    put_varint(writer, model->profiles != NULL);
    for (int32_t i = 0; model->profiles != NULL && i < model->column_count; i++)
        put_profile(writer, &model->profiles[i]);
}

static void put_dictionary(Writer *writer, const Dictionary *dictionary)
{
    put_varint(writer, dictionary->count);
    for (int32_t i = 0; i < dictionary->count; i++) {
        const char *text = dictionary->texts[i] != NULL ? dictionary->texts[i] : "";
        /* Only a text that was cut short does not give its key. */
        const bool needs_key = category_key(text, strlen(text)) != dictionary->keys[i];

        put_varint(writer, strlen(text) << 1 | needs_key);
        put_bytes(writer, text, strlen(text));
        if (needs_key)
            put_fixed(writer, dictionary->keys[i], 8);
    }
}

static void put_feature(Writer *writer, const Model *model, const ModelFeature *feature)
{
    put_varint(writer, feature->kind);
    for (int32_t i = 0; i < feature->input_count; i++)
        put_varint(writer, feature->inputs[i]);
    put_varint(writer, feature_is_coded(feature) ? feature->dictionary : feature->zero_is_missing);
    if (feature_operators[feature->kind].has_statistics)
        put_numbers(writer, feature->statistics,
                    (size_t)model->dictionaries[feature->dictionary].count + 1);
}

static void put_leaf(Writer *writer, const ModelNode *node)
{
    put_fixed(writer,
              form_of(node->cover) << NODE_COVER_SHIFT | form_of(node->value) << NODE_NUMBER_SHIFT,
              1);
    put_number(writer, node->cover, form_of(node->cover));
    put_number(writer, node->value, form_of(node->value));
}

/* Bits beyond the last code are left out, so that they cannot change the bytes. */
static void put_set(Writer *writer, const uint32_t *set, int32_t last_code)
{
    for (int32_t code = 0; code <= last_code; code += 8) {
        const uint32_t wanted = (2U << LESSER(last_code - code, 7)) - 1;

        put_fixed(writer, set[code / 32] >> code % 32 & wanted, 1);
    }
}

static void put_split(Writer *writer, const Model *model, const ModelNode *node, int32_t usual_left)
{
    const ModelFeature *feature = &model->features[node->feature];
    const bool tests_set = feature_tests_set(feature);
    const NumberForm threshold_form = tests_set ? 0 : form_of(node->threshold);
    const bool float_gain = fabs(node->gain) <= FLT_MAX && fabs(node->gain) >= 2 * FLT_MIN;

    put_fixed(writer,
              NODE_IS_SPLIT | (node->missing_left ? NODE_MISSING_LEFT : 0) |
                  (node->left != usual_left ? NODE_HAS_LEFT : 0) |
                  (float_gain ? NODE_FLOAT_GAIN : 0) | form_of(node->cover) << NODE_COVER_SHIFT |
                  threshold_form << NODE_NUMBER_SHIFT,
              1);
    put_number(writer, node->cover, form_of(node->cover));
    put_varint(writer, node->feature);
    if (node->left != usual_left)
        put_varint(writer, node->left);
    put_number(writer, node->gain, float_gain ? FORM_FLOAT : FORM_DOUBLE);
    if (tests_set)
        put_set(writer, node->set, model->dictionaries[feature->dictionary].count);
    else
        put_number(writer, node->threshold, threshold_form);
}

static void put_tree(Writer *writer, const Model *model, const ModelTree *tree)
{
    int32_t usual_left = 1;

    put_varint(writer, tree->output);
    put_varint(writer, tree->node_count);
    for (int32_t i = 0; i < tree->node_count; i++) {
        if (tree->nodes[i].feature == NODE_LEAF) {
            put_leaf(writer, &tree->nodes[i]);
        } else {
            put_split(writer, model, &tree->nodes[i], usual_left);
            usual_left += 2;
        }
    }
}

static void put_history(Writer *writer, const Model *model)
{
    put_varint(writer, model->round_count);
    put_numbers(writer, model->training_history, model->round_count);
    put_numbers(writer, model->validation_history, model->round_count);
    put_text(writer, model->validation.method);
    if (model->validation.method != NULL) {
        put_varint(writer, model->validation.metric);
        put_varint(writer, GREATER(model->validation.ndcg_at, 0));
        put_varint(writer, model->validation.rows);
        put_numbers(writer, &model->validation.score, 1);
    }
}

static void put_body(Writer *writer, const Model *model)
{
    put_task(writer, model);
    put_columns(writer, model);
    put_varint(writer, model->dictionary_count);
    for (int32_t i = 0; i < model->dictionary_count; i++)
        put_dictionary(writer, &model->dictionaries[i]);
    put_varint(writer, model->feature_count);
    for (int32_t i = 0; i < model->feature_count; i++)
        put_feature(writer, model, &model->features[i]);
    put_varint(writer, model->tree_count);
    for (int32_t i = 0; i < model->tree_count; i++)
        put_tree(writer, model, &model->trees[i]);
    put_history(writer, model);
}

void model_hash(const uint8_t *bytes, size_t length, uint8_t hash[MODEL_HASH_BYTES])
{
    const XXH128_hash_t halves =
        XXH3_128bits(bytes + MODEL_HEADER_BYTES, length - MODEL_HEADER_BYTES);
    Writer writer = {0};

    writer.bytes = hash;
    put_fixed(&writer, halves.low64, 8);
    put_fixed(&writer, halves.high64, 8);
}

void model_seal(uint8_t *bytes, size_t length)
{
    Writer writer = {bytes, 0};

    put_bytes(&writer, MODEL_MAGIC, MODEL_MAGIC_BYTES);
    put_fixed(&writer, MODEL_FORMAT, MODEL_LENGTH_AT - MODEL_FORMAT_AT);
    put_fixed(&writer, length, MODEL_HASH_AT - MODEL_LENGTH_AT);
    model_hash(bytes, length, bytes + MODEL_HASH_AT);
}

size_t model_stored_size(const Model *model)
{
    Writer writer = {NULL, MODEL_HEADER_BYTES};

    put_body(&writer, model);
    return writer.length;
}

void model_store(const Model *model, uint8_t *bytes)
{
    Writer writer = {bytes, MODEL_HEADER_BYTES};

    put_body(&writer, model);
    model_seal(bytes, writer.length);
}
