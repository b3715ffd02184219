/*
 * Turns a pasted set of parameters into bonsai's own options, before any is read.
 *
 * A Setting keeps the key that the caller typed, for messages. Translation changes its `name` to
 * the option that it stands for, or to NULL if it asks for nothing. It may also respell the value,
 * and add settings that this one implies. peers_keys.c has the keys that a table can describe, and
 * this file a rule for each of the others.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "options/peers.h"
#include "options/peers_config.h"
#include "options/peers_keys.h"
#include "options/peers_notices.h"
#include "options/peers_pasted.h"
#include "options/table.h"

/* LightGBM's default; XGBoost's is 0, which drops nothing and cannot be what "dart" asks for. */
#define DEFAULT_DROP_RATE "0.1"

/* Known to a peer, and not to be mistaken for a misspelling of bonsai's own. */
static const char *const unmatched_objectives =
    "reg:squaredlogerror reg:logistic reg:expectileerror binary:logitraw binary:hinge survival:cox "
    "survival:aft rank:map rank:pairwise fair mape mean_absolute_percentage_error multiclassova "
    "multiclass_ova ova ovr cross_entropy xentropy cross_entropy_lambda xentlambda rank_xendcg "
    "xendcg xe_ndcg xe_ndcg_mart xendcg_mart";
static const char *const unmatched_metrics =
    "rmsle mape mean_absolute_percentage_error aucpr average_precision auc_mu map "
    "mean_average_precision pre fair r2 cross_entropy_lambda xentlambda kullback_leibler kldiv";

/* LightGBM takes an objective's name for that of its metric. */
static const struct {
    const char *names;
    const char *metric;
} metric_names[] = {
    {"regression regression_l2", "rmse"},
    {"regression_l1", "mae"},
    {"binary multiclass softmax multiclassova multiclass_ova ova ovr cross_entropy xentropy",
     "logloss"},
    {"lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart", "ndcg"},
};

static void refuse_choice(const Setting *setting, const char *what)
{
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" cannot be %s", setting->key, value_shown(setting->value)),
                    errdetail("That %s of XGBoost or LightGBM has no equivalent in bonsai.", what),
                    errhint("Leave the option out, or name one from the manual's options page.")));
}

static void translate_booster(List **settings, Setting *setting)
{
    Setting *drop_rate = find_given(*settings, "dart_drop_rate");

    setting->name = NULL;
    if (value_in(setting, "dart")) {
        if (drop_rate == NULL)
            imply(settings, setting, "dart_drop_rate", value_of_text(DEFAULT_DROP_RATE));
        return;
    }
    if (!value_in(setting, "gbtree gbdt gbrt goss"))
        refuse_setting(setting, "gbtree, gbdt, dart or goss; bonsai has no equivalent of others");
    if (value_in(setting, "goss"))
        imply(settings, setting, "sampling", value_of_text("goss"));

    /* The peers read the drop rate only under dart. */
    if (drop_rate != NULL && !word_in_list(drop_rate->key, "dart_drop_rate"))
        drop_rate->name = NULL;
}

/* XGBoost's L1 penalty is LightGBM's setting for two objectives, which it spells as bonsai does. */
static void translate_alpha(List **settings, Setting *setting)
{
    const Setting *objective = find_given(*settings, "objective");

    if (value_in(objective, "quantile"))
        setting->name = "quantile_alpha";
    else if (value_in(objective, "huber"))
        setting->name = "huber_delta";
    else if (is_from_lightgbm(*settings) && !is_from_xgboost(*settings) &&
             find_key(*settings, "reg_alpha lambda_l1 l1_regularization") != NULL)
        setting->name = NULL; /* the penalty is the other key, and LightGBM ignores this one */
}

static void translate_num_leaves(List **settings, Setting *setting)
{
    if (find_given(*settings, "grower") == NULL)
        imply(settings, setting, "grower", value_of_text("leafwise"));
}

/* Searched, it means what it does when given. */
static void translate_search(List **settings, Setting *setting)
{
    if (!value_is_object(setting->value))
        return;

    List *axes = settings_of(setting->value, "");
    const ListCell *cell;
    foreach (cell, axes)
        if (word_in_list(((const Setting *)lfirst(cell))->key, "num_leaves num_leaf") &&
            find_given(axes, "grower") == NULL)
            translate_num_leaves(settings, setting);
}

