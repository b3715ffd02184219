/*
 * The parts' fields are added at the end of each raw row. Rows pass through the host a batch at a
 * time, and each thread reads the documents of a stretch of them. What must be kept in order, the
 * bags and the texts of new categories, is then collected by one thread.
 */
#include "engine/parts/expand.h"

#include "engine/data/bags.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"

typedef struct Codes {
    uint16_t *items;
    int64_t count;
} Codes;

/* What one thread needs. */
typedef struct Stretch {
    PartReader **readers; /* [expansion] */
    int64_t *null_rows;   /* likewise */
    FieldValue *fields;
    TextWindow window;
    Codes *codes; /* [bag]: those of its rows in this batch */
} Stretch;

typedef struct Expander {
    Dataset *data;
    Expansion *expansions;
    int32_t count;
    Bag **bag_of_column;
    int stretch_count;
    Stretch *stretches;
} Expander;

static Document document_of(const Expansion *expansion, const uint8_t *row, TextWindow *window)
{
    const uint64_t key = field_bits(row, expansion->key);

    if (key == CATEGORY_MISSING)
        return (Document){0};
    return texts_read(&expansion->documents, texts_find(&expansion->documents, key), window);
}

/* Returns a number that rows with the same terms share, by which copies are recognised. */
static double add_to_bag(Bag *bag, Codes *codes, TermList terms, int64_t row, bool is_missing)
{
    uint64_t hash = 0;

    RESERVE(codes->items, codes->count + terms.count);
    for (int32_t i = 0; i < terms.count; i++) {
        codes->items[codes->count++] = terms.codes[i];
        hash += hash_pair(0, terms.codes[i]);
    }
    bag->starts[row + 1] = terms.count;
    bag->is_missing[row] = is_missing;
    return is_missing ? NAN : hash_fraction(hash);
}

static void expand_row(const Expander *expander, Stretch *stretch, uint8_t *bytes, int64_t row)
{
    const Dataset *data = expander->data;

    for (int32_t e = 0; e < expander->count; e++) {
        const Expansion *expansion = &expander->expansions[e];
        const ModelColumn *parts = &data->model->columns[expansion->first_part];

        if (!part_reader_read(stretch->readers[e], document_of(expansion, bytes, &stretch->window),
                              stretch->fields + parts->first_field))
            fail(FAILURE_MEMORY, NULL, "there is no memory for a column's words");

        bool is_missing = true;
        for (int32_t i = 0; i < expansion->part_count; i++) {
            FieldValue *values = stretch->fields + parts[i].first_field;
            const Field *fields = data->job->fields + parts[i].first_field;
            Bag *bag = expander->bag_of_column[expansion->first_part + i];

            is_missing &= column_is_missing(&parts[i], values);
            if (bag)
                values[1].number = add_to_bag(bag, &stretch->codes[bag - data->bags],
                                              part_reader_terms(stretch->readers[e], i), row,
                                              isnan(values[0].number));
            for (int32_t j = 0; j < parts[i].field_count; j++)
                *(FieldValue *)(bytes + fields[j].offset) = values[j];
        }
        stretch->null_rows[e] += is_missing && trains(data->validation, row);
    }
}

static void collect_codes(const Expander *expander, int32_t index, int64_t first_row, int32_t rows)
{
    Bag *bag = &expander->data->bags[index];
    int64_t end = bag->starts[first_row];

    for (int64_t row = first_row; row < first_row + rows; row++)
        bag->starts[row + 1] += bag->starts[row];
    RESERVE(bag->codes, bag->starts[first_row + rows]);
    for (int i = 0; i < expander->stretch_count; i++) {
        Codes *codes = &expander->stretches[i].codes[index];

        if (codes->count > 0)
            memcpy(bag->codes + end, codes->items, (size_t)codes->count * sizeof *codes->items);
        end += codes->count;
        codes->count = 0;
    }
}

static void collect_text(Dataset *data, Texts *texts, uint64_t key, Document document)
{
    for (DocumentLeaf leaf; next_leaf(&document, &leaf);)
        if (leaf_has_text(&leaf) && leaf.head.key == key)
            texts_add(texts, key, leaf.text,
                      (int32_t)utf8_prefix_length(leaf.text, leaf.head.length, MAX_CATEGORY_TEXT));
    texts_spill(texts, &data->text_file);
}

