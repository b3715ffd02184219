/*
 * One pass over the leaves serves all of a column's parts. A hash table leads from a leaf's path to
 * the first part that reads it, and any others follow that one: a path that holds both numbers and
 * texts has a part for each.
 */
#include "model/parts.h"

#include <stdio.h>
#include <stdlib.h>

#include "math/portable.h"

#define DAY_SECONDS 86400.0

typedef struct PartState {
    uint64_t path;
    int32_t leaves; /* that the document has given it so far */

    /* With a vocabulary. */
    const Dictionary *terms;
    bool *has_term; /* [code] */
    uint16_t *codes;
    int32_t code_count;
    int32_t items;
} PartState;

struct PartReader {
    const ModelColumn *parts;
    int32_t count;
    PartState *states;
    PartState *other_paths; /* of the part that has no path of its own, or NULL */
    int32_t *slots;         /* indexes plus 1 */
    uint32_t slot_mask;
};

void column_set_missing(const ModelColumn *column, FieldValue *fields)
{
    if (column->kind == COLUMN_PARTS) {
        for (const ModelColumn *part = column->parts; part < column->parts + column->part_count;
             part++)
            column_set_missing(part, fields + (part->first_field - column->first_field));
    } else if (column->kind == COLUMN_CATEGORY) {
        fields[0].key = CATEGORY_MISSING;
    } else {
        for (int32_t i = 0; i < column->field_count; i++)
            fields[i].number = NAN;
    }
}

bool column_is_missing(const ModelColumn *column, const FieldValue *fields)
{
    if (column->kind != COLUMN_PARTS)
        return column->kind == COLUMN_CATEGORY ? fields[0].key == CATEGORY_MISSING
                                               : isnan(fields[0].number);
    for (const ModelColumn *part = column->parts; part < column->parts + column->part_count; part++)
        if (!column_is_missing(part, fields + (part->first_field - column->first_field)))
            return false;
    return true;
}

double term_list_norm(const float *rarities, TermList terms)
{
    double squares = 0.0;

    for (int32_t i = 0; i < terms.count; i++)
        squares += (double)rarities[terms.codes[i]] * rarities[terms.codes[i]];
    return squares > 0.0 ? sqrt(squares) : 1.0;
}

static void vocabulary_scores(const Vocabulary *vocabulary, TermList terms, FieldValue *scores)
{
    const int32_t count = vocabulary->score_count;

    if (count == 0)
        return;
    for (int32_t score = 0; score < count; score++)
        scores[score].number = 0.0;
    for (int32_t i = 0; i < terms.count; i++)
        for (int32_t score = 0; score < count; score++)
            scores[score].number += vocabulary->weights[terms.codes[i] * count + score];

    const double norm = term_list_norm(vocabulary->rarities, terms);
    for (int32_t score = 0; score < count; score++)
        scores[score].number = (float)(scores[score].number / norm);
}

bool visit_leaf_terms(ColumnKind kind, const DocumentLeaf *leaf, TermVisitor visit, void *state)
{
    if (leaf_has_text(leaf) && kind == COLUMN_WORDS)
        return visit_words(leaf->text, leaf->head.length, visit, state);
    if (leaf_has_text(leaf)) {
        visit(state, leaf->text,
              utf8_prefix_length(leaf->text, leaf->head.length, MAX_CATEGORY_TEXT), false);
    } else if (leaf->head.kind == LEAF_NUMBER && !isnan(leaf->head.number)) {
        char text[32];
        const int length = snprintf(text, sizeof text, "%.17g", leaf->head.number + 0.0);

        visit(state, text, (size_t)length, false);
    }
    return true;
}

static uint32_t slot_count(int32_t parts)
{
    uint32_t count = 4;

    while (count < 4 * (uint32_t)parts)
        count *= 2;
    return count;
}

static const Dictionary *terms_of(const Model *model, const ModelColumn *part)
{
    return part->vocabulary != NULL ? &model->dictionaries[part->vocabulary->dictionary] : NULL;
}

static size_t term_bytes(const Dictionary *terms)
{
    return terms != NULL ? ROUND_UP((size_t)terms->count, 2) * (sizeof(uint16_t) + 1) : 0;
}

size_t part_reader_size(const Model *model, const ModelColumn *parts, int32_t count)
{
    size_t size =
        sizeof(PartReader) + count * sizeof(PartState) + slot_count(count) * sizeof(int32_t);

    for (int32_t i = 0; i < count; i++)
        size += term_bytes(terms_of(model, &parts[i]));
    return size;
}

/* The slot of the first part with that path, or the free one where it belongs. */
static int32_t *find_slot(const PartReader *reader, uint64_t path)
{
    for (uint64_t at = path;; at++) {
        int32_t *slot = &reader->slots[at & reader->slot_mask];
        if (*slot == 0 || reader->states[*slot - 1].path == path)
            return slot;
    }
}

PartReader *part_reader_init(void *memory, const Model *model, const ModelColumn *parts,
                             int32_t count)
{
    PartReader *reader = memory;
    PartState *states = (PartState *)(reader + 1);

    *reader = (PartReader){
        parts, count, states, NULL, (int32_t *)(states + count), slot_count(count) - 1};

    char *room = (char *)(reader->slots + slot_count(count));
    for (int32_t i = 0; i < count; i++) {
        states[i].terms = terms_of(model, &parts[i]);
        if (states[i].terms != NULL) {
            states[i].codes = (uint16_t *)room;
            states[i].has_term = (bool *)(states[i].codes + states[i].terms->count);
            room += term_bytes(states[i].terms);
        }
        if (parts[i].path == NULL) {
            reader->other_paths = &states[i];
            continue;
        }
        states[i].path = category_key(parts[i].path, strlen(parts[i].path));

        int32_t *slot = find_slot(reader, states[i].path);
        *slot = *slot != 0 ? *slot : i + 1;
    }
    return reader;
}

