/* XGBoost's JSON, as Booster.save_model has written it since release 1.0, and its UBJSON. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "interop/import/json.h"
#include "interop/import/ubjson.h"
#include "interop/import/xgboost_attributes.h"
#include "math/exp_log.h"

/* XGBoost keeps a probability this far from 0 and 1. */
#define LEAST_PROBABILITY 1e-6F
#define MOST_CODE ((1 << 24) - 1)

static const struct {
    const char *name;
    Objective objective;
    const char *group; /* where the objective's parameter is, if it has one */
    const char *parameter;
} objectives[] = {
    {"reg:squarederror", OBJECTIVE_REGRESSION, NULL, NULL},
    {"reg:linear", OBJECTIVE_REGRESSION, NULL, NULL},
    {"reg:squaredlogerror", OBJECTIVE_REGRESSION, NULL, NULL},
    {"reg:expectileerror", OBJECTIVE_REGRESSION, NULL, NULL},
    {"binary:logitraw", OBJECTIVE_REGRESSION, NULL, NULL},
    {"reg:absoluteerror", OBJECTIVE_MAE, NULL, NULL},
    {"reg:pseudohubererror", OBJECTIVE_HUBER, "pseudo_huber_param", "huber_slope"},
    {"reg:quantileerror", OBJECTIVE_QUANTILE, "quantile_loss_param", "quantile_alpha"},
    {"binary:logistic", OBJECTIVE_BINARY, NULL, NULL},
    {"reg:logistic", OBJECTIVE_BINARY, NULL, NULL},
    {"multi:softprob", OBJECTIVE_MULTICLASS, NULL, NULL},
    {"multi:softmax", OBJECTIVE_MULTICLASS, NULL, NULL},
    {"count:poisson", OBJECTIVE_POISSON, NULL, NULL},
    {"reg:gamma", OBJECTIVE_GAMMA, NULL, NULL},
    {"reg:tweedie", OBJECTIVE_TWEEDIE, "tweedie_regression_param", "tweedie_variance_power"},
    /* These predict exp(score), and nothing else of them matters to a finished model. */
    {"survival:cox", OBJECTIVE_GAMMA, NULL, NULL},
    {"survival:aft", OBJECTIVE_GAMMA, NULL, NULL},
    {"rank:ndcg", OBJECTIVE_LAMBDARANK, NULL, NULL},
    {"rank:map", OBJECTIVE_LAMBDARANK, NULL, NULL},
    {"rank:pairwise", OBJECTIVE_LAMBDARANK, NULL, NULL},
};

static double member_number(Import *import, Json object, const char *key, double if_absent)
{
    Json value = json_find(object, key);

    return value != NULL ? json_number(import, value, key) : if_absent;
}

/* A parameter is a string that holds a number, or a list of them in brackets. */
static const char *parameter_list(Import *import, Json object, const char *key)
{
    const char *list = json_string(import, json_find(object, key), key);

    return list + (*list == '[' || *list == '(');
}

static void read_objective(Import *import, Json learner, Json parameters)
{
    Json objective = json_member(import, learner, "objective");
    const char *name = json_string(import, json_find(objective, "name"), "objective");
    const double classes = member_number(import, parameters, "num_class", 0);
    size_t i = 0;

    while (strcmp(objectives[i].name, name) != 0)
        if (++i == sizeof objectives / sizeof *objectives)
            import_fail(import, IMPORT_UNSUPPORTED, "objective \"%s\" has no equivalent", name);
    import_set_objective(import, objectives[i].objective,
                         classes > 1 ? classes
                                     : member_number(import, parameters, "num_target", 1));

    Json group = objectives[i].group != NULL ? json_find(objective, objectives[i].group) : NULL;
    if (group != NULL)
        import->model->objective_parameter =
            strtod(parameter_list(import, group, objectives[i].parameter), NULL);
}

