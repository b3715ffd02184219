/*
 * Translates splits for XGBoost, and refuses a model whose predictions that would change.
 *
 * bonsai sends a double left if it is at most the threshold. XGBoost rounds the value to a float,
 * and sends it left if it is less than the split's "condition". So each threshold becomes a nearby
 * float, and check_precision looks for signs that the model tells apart values which round to the
 * same one.
 *
 * XGBoost has one list of categories for each feature, and no statistics of categories. A field's
 * dictionaries are merged into one list, with a last entry for all unknown categories. A split on a
 * set or on a statistic then becomes the list of categories that go right, found by trying each
 * one.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/float.h"

#include "common/utf8.h"
#include "interop/xgboost_splits.h"
#include "model/predict.h"

#define OTHER_CATEGORY "(other)"

/* From here on, floats do not hold every whole number. */
#define FLOAT_INTEGER_LIMIT 0x1p24

typedef struct FieldCut {
    int32 field;
    double value;
} FieldCut;

static const ModelColumn *column_of_field(const Model *model, int32 field)
{
    return &model->columns[model_column_of_field(model, field)];
}

static void refuse(const ModelColumn *column, const char *reason, const char *hint)
{
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot export column \"%s\" to XGBoost: %s",
                           utf8_string_to_server(column->name), reason),
                    errhint("%s", hint)));
}

/* Whether two numbers differ by no more than the rounding errors of a few operations. */
static bool nearly_equal(double a, double b)
{
    return a == b || fabs(a - b) <= 4 * DBL_EPSILON * fmin(fabs(a), fabs(b));
}

/* The float below which XGBoost must send values left, to match a threshold. */
static float condition_of(const ModelColumn *column, double from_origin)
{
    const double threshold = from_origin + column->origin;
    const float nearest = (float)threshold;
    bool nearest_goes_left = nearest <= threshold;

    /*
     * Many doubles round to this float, from both sides of the threshold, and XGBoost sends them
     * all one way. The likeliest is the threshold itself, or a short decimal that it just misses:
     * halfway between 37.87 and 37.89 lies a double just below 37.88.
     */
    if (!column->single_precision) {
        char digits[32];

        snprintf(digits, sizeof digits, "%.8e", threshold);

        const double decimal = strtod(digits, NULL);
        nearest_goes_left = decimal <= threshold || !nearly_equal(decimal, threshold);
    }
    return fmaxf(fminf(nearest_goes_left ? nextafterf(nearest, INFINITY) : nearest, FLT_MAX),
                 -FLT_MAX);
}

static int by_field_and_value(const void *left, const void *right)
{
    const FieldCut *a = left;
    const FieldCut *b = right;

    return a->field != b->field ? a->field - b->field : float8_cmp_internal(a->value, b->value);
}

/* The distinct finite thresholds on fields that hold doubles, in order. */
static FieldCut *double_cuts(const Model *model, size_t *count)
{
    size_t node_count = 1;

    for (int32 t = 0; t < model->tree_count; t++)
        node_count += model->trees[t].node_count;

    FieldCut *cuts = MemoryContextAllocHuge(CurrentMemoryContext, node_count * sizeof *cuts);
    *count = 0;
    for (int32 t = 0; t < model->tree_count; t++) {
        for (int32 i = 0; i < model->trees[t].node_count; i++) {
            const ModelNode *node = &model->trees[t].nodes[i];
            const ModelFeature *feature =
                node->feature != NODE_LEAF ? &model->features[node->feature] : NULL;

            if (feature != NULL && feature->kind == FEATURE_NUMBER && isfinite(node->threshold) &&
                !model->columns[feature_column(model, feature)].single_precision)
                cuts[(*count)++] = (FieldCut){feature_sole_field(feature), node->threshold};
        }
    }
    qsort(cuts, *count, sizeof *cuts, by_field_and_value);
    *count = qunique(cuts, *count, sizeof *cuts, by_field_and_value);
    return cuts;
}

/* Whether XGBoost would send a training value the wrong way. The profile's edges are such values.
 */
