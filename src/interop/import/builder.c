/*
 * Builds a model from what xgboost.c or lightgbm.c reads. The other library is called the *peer*.
 *
 * A reader sets the objective, declares the columns and then adds the trees one by one. Each tree
 * is renumbered breadth first, since a bonsai node's children must be adjacent. Splits on
 * categories wait until the end, because a file may not list a column's categories, and then only
 * its splits tell which there are. Last, the model is checked like any that is loaded.
 *
 * A failure jumps back to import_run with longjmp. All memory belongs to the Import, so nothing
 * leaks, and the readers need not check each call.
 */
#include "interop/import/builder.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A split on categories. Its set is made last, once the dictionary is known. */
struct CategorySplit {
    CategorySplit *next;
    ModelNode *node;
    bool codes_go_left;
    int32_t code_count;
    const int32_t *codes;
    int32_t first_code;
};

static int32_t split_code(const CategorySplit *split, int32_t index)
{
    return split->codes != NULL ? split->codes[index] : split->first_code + index;
}

typedef struct Category {
    uint64_t key;
    const char *text;
} Category;

#define CODE_TEXT_BYTES 16

Import *import_create(const ImportOptions *options, void (*poll)(void))
{
    Import *import = calloc(1, sizeof *import);

    if (import != NULL && (import->model = model_create()) != NULL &&
        (import->scratch = model_create()) != NULL &&
        (import->tree_memory = model_create()) != NULL) {
        import->options = options;
        import->poll = poll;
        return import;
    }
    import_destroy(import);
    return NULL;
}

void import_destroy(Import *import)
{
    if (import == NULL)
        return;
    model_destroy(import->model);
    model_destroy(import->scratch);
    model_destroy(import->tree_memory);
    free(import);
}

Model *import_model(const Import *import)
{
    return import->model;
}

const ImportMessage *import_notice(const Import *import, int32_t index)
{
    return index < import->notice_count ? &import->notices[index] : NULL;
}

const ImportMessage *import_failure(const Import *import)
{
    return &import->failure;
}

void import_fail(Import *import, ImportStatus status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(import->failure.text, sizeof import->failure.text, format, arguments);
    va_end(arguments);
    import->status = status;
    longjmp(import->on_failure, 1);
}

void import_fail_with_hint(Import *import, ImportStatus status, const char *hint,
                           const char *format, ...)
{
    char text[sizeof import->failure.text];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    import->failure.hint = hint;
    import_fail(import, status, "%s", text);
}

void import_notify(Import *import, const char *hint, const char *format, ...)
{
    assert(import->notice_count < MOST_NOTICES);

    ImportMessage *notice = &import->notices[import->notice_count++];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(notice->text, sizeof notice->text, format, arguments);
    va_end(arguments);
    notice->hint = hint;
}

void import_poll(Import *import)
{
    if (import->poll != NULL)
        import->poll();
}

static void *require_memory(Import *import, void *memory)
{
    if (memory == NULL)
        import_fail(import, IMPORT_NO_MEMORY, "there is not enough memory");
    return memory;
}

void *import_allocate(Import *import, Model *memory, size_t count, size_t size)
{
    return require_memory(import, model_allocate(memory, count, size));
}

const char *import_copy_text(Import *import, const char *text, size_t length)
{
    if (memchr(text, '\0', length) != NULL)
        import_fail(import, IMPORT_UNSUPPORTED, "a name contains a zero byte");
    return memcpy(import_allocate(import, import->model, length + 1, 1), text, length);
}

int32_t import_integer(Import *import, double number, int32_t least, int32_t most, const char *what)
{
    if (!(number >= least && number <= most) || number != (int32_t)number)
        import_fail(import, IMPORT_MALFORMED,
                    "%s has %.10g where a whole number from %d to %d belongs", what, number, least,
                    most);
    return (int32_t)number;
}

static const char *numbered_name(Import *import, const char *prefix, int32_t number)
{
    const size_t size = strlen(prefix) + CODE_TEXT_BYTES;
    char *name = import_allocate(import, import->model, size, 1);

    (void)snprintf(name, size, "%s%d", prefix, number);
    return name;
}