static void translate_bagging_frequency(List **settings, Setting *setting)
{
    Setting *fraction = find_given(*settings, "subsample");
    double rounds;

    if (!value_number(setting->value, &rounds))
        refuse_setting(setting, "a number of rounds");
    setting->name = NULL;
    if (fraction == NULL || value_in(fraction, "1") || rounds == 1)
        return;
    if (rounds > 1)
        ereport(NOTICE, (errmsg("rows are sampled afresh in every round, whatever \"%s\" is",
                                setting->key)));
    else {
        ereport(NOTICE, (errmsg("\"%s\" is ignored because \"%s\" turns sampling off, as in "
                                "LightGBM",
                                fraction->key, setting->key)));
        fraction->name = NULL;
    }
}

static void translate_unbalance(List **settings, Setting *setting)
{
    bool unbalanced;

    if (!value_boolean(setting->value, &unbalanced))
        refuse_setting(setting, "true or false");
    setting->name = NULL;

    const Objective objective = given_objective(*settings);
    if (unbalanced && (objective == OBJECTIVE_BINARY || objective == OBJECTIVE_MULTICLASS ||
                       objective == OBJECTIVE_COUNT))
        imply(settings, setting, "class_weight", value_of_text("balanced"));
}

static void translate_no_limit(List **settings, Setting *setting)
{
    if (value_in(setting, "-1"))
        setting->value = value_of_text("0");
}

static void translate_any_gpu(List **settings, Setting *setting)
{
    if (value_in(setting, "-1"))
        setting->name = NULL;
}

static void translate_empty(List **settings, Setting *setting)
{
    if (setting->value->type == jbvString && is_empty(setting))
        setting->name = NULL;
}

static void translate_auto(List **settings, Setting *setting)
{
    translate_empty(settings, setting);
    if (value_in(setting, "auto"))
        setting->name = NULL;
}

/* Splits "cuda:1" and "ndcg@10". */
static void split_suffix(List **settings, Setting *setting, char mark, const char *suffix_name)
{
    const char *word = value_text(setting->value);
    const char *at = word != NULL ? strchr(word, mark) : NULL;

    if (at == NULL)
        return;
    imply(settings, setting, suffix_name, value_of_text(at + 1));
    setting->value = value_of_text(pnstrdup(word, at - word));
}

static void translate_device(List **settings, Setting *setting)
{
    split_suffix(settings, setting, ':', "device_ids");
}

/* Of several, XGBoost stops early by the last and LightGBM shows the first as its own. */
static void translate_several(List **settings, Setting *setting)
{
    const List *items = value_items(setting->value);

    if (items == NIL)
        setting->name = NULL;
    else
        setting->value = word_in_list(setting->key, "eval_metric") ? llast(items) : linitial(items);
}

/* LightGBM also takes several metrics in a string, with commas. XGBoost's may end in "@1.5". */
static void translate_metric(List **settings, Setting *setting)
{
    translate_several(settings, setting);

    const char *word = value_text(setting->value);
    if (word == NULL)
        return;
    if (!word_in_list(setting->key, "eval_metric"))
        word = pnstrdup(word, strcspn(word, ","));
    if (pg_strncasecmp(word, "tweedie-nloglik@", strlen("tweedie-nloglik@")) == 0)
        word = "tweedie-nloglik";
    for (size_t i = 0; i < lengthof(metric_names); i++)
        if (word_in_list(word, metric_names[i].names))
            word = metric_names[i].metric;
    if (setting->value->type == jbvString)
        setting->value = value_of_text(word);

    if (value_in(setting, "none na null custom") || is_empty(setting))
        setting->name = NULL;
    else if (word_in_list(pnstrdup(word, strcspn(word, "@")), unmatched_metrics))
        refuse_choice(setting, "metric");
    else if (pg_strncasecmp(word, "ndcg@", strlen("ndcg@")) == 0)
        split_suffix(settings, setting, '@', "ndcg_at");
}

static void name_setting(void *setting)
{
    errcontext("the list in option \"%s\"", ((const Setting *)setting)->key);
}

/* The peers take lists as strings too: "(1,0,-1)", "0,1", "[[0,1],[2]]" and "[0,1],[2]". */
static void translate_list_string(List **settings, Setting *setting)
{
    if (setting->value->type != jbvString)
        return;

    char *list = pstrdup(value_text(setting->value));
    const size_t depth = strspn(list, "([");
    const size_t wanted = word_in_list(setting->key, "interaction_constraints") ? 2 : 1;

    if (list[strspn(list, "()[]0123456789-, ")] != '\0')
        return;
    for (char *bracket = list; (bracket = strpbrk(bracket, "()")) != NULL;)
        *bracket = *bracket == '(' ? '[' : ']';

    ErrorContextCallback context = {error_context_stack, name_setting, setting};
    error_context_stack = &context;
    setting->value = value_of_json_text(depth < wanted ? psprintf("[%s]", list) : list);
    error_context_stack = context.previous;
}

