/*
 * The file ends with a list of names for each "category" column of the data frame, in order, and
 * does not say which columns those were. Usually they are just the categorical features. But an
 * ordered category is a numeric feature, and a column of integers can be a categorical one. A model
 * with one of each can have the very same bytes as one with an unordered category and a number.
 *
 * So the usual reading is taken only if no other suits the ranges of the features as well. Option
 * "pandas_categories" settles the matter.
 */
#include "interop/import/lightgbm_categories.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define OPTION_HINT                                                                      \
    "List the columns that were of pandas' type \"category\", ordered or unordered, in " \
    "the option \"pandas_categories\"."

/* How much it matters that the names can be read in another way. */
typedef enum Doubt {
    NO_SUCH_READING,
    DOUBT_NONE,
    DOUBT_SLIGHT, /* only about pairs of names: any flag has their range, and few are ordered */
    DOUBT_GRAVE
} Doubt;

typedef struct Reading {
    Doubt doubt;
    int32_t usual; /* a feature whose names this reading gives to `rival` */
    int32_t rival;
} Reading;

static bool *columns_named_by_option(Import *import)
{
    const NameList given = import->options->pandas_categories;
    const int32_t count = import->model->column_count;
    bool *is_named = import_allocate(import, import->scratch, count, sizeof(bool));

    for (int32_t i = 0; i < given.count; i++) {
        char *name = (char *)import_copy_text(import, given.names[i], strlen(given.names[i]));
        int32_t column = 0;

        /* As LightGBM does when it saves a name. */
        for (char *space = name; (space = strchr(space, ' ')) != NULL;)
            *space = '_';
        while (strcmp(import->columns[column].name, name) != 0)
            if (++column == count)
                import_fail(import, IMPORT_BAD_OPTION,
                            "option \"pandas_categories\" names \"%s\", which is not a feature",
                            given.names[i]);
        is_named[column] = true;
        import_poll(import);
    }
    return is_named;
}

static void read_names(Import *import, Json list, PeerColumn *column, FeatureRange range)
{
    const int32_t count = json_length(import, list, "pandas_categorical");

    if (range.least < 0 || range.most >= count)
        import_fail_with_hint(
            import, import->options->has_pandas_categories ? IMPORT_BAD_OPTION : IMPORT_UNSUPPORTED,
            OPTION_HINT, "feature \"%s\" has values from %g to %g, which are not codes for %d %s",
            column->name, range.least, range.most, count, count == 1 ? "name" : "names");
    column->is_category = true;
    column->names = import_allocate(import, import->scratch, count, sizeof(char *));
    for (Json name = json_first(import, list, "pandas_categorical"); name; name = json_next(name))
        column->names[column->name_count++] = json_category(import, name);
}

void read_pandas_categories(Import *import, Json lists, const FeatureRange *ranges)
{
    const bool is_given = import->options->has_pandas_categories;
    const int32_t list_count =
        lists == NULL || *lists == 'n' ? 0 : json_length(import, lists, "pandas_categorical");
    bool *has_names = columns_named_by_option(import);
    int32_t count = 0;

    for (int32_t i = 0; i < import->model->column_count; i++) {
        has_names[i] |= !is_given && list_count > 0 && ranges[i].is_categorical;
        count += has_names[i];
    }
    if (count != list_count && is_given)
        import_fail(import, IMPORT_BAD_OPTION,
                    "it names the categories of %d columns, and option \"pandas_categories\" "
                    "lists %d",
                    list_count, count);
    if (count != list_count)
        import_fail_with_hint(import, IMPORT_UNSUPPORTED, OPTION_HINT,
                              "it has %d categorical features but names the categories of %d "
                              "columns, and does not say which",
                              count, list_count);

    Json list = list_count > 0 ? json_first(import, lists, "pandas_categorical") : NULL;
    for (int32_t i = 0; list != NULL; i++) {
        if (has_names[i]) {
            read_names(import, list, &import->columns[i], ranges[i]);
            list = json_next(list);
        }
    }
}

