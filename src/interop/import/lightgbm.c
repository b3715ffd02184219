/* LightGBM's text format: lines of key=value, first for the model and then for each tree. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "interop/import/classes.h"
#include "interop/import/lightgbm_categories.h"

/* The parts of a split's decision_type. */
#define DECISION_CATEGORY 1
#define DECISION_DEFAULT_LEFT 2
#define DECISION_MISSING_SHIFT 2
#define MISSING_NONE 0
#define MISSING_ZERO 1

/* A set has 32 categories in each word. This keeps their codes within an int32. */
#define MOST_SET_WORDS (1 << 24)

#define BLANKS " \t\r"

/* A run of whole lines: the header, one tree, or what follows the trees. */
typedef struct Section {
    const char *start;
    const char *end;
} Section;

static const struct {
    const char *name;
    Objective objective;
    const char *parameter;
} objectives[] = {
    {"regression", OBJECTIVE_REGRESSION, NULL},
    {"fair", OBJECTIVE_REGRESSION, NULL},
    {"custom", OBJECTIVE_REGRESSION, NULL},
    {"regression_l1", OBJECTIVE_MAE, NULL},
    {"mape", OBJECTIVE_MAE, NULL},
    {"huber", OBJECTIVE_HUBER, "[alpha:"},
    {"quantile", OBJECTIVE_QUANTILE, "[alpha:"},
    {"poisson", OBJECTIVE_POISSON, NULL},
    {"gamma", OBJECTIVE_GAMMA, NULL},
    {"tweedie", OBJECTIVE_TWEEDIE, "[tweedie_variance_power:"},
    {"binary", OBJECTIVE_BINARY, NULL},
    {"cross_entropy", OBJECTIVE_BINARY, NULL},
    {"multiclass", OBJECTIVE_MULTICLASS, NULL},
    {"lambdarank", OBJECTIVE_LAMBDARANK, NULL},
    {"rank_xendcg", OBJECTIVE_LAMBDARANK, NULL},
};

/* The first line that starts with `prefix`, or NULL. */
static const char *find_line(Section section, const char *prefix)
{
    const size_t length = strlen(prefix);

    for (const char *line = section.start; line < section.end; line += strcspn(line, "\n") + 1)
        if (strncmp(line, prefix, length) == 0)
            return line;
    return NULL;
}

/* What follows `prefix` on that line, or NULL. */
static const char *find_value(Section section, const char *prefix)
{
    const char *line = find_line(section, prefix);

    return line != NULL ? line + strlen(prefix) : NULL;
}

static const char *require_value(Import *import, Section section, const char *prefix)
{
    const char *value = find_value(section, prefix);

    if (value == NULL)
        import_fail(import, IMPORT_MALFORMED, "a line that starts with \"%s\" is missing", prefix);
    return value;
}

/* Moves *at to the line's next word, and gives its length, or 0 at the end of the line. */
static size_t find_word(const char **at)
{
    *at += strspn(*at, BLANKS);
    return strcspn(*at, BLANKS "\n");
}

static int32_t count_words(const char *at)
{
    int32_t count = 0;

    for (size_t length; (length = find_word(&at)) > 0; at += length)
        count++;
    return count;
}

static bool is_word(const char *at, size_t length, const char *word)
{
    return length == strlen(word) && strncmp(at, word, length) == 0;
}

static const char *require_words(Import *import, Section section, const char *prefix, int32_t count)
{
    const char *words = require_value(import, section, prefix);

    if (count_words(words) != count)
        import_fail(import, IMPORT_MALFORMED, "a line \"%s\" has %d values where %d belong", prefix,
                    count_words(words), count);
    return words;
}

static double *read_numbers(Import *import, Section section, const char *prefix, int32_t count)
{
    const char *at = require_words(import, section, prefix, count);
    double *numbers = import_allocate(import, import->tree_memory, count, sizeof *numbers);

    for (int32_t i = 0; i < count; i++) {
        const size_t length = find_word(&at);
        char *end;

        numbers[i] = strtod(at, &end);
        if (end != at + length)
            import_fail(import, IMPORT_MALFORMED, "a line \"%s\" has a value that is not a number",
                        prefix);
        at = end;
    }
    return numbers;
}