/* XGBoost stores a prediction, from which it works out the raw score in floats. */
static double raw_score_of(Import *import, float prediction)
{
    const Link link = objective_table[import->model->objective].link;

    if (link == LINK_SIGMOID && prediction >= 0 && prediction <= 1)
        return -portable_log(
            1 / fminf(fmaxf(prediction, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY) - 1);
    if (link == LINK_EXP && prediction > 0 && isfinite(prediction))
        return portable_log(prediction);
    if (link == LINK_SIGMOID || link == LINK_EXP)
        import_fail(import, IMPORT_MALFORMED, "\"base_score\" does not suit the objective");
    return prediction;
}

static void read_base_scores(Import *import, Json parameters)
{
    const char *list = parameter_list(import, parameters, "base_score");
    const bool is_shared = strchr(list, ',') == NULL;

    for (int32_t i = 0; i < import->model->output_count; i++) {
        import->model->base_scores[i] =
            raw_score_of(import, json_float(import, list, "base_score"));
        if (!is_shared) {
            list += strcspn(list, ",");
            list += *list == ',';
        }
    }
}

/* Names of text categories are one run of bytes, with offsets into it. Release 3.5 renamed it. */
static void read_text_names(Import *import, Json encoder, bool counts_bytes, PeerColumn *column)
{
    const char *key = json_find(encoder, "utf8_bytes") != NULL ? "utf8_bytes" : "values";
    Json values = json_find(encoder, key);
    const int32_t byte_count = json_length(import, values, key);
    char *bytes = import_allocate(import, import->scratch, byte_count, 1);
    Json value = json_first(import, values, key);

    for (int32_t i = 0; i < byte_count; i++, value = json_next(value)) {
        bytes[i] = (char)import_integer(import, json_number(import, value, key), -128, 255,
                                        "a category's name");
        if ((bytes[i] & 0x80) != 0 && !counts_bytes)
            import_fail(import, IMPORT_UNSUPPORTED,
                        "feature \"%s\" has categories that are not ASCII, whose names XGBoost "
                        "saves intact only from release 3.4 on",
                        column->name);
    }

    Json offset = json_first(import, json_find(encoder, "offsets"), "offsets");
    for (int32_t i = 0, start = 0; i < column->name_count; i++) {
        offset = json_next(offset);

        const int32_t end = import_integer(import, json_number(import, offset, "offsets"), start,
                                           byte_count, "\"offsets\"");
        column->names[i] = import_copy_text(import, bytes + start, end - start);
        start = end;
    }
}

static void read_category_names(Import *import, Json encoder, bool counts_bytes, PeerColumn *column)
{
    Json offsets = json_find(encoder, "offsets");
    Json values = json_find(encoder, "values");
    const int32_t count = offsets != NULL ? json_length(import, offsets, "offsets") - 1
                                          : json_length(import, values, "values");

    if (count <= 0)
        return;
    column->is_category = true;
    column->name_count = count;
    column->names = import_allocate(import, import->scratch, count, sizeof(char *));
    if (offsets != NULL) {
        read_text_names(import, encoder, counts_bytes, column);
        return;
    }

    Json value = json_first(import, values, "values");
    for (int32_t i = 0; i < count; i++, value = json_next(value))
        column->names[i] = json_category(import, value);
}

/* The first element of a list that is absent, empty, or has an element for each feature. */
static Json per_feature_list(Import *import, Json object, const char *key)
{
    Json list = json_find(object, key);
    const int32_t length = list != NULL ? json_length(import, list, key) : 0;

    if (length > 0 && length != import->model->column_count)
        import_fail(import, IMPORT_MALFORMED, "\"%s\" has %d elements for %d features", key, length,
                    import->model->column_count);
    return length > 0 ? json_first(import, list, key) : NULL;
}

/* Releases before 3.4 counted characters in the offsets, and cut the bytes to that count. */
static bool offsets_count_bytes(Import *import, Json root)
{
    Json major = json_first(import, json_find(root, "version"), "version");
    const double number = json_number(import, major, "version");

    return number > 3 || (number == 3 && json_number(import, json_next(major), "version") >= 4);
}

static void read_columns(Import *import, Json root, Json learner, Json forest)
{
    const bool counts_bytes = offsets_count_bytes(import, root);
    PeerColumn *column = import->columns;

    for (Json name = per_feature_list(import, learner, "feature_names"); name;
         name = json_next(name))
        column++->name = json_string(import, name, "feature_names");
    column = import->columns;
    for (Json type = per_feature_list(import, learner, "feature_types"); type;
         type = json_next(type))
        column++->is_category = strcmp(json_string(import, type, "feature_types"), "c") == 0;
    column = import->columns;
    for (Json encoder = per_feature_list(import, json_find(forest, "cats"), "enc"); encoder;
         encoder = json_next(encoder))
        read_category_names(import, encoder, counts_bytes, column++);
}

/* One of a tree's arrays, which must have `count` elements. */
static double *read_array(Import *import, Json tree, const char *key, int32_t count, bool of_floats)
{
    double *numbers = import_allocate(import, import->tree_memory, count, sizeof *numbers);
    Json element = json_first(import, json_find(tree, key), key);

    for (int32_t i = 0; i < count; i++, element = json_next(element))
        numbers[i] =
            of_floats ? json_float(import, element, key) : json_number(import, element, key);
    if (element != NULL)
        import_fail(import, IMPORT_MALFORMED, "\"%s\" has too many elements", key);
    return numbers;
}

static void read_category_splits(Import *import, Json tree, PeerNode *nodes, int32_t node_count)
{
    const int32_t count =
        json_length(import, json_find(tree, "categories_nodes"), "categories_nodes");
    const int32_t code_count = json_length(import, json_find(tree, "categories"), "categories");
    const double *indexes = read_array(import, tree, "categories_nodes", count, false);
    const double *starts = read_array(import, tree, "categories_segments", count, false);
    const double *sizes = read_array(import, tree, "categories_sizes", count, false);
    const double *listed = read_array(import, tree, "categories", code_count, false);
    int32_t *codes = import_allocate(import, import->scratch, code_count, sizeof *codes);

    for (int32_t i = 0; i < code_count; i++)
        codes[i] = import_integer(import, listed[i], 0, MOST_CODE, "\"categories\"");
    for (int32_t i = 0, end = 0; i < count; i++) {
        PeerNode *node =
            &nodes[import_integer(import, indexes[i], 0, node_count - 1, "\"categories_nodes\"")];
        const int32_t start =
            import_integer(import, starts[i], end, code_count, "\"categories_segments\"");

        node->tests_codes = true;
        node->codes = codes + start;
        node->code_count =
            import_integer(import, sizes[i], 0, code_count - start, "\"categories_sizes\"");
        end = start + node->code_count;
    }
}

/* Releases before 3.2 wrote such trees without their gains and covers. */
static bool has_vector_leaves(Import *import, Json tree)
{
    const double size = member_number(import, json_find(tree, "tree_param"), "size_leaf_vector", 1);

    if (!(size > 1))
        return false;
    if (json_find(tree, "leaf_weights") == NULL || json_find(tree, "sum_hessian") == NULL)
        import_fail(import, IMPORT_UNSUPPORTED,
                    "its leaves are vectors, which need XGBoost 3.2 or later");
    if (size != import->model->output_count)
        import_fail(import, IMPORT_MALFORMED, "\"size_leaf_vector\" does not match the %d outputs",
                    import->model->output_count);
    return true;
}

/* In place of its right child, a leaf has the index of its vector. */
static void read_leaf_vectors(Import *import, Json tree, const double *rights, double weight,
                              PeerNode *nodes, int32_t node_count)
{
    const int32_t outputs = import->model->output_count;
    const int32_t count = json_length(import, json_find(tree, "leaf_weights"), "leaf_weights");
    const double *weights = read_array(import, tree, "leaf_weights", count, true);
    float *values = import_allocate(import, import->model, count, sizeof *values);
    bool *is_used = import_allocate(import, import->tree_memory, count / outputs, sizeof *is_used);

    for (int32_t i = 0; i < count; i++)
        values[i] = (float)(weights[i] * weight);
    for (int32_t i = 0; i < node_count; i++) {
        if (nodes[i].node.feature != NODE_LEAF)
            continue;

        const int32_t leaf =
            import_integer(import, rights[i], 0, count / outputs - 1, "\"right_children\"");
        if (is_used[leaf])
            import_fail(import, IMPORT_MALFORMED, "two leaves share a vector");
        is_used[leaf] = true;
        nodes[i].node.values = values + (size_t)leaf * outputs;
    }
}

static void read_tree(Import *import, Json tree, int32_t output, double weight)
{
    const bool has_vectors = has_vector_leaves(import, tree);
    const int32_t count = import_integer(
        import, json_length(import, json_find(tree, "left_children"), "left_children"), 1,
        INT32_MAX, "a tree's number of nodes");
    const double *lefts = read_array(import, tree, "left_children", count, false);
    const double *rights = read_array(import, tree, "right_children", count, false);
    const double *features = read_array(import, tree, "split_indices", count, false);
    const double *defaults = read_array(import, tree, "default_left", count, false);
    const double *conditions = read_array(import, tree, "split_conditions", count, true);
    const double *gains = read_array(import, tree, "loss_changes", count, true);
    const double *covers = read_array(import, tree, "sum_hessian", count, true);
    PeerNode *nodes = import_allocate(import, import->tree_memory, count, sizeof *nodes);

    for (int32_t i = 0; i < count; i++) {
        if (lefts[i] == -1) {
            nodes[i].node =
                (ModelNode){NODE_LEAF, .value = conditions[i] * weight, .cover = covers[i]};
            continue;
        }
        nodes[i].node = (ModelNode){
            .feature = import_integer(import, features[i], 0, INT32_MAX, "\"split_indices\""),
            .left = import_integer(import, lefts[i], 0, count - 1, "\"left_children\""),
            .missing_left = defaults[i] != 0,
            /* XGBoost goes left on a float that is less than its threshold. */
            .threshold = nextafterf((float)conditions[i], -INFINITY),
            .gain = gains[i],
            .cover = covers[i]};
        nodes[i].right = import_integer(import, rights[i], 0, count - 1, "\"right_children\"");
    }
    if (json_find(tree, "categories_nodes") != NULL)
        read_category_splits(import, tree, nodes, count);
    if (has_vectors)
        read_leaf_vectors(import, tree, rights, weight, nodes, count);
    import_add_tree(import, has_vectors ? TREE_ALL_OUTPUTS : output, nodes, count);
}

static void read_trees(Import *import, Json attributes, Json booster, Json forest)
{
    Json trees = json_member(import, forest, "trees");
    Json output = json_first(import, json_find(forest, "tree_info"), "tree_info");
    /* DART's weights have moved between releases. */
    Json weights = json_find(booster, "weight_drop");
    const int32_t count = json_length(import, trees, "trees");

    if (weights == NULL)
        weights = json_find(forest, "weight_drop");
    if (count != member_number(import, json_find(forest, "gbtree_model_param"), "num_trees", count))
        import_fail(import, IMPORT_MALFORMED, "\"num_trees\" does not match the %d trees", count);

    const int32_t weight_count = weights != NULL ? json_length(import, weights, "weight_drop") : 0;
    if (weight_count != 0 && weight_count != count)
        import_fail(import, IMPORT_MALFORMED, "\"weight_drop\" does not match the %d trees", count);

    const int32_t wanted = xgboost_trees_wanted(import, attributes, forest, count);
    const float missing = xgboost_missing_value(import, attributes);
    import_begin_trees(import, true, wanted);
    if (!isnan(missing))
        import_set_sentinel(import, missing);

    Json weight = weights != NULL ? json_first(import, weights, "weight_drop") : NULL;
    for (Json tree = json_first(import, trees, "trees"); import->model->tree_count < wanted;
         tree = json_next(tree)) {
        read_tree(import, tree,
                  import_integer(import, json_number(import, output, "tree_info"), 0,
                                 import->model->output_count - 1, "\"tree_info\""),
                  weight != NULL ? json_float(import, weight, "weight_drop") : 1);
        output = json_next(output);
        weight = weight != NULL ? json_next(weight) : NULL;
    }
}

static Json read_root(Import *import, const char *file, size_t length)
{
    if (is_ubjson_object(file, length))
        return json_check(import, ubjson_to_json(import, file, length));
    if (strlen(file) < length)
        import_fail(import, IMPORT_MALFORMED, "it is neither JSON nor UBJSON");
    return json_check(import, file);
}

void read_xgboost(Import *import, const char *file, size_t length)
{
    Json root = read_root(import, file, length);
    Json learner = json_member(import, root, "learner");
    Json parameters = json_member(import, learner, "learner_model_param");
    Json booster = json_member(import, learner, "gradient_booster");
    const char *kind = json_string(import, json_find(booster, "name"), "gradient_booster");
    const bool is_dart = strcmp(kind, "dart") == 0;

    if (!is_dart && strcmp(kind, "gbtree") != 0)
        import_fail(import, IMPORT_UNSUPPORTED, "booster \"%s\" is not made of trees", kind);

    Json forest = json_member(import, is_dart ? json_find(booster, "gbtree") : booster, "model");
    Json attributes = json_find(learner, "attributes");
    read_objective(import, learner, parameters);
    read_xgboost_classes(import, attributes);
    read_base_scores(import, parameters);
    import_begin_columns(import, member_number(import, parameters, "num_feature", 0), "f");
    read_columns(import, root, learner, forest);
    read_trees(import, attributes, booster, forest);
    /* XGBoost sums in floats. Where large leaves cancel, doubles would differ in the fifth digit.
     */
    import->model->float_sums = true;
    import->model->chosen_options = "{\"imported_from\": \"xgboost\"}";
}
