/* The section that says how documents are read: their kinds, and the parts of their columns. */
#include "model/check.h"
#include "model/parts.h"
#include "model/section.h"

bool has_documents(const Model *model)
{
    for (int32_t i = 0; i < model->column_count; i++)
        if (model->columns[i].document != DOCUMENT_NONE)
            return true;
    return false;
}

static void put_floats(Writer *writer, const float *floats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_number(writer, floats[i], FORM_FLOAT);
}

static void put_vocabulary(Writer *writer, const Model *model, const Vocabulary *vocabulary)
{
    const size_t terms = (size_t)model->dictionaries[vocabulary->dictionary].count;

    put_varint(writer, vocabulary->dictionary);
    put_varint(writer, vocabulary->score_count);
    put_floats(writer, vocabulary->rarities, vocabulary->score_count > 0 ? terms : 0);
    put_floats(writer, vocabulary->weights, terms * vocabulary->score_count);
    put_varint(writer, vocabulary->tested_count);
    for (int32_t i = 0; i < vocabulary->tested_count; i++)
        put_varint(writer, vocabulary->tested[i]);
}

static void put_part(Writer *writer, const Model *model, const ModelColumn *part)
{
    put_text(writer, part->name);
    put_text(writer, part->path);
    put_varint(writer, part->kind);
    put_varint(writer, part->field_count);
    put_profile(writer, part->profile);
    if (has_vocabulary(part->kind))
        put_vocabulary(writer, model, part->vocabulary);
}

void put_documents(Writer *writer, const Model *model)
{
    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];

        put_varint(writer, column->document);
        put_varint(writer, column->part_count);
        for (int32_t j = 0; j < column->part_count; j++)
            put_part(writer, model, &column->parts[j]);
    }
}

static float *take_floats(Reader *reader, size_t count)
{
    float *floats = reader_allocate(reader, count, sizeof *floats, sizeof *floats);

    for (size_t i = 0; floats != NULL && i < count; i++)
        floats[i] = (float)take_number(reader, FORM_FLOAT);
    return floats;
}

static Vocabulary *take_vocabulary(Reader *reader, const Model *model)
{
    const int32_t dictionary = take_below(reader, model->dictionary_count);
    Vocabulary *vocabulary = reader_allocate(reader, 1, sizeof *vocabulary, 2);
    if (vocabulary == NULL)
        return NULL;

    const int32_t terms = model->dictionaries[dictionary].count;
    vocabulary->dictionary = dictionary;
    vocabulary->score_count = take_below(reader, MAX_FIELDS);
    vocabulary->rarities = take_floats(reader, vocabulary->score_count > 0 ? terms : 0);
    vocabulary->weights = take_floats(reader, (size_t)terms * vocabulary->score_count);
    vocabulary->tested = take_list(reader, &vocabulary->tested_count, sizeof(int32_t), 1);
    for (int32_t i = 0; i < vocabulary->tested_count; i++)
        vocabulary->tested[i] = take_below(reader, terms);
    return vocabulary;
}

static void take_parts(Reader *reader, const Model *model, ModelColumn *column)
{
    int32_t field = column->first_field;

    column->parts = take_list(reader, &column->part_count, sizeof *column->parts, 12);
    for (int32_t i = 0; i < column->part_count; i++) {
        ModelColumn *part = &column->parts[i];

        part->name = take_text(reader);
        part->path = take_text(reader);
        part->kind = take_id(reader, 0, COLUMN_KIND_COUNT, MODEL_LATER_COLUMN_KIND);
        part->first_field = field;
        part->field_count = take_below(reader, MAX_FIELDS + 1 - field);
        field += part->field_count;
        part->profile = reader_allocate(reader, 1, sizeof *part->profile, 0);
        if (part->profile == NULL)
            return;
        take_profile(reader, part->profile);
        if (has_vocabulary(part->kind))
            part->vocabulary = take_vocabulary(reader, model);
    }
}

void take_documents(Reader *reader, Model *model)
{
    for (int32_t i = 0; i < model->column_count && reader->status == MODEL_OK; i++) {
        model->columns[i].document =
            take_id(reader, 0, DOCUMENT_KIND_COUNT, MODEL_LATER_COLUMN_KIND);
        take_parts(reader, model, &model->columns[i]);
    }
}

static bool are_finite(const float *floats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(floats[i]))
            return false;
    return true;
}

/* A reader takes room by the size of each part's dictionary, so no two parts may share one. */
static bool vocabulary_holds(const Model *model, const ModelColumn *part, int32_t *last_dictionary)
{
    const Vocabulary *vocabulary = part->vocabulary;
    const size_t terms = (size_t)model->dictionaries[vocabulary->dictionary].count;
    const bool is_new = vocabulary->dictionary > *last_dictionary;

    *last_dictionary = vocabulary->dictionary;
    return is_new && terms <= MAX_TERMS &&
           part->field_count - 1 - vocabulary->score_count == vocabulary->tested_count &&
           are_finite(vocabulary->rarities, vocabulary->score_count > 0 ? terms : 0) &&
           are_finite(vocabulary->weights, terms * vocabulary->score_count);
}

static bool part_holds(const Model *model, const ModelColumn *part, int32_t *last_dictionary)
{
    if (part->name == NULL || !is_utf8(part->name) || !is_utf8(part->path) ||
        (part->path == NULL && part->kind != COLUMN_SET))
        return false;
    if (has_vocabulary(part->kind))
        return vocabulary_holds(model, part, last_dictionary);
    if (part->kind == COLUMN_SUMMARY)
        return part->field_count == SUMMARY_FIELDS;
    return part->kind != COLUMN_PARTS && part->kind != COLUMN_TIMESTAMP && field_count_suits(part);
}

bool documents_hold(const Model *model)
{
    int32_t last_dictionary = -1;

    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];
        int32_t fields = 0;

        for (int32_t j = 0; j < column->part_count; j++) {
            if (!part_holds(model, &column->parts[j], &last_dictionary))
                return false;
            fields += column->parts[j].field_count;
        }
        if (column->kind == COLUMN_PARTS
                ? fields != column->field_count || column->document == DOCUMENT_NONE ||
                      column->single_precision
                : column->kind > COLUMN_PARTS || fields > 0 || column->document > DOCUMENT_TEXT ||
                      (column->document == DOCUMENT_TEXT && !may_be_retyped_text(column)))
            return false;
    }
    return true;
}
