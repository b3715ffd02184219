/*
 * The parameters lie in nested objects, under their usual keys. Among them is what XGBoost worked
 * out for itself, such as the base score and its choice of updater, and that is left out.
 */
#include "postgres.h"

#include "common/words.h"
#include "options/peers_config.h"
#include "options/peers_pasted.h"

/* NULL if `object` is NULL, is not an object, or lacks the key. */
static const JsonbValue *member_of(const JsonbValue *object, const char *key)
{
    const ListCell *cell;

    if (object == NULL || !value_is_object(object))
        return NULL;
    foreach (cell, value_members(object))
        if (strcmp(((const JsonMember *)lfirst(cell))->key, key) == 0)
            return ((const JsonMember *)lfirst(cell))->value;
    return NULL;
}

static double member_number(const JsonbValue *object, const char *key, double if_absent)
{
    const JsonbValue *value = member_of(object, key);
    double number;

    return value != NULL && value_number(value, &number) ? number : if_absent;
}

static List *add_setting(List *settings, const char *key, const JsonbValue *value)
{
    if (value != NULL)
        imply(&settings, &(Setting){.key = key}, key, value);
    return settings;
}

static List *add_parameters(List *settings, const JsonbValue *object)
{
    const ListCell *cell;

    foreach (cell, value_members(object)) {
        const JsonMember *member = lfirst(cell);

        if (word_in_list(member->key, "name metrics learner_model_param num_trees num_feature "
                                      "size_leaf_vector specified_updater updater_seq base_score "
                                      "boost_from_average"))
            continue;
        /* In XGBoost 1, "updater" is the object that has the trees' parameters. */
        if (value_is_object(member->value))
            settings = add_parameters(settings, member->value);
        else if (!word_in_list(member->key, "updater"))
            settings = add_setting(settings, member->key, member->value);
    }
    return settings;
}

/* The configuration has the number of trees that were grown, and not of rounds. */
static List *add_rounds(List *settings, const JsonbValue *model, const JsonbValue *forest)
{
    const double trees = member_number(forest, "num_trees", 0);
    const double outputs = Max(member_number(model, "num_class", 1), 1);

    if (trees == 0 || find_given(settings, "n_estimators") != NULL)
        return settings;
    return add_setting(settings, "n_estimators", value_of_text(canonical_number(trees / outputs)));
}

static List *add_metric(List *settings, const JsonbValue *metrics)
{
    const List *items = metrics != NULL ? value_items(metrics) : NIL;

    if (items == NIL)
        return settings;

    /* XGBoost 1 lists bare names. */
    const JsonbValue *last = llast(items);
    return add_setting(settings, "eval_metric",
                       value_is_object(last) ? member_of(last, "name") : last);
}

List *flatten_xgboost_config(List *settings)
{
    Setting *learner = find_key(settings, "learner");

    if (learner == NULL || !value_is_object(learner->value))
        return settings;

    const JsonbValue *model = member_of(learner->value, "learner_model_param");
    const JsonbValue *booster = member_of(learner->value, "gradient_booster");
    const JsonbValue *trees = member_of(booster, "gbtree") ? member_of(booster, "gbtree") : booster;

    settings = list_delete_ptr(list_delete_ptr(settings, learner), find_key(settings, "version"));
    settings = add_parameters(settings, learner->value);
    settings = add_rounds(settings, model, member_of(trees, "gbtree_model_param"));
    settings = add_metric(settings, member_of(learner->value, "metrics"));
    settings = add_setting(settings, "num_target", member_of(model, "num_target"));
    if (member_number(model, "boost_from_average", 0) == 0)
        settings = add_setting(settings, "base_score", member_of(model, "base_score"));

    const JsonbValue *specified = member_of(trees, "specified_updater");
    if (specified != NULL && specified->type == jbvBool && specified->val.boolean)
        settings = add_setting(settings, "updater",
                               member_of(member_of(trees, "gbtree_train_param"), "updater"));
    return settings;
}
