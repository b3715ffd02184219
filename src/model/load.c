/*
 * Reads a stored model, which anyone may have written.
 *
 * The first failure is remembered, and every read after it gives zero, so that loops end and the
 * code between needs few checks. A count is believed only if that many items could fit in the bytes
 * that are left, which keeps memory in proportion to the input. What reading does not itself depend
 * on is left to model_check.
 */
#include "math/portable.h"
#include "model/feature.h"
#include "model/format.h"

typedef struct Reader {
    const uint8_t *next;
    const uint8_t *end;
    Model *model;
    ModelStatus status;
} Reader;

static void fail(Reader *reader, ModelStatus status)
{
    if (reader->status == MODEL_OK)
        reader->status = status;
    reader->next = reader->end;
}

static bool has_bytes(Reader *reader, uint64_t count)
{
    if (count > (uint64_t)(reader->end - reader->next))
        fail(reader, MODEL_INVALID);
    return reader->status == MODEL_OK;
}

static uint64_t little_endian(const uint8_t *bytes, int width)
{
    uint64_t value = 0;

    for (int i = 0; i < width; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static uint64_t take_fixed(Reader *reader, int width)
{
    if (!has_bytes(reader, width))
        return 0;
    reader->next += width;
    return little_endian(reader->next - width, width);
}

static uint64_t take_varint(Reader *reader)
{
    uint64_t value = 0;

    for (int shift = 0; shift < 63; shift += 7) {
        const uint64_t byte = take_fixed(reader, 1);

        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fail(reader, MODEL_INVALID);
    return 0;
}

static int32_t take_below(Reader *reader, int32_t bound)
{
    const uint64_t value = take_varint(reader);

    if (value >= (uint64_t)bound)
        fail(reader, MODEL_INVALID);
    return reader->status == MODEL_OK ? (int32_t)value : 0;
}

static bool take_flag(Reader *reader)
{
    return take_below(reader, 2) != 0;
}

/* For `count` items that take at least `stored_bytes` each. NULL after a failure. */
static void *allocate(Reader *reader, size_t count, size_t size, size_t stored_bytes)
{
    if (!has_bytes(reader, count * stored_bytes))
        return NULL;

    void *items = model_allocate(reader->model, count, size);
    if (items == NULL)
        fail(reader, MODEL_NO_MEMORY);
    return items;
}

/* Reads a count and makes room for that many items. */
static void *take_list(Reader *reader, int32_t *count, size_t size, size_t stored_bytes)
{
    *count = take_below(reader, MAX_MODEL_BYTES);

    void *items = allocate(reader, *count, size, stored_bytes);
    if (items == NULL)
        *count = 0;
    return items;
}

static double take_number(Reader *reader, unsigned form)
{
    switch (form) {
    case FORM_DOUBLE:
        return bits_double(take_fixed(reader, 8));
    case FORM_FLOAT:
        return bits_float((uint32_t)take_fixed(reader, 4));
    case FORM_WHOLE:
        return (double)take_varint(reader);
    default:
        fail(reader, MODEL_INVALID);
        return 0;
    }
}

static double take_one_number(Reader *reader)
{
    return take_number(reader, take_below(reader, FORM_WHOLE));
}

static double *take_numbers(Reader *reader, size_t count)
{
    const unsigned form = take_below(reader, FORM_WHOLE);
    double *numbers = allocate(reader, count, sizeof *numbers, sizeof(float));

    for (size_t i = 0; numbers != NULL && i < count; i++)
        numbers[i] = take_number(reader, form);
    return numbers;
}

static const char *take_characters(Reader *reader, uint64_t length)
{
    char *text = has_bytes(reader, length) ? allocate(reader, length + 1, 1, 0) : NULL;

    if (text == NULL)
        return NULL;
    memcpy(text, reader->next, length);
    reader->next += length;
    if (strlen(text) != length)
        fail(reader, MODEL_INVALID);
    return text;
}

static const char *take_text(Reader *reader)
{
    const uint64_t length_plus_one = take_varint(reader);

    return length_plus_one > 0 ? take_characters(reader, length_plus_one - 1) : NULL;
}

static void take_task(Reader *reader, Model *model)
{
    model->objective = take_below(reader, OBJECTIVE_COUNT);
    model->objective_parameter = take_one_number(reader);
    model->label = take_text(reader);
    model->weight = take_text(reader);
    model->offset = take_text(reader);
    model->group = take_text(reader);
    model->timezone = take_text(reader);
    model->given_options = take_text(reader);
    model->chosen_options = take_text(reader);

    model->classes = take_list(reader, &model->class_count, sizeof *model->classes, 1);
    for (int32_t i = 0; i < model->class_count; i++)
        model->classes[i] = take_text(reader);
    if (take_flag(reader))
        model->class_values = take_numbers(reader, model->class_count);

    model->rows = (int64_t)take_varint(reader);
    model->output_count = take_below(reader, MAX_CLASSES + 1);
    model->base_scores = take_numbers(reader, model->output_count);
    model->float_sums = take_flag(reader);
}

static void take_profile(Reader *reader, ColumnProfile *profile)
{
    profile->null_rate = take_one_number(reader);
    profile->edges = take_list(reader, &profile->edge_count, sizeof *profile->edges, 8);
    for (int32_t i = 0; i < profile->edge_count; i++)
        profile->edges[i].key = take_fixed(reader, 8);
    profile->shares = take_numbers(reader, (size_t)profile->edge_count + 1);
}

static void take_columns(Reader *reader, Model *model)
{
    model->columns = take_list(reader, &model->column_count, sizeof *model->columns, 4);
    for (int32_t i = 0; i < model->column_count; i++) {
        ModelColumn *column = &model->columns[i];

        column->name = take_text(reader);
        column->kind = take_below(reader, COLUMN_KIND_COUNT);
        column->single_precision = take_flag(reader);
        column->blank_padded = take_flag(reader);
        column->first_field = model->field_count;
        column->field_count = take_below(reader, MAX_FIELDS + 1 - model->field_count);
        model->field_count += column->field_count;
    }
    if (take_flag(reader))
        model->profiles = allocate(reader, model->column_count, sizeof *model->profiles, 8);
    for (int32_t i = 0; model->profiles != NULL && i < model->column_count; i++)
        take_profile(reader, &model->profiles[i]);
}

static void take_dictionary(Reader *reader, Dictionary *dictionary)
{
    dictionary->keys = take_list(reader, &dictionary->count, sizeof *dictionary->keys, 1);
    dictionary->texts = allocate(reader, dictionary->count, sizeof *dictionary->texts, 1);
    for (int32_t i = 0; i < dictionary->count && reader->status == MODEL_OK; i++) {
        const uint64_t length_and_flag = take_varint(reader);
        const char *text = take_characters(reader, length_and_flag >> 1);

        if (text == NULL)
            return;
        dictionary->texts[i] = text;
        dictionary->keys[i] =
            length_and_flag & 1 ? take_fixed(reader, 8) : category_key(text, strlen(text));
    }
}

static void take_feature(Reader *reader, const Model *model, ModelFeature *feature)
{
    feature->kind = take_below(reader, FEATURE_KIND_COUNT);
    feature->input_count = feature_operators[feature->kind].input_count;
    for (int32_t i = 0; i < feature->input_count; i++)
        feature->inputs[i] = take_below(reader, model->field_count);
    if (!feature_is_coded(feature)) {
        feature->dictionary = -1;
        feature->zero_is_missing = take_flag(reader);
        return;
    }
    feature->dictionary = take_below(reader, model->dictionary_count);
    if (feature_operators[feature->kind].has_statistics && reader->status == MODEL_OK)
        feature->statistics =
            take_numbers(reader, (size_t)model->dictionaries[feature->dictionary].count + 1);
}

static uint32_t *take_set(Reader *reader, const Dictionary *dictionary)
{
    uint32_t *set = allocate(reader, set_word_count(dictionary), sizeof *set, 1);

    for (int32_t code = 0; set != NULL && code <= dictionary->count; code += 8)
        set[code / 32] |= (uint32_t)take_fixed(reader, 1) << code % 32;
    return set;
}

static void take_node(Reader *reader, const Model *model, ModelNode *node, int32_t *usual_left)
{
    const unsigned flags = (unsigned)take_fixed(reader, 1);

    node->cover = take_number(reader, flags >> NODE_COVER_SHIFT & FORM_MASK);
    if ((flags & NODE_IS_SPLIT) == 0) {
        node->feature = NODE_LEAF;
        node->value = take_number(reader, flags >> NODE_NUMBER_SHIFT);
        return;
    }
    node->missing_left = (flags & NODE_MISSING_LEFT) != 0;
    node->feature = take_below(reader, model->feature_count);
    node->left = flags & NODE_HAS_LEFT ? take_below(reader, MAX_MODEL_BYTES) : *usual_left;
    *usual_left += 2;
    node->gain = take_number(reader, flags & NODE_FLOAT_GAIN ? FORM_FLOAT : FORM_DOUBLE);
    if (reader->status != MODEL_OK)
        return;

    const ModelFeature *feature = &model->features[node->feature];
    if (feature_tests_set(feature))
        node->set = take_set(reader, &model->dictionaries[feature->dictionary]);
    else
        node->threshold = take_number(reader, flags >> NODE_NUMBER_SHIFT);
}

static void take_tree(Reader *reader, const Model *model, ModelTree *tree)
{
    int32_t usual_left = 1;

    tree->output = take_below(reader, model->output_count);
    tree->nodes = take_list(reader, &tree->node_count, sizeof *tree->nodes, 3);
    for (int32_t i = 0; i < tree->node_count && reader->status == MODEL_OK; i++)
        take_node(reader, model, &tree->nodes[i], &usual_left);
}

static void take_history(Reader *reader, Model *model)
{
    model->round_count = take_below(reader, MAX_MODEL_BYTES);
    model->training_history = take_numbers(reader, model->round_count);
    model->validation_history = take_numbers(reader, model->round_count);
    model->validation.method = take_text(reader);
    if (model->validation.method != NULL) {
        model->validation.metric = take_below(reader, METRIC_COUNT);
        model->validation.ndcg_at = take_below(reader, INT32_MAX);
        model->validation.rows = (int64_t)take_varint(reader);
        model->validation.score = take_one_number(reader);
    }
}

static void take_body(Reader *reader, Model *model)
{
    take_task(reader, model);
    take_columns(reader, model);
    model->dictionaries =
        take_list(reader, &model->dictionary_count, sizeof *model->dictionaries, 1);
    for (int32_t i = 0; i < model->dictionary_count; i++)
        take_dictionary(reader, &model->dictionaries[i]);
    model->features = take_list(reader, &model->feature_count, sizeof *model->features, 3);
    for (int32_t i = 0; i < model->feature_count; i++)
        take_feature(reader, model, &model->features[i]);
    model->trees = take_list(reader, &model->tree_count, sizeof *model->trees, 5);
    for (int32_t i = 0; i < model->tree_count; i++)
        take_tree(reader, model, &model->trees[i]);
    take_history(reader, model);
    if (reader->next != reader->end)
        fail(reader, MODEL_INVALID);
}

static ModelStatus check_header(const uint8_t *bytes, size_t length)
{
    uint8_t hash[MODEL_HASH_BYTES];

    if (length < MODEL_MAGIC_BYTES || memcmp(bytes, MODEL_MAGIC, MODEL_MAGIC_BYTES) != 0)
        return MODEL_NOT_A_MODEL;
    if (length < MODEL_HEADER_BYTES)
        return MODEL_TRUNCATED;

    const uint64_t format =
        little_endian(bytes + MODEL_FORMAT_AT, MODEL_LENGTH_AT - MODEL_FORMAT_AT);
    if (format != MODEL_FORMAT)
        return format > MODEL_FORMAT ? MODEL_LATER_FORMAT : MODEL_DAMAGED;

    const uint64_t stated = little_endian(bytes + MODEL_LENGTH_AT, MODEL_HASH_AT - MODEL_LENGTH_AT);
    if (stated != length)
        return stated > length ? MODEL_TRUNCATED : MODEL_DAMAGED;

    model_hash(bytes, length, hash);
    if (memcmp(hash, bytes + MODEL_HASH_AT, sizeof hash) != 0)
        return MODEL_DAMAGED;
    return length <= (size_t)MAX_MODEL_BYTES ? MODEL_OK : MODEL_INVALID;
}

ModelStatus model_load(const uint8_t *bytes, size_t length, Model **model)
{
    ModelStatus status = check_header(bytes, length);

    *model = NULL;
    if (status != MODEL_OK)
        return status;

    Reader reader = {bytes + MODEL_HEADER_BYTES, bytes + length, model_create(), MODEL_OK};
    if (reader.model == NULL)
        return MODEL_NO_MEMORY;
    take_body(&reader, reader.model);
    status = reader.status == MODEL_OK ? model_check(reader.model) : reader.status;
    if (status == MODEL_OK)
        *model = reader.model;
    else
        model_destroy(reader.model);
    return status;
}
