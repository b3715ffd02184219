/* The sections that turn a row into what splits test: columns, dictionaries and features. */
#include "model/check.h"
#include "model/feature.h"
#include "model/section.h"

_Static_assert(COLUMN_KIND_COUNT >= FORMAT_1_COLUMN_KINDS &&
                   FEATURE_KIND_COUNT >= FORMAT_1_OPERATORS,
               "every model of format 1 must still load");

void put_profile(Writer *writer, const ColumnProfile *profile)
{
    put_numbers(writer, &profile->null_rate, 1);
    put_varint(writer, profile->edge_count);
    for (int32_t i = 0; i < profile->edge_count; i++)
        put_fixed(writer, profile->edges[i].key, 8);
    put_numbers(writer, profile->shares, (size_t)profile->edge_count + 1);
}

void put_columns(Writer *writer, const Model *model)
{
    put_varint(writer, model->column_count);
    for (int32_t i = 0; i < model->column_count; i++) {
        put_text(writer, model->columns[i].name);
        put_id(writer, model->columns[i].kind, FORMAT_1_COLUMN_KINDS);
        put_varint(writer, model->columns[i].single_precision);
        put_varint(writer, model->columns[i].blank_padded);
        put_varint(writer, model->columns[i].field_count);
    }
    put_varint(writer, model->profiles != NULL);
    for (int32_t i = 0; model->profiles != NULL && i < model->column_count; i++)
        put_profile(writer, &model->profiles[i]);
}

void take_profile(Reader *reader, ColumnProfile *profile)
{
    profile->null_rate = take_one_number(reader);
    profile->edges = take_list(reader, &profile->edge_count, sizeof *profile->edges, 8);
    for (int32_t i = 0; i < profile->edge_count; i++)
        profile->edges[i].key = take_fixed(reader, 8);
    profile->shares = take_numbers(reader, (size_t)profile->edge_count + 1);
}

void take_columns(Reader *reader, Model *model)
{
    model->columns = take_list(reader, &model->column_count, sizeof *model->columns, 4);
    for (int32_t i = 0; i < model->column_count; i++) {
        ModelColumn *column = &model->columns[i];

        column->name = take_text(reader);
        column->kind =
            take_id(reader, FORMAT_1_COLUMN_KINDS, COLUMN_KIND_COUNT, MODEL_LATER_COLUMN_KIND);
        column->single_precision = take_flag(reader);
        column->blank_padded = take_flag(reader);
        column->first_field = model->field_count;
        column->field_count = take_below(reader, MAX_FIELDS + 1 - model->field_count);
        model->field_count += column->field_count;
    }
    if (take_flag(reader))
        model->profiles = reader_allocate(reader, model->column_count, sizeof *model->profiles, 8);
    for (int32_t i = 0; model->profiles != NULL && i < model->column_count; i++)
        take_profile(reader, &model->profiles[i]);
}

bool field_count_suits(const ModelColumn *column)
{
    switch (column->kind) {
    case COLUMN_DATE:
        return column->field_count == 1 || column->field_count == 4;
    case COLUMN_TIMESTAMP:
    case COLUMN_TIMESTAMPTZ:
        return column->field_count == 1 || column->field_count == 5;
    case COLUMN_ARRAY:
    case COLUMN_PARTS:
        return column->field_count >= 1 && column->field_count <= MAX_FIELDS;
    default:
        return column->field_count == 1;
    }
}

ModelStatus check_columns(const Model *model)
{
    int32_t field_count = 0;

    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];

        if (column->name == NULL || !is_utf8(column->name) || column->first_field != field_count ||
            !field_count_suits(column) || (field_count += column->field_count) > MAX_FIELDS)
            return MODEL_INVALID;
    }
    return valid_if(field_count == model->field_count && documents_hold(model));
}

static void put_dictionary(Writer *writer, const Dictionary *dictionary)
{
    put_varint(writer, dictionary->count);
    for (int32_t i = 0; i < dictionary->count; i++) {
        const char *text = dictionary->texts[i] != NULL ? dictionary->texts[i] : "";
        /* The key is the text's hash, so it is stored only if the text was cut short. */
        const bool needs_key = category_key(text, strlen(text)) != dictionary->keys[i];

        put_varint(writer, strlen(text) << 1 | needs_key);
        put_bytes(writer, text, strlen(text));
        if (needs_key)
            put_fixed(writer, dictionary->keys[i], 8);
    }
}

void put_dictionaries(Writer *writer, const Model *model)
{
    put_varint(writer, model->dictionary_count);
    for (int32_t i = 0; i < model->dictionary_count; i++)
        put_dictionary(writer, &model->dictionaries[i]);
}