static int32_t count_within_limit(Import *import, double count, int32_t least, int32_t limit,
                                  const char *what)
{
    if (count > limit)
        import_fail(import, IMPORT_UNSUPPORTED, "it has %.10g %s, and the limit is %d", count, what,
                    limit);
    return import_integer(import, count, least, limit, what);
}

void import_set_objective(Import *import, Objective objective, double output_count)
{
    Model *model = import->model;
    const bool is_multiclass = objective == OBJECTIVE_MULTICLASS;

    if (!is_multiclass && output_count != 1)
        import_fail(import, IMPORT_UNSUPPORTED, "it predicts %.10g targets at once", output_count);
    model->objective = objective;
    model->output_count =
        count_within_limit(import, output_count, is_multiclass ? 2 : 1, MAX_CLASSES, "classes");
    model->base_scores = import_allocate(import, model, model->output_count, sizeof(double));
    if (!is_multiclass && objective != OBJECTIVE_BINARY)
        return;

    model->class_count = is_multiclass ? model->output_count : 2;
    model->classes = import_allocate(import, model, model->class_count, sizeof(char *));
    model->class_values = import_allocate(import, model, model->class_count, sizeof(double));
    for (int32_t i = 0; i < model->class_count; i++) {
        model->classes[i] = numbered_name(import, "", i);
        model->class_values[i] = i;
    }
}

void import_begin_columns(Import *import, double count, const char *prefix)
{
    Model *model = import->model;

    model->column_count = count_within_limit(import, count, 1, MAX_FIELDS, "features");
    model->field_count = model->column_count;
    import->columns =
        import_allocate(import, import->scratch, model->column_count, sizeof(PeerColumn));
    for (int32_t i = 0; i < model->column_count; i++)
        import->columns[i].name = numbered_name(import, prefix, i);
}

void import_begin_trees(Import *import, bool single_precision, int32_t tree_count)
{
    Model *model = import->model;
    const size_t count = model->column_count;

    model->trees = import_allocate(import, model, tree_count, sizeof(ModelTree));
    model->columns = import_allocate(import, model, count, sizeof(ModelColumn));
    model->dictionaries = import_allocate(import, model, count, sizeof(Dictionary));
    import->category_splits = import_allocate(import, import->scratch, count, sizeof(void *));

    /* Feature i is column i. Feature count + i, if one is needed, takes its zeros for missing. */
    model->features = import_allocate(import, model, 2 * count, sizeof(ModelFeature));
    model->feature_count = model->column_count;
    for (int32_t i = 0; i < model->column_count; i++) {
        const bool is_category = import->columns[i].is_category;

        model->columns[i] = (ModelColumn){.name = import->columns[i].name,
                                          .kind = is_category ? COLUMN_CATEGORY : COLUMN_NUMBER,
                                          .single_precision = single_precision && !is_category,
                                          .first_field = i,
                                          .field_count = 1};
        model->features[i] =
            (ModelFeature){.kind = is_category ? FEATURE_CATEGORY : FEATURE_NUMBER,
                           .input_count = 1,
                           .inputs = {i},
                           .dictionary = is_category ? model->dictionary_count++ : -1};
        model->features[count + i] = model->features[i];
        model->features[count + i].zero_is_missing = !is_category;
    }
}

void import_set_sentinel(Import *import, float sentinel)
{
    Model *model = import->model;

    for (int32_t i = 0; i < model->column_count; i++) {
        if (!import->columns[i].is_category) {
            model->features[i].kind = FEATURE_SENTINEL;
            model->features[i].sentinel = sentinel;
        }
    }
    import->has_missing_code = fabsf(sentinel) <= 1 << 24 && sentinel == floorf(sentinel);
    import->missing_code = import->has_missing_code ? (int32_t)sentinel : 0;
}

/* The peer compares a category's code with the sentinel, and not its name. */
static bool has_missing_code(const Import *import, const PeerColumn *column)
{
    return import->has_missing_code &&
           (column->name_count == 0 ||
            (import->missing_code >= 0 && import->missing_code < column->name_count));
}

