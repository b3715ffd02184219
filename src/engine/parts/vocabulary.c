#include "engine/parts/vocabulary.h"

#include "engine/data/bags.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

/* Bounds the time and memory of counting. */
#define MOST_COUNTED_TERMS (1 << 22)

/* Bounds a model's size, since each term has a weight for each output. */
#define MOST_WEIGHTS (1 << 20)

typedef struct Tally {
    int32_t rows;
    int32_t last_row;
} Tally;

typedef struct TermCounter {
    Texts terms;
    Tally *tallies;
    int32_t row;
    int64_t visits;
} TermCounter;

static Tally *tally_of(TermCounter *counter, const char *term, size_t length)
{
    const int32_t number =
        texts_add(&counter->terms, category_key(term, length), term, (int32_t)length);

    RESERVE(counter->tallies, counter->terms.count);
    return &counter->tallies[number];
}

static void count_term(void *state, const char *term, size_t length, bool is_pair)
{
    TermCounter *counter = state;
    Tally *tally = tally_of(counter, term, length);

    tally->rows += tally->rows == 0 || tally->last_row != counter->row;
    tally->last_row = counter->row;
    counter->visits++;
}

static void *term_memory(Dataset *data, size_t count, size_t size)
{
    void *memory = arena_allocate(&data->term_texts, count + 1, size);

    if (!memory)
        fail(FAILURE_MEMORY, NULL, "there is no memory for a column's words");
    return memory;
}

/* The commonest, in the order of their keys. This ends the counter. */
static Dictionary common_terms(Dataset *data, TermCounter *counter)
{
    const Texts *terms = &counter->terms;
    uint64_t *keys = ALLOCATE(uint64_t, terms->count);
    int32_t *numbers = ALLOCATE(int32_t, terms->count);
    int32_t count = 0;

    for (int32_t i = 0; i < terms->count; i++) {
        if (counter->tallies[i].rows >= LEAST_TERM_ROWS) {
            keys[count] =
                (uint64_t)(INT32_MAX - counter->tallies[i].rows) << 32 | terms->keys[i] >> 32;
            numbers[count++] = i;
        }
    }
    sort_keys(keys, numbers, count);
    count = LESSER(count, LESSER(MAX_TERMS, MOST_WEIGHTS / data->model->output_count));

    const Dictionary common = {count, term_memory(data, count, sizeof(uint64_t)),
                               (const char **)term_memory(data, count, sizeof(char *))};
    for (int32_t i = 0; i < count; i++)
        common.keys[i] = terms->keys[numbers[i]];
    sort_keys(common.keys, numbers, count);
    for (int32_t i = 0; i < count; i++) {
        const size_t length = (size_t)terms->lengths[numbers[i]];

        common.texts[i] = memcpy(term_memory(data, length, 1), texts_at(terms, numbers[i]), length);
    }
    memory_release(numbers);
    memory_release(keys);
    memory_release(counter->tallies);
    texts_clear(&counter->terms);
    return common;
}

Dictionary find_terms(Dataset *data, DocumentSample *sample, const ModelColumn *part)
{
    const uint64_t path = category_key(part->path, strlen(part->path));
    TermCounter counter = {0};

    for (; counter.row < data->sample_count && counter.visits < MOST_COUNTED_TERMS; counter.row++) {
        Document document = sampled_document(sample, counter.row);

        for (DocumentLeaf leaf; next_leaf(&document, &leaf);)
            if (leaf.head.path == path &&
                !visit_leaf_terms(part->kind, &leaf, count_term, &counter))
                fail(FAILURE_MEMORY, NULL, "there is no memory for a column's words");
    }
    return common_terms(data, &counter);
}

Dictionary find_other_paths(Dataset *data, const Census *census)
{
    TermCounter counter = {0};

    for (int32_t i = 0; i < census->numbering.count; i++) {
        const Path *path = &census->paths[i];

        if (!path->is_kept && path->text && path->text[0] != '\0')
            tally_of(&counter, path->text, strlen(path->text))->rows = path->rows;
    }
    return common_terms(data, &counter);
}
