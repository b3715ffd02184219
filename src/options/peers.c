#include "postgres.h"

#include "miscadmin.h"

#include "options/peers.h"
#include "options/table.h"

/* LightGBM's default; XGBoost's is 0, which drops nothing and cannot be what "dart" asks for. */
#define DEFAULT_DROP_RATE "0.1"

/* These concern the peers' own running, or say what bonsai finds out from the data. */
static const char *const runtime_keys =
    "verbosity verbose silent verbose_eval tree_method predictor validate_parameters use_rmm "
    "disable_default_eval_metric use_label_encoder enable_categorical importance_type "
    "max_cached_hist_node single_precision_histogram fail_on_invalid_gpu_id n_gpus num_gpu "
    "force_col_wise force_row_wise histogram_pool_size deterministic gpu_platform_id gpu_use_dp "
    "tree_learner two_round is_enable_sparse enable_bundle feature_pre_filter pre_partition "
    "metric_freq output_freq is_provide_training_metric is_training_metric first_metric_only "
    "num_class num_classes task seed_per_iteration bagging_seed feature_fraction_seed "
    "data_random_seed drop_seed extra_seed objective_seed";

/* These change the peers' models and have no equivalent. Their defaults ask for nothing. */
static const struct {
    const char *keys;
    const char *defaults;
    const char *instead;
} unmatched_keys[] = {
    {"colsample_bylevel", "1", "colsample_bynode"},
    {"base_score", "0.5", "offset"},
    {"pos_bagging_fraction neg_bagging_fraction", "1", "class_weight"},
    {"bin_construct_sample_cnt subsample_for_bin", "200000", NULL},
    {"min_data_in_bin", "3", "max_bin"},
    {"poisson_max_delta_step", "0.7", "max_delta_step"},
    {"lambdarank_truncation_level", "30", "ndcg_at"},
    {"num_parallel_tree sigmoid refresh_leaf cegb_tradeoff fair_c", "1", NULL},
    {"max_cat_to_onehot", "4", NULL},
    {"max_cat_threshold", "32 64", NULL},
    {"cat_smooth cat_l2", "10", NULL},
    {"min_data_per_group", "100", NULL},
    {"skip_drop", "0 0.5", NULL},
    {"max_drop", "50", NULL},
    {"sample_type", "uniform", NULL},
    {"normalize_type", "tree", NULL},
    {"multi_strategy", "one_output_per_tree", NULL},
    {"process_type", "default", NULL},
    {"missing", "nan", NULL},
    {"monotone_constraints_method", "basic", NULL},
    {"lambdarank_pair_method", "topk", NULL},
    {"use_missing boost_from_average lambdarank_norm lambdarank_normalization ndcg_exp_gain",
     "true 1", NULL},
    {"linear_tree extra_trees zero_as_missing reg_sqrt one_drop uniform_drop xgboost_dart_mode "
     "use_quantized_grad lambdarank_unbiased",
     "false 0", NULL},
    {"path_smooth monotone_penalty cegb_penalty_split linear_lambda early_stopping_min_delta", "0",
     NULL},
    {"updater label_gain feature_contri feature_weights max_bin_by_feature forcedsplits_filename "
     "forcedbins_filename lambdarank_num_pair_per_sample",
     "", NULL},
};

/* The setting for an option, under any of its names. */
static Setting *find_given(const List *settings, const char *name)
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

static bool value_in(const Setting *setting, const char *words)
{
    const char *word = setting != NULL ? value_text(setting->value) : NULL;
    double number;

    if (word != NULL && value_number(setting->value, &number))
        word = psprintf("%g", number);
    return word != NULL && word_in_list(word, words);
}

static bool is_empty_text(const Setting *setting)
{
    return setting->value->type == jbvString && setting->value->val.string.len == 0;
}

static void imply(List **settings, const Setting *cause, const char *name, const char *value)
{
    Setting *setting = palloc0(sizeof(Setting));

    *setting = (Setting){.key = cause->key, .name = name, .value = value_of_text(value)};
    *settings = lappend(*settings, setting);
}

