/*
 * bonsai_to_xgboost, which writes the JSON that XGBoost's Booster.load_model reads.
 *
 * Each field of the model is one of XGBoost's features, so a date with its calendar parts becomes
 * several. XGBoost stores a tree as parallel arrays with an element for each node. This file lays
 * those out, and xgboost_splits.c decides what each split becomes.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "common/utf8.h"
#include "interop/xgboost_columns.h"
#include "interop/xgboost_size.h"
#include "interop/xgboost_splits.h"
#include "model/feature.h"
#include "predict/model_cache.h"
#include "predict/parts.h"

PG_FUNCTION_INFO_V1(bonsai_to_xgboost);

/* What XGBoost writes for the root's parent. */
#define NO_PARENT PG_INT32_MAX

static const struct {
    const char *name;
    const char *group;
    const char *parameter;
    double value; /* NaN for the model's own parameter */
} objectives[OBJECTIVE_COUNT] = {
    [OBJECTIVE_REGRESSION] = {"reg:squarederror", "reg_loss_param", "scale_pos_weight", 1},
    [OBJECTIVE_BINARY] = {"binary:logistic", "reg_loss_param", "scale_pos_weight", 1},
    [OBJECTIVE_MULTICLASS] = {"multi:softprob", "softmax_multiclass_param", "num_class", NAN},
    [OBJECTIVE_MAE] = {"reg:absoluteerror", NULL, NULL, 0},
    [OBJECTIVE_HUBER] = {"reg:pseudohubererror", "pseudo_huber_param", "huber_slope", NAN},
    [OBJECTIVE_QUANTILE] = {"reg:quantileerror", "quantile_loss_param", "quantile_alpha", NAN},
    [OBJECTIVE_POISSON] = {"count:poisson", "poisson_regression_param", "max_delta_step", 0.7},
    [OBJECTIVE_GAMMA] = {"reg:gamma", "reg_loss_param", "scale_pos_weight", 1},
    [OBJECTIVE_TWEEDIE] = {"reg:tweedie", "tweedie_regression_param", "tweedie_variance_power",
                           NAN},
    [OBJECTIVE_LAMBDARANK] = {"rank:ndcg", "lambdarank_param", "lambdarank_unbiased", 0},
};

/*
 * The predictions that stand for a raw score of zero. The model's base scores go into its first
 * trees instead, where every release reads them alike and a base_margin does not replace them.
 */
static const char *const neutral_predictions[] = {
    [LINK_IDENTITY] = "0", [LINK_EXP] = "1", [LINK_SIGMOID] = "0.5", [LINK_SOFTMAX] = "0"};

typedef enum TreeArray {
    LEFT_CHILDREN,
    RIGHT_CHILDREN,
    PARENTS,
    SPLIT_INDICES,
    SPLIT_CONDITIONS,
    SPLIT_TYPE,
    DEFAULT_LEFT,
    BASE_WEIGHTS,
    LOSS_CHANGES,
    SUM_HESSIAN,
    CATEGORIES,
    CATEGORIES_NODES,
    CATEGORIES_SEGMENTS,
    CATEGORIES_SIZES,
    TREE_ARRAY_COUNT
} TreeArray;

static const char *const tree_array_names[TREE_ARRAY_COUNT] = {
    "left_children",       "right_children",  "parents",      "split_indices",
    "split_conditions",    "split_type",      "default_left", "base_weights",
    "loss_changes",        "sum_hessian",     "categories",   "categories_nodes",
    "categories_segments", "categories_sizes"};

/* The elements of a JSON array, without its brackets. */
typedef struct Elements {
    StringInfoData text;
    int32 count;
} Elements;

static StringInfo next_element(Elements *elements)
{
    if (elements->count++ == 0)
        initStringInfo(&elements->text);
    else
        appendStringInfoChar(&elements->text, ',');
    return &elements->text;
}

static void add_integer(Elements *elements, int32 number)
{
    appendStringInfo(next_element(elements), "%d", number);
}

/* XGBoost takes a number without a point or an exponent for an integer, and refuses it. */
static void add_float(Elements *elements, double number)
{
    appendStringInfo(next_element(elements), "%.8e", (float)fmax(fmin(number, FLT_MAX), -FLT_MAX));
}

