#include "postgres.h"

#include "common/utf8.h"
#include "common/words.h"
#include "options/option_table.h"
#include "options/peers.h"

#define AT(member) .offset = offsetof(Options, member)
#define PARAMETER(member) .offset = offsetof(Options, parameters.member)
#define LARGE 1e30
#define OPEN (ABOVE_MINIMUM | BELOW_MAXIMUM)

static const Choice growers[] = {
    [GROWER_DEPTHWISE] = {"depthwise", ""},
    [GROWER_OBLIVIOUS] = {"oblivious", "symmetric symmetrictree"},
    [GROWER_LEAFWISE] = {"leafwise", "lossguide"},
    {0},
};
static const Choice samplings[] = {
    [SAMPLING_UNIFORM] = {"uniform", "bagging"},
    [SAMPLING_GOSS] = {"goss", ""},
    {0},
};
static const Choice reductions[] = {
    [REDUCE_AUTO] = {"auto", ""},
    [REDUCE_PEER] = {"peer", ""},
    [REDUCE_HOST] = {"host", ""},
    {0},
};

static const Option option_table[] = {
    /* Where it runs */
    {"device", "device_type", read_device, .flags = UNRECORDED},
    {"device_ids", "device_id gpu_id gpu_device_id gpu_device_id_list", read_device_ids,
     .flags = UNRECORDED},
    {"reduce", "", read_choice, AT(devices.reduce), .flags = UNRECORDED, .choices = reductions},
    {"threads", "nthread nthreads n_jobs num_threads num_thread", read_integer, AT(devices.threads),
     1, MAX_THREADS, UNRECORDED | AUTO_BELOW_ONE},
    {"scan_workers", "", read_integer, AT(scan_workers), 0, 1024, UNRECORDED},
    {"shards", "", read_integer, AT(devices.shards), 1, MAX_SHARDS, UNRECORDED},

    /* Columns */
    {"label", "", read_label, .flags = UNRECORDED},
    {"features", "", read_columns, AT(features), .flags = UNRECORDED},
    {"exclude", "ignore_column ignore_feature", read_columns, AT(exclude), .flags = UNRECORDED},
    {"categorical", "categorical_feature categorical_features categorical_column cat_feature",
     read_categorical, .flags = NAMES_FEATURES | NOT_INHERITED},
    {"weight", "weight_column sample_weight", read_column, AT(roles[ROLE_WEIGHT])},
    {"offset", "base_margin init_score", read_column, AT(roles[ROLE_OFFSET])},
    {"group", "group_column group_id query_column query_id qid", read_column,
     AT(roles[ROLE_GROUP])},
    {"timezone", "", .read = read_timezone},

    /* What is learnt */
    {"objective", "objective_type application app loss", .read = read_objective},
    {"quantile_alpha", "", read_real, PARAMETER(quantile_alpha), 0, 1, OPEN},
    {"huber_delta", "huber_slope", read_real, PARAMETER(huber_delta), 0, LARGE, ABOVE_MINIMUM},
    {"tweedie_variance_power", "", read_real, PARAMETER(tweedie_variance_power), 1, 2, OPEN},
    {"positive_class", "", read_positive_class, .flags = NOT_INHERITED},
    {"classes", "", read_classes, .flags = NOT_INHERITED},
    {"class_weight", "", .read = read_class_weight},
    {"scale_pos_weight", "", read_real, PARAMETER(scale_pos_weight), 0, LARGE, ABOVE_MINIMUM},

    /* Trees */
    {"grower", "grow_policy", read_choice, PARAMETER(grower), .choices = growers},
    {"n_estimators",
     "num_boost_round num_round num_rounds nrounds num_iterations num_iteration n_iter max_iter "
     "num_tree num_trees iterations",
     read_integer, PARAMETER(n_estimators), 1, MAX_ROUNDS, NOT_INHERITED},
    {"learning_rate", "eta shrinkage_rate", read_real, PARAMETER(learning_rate), 0, 1,
     ABOVE_MINIMUM},
    {"max_depth", "depth", read_integer, PARAMETER(max_depth), 0, MAX_DEPTH},
    {"max_leaves", "num_leaves num_leaf max_leaf max_leaf_nodes", read_integer,
     PARAMETER(max_leaves), 0, MAX_LEAVES},
    {"max_bin", "max_bins", read_integer, PARAMETER(max_bin), 2, MAX_BIN},

    /* Regularisation */
    {"random_thresholds", "", read_integer, PARAMETER(random_thresholds), 0, MAX_BIN},
    {"min_samples_leaf", "min_data_in_leaf min_data_per_leaf min_data min_child_samples",
     read_integer, PARAMETER(min_samples_leaf), 0, (double)MAX_ROWS},
    {"min_child_weight",
     "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian", read_real,
     PARAMETER(min_child_weight), 0, LARGE},
    {"min_split_gain", "gamma min_split_loss min_gain_to_split", read_real,
     PARAMETER(min_split_gain), 0, LARGE},
    {"reg_lambda", "lambda lambda_l2 l2_regularization l2_leaf_reg", read_real,
     PARAMETER(reg_lambda), 0, LARGE},
    {"reg_alpha", "alpha lambda_l1 l1_regularization", read_real, PARAMETER(reg_alpha), 0, LARGE},
    {"max_delta_step", "max_tree_output max_leaf_output", read_real, PARAMETER(max_delta_step), 0,
     LARGE},

    /* Sampling */
    {"subsample", "bagging_fraction sub_row bagging", read_real, PARAMETER(subsample), 0, 1,
     ABOVE_MINIMUM},
    {"sampling", "sampling_method data_sample_strategy", read_choice, PARAMETER(sampling),
     .choices = samplings},
    {"goss_top_rate", "top_rate", read_real, PARAMETER(goss_top_rate), 0, 1, OPEN},
    {"goss_other_rate", "other_rate", read_real, PARAMETER(goss_other_rate), 0, 1, OPEN},
    {"colsample_bytree", "feature_fraction sub_feature", read_real, PARAMETER(colsample_bytree), 0,
     1, ABOVE_MINIMUM},
    {"colsample_bynode", "feature_fraction_bynode sub_feature_bynode", read_real,
     PARAMETER(colsample_bynode), 0, 1, ABOVE_MINIMUM},
    {"dart_drop_rate", "rate_drop drop_rate", read_real, PARAMETER(dart_drop_rate), 0, 1,
     BELOW_MAXIMUM},
    {"seed", "random_state random_seed", .read = read_seed},

    /* Constraints */
    {"monotone", "monotone_constraints monotone_constraint monotonic_cst mc", read_monotone,
     .flags = NAMES_FEATURES},
    {"interactions", "interaction_constraints", read_interactions, .flags = NAMES_FEATURES},

    /* Validation */
    {"validation", "validation_fraction", read_validation, .flags = NOT_INHERITED},
    {"early_stopping_rounds", "early_stopping_round early_stopping n_iter_no_change", read_integer,
     PARAMETER(early_stopping_rounds), 0, MAX_ROUNDS, NOT_INHERITED},
    {"metric", "eval_metric metrics metric_types", .read = read_metric},
    {"ndcg_at", "eval_at ndcg_eval_at ndcg_eval", read_integer, PARAMETER(ndcg_at), 1, MAX_NDCG_AT},
};