/* XGBoost's "c" marks a category. The other types say what bonsai knows from the columns. */
static void translate_feature_types(List **settings, Setting *setting)
{
    List *positions = NIL;
    const ListCell *cell;

    foreach (cell, value_items(setting->value)) {
        const Setting type = {.value = lfirst(cell)};

        if (!value_in(&type, "c q float int i"))
            refuse_setting(setting, "a list of \"q\" for each number and \"c\" for each category");
        if (value_in(&type, "c"))
            positions = lappend(positions, canonical_number(foreach_current_index(cell)));
    }
    setting->name = "categorical";
    setting->value = value_of_json_text(canonical_array(positions));
}

/* XGBoost has a list of quantiles, which save_config writes as a string: "[9E-1]". */
static void translate_quantiles(List **settings, Setting *setting)
{
    const char *list = value_text(setting->value);
    const size_t length = list != NULL ? strlen(list) : 0;

    if (length > 2 && strchr("[(", list[0]) != NULL && strchr("])", list[length - 1]) != NULL)
        setting->value = value_of_text(pnstrdup(list + 1, length - 2));
    else if (list_length(value_items(setting->value)) == 1)
        setting->value = linitial(value_items(setting->value));
}

/* A full set of LightGBM's has this key's default whatever the objective is. */
static void translate_tweedie_power(List **settings, Setting *setting)
{
    const Objective objective = given_objective(*settings);

    if (value_in(setting, "1.5") && objective != OBJECTIVE_TWEEDIE && objective != OBJECTIVE_COUNT)
        setting->name = NULL;
}

static void translate_objective(List **settings, Setting *setting)
{
    if (value_in(setting, unmatched_objectives))
        refuse_choice(setting, "objective");
}

/* Each rule that has the key is applied, in order. */
static const struct {
    const char *keys;
    void (*translate)(List **settings, Setting *setting);
} rules[] = {
    {"booster boosting boosting_type boost", translate_booster},
    {"objective objective_type application app loss", translate_objective},
    {"alpha", translate_alpha},
    {"quantile_alpha", translate_quantiles},
    {"tweedie_variance_power", translate_tweedie_power},
    {"num_leaves num_leaf", translate_num_leaves},
    {"search", translate_search},
    {"bagging_freq subsample_freq", translate_bagging_frequency},
    {"is_unbalance unbalance unbalanced_sets", translate_unbalance},
    {"max_depth max_delta_step max_tree_output max_leaf_output early_stopping_round "
     "early_stopping_rounds early_stopping n_iter_no_change",
     translate_no_limit},
    {"gpu_id gpu_device_id", translate_any_gpu},
    {"label_column weight_column group_column group_id query query_id query_column ignore_column "
     "ignore_feature blacklist gpu_device_id_list",
     translate_empty},
    {"categorical_feature categorical_features categorical_column cat_feature cat_column",
     translate_auto},
    {"feature_types", translate_feature_types},
    {"device device_type", translate_device},
    {"monotone_constraints monotone_constraint monotonic_cst mc interaction_constraints device_ids "
     "gpu_device_id_list categorical_feature eval_at ndcg_eval_at ndcg_at map_at map_eval_at",
     translate_list_string},
    {"metric eval_metric metrics metric_types", translate_metric},
    {"eval_at ndcg_eval_at ndcg_eval ndcg_at map_at map_eval_at", translate_several},
};

static void translate_setting(List **settings, Setting *setting)
{
    translate_peer_key(setting);
    for (size_t i = 0; i < lengthof(rules); i++) {
        if (!word_in_list(setting->key, rules[i].keys))
            continue;
        if (setting->value->type != jbvNull)
            rules[i].translate(settings, setting);
        else if (option_named(setting->key) == NULL)
            setting->name = NULL;
    }
}

List *translate_peer_settings(List *settings, bool label_is_category)
{
    settings = flatten_xgboost_config(settings);

    const int given = list_length(settings);
    for (int i = 0; i < given; i++) {
        CHECK_FOR_INTERRUPTS();
        translate_setting(&settings, list_nth(settings, i));
    }
    notify_of_other_meanings(settings, label_is_category);
    return settings;
}

void suggest_peer_keys(Suggestion *suggestion)
{
    for (size_t i = 0; i < lengthof(rules); i++)
        suggestion_consider_list(suggestion, rules[i].keys);
    suggest_ignored_keys(suggestion);
}