static void write_array(StringInfo out, const char *key, const Elements *elements)
{
    appendStringInfo(out, "\"%s\":[", key);
    if (elements->count > 0)
        appendBinaryStringInfo(out, elements->text.data, elements->text.len);
    appendStringInfoChar(out, ']');
}

static void add_node(Elements *arrays, const XgboostSplit *split, int32 left, int32 field)
{
    if (split->code_count > 0) {
        add_integer(&arrays[CATEGORIES_NODES], arrays[LEFT_CHILDREN].count);
        add_integer(&arrays[CATEGORIES_SEGMENTS], arrays[CATEGORIES].count);
        add_integer(&arrays[CATEGORIES_SIZES], split->code_count);
        for (int32 i = 0; i < split->code_count; i++)
            add_integer(&arrays[CATEGORIES], split->codes[i]);
        pfree(split->codes);
    }
    add_integer(&arrays[LEFT_CHILDREN], left);
    add_integer(&arrays[RIGHT_CHILDREN], left < 0 ? left : left + 1);
    add_integer(&arrays[SPLIT_INDICES], field);
    add_integer(&arrays[SPLIT_TYPE], split->code_count > 0);
    add_integer(&arrays[DEFAULT_LEFT], split->default_left);
    add_float(&arrays[SPLIT_CONDITIONS], split->condition);
    add_float(&arrays[BASE_WEIGHTS], left < 0 ? split->condition : 0);
}

static XgboostSplit translate_leaf(double value)
{
    if (fabs(value) > FLT_MAX)
        ereport(ERROR,
                (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                 errmsg("cannot export to XGBoost: a leaf's value is beyond single precision"),
                 errhint("Divide the label by a constant, and train again.")));
    return (XgboostSplit){.condition = (float)value};
}

/* Numbers the nodes anew: the right child must follow the left, and some splits swap the two. */
static void write_tree(StringInfo out, const SplitTranslator *translator, const ModelTree *tree,
                       int32 id, double base_score)
{
    const Model *model = translator->model;
    Elements arrays[TREE_ARRAY_COUNT] = {0};
    int32 *order = palloc0(tree->node_count * sizeof *order);
    int32 placed = 1;

    add_integer(&arrays[PARENTS], NO_PARENT);
    for (int32 i = 0; i < placed; i++) {
        const ModelNode *node = &tree->nodes[order[i]];
        const bool is_leaf = node->feature == NODE_LEAF;
        const XgboostSplit split =
            is_leaf ? translate_leaf(base_score + node->value) : translate_split(translator, node);

        add_node(arrays, &split, is_leaf ? -1 : placed,
                 is_leaf ? 0 : feature_sole_field(&model->features[node->feature]));
        add_float(&arrays[LOSS_CHANGES], node->gain);
        add_float(&arrays[SUM_HESSIAN], node->cover);
        for (int side = 0; side < 2 && !is_leaf; side++) {
            order[placed++] = node->left + (side ^ split.swaps_children);
            add_integer(&arrays[PARENTS], i);
        }
        CHECK_FOR_INTERRUPTS();
    }

    appendStringInfo(out,
                     "%s{\"id\":%d,\"tree_param\":{\"num_deleted\":\"0\",\"num_feature\":\"%d\","
                     "\"num_nodes\":\"%d\",\"size_leaf_vector\":\"1\"}",
                     id > 0 ? "," : "", id, model->field_count, placed);
    for (int i = 0; i < TREE_ARRAY_COUNT; i++) {
        appendStringInfoChar(out, ',');
        write_array(out, tree_array_names[i], &arrays[i]);
    }
    appendStringInfoChar(out, '}');
}

/* What the file says of the trees that have been written. */
typedef struct Forest {
    bool *has_tree; /* for each output */
    Elements outputs;
    Elements rounds;
    int32 last_output;
    MemoryContext tree_memory;
} Forest;