static void finish_split(Import *import, const PeerNode *peer, ModelNode *node)
{
    Model *model = import->model;
    const int32_t column =
        import_integer(import, node->feature, 0, model->column_count - 1, "a split's feature");

    if (peer->tests_codes != import->columns[column].is_category)
        import_fail(import, IMPORT_UNSUPPORTED, "feature \"%s\" is both a number and a category",
                    import->columns[column].name);
    if (peer->tests_codes) {
        CategorySplit *split = import_allocate(import, import->scratch, 1, sizeof *split);

        *split = (CategorySplit){import->category_splits[column],
                                 node,
                                 peer->codes_go_left,
                                 peer->code_count,
                                 peer->codes,
                                 peer->first_code};
        import->category_splits[column] = split;
    } else if (peer->zero_is_missing) {
        node->feature += model->column_count;
        model->feature_count = 2 * model->column_count;
    }
}

void import_add_tree(Import *import, int32_t output, PeerNode *nodes, int32_t node_count)
{
    Model *model = import->model;
    ModelTree *tree = &model->trees[model->tree_count];
    int32_t *order = import_allocate(import, import->tree_memory, node_count, sizeof *order);
    bool *is_placed = import_allocate(import, import->tree_memory, node_count, sizeof *is_placed);

    *tree = (ModelTree){output, 1, import_allocate(import, model, node_count, sizeof(ModelNode))};
    is_placed[0] = true;
    for (int32_t i = 0; i < tree->node_count; i++) {
        const PeerNode *peer = &nodes[order[i]];
        const int32_t children[2] = {peer->node.left, peer->right};

        tree->nodes[i] = peer->node;
        if (peer->node.feature == NODE_LEAF)
            continue;
        tree->nodes[i].left = tree->node_count;
        for (int side = 0; side < 2; side++) {
            if (children[side] < 0 || children[side] >= node_count || is_placed[children[side]])
                import_fail(import, IMPORT_MALFORMED, "the nodes of tree %d do not form a tree",
                            model->tree_count);
            is_placed[children[side]] = true;
            order[tree->node_count++] = children[side];
        }
        finish_split(import, peer, &tree->nodes[i]);
    }
    model->tree_count++;

    model_destroy(import->tree_memory);
    import->tree_memory = model_create();
    require_memory(import, import->tree_memory);
    import_poll(import);
}

static uint64_t key_of_code(Import *import, const PeerColumn *column, int32_t code)
{
    char digits[CODE_TEXT_BYTES];

    if (column->name_count == 0)
        return category_key(digits, snprintf(digits, sizeof digits, "%d", code));
    if (code >= column->name_count)
        import_fail(import, IMPORT_UNSUPPORTED, "category %d of feature \"%s\" has no name", code,
                    column->name);
    return category_key(column->names[code], strlen(column->names[code]));
}