static void translate_booster(List **settings, Setting *setting)
{
    Setting *drop_rate = find_given(*settings, "dart_drop_rate");

    setting->name = NULL;
    if (value_in(setting, "dart")) {
        if (drop_rate == NULL)
            imply(settings, setting, "dart_drop_rate", DEFAULT_DROP_RATE);
        return;
    }
    if (!value_in(setting, "gbtree gbdt gbrt goss"))
        refuse_setting(setting, "gbtree, gbdt, dart or goss; bonsai has no equivalent of others");
    if (value_in(setting, "goss"))
        imply(settings, setting, "sampling", "goss");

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
    if (value_in(objective, "huber"))
        setting->name = "huber_delta";
}

static void translate_num_leaves(List **settings, Setting *setting)
{
    if (find_given(*settings, "grower") == NULL)
        imply(settings, setting, "grower", "leafwise");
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
    if (unbalanced)
        imply(settings, setting, "class_weight", "balanced");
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

static void translate_auto(List **settings, Setting *setting)
{
    if (value_in(setting, "auto") || is_empty_text(setting))
        setting->name = NULL;
}

/* Splits "cuda:1" and "ndcg@10". */
static void split_suffix(List **settings, Setting *setting, char mark, const char *suffix_name)
{
    const char *word = value_text(setting->value);
    const char *at = word != NULL ? strchr(word, mark) : NULL;

    if (at == NULL)
        return;
    imply(settings, setting, suffix_name, at + 1);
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

static void translate_metric(List **settings, Setting *setting)
{
    translate_several(settings, setting);

    const char *word = value_text(setting->value);
    if (value_in(setting, "none na null custom") || is_empty_text(setting))
        setting->name = NULL;
    else if (word != NULL && pg_strncasecmp(word, "ndcg@", strlen("ndcg@")) == 0)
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

/* Each rule that has the key is applied, in order. */
static const struct {
    const char *keys;
    void (*translate)(List **settings, Setting *setting);
} rules[] = {
    {"booster boosting boosting_type boost", translate_booster},
    {"alpha", translate_alpha},
    {"num_leaves num_leaf", translate_num_leaves},
    {"bagging_freq subsample_freq", translate_bagging_frequency},
    {"is_unbalance unbalance unbalanced_sets", translate_unbalance},
    {"max_depth max_delta_step", translate_no_limit},
    {"gpu_id gpu_device_id", translate_any_gpu},
    {"categorical_feature categorical_features categorical_column cat_feature", translate_auto},
    {"device device_type", translate_device},
    {"metric eval_metric metrics metric_types", translate_metric},
    {"eval_at ndcg_eval_at ndcg_eval", translate_several},
    {"monotone_constraints monotone_constraint mc interaction_constraints device_ids "
     "gpu_device_id_list categorical_feature",
     translate_list_string},
};

static void check_unmatched(Setting *setting, const char *defaults, const char *instead)
{
    setting->name = NULL;
    if (setting->value->type == jbvNull || is_empty_text(setting) || value_in(setting, defaults))
        return;
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("option \"%s\" has no equivalent in bonsai", setting->key),
                    errdetail("A value of %s changes the model in XGBoost or LightGBM, so it "
                              "cannot be ignored.",
                              value_shown(setting->value)),
                    instead != NULL ? errhint("Remove it, or see option \"%s\".", instead)
                                    : errhint("Remove it.")));
}

static void translate_setting(List **settings, Setting *setting)
{
    if (word_in_list(setting->key, runtime_keys))
        setting->name = NULL;
    for (size_t i = 0; i < lengthof(unmatched_keys); i++)
        if (word_in_list(setting->key, unmatched_keys[i].keys))
            check_unmatched(setting, unmatched_keys[i].defaults, unmatched_keys[i].instead);
    for (size_t i = 0; i < lengthof(rules); i++) {
        if (!word_in_list(setting->key, rules[i].keys))
            continue;
        if (setting->value->type != jbvNull)
            rules[i].translate(settings, setting);
        else if (option_named(setting->key) == NULL)
            setting->name = NULL;
    }
}

List *translate_peer_settings(List *settings)
{
    const int given = list_length(settings);

    for (int i = 0; i < given; i++) {
        CHECK_FOR_INTERRUPTS();
        translate_setting(&settings, list_nth(settings, i));
    }
    return settings;
}

void suggest_peer_keys(Suggestion *suggestion)
{
    for (size_t i = 0; i < lengthof(rules); i++)
        suggestion_consider_list(suggestion, rules[i].keys);
    suggestion_consider_list(suggestion, runtime_keys);
}