static bool misroutes_known_value(const Model *model, FieldCut cut)
{
    const int32 index = model_column_of_field(model, cut.field);
    const ModelColumn *column = &model->columns[index];

    if (model->profiles == NULL || cut.field != column->first_field)
        return false;

    const float condition = condition_of(column, cut.value);
    for (int32 i = 0; i < model->profiles[index].edge_count; i++) {
        const double value = model->profiles[index].edges[i].number;

        if (isfinite(value) && !nearly_equal(value, cut.value) &&
            (value <= cut.value) != ((float)(value + column->origin) < condition))
            return true;
    }
    return false;
}

static void check_precision(const Model *model)
{
    size_t count;
    const FieldCut *cuts = double_cuts(model, &count);
    const ModelColumn *warned = NULL;

    for (size_t i = 0; i < count; i++) {
        const ModelColumn *column = column_of_field(model, cuts[i].field);
        const double value = cuts[i].value + column->origin;
        /* An origin lies among values that not even a double tells apart. */
        const bool is_at_origin = fabs(cuts[i].value) < fabs(column->origin) * FLT_EPSILON;
        const bool merges = i > 0 && cuts[i - 1].field == cuts[i].field &&
                            (float)(cuts[i - 1].value + column->origin) == (float)value &&
                            !nearly_equal(cuts[i - 1].value, cuts[i].value);

        if (merges || is_at_origin || misroutes_known_value(model, cuts[i]))
            refuse(column, "the model tells apart values that are equal in single precision",
                   "Subtract a constant from the column, or cast it to real, and train again.");
        if (fabs(value) >= FLOAT_INTEGER_LIMIT && fabs(value) <= FLT_MAX &&
            column->kind != COLUMN_DATE && column != warned) {
            warned = column;
            ereport(WARNING,
                    (errmsg("XGBoost rounds column \"%s\" to seven significant digits",
                            utf8_string_to_server(column->name)),
                     errdetail("A value that close to a threshold may take the other branch.")));
        }
    }
}

/* Whether the model keeps the category's whole text. It must, if a tree can tell it from others. */
static bool has_name(const Model *model, int32 field, const Dictionary *dictionary, int32 code,
                     bool is_tested)
{
    const char *name = dictionary->texts[code];

    if (category_key(name, strlen(name)) == dictionary->keys[code])
        return true;
    if (is_tested && name[0] == '\0')
        refuse(column_of_field(model, field), "the model does not keep the texts of its categories",
               "Train the model again.");
    if (is_tested)
        refuse(column_of_field(model, field), "the model keeps only the start of a long category",
               "Shorten the column's values, with md5 for instance, and train again.");
    return false;
}

/* Every category of the dictionaries that the field's features use, and one for all the others. */
static Encoding encode_field(const Model *model, int32 field, const bool *is_dictionary_tested)
{
    Encoding encoding = {0, palloc(sizeof(char *))};
    bool *is_merged = palloc0(model->dictionary_count);

    for (int32 f = 0; f < model->feature_count; f++) {
        if (!feature_reads_field(&model->features[f], field) ||
            is_merged[model->features[f].dictionary])
            continue;

        const Dictionary *dictionary = &model->dictionaries[model->features[f].dictionary];
        is_merged[model->features[f].dictionary] = true;
        encoding.names =
            repalloc((void *)encoding.names,
                     ((size_t)encoding.count + dictionary->count + 1) * sizeof(char *));
        for (int32 i = 0; i < dictionary->count; i++)
            if (has_name(model, field, dictionary, i,
                         is_dictionary_tested[model->features[f].dictionary]))
                encoding.names[encoding.count++] = dictionary->texts[i];
    }
    pfree(is_merged);
    qsort((void *)encoding.names, encoding.count, sizeof(char *), pg_qsort_strcmp);
    encoding.count =
        (int32)qunique((void *)encoding.names, encoding.count, sizeof(char *), pg_qsort_strcmp);

    const char *other = OTHER_CATEGORY;
    while (bsearch((const void *)&other, (const void *)encoding.names, encoding.count, sizeof other,
                   pg_qsort_strcmp) != NULL)
        other = psprintf("(%s)", other);
    encoding.names[encoding.count++] = other;
    return encoding;
}