/* A threshold lies midway between two values, so one between whole numbers is a multiple of 0.5. */
static const bool *features_with_fractions(Import *import, const FeatureRange *ranges)
{
    const Model *model = import->model;
    bool *has_fractions = import_allocate(import, import->scratch, model->column_count, 1);

    for (int32_t i = 0; i < model->column_count; i++)
        has_fractions[i] =
            ranges[i].least != floor(ranges[i].least) || ranges[i].most != floor(ranges[i].most);
    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++)
        for (const ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++)
            if (node->feature != NODE_LEAF && fabs(remainder(node->threshold, 0.5)) > 1e-6)
                has_fractions[node->feature % model->column_count] = true;
    return has_fractions;
}

static Doubt doubt_if_misplaced(const PeerColumn *column)
{
    for (int32_t code = 0; code < column->name_count; code++) {
        char digits[16];

        (void)snprintf(digits, sizeof digits, "%d", code);
        if (strcmp(digits, column->names[code]) != 0)
            return column->name_count > 2 ? DOUBT_GRAVE : DOUBT_SLIGHT;
    }
    /* Names that are their own codes do no harm on any feature. */
    return DOUBT_NONE;
}

/* A number must also span as many of the codes as the feature that usually has them. */
static bool could_be_codes(FeatureRange range, int32_t name_count, FeatureRange usual)
{
    if (range.least < 0 || range.most >= name_count)
        return false;
    return range.is_categorical || range.most - range.least >= usual.most - usual.least;
}

/*
 * readings[i] is the most doubtful way to place the lists so far on features before the i-th.
 * This adds one more list: that of feature `usual`.
 */
static void place_list(Import *import, Reading *readings, int32_t usual, const FeatureRange *ranges,
                       const bool *has_fractions)
{
    const PeerColumn *column = &import->columns[usual];
    const Doubt doubt = doubt_if_misplaced(column);
    Reading best = {NO_SUCH_READING, 0, 0};

    for (int32_t i = 0; i < import->model->column_count; i++) {
        Reading reading = readings[i];

        readings[i] = best;
        if (reading.doubt == NO_SUCH_READING || (!ranges[i].is_categorical && has_fractions[i]) ||
            !could_be_codes(ranges[i], column->name_count, ranges[usual]))
            continue;
        if (i != usual && doubt > reading.doubt)
            reading = (Reading){doubt, usual, i};
        if (reading.doubt > best.doubt)
            best = reading;
    }
    readings[import->model->column_count] = best;
}

void check_pandas_categories(Import *import, const FeatureRange *ranges)
{
    if (import->options->has_pandas_categories)
        return;

    const int32_t count = import->model->column_count;
    const bool *has_fractions = features_with_fractions(import, ranges);
    Reading *readings = import_allocate(import, import->scratch, count + 1, sizeof(Reading));

    for (int32_t i = 0; i <= count; i++)
        readings[i].doubt = DOUBT_NONE;
    for (int32_t i = 0; i < count; i++) {
        if (import->columns[i].name_count > 0) {
            place_list(import, readings, i, ranges, has_fractions);
            import_poll(import);
        }
    }

    const PeerColumn *usual = &import->columns[readings[count].usual];
    const PeerColumn *rival = &import->columns[readings[count].rival];
    if (readings[count].doubt == DOUBT_GRAVE)
        import_fail_with_hint(import, IMPORT_UNSUPPORTED, OPTION_HINT,
                              "it does not say whether the categories \"%s\", \"%s\" and so on "
                              "belong to feature \"%s\" or to \"%s\"",
                              usual->names[0], usual->names[1], usual->name, rival->name);
    if (readings[count].doubt == DOUBT_SLIGHT)
        import_notify(import, OPTION_HINT,
                      "category \"%s\" is taken to belong to feature \"%s\", though the file "
                      "would be the same if it belonged to \"%s\"",
                      usual->names[0], usual->name, rival->name);
}