static void collect_texts(const Expander *expander, const Expansion *expansion, RawRows rows)
{
    Dataset *data = expander->data;
    const ModelColumn *parts = &data->model->columns[expansion->first_part];

    for (const ModelColumn *part = parts; part < parts + expansion->part_count; part++) {
        Texts *texts = &data->texts[part->first_field];

        for (int32_t i = 0; part->kind == COLUMN_CATEGORY && i < rows.count; i++) {
            const uint64_t key = field_bits(raw_row(rows, i), data->job->fields[part->first_field]);

            if (key != CATEGORY_MISSING && texts_look_up(texts, key) < 0)
                collect_text(
                    data, texts, key,
                    document_of(expansion, raw_row(rows, i), &expander->stretches->window));
        }
    }
}

static void expand_batch(void *state, RawRows rows, int64_t first_row)
{
    const Expander *expander = state;
    const int count = expander->stretch_count;

#pragma omp parallel for num_threads(count)
    for (int i = 0; i < count; i++)
        for (int64_t row = part_start(rows.count, i, count);
             row < part_start(rows.count, i + 1, count); row++)
            expand_row(expander, &expander->stretches[i], rows.bytes + row * rows.row_bytes,
                       first_row + row);
    for (int32_t i = 0; i < expander->data->bag_count; i++)
        collect_codes(expander, i, first_row, rows.count);
    for (int32_t i = 0; i < expander->count; i++)
        collect_texts(expander, &expander->expansions[i], rows);
}

static Stretch stretch_create(const Expander *expander, const Model *terms)
{
    const Dataset *data = expander->data;
    const Stretch stretch = {.readers = ALLOCATE(PartReader *, expander->count),
                             .null_rows = ALLOCATE(int64_t, expander->count),
                             .fields = ALLOCATE(FieldValue, data->model->field_count),
                             .codes = ALLOCATE(Codes, data->bag_count)};

    for (int32_t i = 0; i < expander->count; i++) {
        const ModelColumn *parts = &data->model->columns[expander->expansions[i].first_part];
        const int32_t count = expander->expansions[i].part_count;

        stretch.readers[i] =
            part_reader_init(memory_allocate((int64_t)part_reader_size(terms, parts, count), 1),
                             terms, parts, count);
    }
    return stretch;
}

static void stretch_release(const Expander *expander, Stretch *stretch)
{
    for (int32_t i = 0; i < expander->count; i++) {
        expander->expansions[i].null_rows += stretch->null_rows[i];
        memory_release(stretch->readers[i]);
    }
    for (int32_t i = 0; i < expander->data->bag_count; i++)
        memory_release(stretch->codes[i].items);
    memory_release((void *)stretch->readers);
    memory_release(stretch->null_rows);
    memory_release(stretch->fields);
    memory_release(stretch->codes);
    memory_release(stretch->window.bytes);
}

void expand_rows(Dataset *data, const Model *terms, Expansion *expansions, int32_t count,
                 int32_t row_bytes)
{
    const int threads = threads_for(data->rows * 200);
    Expander expander = {data,    expansions,
                         count,   ALLOCATE(Bag *, data->model->column_count),
                         threads, ALLOCATE(Stretch, threads)};

    for (int32_t i = 0; i < data->bag_count; i++) {
        Bag *bag = expander.bag_of_column[data->bags[i].column] = &data->bags[i];

        bag->starts = ALLOCATE(int64_t, data->rows + 1);
        bag->is_missing = ALLOCATE(bool, data->rows);
    }
    for (int i = 0; i < threads; i++)
        expander.stretches[i] = stretch_create(&expander, terms);
    data->store = store_widen(data->store, row_bytes, &data->job->header.execution.temp_space,
                              expand_batch, &expander);
    for (int i = 0; i < threads; i++)
        stretch_release(&expander, &expander.stretches[i]);
    memory_release(expander.stretches);
    memory_release((void *)expander.bag_of_column);
}
