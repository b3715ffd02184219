/*
 * A booster's attributes are strings that any program may set, and that Booster.predict ignores.
 * These tell what the model's predictions meant where it was trained:
 *
 * - "scikit_learn" holds JSON. Before XGBoost 2.0 that has the estimator's fields, among them
 *   "classes_" and "missing".
 * - "classes" holds a JSON array of strings, which bonsai_to_xgboost wrote.
 * - "best_iteration" is the best round, counted from 0. XGBoost 1 sets it without early stopping
 * too.
 *
 * One that has another form is somebody else's, and is ignored.
 */
#include "interop/import/xgboost_attributes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "interop/import/classes.h"

/* The JSON that an attribute holds, or NULL. */
static Json attribute_value(Import *import, Json attributes, const char *key)
{
    Json string = json_find(attributes, key);

    if (string == NULL || *string != '"')
        return NULL;
    return json_if_sound(json_string(import, string, key));
}

/* NaN unless the value is a number. */
static double number_or_nan(Json value)
{
    char *end;
    const double number = value != NULL ? strtod(value, &end) : NAN;

    return value != NULL && end != value ? number : NAN;
}

static bool is_list_of_names(Import *import, Json list)
{
    if (list == NULL || *list != '[')
        return false;
    for (Json name = json_first(import, list, "classes"); name != NULL; name = json_next(name))
        if (strchr("\"tf-0123456789", *name) == NULL)
            return false;
    return true;
}

void read_xgboost_classes(Import *import, Json attributes)
{
    Json estimators = json_find(attribute_value(import, attributes, "scikit_learn"), "classes_");
    Json list = estimators != NULL ? estimators : attribute_value(import, attributes, "classes");
    const ImportClasses wanted = import->options->classes;
    NameList saved = {0};
    bool has_strings = false;

    if ((wanted == CLASSES_USUAL || wanted == CLASSES_SAVED) && is_list_of_names(import, list)) {
        saved.names = import_allocate(import, import->scratch, json_length(import, list, "classes"),
                                      sizeof(char *));
        for (Json name = json_first(import, list, "classes"); name; name = json_next(name)) {
            saved.names[saved.count++] = json_category(import, name);
            has_strings |= *name == '"';
        }
    }
    /* bonsai's export writes numbers as strings too, but scikit-learn's strings are text. */
    import_name_classes(import, saved,
                        names_are_numbers(saved) && !(has_strings && estimators != NULL));
}

float xgboost_missing_value(Import *import, Json attributes)
{
    if (import->options->has_missing)
        return import->options->missing;
    return (float)number_or_nan(
        json_find(attribute_value(import, attributes, "scikit_learn"), "missing"));
}

/* A round has "num_parallel_tree" trees for each output, which files before XGBoost 1.6 omit. */
static double trees_in_a_round(Import *import, Json attributes, Json forest, double best_round)
{
    const int32_t outputs = import->model->output_count;
    Json parallel = json_find(json_find(forest, "gbtree_model_param"), "num_parallel_tree");
    int32_t of_first_output = 0;

    if (parallel != NULL)
        return outputs * json_number(import, parallel, "num_parallel_tree");
    if (outputs == 1) {
        const double limit = number_or_nan(attribute_value(import, attributes, "best_ntree_limit"));

        return isnan(limit) ? 1 : limit / (best_round + 1);
    }
    for (Json output = json_first(import, json_find(forest, "tree_info"), "tree_info");
         output != NULL && json_number(import, output, "tree_info") == 0;
         output = json_next(output))
        of_first_output++;
    return (double)outputs * of_first_output;
}

/* All of them, if the file does not tell of a best round that it has. */
static int32_t trees_to_best_round(Import *import, Json attributes, Json forest, int32_t tree_count,
                                   double best_round)
{
    /* This gives where each round starts, and so holds for rounds of unequal size too. */
    Json starts = json_find(forest, "iteration_indptr");
    double count = NAN;

    if (starts == NULL)
        count = (best_round + 1) * trees_in_a_round(import, attributes, forest, best_round);
    else {
        Json start = json_first(import, starts, "iteration_indptr");

        for (int32_t round = 0; start != NULL && round <= best_round; round++)
            start = json_next(start);
        count = number_or_nan(start);
    }
    return count >= 1 && count < tree_count && count == floor(count) ? (int32_t)count : tree_count;
}

int32_t xgboost_trees_wanted(Import *import, Json attributes, Json forest, int32_t tree_count)
{
    const double best_round = number_or_nan(attribute_value(import, attributes, "best_iteration"));

    /* With no best round, scikit-learn's classes use them all too. */
    if (import->options->rounds == ROUNDS_ALL || !(best_round >= 0))
        return tree_count;

    const int32_t best = trees_to_best_round(import, attributes, forest, tree_count, best_round);
    if (import->options->rounds == ROUNDS_BEST)
        return best;
    if (best < tree_count)
        import_notify(import,
                      "To predict as they do, import with the options '{\"rounds\": \"best\"}'.",
                      "all %d trees are used, as by Booster.predict; XGBoost's scikit-learn "
                      "classes use only the %d up to the best round",
                      tree_count, best);
    return tree_count;
}