/* An output's first tree takes its base score. */
static void append_tree(StringInfo out, const SplitTranslator *translator, Forest *forest,
                        const ModelTree *stored, int32 output)
{
    const Model *model = translator->model;
    MemoryContext outer = MemoryContextSwitchTo(forest->tree_memory);
    const ModelTree tree =
        ordinary_tree(model, stored, output, palloc(stored->node_count * sizeof(ModelNode)));

    write_tree(out, translator, &tree, forest->outputs.count,
               forest->has_tree[output] ? 0 : model->base_scores[output]);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(forest->tree_memory);

    if (output <= forest->last_output)
        add_integer(&forest->rounds, forest->outputs.count);
    add_integer(&forest->outputs, output);
    forest->has_tree[output] = true;
    forest->last_output = output;
}

static void write_trees(StringInfo out, const SplitTranslator *translator)
{
    const Model *model = translator->model;
    Forest forest = {.has_tree = palloc0(model->output_count), .last_output = model->output_count};

    forest.tree_memory =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai exported tree", ALLOCSET_DEFAULT_SIZES);
    appendStringInfoString(out, "\"trees\":[");
    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++)
        for (int32 i = 0; i < tree_output_count(model, tree); i++)
            append_tree(out, translator, &forest, tree, tree_first_output(tree) + i);

    /* An output that has no tree gets a lone leaf for its base score. */
    for (int32 output = 0; output < model->output_count; output++) {
        ModelNode leaf = {.feature = NODE_LEAF, .cover = 1};

        if (!forest.has_tree[output])
            append_tree(out, translator, &forest, &(ModelTree){output, 1, &leaf}, output);
    }
    add_integer(&forest.rounds, forest.outputs.count);
    appendStringInfo(out,
                     "],\"gbtree_model_param\":{\"num_parallel_tree\":\"1\",\"num_trees\":\"%d\"},",
                     forest.outputs.count);
    write_array(out, "tree_info", &forest.outputs);
    appendStringInfoChar(out, ',');
    write_array(out, "iteration_indptr", &forest.rounds);
}

/* Before release 3.5, XGBoost searches its names in the order of signed bytes. */
static int by_signed_bytes(const void *left, const void *right, void *names)
{
    const signed char *a = ((const signed char **)names)[*(const int32 *)left];
    const signed char *b = ((const signed char **)names)[*(const int32 *)right];

    while (*a != 0 && *a == *b)
        a++, b++;
    return *a == 0 || *b == 0 ? (*a != 0) - (*b != 0) : *a - *b;
}

/*
 * Every release reads the names from "values". From 3.5 on that earns a warning, and is sorted
 * again by unsigned bytes; "utf8_bytes" is preferred, but the file's order is then trusted.
 */
static void write_encoding(StringInfo out, const Encoding *encoding, Elements *sorted_codes)
{
    int32 *codes = palloc(encoding->count * sizeof *codes);
    Elements offsets = {0};
    Elements bytes = {0};
    Elements unsigned_bytes = {0};
    bool orders_agree = true;

    for (int32 i = 0; i < encoding->count; i++) {
        codes[i] = i;
        add_integer(&offsets, bytes.count);
        for (const char *byte = encoding->names[i]; *byte != '\0'; byte++) {
            add_integer(&bytes, (signed char)*byte);
            add_integer(&unsigned_bytes, (unsigned char)*byte);
        }
    }
    if (encoding->count > 0)
        add_integer(&offsets, bytes.count);
    qsort_arg(codes, encoding->count, sizeof *codes, by_signed_bytes, (void *)encoding->names);
    for (int32 i = 0; i < encoding->count; i++) {
        add_integer(sorted_codes, codes[i]);
        if (i > 0 && strcmp(encoding->names[codes[i - 1]], encoding->names[codes[i]]) > 0)
            orders_agree = false;
    }

    appendStringInfoChar(out, '{');
    write_array(out, "offsets", &offsets);
    appendStringInfoChar(out, ',');
    write_array(out, "values", &bytes);
    if (orders_agree) {
        appendStringInfoChar(out, ',');
        write_array(out, "utf8_bytes", &unsigned_bytes);
    }
    appendStringInfoChar(out, '}');
}

static void write_categories(StringInfo out, const SplitTranslator *translator)
{
    Elements encodings = {0};
    Elements segments = {0};
    Elements sorted_codes = {0};

    add_integer(&segments, 0);
    for (int32 i = 0; i < translator->model->field_count; i++) {
        write_encoding(next_element(&encodings), &translator->encodings[i], &sorted_codes);
        add_integer(&segments, sorted_codes.count);
    }
    if (sorted_codes.count == 0)
        return;
    appendStringInfoString(out, "\"cats\":{");
    write_array(out, "enc", &encodings);
    appendStringInfoChar(out, ',');
    write_array(out, "feature_segments", &segments);
    appendStringInfoChar(out, ',');
    write_array(out, "sorted_idx", &sorted_codes);
    appendStringInfoString(out, "},");
}

