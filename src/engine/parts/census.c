/*
 * A path is kept if enough rows have it, up to a limit, from the commonest down.
 *
 * Some objects are maps, whose keys are ids or dates. Each such key is in few rows and they are
 * many, and the next rows will bring others. So where there are many sparse paths with such keys,
 * none of those is kept.
 */
#include "engine/parts/census.h"

#include "engine/data/arena.h"
#include "engine/data/bags.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/text.h"

#define MOST_CENSUS_ROWS 65536
#define MOST_CENSUS_BYTES (48 * MEGABYTE)

#define MAX_PATHS 512
#define LEAST_PATH_SHARE 0.002

#define SPARSE_SHARE 0.25
#define MOST_DATA_KEYS 32
#define LEAST_ID_DIGITS 4

static const Texts *sample_texts(const DocumentSample *sample)
{
    return &sample->data->texts[sample->data->model->columns[sample->column].first_field];
}

Document sampled_document(DocumentSample *sample, int32_t index)
{
    const Dataset *data = sample->data;
    const Field field = data->job->fields[data->model->columns[sample->column].first_field];
    const uint64_t key = field_bits(raw_row(data->raw_sample, data->shuffled[index]), field);

    if (key == CATEGORY_MISSING)
        return (Document){0};
    return texts_read(sample_texts(sample), texts_find(sample_texts(sample), key), &sample->window);
}

/* Whether a rule is about this path, or about one that leads to it. */
static bool rule_covers(const PathRule *rule, const char *path)
{
    const size_t length = strlen(rule->path);

    return strncmp(rule->path, path, length) == 0 && (path[length] == '\0' || path[length] == '.');
}

static void count_leaf(Census *census, uint64_t key)
{
    const int32_t known = census->numbering.count;
    const int32_t number = texts_add(&census->numbering, key, "", 0);

    if (number == known) {
        RESERVE(census->paths, known + 1);
        census->paths[number] = (Path){.key = key, .last_row = -1};
    }
    census->paths[number].rows += census->paths[number].last_row != census->rows;
    census->paths[number].last_row = census->rows;
}

static void count_paths(DocumentSample *sample, Census *census)
{
    const int32_t most_rows = LESSER(sample->data->sample_count, MOST_CENSUS_ROWS);

    for (int64_t bytes = 0; census->rows < most_rows && bytes < MOST_CENSUS_BYTES; census->rows++) {
        Document document = sampled_document(sample, census->rows);

        bytes += (int64_t)document.length;
        for (DocumentLeaf leaf; next_leaf(&document, &leaf);) {
            if (leaf.head.kind == LEAF_CUT)
                census->cut_rows++;
            else
                count_leaf(census, leaf.head.path);
        }
    }
}

bool has_path_rule(const DocumentSample *sample, PathAction action, const char *path)
{
    FOR_PATH_RULES (rule, sample->data->job, sample->column)
        if (rule->action == action && !rule->is_other_paths && strcmp(rule->path, path) == 0)
            return true;
    return false;
}

static bool is_covered(const DocumentSample *sample, PathAction action, const char *path)
{
    FOR_PATH_RULES (rule, sample->data->job, sample->column)
        if (rule->action == action && rule_covers(rule, path))
            return true;
    return false;
}

static bool is_allowed(const DocumentSample *sample, const char *path)
{
    return !is_covered(sample, PATH_EXCLUDED, path) &&
           (!sample_constraint(sample)->names_paths || is_covered(sample, PATH_INCLUDED, path));
}

bool path_is_allowed(const DocumentSample *sample, const PathRule *rule)
{
    return rule->is_other_paths || is_allowed(sample, rule->path);
}

/* The scan sends each path's text as it does a category's. */
static void read_path(DocumentSample *sample, const Path *path, char text[MAX_PATH_BYTES + 1])
{
    const Texts *texts = sample_texts(sample);
    const Document sent = path->key == category_key("", 0)
                              ? (Document){"", 0}
                              : texts_read(texts, texts_find(texts, path->key), &sample->window);

    INVARIANT(sent.length <= MAX_PATH_BYTES);
    memcpy(text, sent.bytes, sent.length);
    text[sent.length] = '\0';
}