static int by_code(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

static int by_key(const void *left, const void *right)
{
    const uint64_t a = ((const Category *)left)->key;
    const uint64_t b = ((const Category *)right)->key;

    return (a > b) - (a < b);
}

/* For a column whose categories have no names: the texts of the codes that its splits list. */
static const char **listed_codes(Import *import, const CategorySplit *splits, int32_t *count)
{
    size_t total = 1;

    for (const CategorySplit *split = splits; split != NULL; split = split->next)
        total += split->code_count;

    int32_t *codes = import_allocate(import, import->scratch, total, sizeof *codes);
    const char **texts = import_allocate(import, import->scratch, total, sizeof *texts);
    total = 0;
    for (const CategorySplit *split = splits; split != NULL; split = split->next)
        for (int32_t i = 0; i < split->code_count; i++)
            codes[total++] = split_code(split, i);
    if (import->has_missing_code)
        codes[total++] = import->missing_code;
    qsort(codes, total, sizeof *codes, by_code);
    for (size_t i = 0; i < total; i++)
        if (i == 0 || codes[i] != codes[i - 1])
            texts[(*count)++] = numbered_name(import, "", codes[i]);
    return texts;
}

static void fill_dictionary(Import *import, int32_t index, Dictionary *dictionary)
{
    const PeerColumn *column = &import->columns[index];
    int32_t count = column->name_count;
    const char **texts =
        count > 0 ? column->names : listed_codes(import, import->category_splits[index], &count);
    Category *categories = import_allocate(import, import->scratch, count, sizeof *categories);

    for (int32_t i = 0; i < count; i++)
        categories[i] = (Category){category_key(texts[i], strlen(texts[i])), texts[i]};
    qsort(categories, count, sizeof *categories, by_key);

    *dictionary =
        (Dictionary){count, import_allocate(import, import->model, count, sizeof(uint64_t)),
                     import_allocate(import, import->model, count, sizeof(char *))};
    for (int32_t i = 0; i < count; i++) {
        if (i > 0 && categories[i].key == categories[i - 1].key)
            import_fail(import, IMPORT_UNSUPPORTED,
                        "feature \"%s\" has two categories called \"%s\"", column->name,
                        categories[i].text);
        dictionary->keys[i] = categories[i].key;
        dictionary->texts[i] = categories[i].text;
    }
}

static void fill_sets(Import *import, int32_t column, const Dictionary *dictionary,
                      size_t *set_bytes)
{
    const size_t words = set_word_count(dictionary);

    for (CategorySplit *split = import->category_splits[column]; split; split = split->next) {
        /* Each set has a bit for every category, so a small file can ask for a huge model. */
        if ((*set_bytes += words * sizeof(uint32_t)) > (size_t)MAX_MODEL_BYTES)
            import_fail(import, IMPORT_UNSUPPORTED, "its sets of categories would take over %d MB",
                        MAX_MODEL_BYTES >> 20);

        uint32_t *set = import_allocate(import, import->model, words, sizeof *set);
        for (int32_t i = 0; i < split->code_count; i++)
            set_add(set, dictionary_code(dictionary, key_of_code(import, &import->columns[column],
                                                                 split_code(split, i))));
        for (size_t i = 0; !split->codes_go_left && i < words; i++)
            set[i] = ~set[i];
        if (has_missing_code(import, &import->columns[column])) {
            const uint32_t code = dictionary_code(
                dictionary, key_of_code(import, &import->columns[column], import->missing_code));

            if (set_has(set, code) != split->node->missing_left)
                set[code / 32] ^= UINT32_C(1) << (code % 32);
        }
        split->node->set = set;
        import_poll(import);
    }
}

static void notify_of_unnamed_categories(Import *import)
{
    for (int32_t i = import->model->column_count - 1; i >= 0; i--) {
        if (import->columns[i].name_count == 0 && import->category_splits[i] != NULL) {
            import_notify(import, NULL,
                          "the file does not name the categories of feature \"%s\", so columns of "
                          "categories must hold the integer codes that they had in training",
                          import->columns[i].name);
            return;
        }
    }
}

static void finish(Import *import)
{
    Model *model = import->model;
    size_t set_bytes = 0;

    for (int32_t i = 0; i < model->column_count; i++) {
        if (import->columns[i].is_category) {
            Dictionary *dictionary = &model->dictionaries[model->features[i].dictionary];

            fill_dictionary(import, i, dictionary);
            fill_sets(import, i, dictionary, &set_bytes);
        }
    }
    notify_of_unnamed_categories(import);

    const ModelStatus status = model_check(model);
    if (status == MODEL_NO_MEMORY)
        require_memory(import, NULL);
    if (status != MODEL_OK)
        import_fail(import, IMPORT_MALFORMED,
                    "a score or a cover is not a finite number, a name is not UTF-8, or a tree is "
                    "over %d levels deep",
                    MAX_TREE_DEPTH);
    if (model_stored_size(model) > (size_t)MAX_MODEL_BYTES)
        import_fail(import, IMPORT_UNSUPPORTED, "it would take %zu MB, and the limit is %d MB",
                    model_stored_size(model) >> 20, MAX_MODEL_BYTES >> 20);
}

ImportStatus import_run(Import *import, ImportReader reader, const char *file, size_t length)
{
    if (setjmp(import->on_failure) == 0) {
        /* Some editors put a byte order mark before the text that they save. */
        const size_t mark = strncmp(file, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

        reader(import, file + mark, length - mark);
        finish(import);
    }
    return import->status;
}