static void write_features(StringInfo out, const Model *model)
{
    Elements names = {0};
    Elements types = {0};

    for (int32 field = 0; field < model->field_count; field++) {
        const ModelColumn *column = &model->columns[model_column_of_field(model, field)];
        const char *name = utf8_string_to_server(column->name);
        const char *part = field_part_name(model, column, field);

        escape_json(next_element(&names), part != NULL ? psprintf("%s:%s", name, part) : name);
        escape_json(next_element(&types), column->kind == COLUMN_CATEGORY ? "c" : "float");
    }
    write_array(out, "feature_names", &names);
    appendStringInfoChar(out, ',');
    write_array(out, "feature_types", &types);
}

/* Attributes are strings, so this one holds the text of a JSON array. */
static void write_attributes(StringInfo out, const Model *model)
{
    Elements classes = {0};

    for (int32 i = 0; i < model->class_count; i++)
        escape_json(next_element(&classes), utf8_string_to_server(model->classes[i]));
    appendStringInfoString(out, "\"attributes\":{");
    if (classes.count > 0) {
        appendStringInfoString(out, "\"classes\":");
        escape_json(out, psprintf("[%s]", classes.text.data));
    }
    appendStringInfoString(out, "},");
}

static void write_objective(StringInfo out, const Model *model)
{
    const bool is_multiclass = model->objective == OBJECTIVE_MULTICLASS;
    const double own = is_multiclass ? model->class_count : model->objective_parameter;
    const double fixed = objectives[model->objective].value;

    appendStringInfo(out,
                     "\"learner_model_param\":{\"base_score\":\"%s\",\"boost_from_average\":\"0\","
                     "\"num_class\":\"%d\",\"num_feature\":\"%d\",\"num_target\":\"1\"},"
                     "\"objective\":{\"name\":\"%s\"",
                     neutral_predictions[objective_table[model->objective].link],
                     is_multiclass ? model->class_count : 0, model->field_count,
                     objectives[model->objective].name);
    if (objectives[model->objective].group != NULL)
        appendStringInfo(out, ",\"%s\":{\"%s\":\"%.7g\"}", objectives[model->objective].group,
                         objectives[model->objective].parameter, isnan(fixed) ? own : fixed);
    appendStringInfoString(out, "},");
}

static void refuse_generated_features(const Model *model)
{
    if (model_has_generated_features(model))
        ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                        errmsg("cannot export a model with generated features to XGBoost"),
                        errdetail("Effort \"best\" made features such as ratios and crosses of "
                                  "columns, and an XGBoost split tests one column as it is."),
                        errhint("Train again with {\"generate_features\": false}.")));
}

Datum bonsai_to_xgboost(PG_FUNCTION_ARGS)
{
    const Model *model = cached_model(model_cache_get(PG_GETARG_DATUM(0)));
    StringInfoData out;

    if (objectives[model->objective].name == NULL)
        ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                        errmsg("XGBoost has no objective like \"%s\"",
                               objective_table[model->objective].name)));

    refuse_generated_features(model);
    model = without_optional_columns(model);

    const SplitTranslator translator = split_translator_create(model);

    check_export_size(&translator);
    initStringInfo(&out);
    /* Room for the header that makes it a text where it lies. */
    appendStringInfoSpaces(&out, VARHDRSZ);
    /* The first release whose names of categories are laid out as they are here. */
    appendStringInfoString(&out, "{\"version\":[3,4,0],\"learner\":{");
    write_attributes(&out, model);
    write_objective(&out, model);
    write_features(&out, model);
    appendStringInfoString(&out, ",\"gradient_booster\":{\"name\":\"gbtree\",\"model\":{");
    write_categories(&out, &translator);
    write_trees(&out, &translator);
    appendStringInfoString(&out, "}}}}");
    SET_VARSIZE(out.data, out.len);
    PG_RETURN_TEXT_P(out.data);
}
