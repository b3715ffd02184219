/*
 * Rows hold the 64-bit keys of their categories. The keys are counted over the training rows, and
 * those that are frequent enough go into the model's dictionary, sorted by key so that the order of
 * the scan plays no part. Each row then gets its category's code, from which all of the column's
 * features are looked up.
 */
#include "engine/data/categories.h"

#include "engine/data/arena.h"
#include "engine/data/bags.h"
#include "engine/data/features.h"
#include "engine/data/ranks.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* A set feature has a bin for "missing" and one for "all others". */
#define SET_CATEGORIES (BIN_LIMIT - 2)

#define MAX_DICTIONARY 262144
#define PROFILE_CATEGORIES 20

/* A field's categories, numbered as in its Texts. */
typedef struct Counted {
    const Texts *texts;
    const ColumnConstraint *constraint;
    int64_t *rows;    /* of each, then of the missing */
    int32_t *by_rows; /* those that the dictionary keeps, most frequent first */
    int32_t kept_count;
} Counted;

int64_t *count_codes(const Dataset *data, const int32_t *codes, int64_t code_count,
                     const uint8_t *mask)
{
    const int64_t stride = ROUND_UP(code_count, 8);
    const int parts = (int)LESSER(threads_for(data->rows), data->rows / code_count + 1);
    int64_t *counts = ALLOCATE(int64_t, parts * stride);

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int part = 0; part < parts; part++) {
        const int64_t end = part_start(data->rows, part + 1, parts);
        for (int64_t row = part_start(data->rows, part, parts); row < end; row++)
            counts[part * stride + codes[row]] += trains(mask, row);
    }
    for (int part = 1; part < parts; part++)
        for (int64_t code = 0; code < code_count; code++)
            counts[code] += counts[part * stride + code];
    return counts;
}

/* A new array of each row's category, or texts->count if it has none. */
static int32_t *number_categories(const Dataset *data, int32_t field)
{
    const Texts *texts = &data->texts[field];
    uint64_t *keys = store_field_bits(data->store, data->job->fields[field]);
    int32_t *numbers = ALLOCATE(int32_t, data->rows);

#pragma omp parallel for num_threads(threads_for(data->rows * 4))
    for (int64_t row = 0; row < data->rows; row++)
        numbers[row] = keys[row] == CATEGORY_MISSING ? texts->count : texts_find(texts, keys[row]);
    memory_release(keys);
    return numbers;
}

static void sort_by_key(const Texts *texts, int32_t *numbers, int32_t count, uint64_t *keys)
{
    for (int32_t i = 0; i < count; i++)
        keys[i] = texts->keys[numbers[i]];
    sort_keys(keys, numbers, count);
}

/* Among many values, one that occurs once teaches nothing, and would only swell the model. */
static void choose_kept(Counted *counted)
{
    const Texts *texts = counted->texts;
    int32_t seen = 0;
    int32_t count = 0;

    for (int32_t number = 0; number < texts->count; number++)
        seen += counted->rows[number] > 0;

    const int64_t least_rows = counted->constraint->has_words ? LEAST_TERM_ROWS
                               : seen > FEW_CATEGORIES        ? LEAST_CATEGORY_ROWS
                                                              : 1;

    counted->by_rows = ALLOCATE(int32_t, texts->count);
    for (int32_t number = 0; number < texts->count; number++)
        if (counted->rows[number] >= least_rows)
            counted->by_rows[count++] = number;

    uint64_t *keys = ALLOCATE(uint64_t, count);
    sort_by_key(texts, counted->by_rows, count, keys);
    for (int32_t i = 0; i < count; i++)
        keys[i] = (uint64_t)(MAX_ROWS - counted->rows[counted->by_rows[i]]);
    sort_keys(keys, counted->by_rows, count);
    memory_release(keys);
    counted->kept_count = LESSER(count, MAX_DICTIONARY);
}

/* The first `count` kept categories in the order of their keys, which are written too. */
static int32_t *most_frequent(const Counted *counted, int32_t count, uint64_t *keys)
{
    int32_t *numbers = ALLOCATE(int32_t, count);
    memcpy(numbers, counted->by_rows, (size_t)count * sizeof *numbers);
    sort_by_key(counted->texts, numbers, count, keys);
    return numbers;
}

static const char *keep_category(Model *model, const Counted *counted, int32_t number,
                                 TextWindow *window)
{
    Document text = texts_read(counted->texts, number, window);
    DocumentLeaf leaf;

    if (counted->constraint->document == DOCUMENT_TEXT && next_leaf(&text, &leaf))
        text = (Document){leaf.text, leaf.head.length};
    return keep_longer(model, text.bytes,
                       (int64_t)utf8_prefix_length(text.bytes, text.length, MAX_CATEGORY_TEXT), 1,
                       1);
}

/* Returns the code of each number, the missing one included. */
static int32_t *make_dictionary(Model *model, const Counted *counted, Dictionary *dictionary)
{
    int32_t *codes = ALLOCATE(int32_t, counted->texts->count + 1);
    TextWindow window = {0};

    dictionary->count = counted->kept_count;
    dictionary->keys = KEEP(model, uint64_t, dictionary->count);
    dictionary->texts = KEEP(model, const char *, dictionary->count);
    for (int32_t number = 0; number < counted->texts->count; number++)
        codes[number] = dictionary->count;
    codes[counted->texts->count] = dictionary->count + 1;

    int32_t *numbers = most_frequent(counted, dictionary->count, dictionary->keys);
    for (int32_t code = 0; code < dictionary->count; code++) {
        dictionary->texts[code] = keep_category(model, counted, numbers[code], &window);
        codes[numbers[code]] = code;
    }
    memory_release(window.bytes);
    memory_release(numbers);
    return codes;
}