void refuse_setting(const Setting *setting, const char *expected)
{
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" must be %s", setting->key, expected),
                    errdetail("It is %s.", value_shown(setting->value))));
}

const Option *option_named(const char *name)
{
    for (size_t i = 0; i < lengthof(option_table); i++)
        if (word_in_list(name, option_table[i].name) || word_in_list(name, option_table[i].aliases))
            return &option_table[i];
    return NULL;
}

static void refuse_unknown_key(const char *key)
{
    Suggestion suggestion = {.typed = key};

    for (size_t i = 0; i < lengthof(option_table); i++)
        suggestion_consider(&suggestion, option_table[i].name);
    for (size_t i = 0; i < lengthof(option_table); i++)
        suggestion_consider_list(&suggestion, option_table[i].aliases);
    suggest_peer_keys(&suggestion);
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown option \"%s\"", key),
                    errhint_suggestion(&suggestion, "The manual's options page lists them all.")));
}

static List *settings_of(const JsonbValue *object)
{
    List *settings = NIL;
    ListCell *cell;

    if (!value_is_object(object))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("the options must be a JSON object"),
                        errdetail("They are %s.", value_shown(object)),
                        errhint("Write them as in '{\"max_depth\": 6}'.")));
    foreach (cell, value_members(object)) {
        const JsonMember *member = lfirst(cell);
        Setting *setting = palloc0(sizeof(Setting));
        setting->key = setting->name = member->key;
        setting->value = member->value;
        settings = lappend(settings, setting);
    }
    return settings;
}