/* An XGBoost split tests one field, against a threshold or a set of categories. */
static void check_operators(const Model *model)
{
    for (int32 f = 0; f < model->feature_count; f++) {
        const ModelFeature *feature = &model->features[f];

        if (feature->kind == FEATURE_SENTINEL)
            refuse(&model->columns[feature_column(model, feature)],
                   "the model counts one of its numbers as missing",
                   "Use the file that it was imported from.");
        if (feature->kind != FEATURE_NUMBER && !feature_is_coded(feature))
            refuse(&model->columns[feature_column(model, feature)],
                   psprintf("it has no operator \"%s\"", feature_operators[feature->kind].name),
                   "Compute the feature in the training query, and train again.");
    }
}

SplitTranslator split_translator_create(const Model *model)
{
    const SplitTranslator translator = {model, palloc0(model->field_count * sizeof(Encoding)),
                                        palloc0(model->feature_count * sizeof(int32 *))};
    bool *is_tested = palloc0(model->feature_count);
    bool *is_dictionary_tested = palloc0(model->dictionary_count);

    check_operators(model);
    check_precision(model);
    mark_tested_features(model, is_tested);
    for (int32 f = 0; f < model->feature_count; f++)
        if (is_tested[f] && feature_is_coded(&model->features[f]))
            is_dictionary_tested[model->features[f].dictionary] = true;
    for (int32 i = 0; i < model->column_count; i++)
        if (model->columns[i].kind == COLUMN_CATEGORY)
            translator.encodings[model->columns[i].first_field] =
                encode_field(model, model->columns[i].first_field, is_dictionary_tested);
    for (int32 f = 0; f < model->feature_count; f++) {
        const Encoding *encoding = &translator.encodings[feature_sole_field(&model->features[f])];

        if (!is_tested[f])
            continue;
        CHECK_FOR_INTERRUPTS();
        translator.own_codes[f] = palloc(encoding->count * sizeof(int32));
        for (int32 i = 0; i < encoding->count; i++)
            translator.own_codes[f][i] =
                dictionary_code(&model->dictionaries[model->features[f].dictionary],
                                category_key(encoding->names[i], strlen(encoding->names[i])));
    }
    return translator;
}

static bool code_goes_left(const Model *model, const ModelNode *split, int32 code)
{
    const double value = coded_feature_value(&model->features[split->feature], code);

    return split_child(model, split, value) == split->left;
}

/* XGBoost sends left every code that is not listed, so that is where the unknown must go. */
static XgboostSplit translate_category_split(const SplitTranslator *translator,
                                             const ModelNode *split)
{
    const Model *model = translator->model;
    const int32 count =
        translator->encodings[feature_sole_field(&model->features[split->feature])].count;
    const int32 *own_codes = translator->own_codes[split->feature];

    Assert(count > 0); /* encode_field always adds the entry for unknown categories */

    const bool unknown_left = code_goes_left(model, split, own_codes[count - 1]);
    XgboostSplit result = {.swaps_children = !unknown_left,
                           .default_left = split->missing_left == unknown_left,
                           .codes = palloc(count * sizeof(int32))};

    for (int32 i = 0; i < count; i++)
        if (code_goes_left(model, split, own_codes[i]) != unknown_left)
            result.codes[result.code_count++] = i;
    /* XGBoost refuses an empty list, so a split on missing alone lists a code that nothing has. */
    if (result.code_count == 0)
        result.codes[result.code_count++] = count;
    return result;
}

XgboostSplit translate_split(const SplitTranslator *translator, const ModelNode *split)
{
    const ModelFeature *feature = &translator->model->features[split->feature];
    const ModelColumn *column = column_of_field(translator->model, feature_sole_field(feature));

    if (feature_is_coded(feature))
        return translate_category_split(translator, split);
    if (feature->zero_is_missing && split->missing_left != (0 <= split->threshold))
        refuse(column, "the model counts its zeros as missing",
               "Train the LightGBM model again without zero_as_missing.");
    return (XgboostSplit){.default_left = split->missing_left,
                          .condition = condition_of(column, split->threshold)};
}