static int32_t read_count(Import *import, Section section, const char *prefix, int32_t least)
{
    return import_integer(import, *read_numbers(import, section, prefix, 1), least, INT32_MAX / 2,
                          prefix);
}

/* Returns what the leaves must be multiplied by. */
static double read_objective(Import *import, Section header, Section trailer)
{
    const char *at = find_value(header, "objective=");
    double scale = 1;
    size_t i = 0;

    /* A model of a custom objective may name none, and predicts its raw score. */
    if (at == NULL)
        at = "custom";

    size_t length = find_word(&at);
    while (!is_word(at, length, objectives[i].name))
        if (++i == sizeof objectives / sizeof *objectives)
            import_fail(import, IMPORT_UNSUPPORTED, "objective \"%.*s\" has no equivalent",
                        (int)length, at);
    import_set_objective(import, objectives[i].objective,
                         read_count(import, header, "num_tree_per_iteration=", 1));
    for (at += length; (length = find_word(&at)) > 0; at += length) {
        if (is_word(at, length, "sqrt"))
            import_fail(import, IMPORT_UNSUPPORTED, "it squares its score, because of reg_sqrt");
        if (strncmp(at, "sigmoid:", strlen("sigmoid:")) == 0)
            scale = strtod(at + strlen("sigmoid:"), NULL);
    }
    if (objectives[i].parameter != NULL &&
        (at = find_value(trailer, objectives[i].parameter)) != NULL)
        import->model->objective_parameter = strtod(at, NULL);
    return scale;
}

/* A feature that training found constant has no description, but is still listed here. */
static void mark_declared_categories(Import *import, Section trailer, FeatureRange *ranges)
{
    const char *at = find_value(trailer, "[categorical_feature:");

    for (char *end; at != NULL; at = *end == ',' ? end + 1 : NULL) {
        const long index = strtol(at, &end, 10);

        if (end > at && index >= 0 && index < import->model->column_count)
            ranges[index].is_categorical = true;
    }
}

/* A description is "[least:most]", "none", or codes between colons, with -1 for the rare ones. */
static FeatureRange read_range(const char *word, size_t length)
{
    FeatureRange range = {NAN, NAN, *word != '[' && !is_word(word, length, "none")};

    for (const char *at = word + (*word == '['); at < word + length;
         at += strcspn(at, ": \n") + 1) {
        char *end;
        const double value = strtod(at, &end);

        if (end > at && !(range.is_categorical && value < 0)) {
            range.least = fmin(range.least, value);
            range.most = fmax(range.most, value);
        }
    }
    return range;
}

/* Only the Python package adds anything after the parameters. */
static Json find_pandas_categories(Import *import, Section trailer)
{
    const char *rest = require_value(import, trailer, "end of parameters");

    rest += strspn(rest, BLANKS "\n");
    if (*rest == '\0')
        return NULL;
    return json_check(import,
                      require_value(import, (Section){rest, trailer.end}, "pandas_categorical:"));
}

static const FeatureRange *read_columns(Import *import, Section header, Section trailer)
{
    import_begin_columns(import, read_count(import, header, "max_feature_idx=", 0) + 1, "Column_");

    const int32_t count = import->model->column_count;
    const char *name = require_words(import, header, "feature_names=", count);
    const char *range = require_words(import, header, "feature_infos=", count);
    FeatureRange *ranges = import_allocate(import, import->scratch, count, sizeof *ranges);
    for (int32_t i = 0; i < count; i++) {
        const size_t name_length = find_word(&name);
        const size_t range_length = find_word(&range);

        import->columns[i].name = import_copy_text(import, name, name_length);
        ranges[i] = read_range(range, range_length);
        name += name_length;
        range += range_length;
    }
    mark_declared_categories(import, trailer, ranges);
    for (int32_t i = 0; i < count; i++)
        import->columns[i].is_category = ranges[i].is_categorical;
    read_pandas_categories(import, find_pandas_categories(import, trailer), ranges);
    return ranges;
}

/* A tree's sets of categories: bit sets, laid end to end. */
typedef struct Sets {
    int32_t count;
    const double *boundaries;
    const double *words;
    bool *is_used;
} Sets;