static const Setting *find_setting(const List *settings, const Option *option)
{
    const ListCell *cell;

    foreach (cell, settings)
        if (((const Setting *)lfirst(cell))->option == option)
            return lfirst(cell);
    return NULL;
}

static List *own_settings(Jsonb *json)
{
    List *settings = NIL;
    ListCell *cell;

    foreach (cell, translate_peer_settings(settings_of(value_of_jsonb(json)))) {
        Setting *setting = lfirst(cell);
        if (setting->name == NULL)
            continue;
        setting->option = option_named(setting->name);
        if (setting->option == NULL)
            refuse_unknown_key(setting->key);
        settings = lappend(settings, setting);
    }
    return settings;
}

static List *add_inherited_settings(List *settings, const char *given_options)
{
    ListCell *cell;

    foreach (cell, settings_of(value_of_json_text(utf8_string_to_server(given_options)))) {
        Setting *setting = lfirst(cell);
        setting->option = option_named(setting->name);
        setting->inherited = true;
        if (setting->option != NULL && !(setting->option->flags & (NOT_INHERITED | UNRECORDED)) &&
            find_setting(settings, setting->option) == NULL)
            settings = lappend(settings, setting);
    }
    return settings;
}

static void check_agreement(const Setting *a, const Setting *b)
{
    if (a->option == b->option && a->canonical != NULL && b->canonical != NULL &&
        strcmp(a->canonical, b->canonical) != 0)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("options \"%s\" and \"%s\" disagree", a->key, b->key),
                        errdetail("Both set \"%s\", to %s and to %s.", a->option->name,
                                  value_shown(a->value), value_shown(b->value)),
                        errhint("Keep one of them.")));
}

static void read_settings(Options *options, bool naming_features)
{
    for (int i = 0; i < list_length(options->settings); i++) {
        Setting *setting = list_nth(options->settings, i);
        if (((setting->option->flags & NAMES_FEATURES) != 0) != naming_features ||
            setting->value->type == jbvNull)
            continue;
        setting->canonical = setting->option->read(options, setting);
        for (int earlier = 0; earlier < i; earlier++)
            check_agreement(list_nth(options->settings, earlier), setting);
    }
}

Options *options_read(Jsonb *json, const Source *source, int label, const char *inherited)
{
    Options *options = palloc(sizeof(Options));

    *options = (Options){
        .source = source,
        .settings = own_settings(json),
        .parameters = parameters_unset(),
        .constraints = palloc0(source->column_count * sizeof(ColumnConstraint)),
        .devices = {.device = UNSET, .reduce = REDUCE_AUTO, .threads = UNSET, .shards = UNSET},
        .scan_workers = UNSET,
    };
    for (int role = 0; role < ROLE_COUNT; role++)
        options->roles[role] = role == ROLE_LABEL ? label : UNSET;
    if (inherited != NULL)
        options->settings = add_inherited_settings(options->settings, inherited);
    read_settings(options, false);
    return options;
}

const char *options_label(Jsonb *json)
{
    ListCell *cell;

    foreach (cell, settings_of(value_of_jsonb(json))) {
        const Setting *setting = lfirst(cell);
        if (word_in_list(setting->key, "label"))
            return value_text(setting->value);
    }
    return NULL;
}

void options_read_feature_settings(Options *options)
{
    read_settings(options, true);
}

bool option_was_named(const Options *options, const char *name)
{
    const Setting *setting = find_setting(options->settings, option_named(name));
    return setting != NULL && !setting->inherited;
}

char *options_canonical(const Options *options)
{
    List *members = NIL;
    const ListCell *cell;

    foreach (cell, options->settings) {
        const Setting *setting = lfirst(cell);
        if (setting->canonical != NULL && !(setting->option->flags & UNRECORDED))
            members = lappend(members, canonical_member(setting->option->name, setting->canonical));
    }
    return canonical_object(members);
}