static void add_key(PartState *state, uint64_t key)
{
    const int32_t code = dictionary_code(state->terms, key);

    if (code < state->terms->count && !state->has_term[code]) {
        state->has_term[code] = true;
        state->codes[state->code_count++] = (uint16_t)code;
    }
}

static void add_term(void *state, const char *term, size_t length, bool is_pair)
{
    ((PartState *)state)->items += !is_pair;
    add_key(state, category_key(term, length));
}

static void add_to_summary(FieldValue *fields, double number)
{
    if (isnan(fields[SUMMARY_COUNT].number))
        fields[SUMMARY_COUNT].number = fields[SUMMARY_SUM].number = 0.0;
    if (isnan(number))
        return;
    fields[SUMMARY_COUNT].number++;
    fields[SUMMARY_SUM].number += number;
    fields[SUMMARY_MEAN].number = fields[SUMMARY_SUM].number / fields[SUMMARY_COUNT].number;
    fields[SUMMARY_LEAST].number = fmin(fields[SUMMARY_LEAST].number, number + 0.0);
    fields[SUMMARY_GREATEST].number = fmax(fields[SUMMARY_GREATEST].number, number + 0.0);
}

static bool take_leaf(const ModelColumn *part, PartState *state, const DocumentLeaf *leaf,
                      FieldValue *fields)
{
    const int32_t index = state->leaves++;

    switch (part->kind) {
    case COLUMN_NUMBER:
    case COLUMN_ARRAY:
        if (index < part->field_count)
            fields[index].number = leaf_number(leaf);
        return true;
    case COLUMN_CATEGORY:
        fields[0].key = leaf_has_text(leaf) ? leaf->head.key : CATEGORY_MISSING;
        return true;
    case COLUMN_SUMMARY:
        add_to_summary(fields, leaf_number(leaf));
        return true;
    case COLUMN_SET:
    case COLUMN_WORDS:
        return visit_leaf_terms(part->kind, leaf, add_term, state);
    default:
        if (leaf->head.kind == LEAF_MOMENT)
            memcpy(fields, leaf->text + leaf->head.length, part->field_count * sizeof *fields);
        if (part->kind == COLUMN_DATE)
            fields[0].number = floor(fields[0].number / DAY_SECONDS) * DAY_SECONDS;
        return true;
    }
}

static int by_code(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

static void write_terms(const ModelColumn *part, const PartState *state, FieldValue *fields)
{
    const Vocabulary *vocabulary = part->vocabulary;
    FieldValue *tested = fields + (first_term_field(part) - part->first_field);

    /* Scores are sums of floats, and the order of keys and lexemes depends on the encoding. */
    if (part->kind == COLUMN_SET)
        qsort(state->codes, (size_t)state->code_count, sizeof *state->codes, by_code);
    fields[0].number = state->items;
    vocabulary_scores(vocabulary, (TermList){state->codes, state->code_count}, fields + 1);
    for (int32_t i = 0; i < vocabulary->tested_count; i++)
        tested[i].number = state->has_term[vocabulary->tested[i]];
}

static FieldValue *fields_of(const PartReader *reader, int32_t part, FieldValue *fields)
{
    return fields + (reader->parts[part].first_field - reader->parts[0].first_field);
}

static void begin_document(PartReader *reader, FieldValue *fields)
{
    for (int32_t i = 0; i < reader->count; i++) {
        PartState *state = &reader->states[i];

        column_set_missing(&reader->parts[i], fields_of(reader, i, fields));
        while (state->code_count > 0)
            state->has_term[state->codes[--state->code_count]] = false;
        state->leaves = state->items = 0;
    }
}

static void end_document(const PartReader *reader, FieldValue *fields)
{
    for (int32_t i = 0; i < reader->count; i++) {
        const ModelColumn *part = &reader->parts[i];
        const PartState *state = &reader->states[i];
        const int32_t expected = part->kind == COLUMN_ARRAY ? part->field_count : 1;

        if (part->vocabulary != NULL && state->leaves > 0)
            write_terms(part, state, fields_of(reader, i, fields));
        else if (state->leaves > 0 && state->leaves != expected && part->kind != COLUMN_SUMMARY)
            column_set_missing(part, fields_of(reader, i, fields));
    }
}

bool part_reader_read(PartReader *reader, Document document, FieldValue *fields)
{
    PartState *others = reader->other_paths;
    bool has_memory = true;

    begin_document(reader, fields);
    if (others != NULL)
        others->leaves = document.length > 0;
    for (DocumentLeaf leaf; next_leaf(&document, &leaf) && leaf.head.kind != LEAF_CUT;) {
        const int32_t first = *find_slot(reader, leaf.head.path) - 1;

        if (first < 0 && others != NULL)
            add_key(others, leaf.head.path);
        for (int32_t i = first;
             i >= 0 && i < reader->count && reader->states[i].path == leaf.head.path; i++)
            has_memory &= take_leaf(&reader->parts[i], &reader->states[i], &leaf,
                                    fields_of(reader, i, fields));
    }
    end_document(reader, fields);
    return has_memory;
}

TermList part_reader_terms(const PartReader *reader, int32_t part)
{
    return (TermList){reader->states[part].codes, reader->states[part].code_count};
}