static void take_categories(Reader *reader, Dictionary *dictionary)
{
    dictionary->texts = reader_allocate(reader, dictionary->count, sizeof *dictionary->texts, 1);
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

static bool dictionary_holds(const Dictionary *dictionary)
{
    for (int32_t i = 0; i < dictionary->count; i++)
        if (dictionary->keys[i] <= (i > 0 ? dictionary->keys[i - 1] : CATEGORY_MISSING) ||
            (dictionary->texts != NULL && !is_utf8(dictionary->texts[i])))
            return false;
    return true;
}

/* An outline's texts are checked here, since they are not kept. */
static void take_dictionary(Reader *reader, Dictionary *dictionary)
{
    ModelArena *texts = NULL;

    dictionary->keys = take_list(reader, &dictionary->count, sizeof *dictionary->keys, 1);
    if (reader->visit_tree == NULL) {
        take_categories(reader, dictionary);
        return;
    }
    reader->arena = &texts;
    take_categories(reader, dictionary);
    reader->arena = &reader->model->arena;
    if (reader->status == MODEL_OK && !dictionary_holds(dictionary))
        reader_fail(reader, MODEL_INVALID);
    dictionary->texts = NULL;
    arena_free(&texts);
}

void take_dictionaries(Reader *reader, Model *model)
{
    model->dictionaries =
        take_list(reader, &model->dictionary_count, sizeof *model->dictionaries, 1);
    for (int32_t i = 0; i < model->dictionary_count; i++)
        take_dictionary(reader, &model->dictionaries[i]);
}

ModelStatus check_dictionaries(const Model *model)
{
    for (int32_t i = 0; i < model->dictionary_count; i++)
        if (!dictionary_holds(&model->dictionaries[i]))
            return MODEL_INVALID;
    return MODEL_OK;
}

static bool has_dictionary(const ModelFeature *feature)
{
    return feature_is_coded(feature) || feature_is_keyed(feature);
}

static void put_feature(Writer *writer, const Model *model, const ModelFeature *feature)
{
    put_id(writer, feature->kind, FORMAT_1_OPERATORS);
    if (feature_operators[feature->kind].input_count == 0)
        put_varint(writer, feature->input_count);
    for (int32_t i = 0; i < feature->input_count; i++)
        put_varint(writer, feature->inputs[i]);
    if (feature_is_keyed(feature))
        put_varint(writer, feature->key_inputs);
    put_varint(writer, has_dictionary(feature) ? feature->dictionary : feature->zero_is_missing);
    if (feature->kind == FEATURE_SENTINEL)
        put_numbers(writer, &feature->sentinel, 1);
    if (feature_operators[feature->kind].has_statistics)
        put_numbers(writer, feature->statistics,
                    (size_t)model->dictionaries[feature->dictionary].count + 1);
}

void put_features(Writer *writer, const Model *model)
{
    put_varint(writer, model->feature_count);
    for (int32_t i = 0; i < model->feature_count; i++)
        put_feature(writer, model, &model->features[i]);
}

static void take_feature(Reader *reader, const Model *model, ModelFeature *feature)
{
    feature->kind = take_id(reader, FORMAT_1_OPERATORS, FEATURE_KIND_COUNT, MODEL_LATER_OPERATOR);
    feature->input_count = feature_operators[feature->kind].input_count;
    if (feature->input_count == 0)
        feature->input_count = take_below(reader, MAX_FEATURE_INPUTS + 1);
    for (int32_t i = 0; i < feature->input_count; i++)
        feature->inputs[i] = take_below(reader, model->field_count);
    if (feature_is_keyed(feature))
        feature->key_inputs = (uint16_t)take_below(reader, 1 << keyed_input_count(feature));
    if (!has_dictionary(feature)) {
        feature->dictionary = -1;
        feature->zero_is_missing = take_flag(reader);
        if (feature->kind == FEATURE_SENTINEL)
            feature->sentinel = take_one_number(reader);
        return;
    }
    feature->dictionary = take_below(reader, model->dictionary_count);
    if (feature_operators[feature->kind].has_statistics && reader->status == MODEL_OK)
        feature->statistics =
            take_numbers(reader, (size_t)model->dictionaries[feature->dictionary].count + 1);
}

void take_features(Reader *reader, Model *model)
{
    model->features = take_list(reader, &model->feature_count, sizeof *model->features, 3);
    for (int32_t i = 0; i < model->feature_count; i++)
        take_feature(reader, model, &model->features[i]);
}

static bool inputs_hold(const Model *model, const ModelFeature *feature)
{
    const int32_t fixed_count = feature_operators[feature->kind].input_count;

    if (fixed_count > 0 ? feature->input_count != fixed_count
                        : !in_range(feature->input_count - 1, MAX_FEATURE_INPUTS))
        return false;
    for (int32_t i = 0; i < feature->input_count; i++)
        if (!in_range(feature->inputs[i], model->field_count) ||
            (model_part_of_field(model, feature->inputs[i])->kind == COLUMN_CATEGORY) !=
                (feature_is_coded(feature) || feature->key_inputs >> i & 1))
            return false;
    return true;
}

static bool feature_holds(const Model *model, const ModelFeature *feature)
{
    if (!inputs_hold(model, feature))
        return false;
    if (has_dictionary(feature) && !in_range(feature->dictionary, model->dictionary_count))
        return false;
    if (feature_operators[feature->kind].has_statistics)
        for (int32_t code = 0; code <= model->dictionaries[feature->dictionary].count; code++)
            if (isnan(feature->statistics[code]))
                return false;
    return true;
}

ModelStatus check_features(const Model *model)
{
    for (int32_t i = 0; i < model->feature_count; i++)
        if (!feature_holds(model, &model->features[i]))
            return MODEL_INVALID;
    return MODEL_OK;
}