static void profile_categories(const Dataset *data, const Counted *counted, ColumnProfile *profile)
{
    const int64_t missing = counted->rows[counted->texts->count];
    const double present = (double)GREATER(data->training_rows - missing, 1);
    int64_t rest = data->training_rows - missing;
    uint64_t keys[PROFILE_CATEGORIES];

    profile->null_rate = (double)missing / (double)data->training_rows;
    profile->edge_count = LESSER(counted->kept_count, PROFILE_CATEGORIES);
    profile->edges = KEEP(data->model, FieldValue, profile->edge_count);
    profile->shares = KEEP(data->model, double, profile->edge_count + 1);

    int32_t *numbers = most_frequent(counted, profile->edge_count, keys);
    for (int32_t i = 0; i < profile->edge_count; i++) {
        profile->edges[i].key = keys[i];
        profile->shares[i] = (double)counted->rows[numbers[i]] / present;
        rest -= counted->rows[numbers[i]];
    }
    profile->shares[profile->edge_count] = (double)rest / present;
    memory_release(numbers);
}

static BinMeaning meaning_of(const Dataset *data, const Categories *categories, int32_t feature)
{
    return (BinMeaning){.model_feature = feature,
                        .categories = (int32_t)(categories - data->categories)};
}

static void add_set(Dataset *data, Categories *categories, const Counted *counted,
                    const int32_t *codes, int32_t field, int32_t dictionary)
{
    const int32_t own_bins = LESSER(counted->kept_count, SET_CATEGORIES);
    const int32_t feature = add_model_feature(data, FEATURE_CATEGORY, field, dictionary);

    categories->set_bins = ALLOCATE(uint8_t, categories->code_count + 1);
    memset(categories->set_bins, own_bins + 1, (size_t)categories->code_count);
    for (int32_t i = 0; i < own_bins; i++)
        categories->set_bins[codes[counted->by_rows[i]]] = (uint8_t)(i + 1);
    add_binned_feature(data, meaning_of(data, categories, feature), own_bins + 2);
}

static int32_t add_statistic(Dataset *data, const Categories *categories, int32_t field,
                             int32_t dictionary, int32_t bins)
{
    const int32_t feature = add_model_feature(data, FEATURE_STATISTIC, field, dictionary);
    return add_binned_feature(data, meaning_of(data, categories, feature), bins + 1);
}

static void add_category_features(Dataset *data, int32_t field, Counted *counted,
                                  Categories *categories)
{
    Model *model = data->model;
    const int32_t dictionary = model->dictionary_count++;

    if (data->set_aside[field])
        counted->kept_count = 0;

    int32_t *codes = make_dictionary(model, counted, &model->dictionaries[dictionary]);
    categories->code_count = counted->kept_count + 1;
#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        categories->codes[row] = codes[categories->codes[row]];

    const bool many = counted->kept_count > FEW_CATEGORIES;
    const bool has_statistics = many && model->output_count <= MAX_STATISTICS;
    categories->frequency_feature = categories->first_mean = -1;
    if (data->set_aside[field])
        add_model_feature(data, FEATURE_CATEGORY, field, dictionary);
    else if (!has_statistics)
        add_set(data, categories, counted, codes, field, dictionary);
    if (many)
        categories->frequency_feature =
            add_statistic(data, categories, field, dictionary, FREQUENCY_BINS);
    if (has_statistics)
        categories->first_mean = data->feature_count;
    for (int32_t output = 0; has_statistics && output < model->output_count; output++)
        add_statistic(data, categories, field, dictionary, MEAN_BINS);

    memory_release(codes);
}

static void read_column(Dataset *data, int32_t column, Categories *categories)
{
    Model *model = data->model;
    const int32_t field = model->columns[column].first_field;
    Counted counted = {.texts = &data->texts[field], .constraint = &data->job->constraints[column]};

    categories->codes = number_categories(data, field);
    counted.rows =
        count_codes(data, categories->codes, counted.texts->count + INT64_C(1), data->validation);
    choose_kept(&counted);
    profile_categories(data, &counted, &model->profiles[column]);
    if (counted.constraint->monotone != 0)
        add_ranks(data, field, categories);
    else
        add_category_features(data, field, &counted, categories);
    memory_release(counted.by_rows);
    memory_release(counted.rows);
}

void read_categories(Dataset *data)
{
    Model *model = data->model;

    data->categories = ALLOCATE(Categories, model->column_count);
    LENGTHEN(model, model->dictionaries, model->dictionary_count, model->column_count);
    for (int32_t column = 0; column < model->column_count; column++)
        if (data->job->fields[model->columns[column].first_field].type == FIELD_KEY)
            read_column(data, column, &data->categories[data->category_count++]);
}

void release_categories(Dataset *data)
{
    for (int32_t i = 0; i < data->category_count; i++) {
        memory_release(data->categories[i].codes);
        memory_release(data->categories[i].set_bins);
    }
    memory_release(data->categories);
}

uint8_t *bins_by_code(const Dataset *data, const Categories *categories, const uint8_t *bin_of_code)
{
    uint8_t *bins = ALLOCATE(uint8_t, data->rows);

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        bins[row] = bin_of_code[categories->codes[row]];
    return bins;
}