static Sets read_sets(Import *import, Section tree)
{
    Sets sets = {.count = read_count(import, tree, "num_cat=", 0)};

    if (sets.count == 0)
        return sets;
    sets.boundaries = read_numbers(import, tree, "cat_boundaries=", sets.count + 1);
    for (int32_t i = 0, start = 0; i <= sets.count; i++)
        start = import_integer(import, sets.boundaries[i], start, MOST_SET_WORDS, "cat_boundaries");
    sets.words = read_numbers(import, tree, "cat_threshold=", (int32_t)sets.boundaries[sets.count]);
    sets.is_used = import_allocate(import, import->tree_memory, sets.count, sizeof(bool));
    return sets;
}

static void make_category_split(Import *import, const Sets *sets, PeerNode *split)
{
    if (sets->count == 0)
        import_fail(import, IMPORT_MALFORMED, "a tree splits on a category but has no sets");

    const int32_t index =
        import_integer(import, split->node.threshold, 0, sets->count - 1, "threshold");
    const double *words = sets->words + (int32_t)sets->boundaries[index];
    const int32_t word_count = (int32_t)(sets->boundaries[index + 1] - sets->boundaries[index]);
    size_t code_count = 0;

    if (sets->is_used[index])
        import_fail(import, IMPORT_MALFORMED, "two splits share a set of categories");
    sets->is_used[index] = true;
    for (int32_t i = 0; i < word_count; i++) {
        if (!(words[i] >= 0 && words[i] <= UINT32_MAX))
            import_fail(import, IMPORT_MALFORMED, "cat_threshold has a value beyond 32 bits");
        code_count += __builtin_popcount((uint32_t)words[i]);
    }

    int32_t *codes = import_allocate(import, import->scratch, code_count, sizeof *codes);
    for (int32_t i = 0; i < word_count; i++)
        for (uint32_t bits = (uint32_t)words[i]; bits != 0; bits &= bits - 1)
            codes[split->code_count++] = 32 * i + __builtin_ctz(bits);
    split->codes = codes;
    split->tests_codes = true;
    split->codes_go_left = true;
}

static void make_number_split(int32_t decision, PeerNode *split)
{
    const int32_t missing = decision >> DECISION_MISSING_SHIFT;
    double *threshold = &split->node.threshold;

    /* LightGBM reads any value within NEAR_ZERO of zero as zero, so they must all go one way. */
    if (fabs(*threshold) <= NEAR_ZERO)
        *threshold = *threshold < 0 ? nextafter(-NEAR_ZERO, -1) : NEAR_ZERO;
    split->zero_is_missing = missing == MISSING_ZERO;
    split->node.missing_left =
        missing == MISSING_NONE ? 0 <= *threshold : (decision & DECISION_DEFAULT_LEFT) != 0;
}

/*
 * An ordered category's codes are split by a threshold. A name that training never saw is missing,
 * so the codes that go the other way are the ones to list.
 */
static void make_ordered_split(const PeerColumn *column, PeerNode *split)
{
    const double first_on_right = floor(split->node.threshold) + 1;
    const int32_t boundary = (int32_t)fmin(fmax(first_on_right, 0), column->name_count);
    const int32_t end = split->node.missing_left ? column->name_count : boundary;
    const int32_t start = split->node.missing_left ? boundary : 0;

    split->tests_codes = true;
    split->codes_go_left = !split->node.missing_left;
    split->first_code = start == 0 && end > 0 && split->zero_is_missing ? 1 : start;
    split->code_count = end - split->first_code;
}

/* Splits come first among the nodes. A negative child is the complement of a leaf's number. */
static int32_t node_index(Import *import, double child, int32_t split_count)
{
    const int32_t number = import_integer(import, child, ~split_count, split_count - 1, "a child");

    return number >= 0 ? number : split_count + ~number;
}