static void name_path(DocumentSample *sample, Path *path)
{
    char text[MAX_PATH_BYTES + 1];

    read_path(sample, path, text);
    if (is_allowed(sample, text))
        path->text = keep_text(sample->data->model, text);
    else
        path->rows = 0;
}

static bool finds_path(DocumentSample *sample, const Census *census, const PathRule *rule)
{
    char text[MAX_PATH_BYTES + 1];

    for (int32_t i = 0; i < census->numbering.count; i++) {
        read_path(sample, &census->paths[i], text);
        if (rule->action == PATH_MONOTONE
                ? census->paths[i].rows > 0 && strcmp(rule->path, text) == 0
                : rule_covers(rule, text))
            return true;
    }
    return false;
}

void check_named_paths(DocumentSample *sample, const Census *census)
{
    static const char *const options[] = {
        [PATH_INCLUDED] = "features", [PATH_EXCLUDED] = "exclude", [PATH_MONOTONE] = "monotone"};
    static const char hint[] = "Keys are joined by dots, and their case matters.";

    FOR_PATH_RULES (rule, sample->data->job, sample->column) {
        Text message = {0};

        if (rule->action == PATH_READ_AS || finds_path(sample, census, rule))
            continue;
        text_append(&message, "option \"%s\" names path \"%s.%s\", which was not found",
                    options[rule->action], sample->data->model->columns[sample->column].name,
                    rule->path);
        if (rule->action != PATH_EXCLUDED && !sample_constraint(sample)->keeps_reading)
            fail(FAILURE_OPTION, hint, "%s", message.chars);
        log_message(LOG_LEVEL_WARNING, message.chars, hint);
        memory_release(message.chars);
    }
}

/* One of its keys starts with a digit, or has several. */
static bool has_data_key(const char *path)
{
    int digits = 0;

    for (const char *c = path, *key = path; *c != '\0'; c++) {
        const bool is_digit = *c >= '0' && *c <= '9';

        digits += is_digit;
        if (digits >= LEAST_ID_DIGITS || (is_digit && c == key))
            return true;
        if (*c == '.') {
            key = c + 1;
            digits = 0;
        }
    }
    return false;
}

static bool may_be_data(const Census *census, const Path *path)
{
    return path->rows < SPARSE_SHARE * census->rows && has_data_key(path->text);
}

/* A path that an option names is kept however rare it is. */
static bool is_named(const DocumentSample *sample, const Path *path)
{
    FOR_PATH_RULES (rule, sample->data->job, sample->column)
        if (rule->action != PATH_EXCLUDED && !rule->is_other_paths &&
            category_key(rule->path, strlen(rule->path)) == path->key)
            return true;
    return false;
}

static void choose_paths(DocumentSample *sample, Census *census)
{
    const int32_t count = census->numbering.count;
    const double stored = GREATER(LESSER(LEAST_TERM_ROWS, census->rows / 2), 1);
    const double least = GREATER(stored, LEAST_PATH_SHARE * census->rows);
    uint64_t *keys = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);
    int32_t data_keys = 0;
    int32_t kept = 0;

    for (int32_t i = 0; i < count; i++) {
        Path *path = &census->paths[i];

        if (path->rows >= stored || is_named(sample, path))
            name_path(sample, path);
        data_keys += path->text && may_be_data(census, path);
        keys[i] = (uint64_t)(census->rows - path->rows) << 32 | path->key >> 32;
        order[i] = i;
    }
    sort_keys(keys, order, count);

    const bool has_maps =
        data_keys > MOST_DATA_KEYS && sample_constraint(sample)->document != DOCUMENT_SPARSE_VECTOR;
    for (int32_t i = 0; i < count; i++) {
        Path *path = &census->paths[order[i]];
        const bool is_common =
            path->text && path->rows >= least && !(has_maps && may_be_data(census, path));

        path->is_kept = (is_common && kept < MAX_PATHS) || (path->text && is_named(sample, path));
        kept += path->is_kept;
        census->crowded += is_common && !path->is_kept;
    }
    memory_release(order);
    memory_release(keys);
}

Census census_create(DocumentSample *sample)
{
    Census census = {0};

    count_paths(sample, &census);
    choose_paths(sample, &census);
    return census;
}

void census_release(Census *census)
{
    texts_clear(&census->numbering);
    memory_release(census->paths);
}
