/* Seeded documents, and columns of parts that read their paths. */
#ifndef BONSAI_TEST_RANDOM_PARTS_H
#define BONSAI_TEST_RANDOM_PARTS_H

#include "model/leaf_writer.h"
#include "model/parts.h"
#include "random_model.h"

#define MOST_PARTS 6

static const char *const part_paths[] = {"", "a", "b", "a.a", "a.b", "b.a", "\"a.b\"", "a.\"\""};
static const char *const document_keys[] = {"a", "b", "a.b", ""};
static const char *const document_texts[] = {"red", "blue", "Red Blue", "12", "größe", ""};
static const char *const part_terms[] = {"red", "blue", "red blue", "12", "3", "grösse", "b.a"};

#define PICK(items) ((items)[random_below(sizeof(items) / sizeof *(items))])

static inline int by_key(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;

    return compare_keys(&(uint64_t){category_key(a, strlen(a))},
                        &(uint64_t){category_key(b, strlen(b))});
}

static inline Vocabulary *random_vocabulary(Model *model)
{
    const int32_t count = sizeof part_terms / sizeof *part_terms;
    Dictionary *terms = &model->dictionaries[model->dictionary_count];
    Vocabulary *vocabulary;

    terms->count = count;
    ALLOCATE(model, terms->texts, count);
    memcpy((void *)terms->texts, (const void *)part_terms, count * sizeof(char *));
    qsort((void *)terms->texts, count, sizeof(char *), by_key);
    ALLOCATE(model, terms->keys, count);
    ALLOCATE(model, vocabulary, 1)->dictionary = model->dictionary_count++;
    vocabulary->score_count = random_below(3);
    ALLOCATE(model, vocabulary->rarities, count);
    ALLOCATE(model, vocabulary->weights, (size_t)count * vocabulary->score_count);
    ALLOCATE(model, vocabulary->tested, count);
    for (int32_t code = 0; code < count; code++) {
        terms->keys[code] = category_key(terms->texts[code], strlen(terms->texts[code]));
        vocabulary->rarities[code] = (float)(1 + random_unit());
        for (int32_t i = 0; i < vocabulary->score_count; i++)
            vocabulary->weights[code * vocabulary->score_count + i] = (float)(random_unit() - 0.5);
        if (random_below(2))
            vocabulary->tested[vocabulary->tested_count++] = code;
    }
    return vocabulary;
}

static inline void add_part(Model *model, ModelColumn *column, const char *path)
{
    static const ColumnKind kinds[] = {COLUMN_NUMBER,  COLUMN_CATEGORY, COLUMN_ARRAY,
                                       COLUMN_SUMMARY, COLUMN_SET,      COLUMN_WORDS};
    ModelColumn *part = &column->parts[column->part_count++];

    *part = (ModelColumn){.name = "column.part",
                          .kind = path != NULL ? PICK(kinds) : COLUMN_SET,
                          .first_field = model->field_count,
                          .path = path};
    part->field_count = part->kind == COLUMN_SUMMARY ? SUMMARY_FIELDS
                        : part->kind == COLUMN_ARRAY ? 2
                                                     : 1;
    ALLOCATE(model, part->profile, 1);
    ALLOCATE(model, part->profile->shares, 1)[0] = 1;
    if (has_vocabulary(part->kind)) {
        part->vocabulary = random_vocabulary(model);
        part->field_count += part->vocabulary->score_count + part->vocabulary->tested_count;
    }
    column->field_count += part->field_count;
    model->field_count += part->field_count;
}

static inline void *with_room(Model *model, const void *items, size_t count, size_t size)
{
    return memcpy(model_allocate(model, count + MOST_PARTS, size), items, count * size);
}

/* Adds a last column, which no tree tests. Some of its paths have two parts. */
static inline Model *with_parts(Model *model)
{
    model->columns = with_room(model, model->columns, model->column_count, sizeof(ModelColumn));
    model->profiles = with_room(model, model->profiles, model->column_count, sizeof(ColumnProfile));
    model->dictionaries =
        with_room(model, model->dictionaries, model->dictionary_count, sizeof(Dictionary));
    ALLOCATE(model, model->profiles[model->column_count].shares, 1)[0] = 1;

    ModelColumn *column = &model->columns[model->column_count++];
    *column = (ModelColumn){.name = "column",
                            .kind = COLUMN_PARTS,
                            .first_field = model->field_count,
                            .document = DOCUMENT_JSON};
    ALLOCATE(model, column->parts, MOST_PARTS);
    for (size_t path = random_below(3);
         path < sizeof part_paths / sizeof *part_paths && column->part_count < MOST_PARTS - 1;
         path += random_below(3))
        add_part(model, column, part_paths[path]);
    if (random_below(2))
        add_part(model, column, NULL);
    return model;
}

static inline void write_random_value(LeafWriter *writer, int depth)
{
    const LeafPlace place = writer->place;
    const int32_t choice = random_below(depth > 0 ? 6 : 2);
    const int32_t count = random_below(4);
    const char *text = PICK(document_texts);

    if (choice == 0)
        leaves_add_number(writer, random_below(2) ? random_below(5) : random_unit());
    else if (choice == 1)
        leaves_add_text(writer, text, strlen(text));
    else if (count == 0)
        leaves_add_empty(writer, choice == 2);
    for (int32_t i = 0; choice >= 2 && i < count; i++) {
        const char *key = PICK(document_keys);

        if (choice == 2 ? leaves_enter_element(writer, i)
                        : leaves_enter_key(writer, key, strlen(key)))
            write_random_value(writer, depth - 1);
        writer->place = place;
    }
}

/* The caller frees its bytes. */
static inline Document random_document(void)
{
    LeafWriter writer = {.resize = realloc};

    leaves_begin(&writer);
    write_random_value(&writer, 3);
    return leaves_end(&writer);
}

/* The caller frees it. */
static inline PartReader *new_part_reader(const Model *model, const ModelColumn *column)
{
    return part_reader_init(calloc(1, part_reader_size(model, column->parts, column->part_count)),
                            model, column->parts, column->part_count);
}

#endif