static void read_splits(Import *import, Section tree, const FeatureRange *ranges, PeerNode *nodes,
                        int32_t count)
{
    const double *features = read_numbers(import, tree, "split_feature=", count);
    const double *gains = read_numbers(import, tree, "split_gain=", count);
    const double *thresholds = read_numbers(import, tree, "threshold=", count);
    const double *decisions = read_numbers(import, tree, "decision_type=", count);
    const double *lefts = read_numbers(import, tree, "left_child=", count);
    const double *rights = read_numbers(import, tree, "right_child=", count);
    const double *split_rows = read_numbers(import, tree, "internal_count=", count);
    const double *leaf_rows = read_numbers(import, tree, "leaf_count=", count + 1);
    const Sets sets = read_sets(import, tree);

    for (int32_t i = 0; i < count; i++) {
        const int32_t decision = import_integer(import, decisions[i], 0, 11, "decision_type");

        nodes[i].node =
            (ModelNode){.feature = import_integer(import, features[i], 0,
                                                  import->model->column_count - 1, "split_feature"),
                        .left = node_index(import, lefts[i], count),
                        .threshold = thresholds[i],
                        .gain = gains[i],
                        .cover = split_rows[i]};
        nodes[i].right = node_index(import, rights[i], count);
        if (decision & DECISION_CATEGORY) {
            make_category_split(import, &sets, &nodes[i]);
            continue;
        }
        make_number_split(decision, &nodes[i]);

        const int32_t feature = nodes[i].node.feature;
        if (import->columns[feature].is_category && !ranges[feature].is_categorical)
            make_ordered_split(&import->columns[feature], &nodes[i]);
    }
    for (int32_t i = 0; i <= count; i++)
        nodes[count + i].node.cover = leaf_rows[i];
}

static void read_tree(Import *import, Section tree, const FeatureRange *ranges, double scale)
{
    const Model *model = import->model;

    if (find_line(tree, "is_linear=1") != NULL)
        import_fail(import, IMPORT_UNSUPPORTED,
                    "its leaves are linear models, because of linear_tree");

    const int32_t split_count = read_count(import, tree, "num_leaves=", 1) - 1;
    const double *values = read_numbers(import, tree, "leaf_value=", split_count + 1);
    const int32_t node_count = 2 * split_count + 1;
    PeerNode *nodes = import_allocate(import, import->tree_memory, node_count, sizeof *nodes);

    for (int32_t i = 0; i <= split_count; i++)
        nodes[split_count + i].node = (ModelNode){NODE_LEAF, .value = values[i] * scale};
    if (split_count > 0)
        read_splits(import, tree, ranges, nodes, split_count);
    import_add_tree(import, model->tree_count % model->output_count, nodes, node_count);
}

/* From the line after `start` up to the next tree. */
static Section section_after(const char *start, const char *end_of_trees)
{
    const Section rest = {start + strcspn(start, "\n") + 1, end_of_trees};
    const char *next = find_line(rest, "Tree=");

    return (Section){rest.start, next != NULL ? next : end_of_trees};
}

void read_lightgbm(Import *import, const char *file, size_t length)
{
    const Section whole = {file + strspn(file, BLANKS "\n"), file + strnlen(file, length)};
    const char *first = whole.start;

    if (!is_word(whole.start, find_word(&first), "tree"))
        import_fail(import, IMPORT_MALFORMED, "the first line is not \"tree\"");

    const Section trailer = {find_line(whole, "end of trees"), whole.end};
    if (trailer.start == NULL || find_line(trailer, "end of parameters") == NULL)
        import_fail(import, IMPORT_MALFORMED, "the text ends too soon");

    const Section header = section_after(whole.start, trailer.start);
    double scale = read_objective(import, header, trailer);
    int32_t tree_count = 0;

    import_name_classes(import, (NameList){0}, false);
    const FeatureRange *ranges = read_columns(import, header, trailer);
    for (Section tree = header; tree.end < trailer.start; tree_count++)
        tree = section_after(tree.end, trailer.start);
    if (find_line(header, "tree_sizes=") != NULL)
        require_words(import, header, "tree_sizes=", tree_count);
    if (find_line(header, "average_output") != NULL && tree_count > 0)
        scale *= (double)import->model->output_count / tree_count;

    import_begin_trees(import, false, tree_count);
    for (Section tree = header; tree.end < trailer.start;) {
        tree = section_after(tree.end, trailer.start);
        read_tree(import, tree, ranges, scale);
    }
    check_pandas_categories(import, ranges);
    import->model->chosen_options = "{\"imported_from\": \"lightgbm\"}";
}
