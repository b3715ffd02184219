#include "postgres.h"

#include "options/peers_pasted.h"
#include "options/table.h"

Setting *find_given(const List *settings, const char *name)
{
    const Option *option = option_named(name);
    const ListCell *cell;

    foreach (cell, settings) {
        Setting *setting = lfirst(cell);
        if (option_named(setting->key) == option && setting->value->type != jbvNull)
            return setting;
    }
    return NULL;
}

Setting *find_key(const List *settings, const char *keys)
{
    const ListCell *cell;

    foreach (cell, settings) {
        Setting *setting = lfirst(cell);
        if (word_in_list(setting->key, keys) && setting->value->type != jbvNull)
            return setting;
    }
    return NULL;
}

bool value_in(const Setting *setting, const char *words)
{
    const char *word = setting != NULL ? value_text(setting->value) : NULL;
    double number;

    if (word != NULL && value_number(setting->value, &number))
        word = psprintf("%g", number);
    return word != NULL && word_in_list(word, words);
}

bool is_empty(const Setting *setting)
{
    if (setting->value->type == jbvString)
        return setting->value->val.string.len == 0;
    return value_items(setting->value) == NIL;
}

Objective given_objective(const List *settings)
{
    const Setting *given = find_given(settings, "objective");
    Objective objective = 0;

    while (objective < OBJECTIVE_COUNT && !value_in(given, objective_table[objective].name) &&
           !value_in(given, objective_table[objective].aliases))
        objective++;
    return objective;
}

bool is_from_lightgbm(const List *settings)
{
    return find_key(settings, "boosting boosting_type num_leaves min_data_in_leaf "
                              "min_child_samples feature_fraction bagging_fraction bagging_freq "
                              "subsample_freq lambda_l1 lambda_l2 num_iterations") != NULL;
}

bool is_from_xgboost(const List *settings)
{
    const Setting *objective = find_given(settings, "objective");
    const char *name = objective != NULL ? value_text(objective->value) : NULL;

    return (name != NULL && strchr(name, ':') != NULL) ||
           find_key(settings, "booster tree_method eval_metric") != NULL;
}

void imply(List **settings, const Setting *cause, const char *name, const JsonbValue *value)
{
    Setting *setting = palloc(sizeof(Setting));

    *setting = (Setting){.key = cause->key, .name = name, .value = value};
    *settings = lappend(*settings, setting);
}
