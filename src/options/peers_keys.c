#include "postgres.h"

#include "options/peers_keys.h"
#include "options/peers_pasted.h"

static const char *const ignored_keys[] = {
    /* What the peer prints and saves */
    "verbosity verbose silent verbose_eval validate_parameters disable_default_eval_metric "
    "importance_type saved_feature_importance_type metric_freq output_freq first_metric_only "
    "is_provide_training_metric is_training_metric training_metric train_metric snapshot_freq "
    "save_period output_model model_output model_out save_binary is_save_binary "
    "is_save_binary_file",

    /* How it runs */
    "tree_method predictor use_rmm use_cuda_async_pool max_cached_hist_node debug_synchronize "
    "single_precision_histogram sparse_threshold opt_dense_col fail_on_invalid_gpu_id n_gpus "
    "num_gpu force_col_wise force_row_wise histogram_pool_size hist_pool_size deterministic "
    "gpu_platform_id gpu_use_dp tree_learner tree_learner_type num_machines num_machine "
    "local_listen_port local_port port time_out machine_list_filename machine_list_file "
    "machine_list mlist task task_type",

    /* How it reads its data, and what bonsai finds out from the data */
    "two_round two_round_loading use_two_round_loading is_enable_sparse is_sparse enable_sparse "
    "sparse enable_bundle is_enable_bundle bundle feature_pre_filter pre_partition "
    "is_pre_partition header has_header precise_float_parser parser_config_file "
    "use_label_encoder enable_categorical num_class num_classes",

    /* Its other seeds */
    "seed_per_iteration bagging_seed bagging_fraction_seed feature_fraction_seed data_random_seed "
    "data_seed drop_seed extra_seed objective_seed rng_state",

    /* Its tasks other than training */
    "start_iteration_predict num_iteration_predict predict_raw_score is_predict_raw_score "
    "predict_rawscore raw_score predict_leaf_index is_predict_leaf_index leaf_index "
    "predict_contrib is_predict_contrib contrib predict_disable_shape_check pred_early_stop "
    "pred_early_stop_freq pred_early_stop_margin output_result predict_result prediction_result "
    "predict_name prediction_name pred_name name_pred convert_model convert_model_file "
    "convert_model_language refit_decay_rate",

    /* Details of what is itself refused: quantized gradients, unbiased ranking and AFT */
    "num_grad_quant_bins quant_train_renew_leaf stochastic_rounding lambdarank_bias_norm "
    "lambdarank_position_bias_regularization aft_loss_distribution aft_loss_distribution_scale",
};

#define SEE(option) "Remove it, or see option \"" option "\"."

/* These change the peers' models and have no equivalent. Their defaults ask for nothing. */
static const struct {
    const char *keys;
    const char *defaults; /* beside null, "" and [] */
    const char *hint;
} unmatched_keys[] = {
    {"colsample_bylevel", "1", SEE("colsample_bynode")},
    {"base_score", "0.5 [5E-1]", SEE("offset")},
    {"pos_bagging_fraction pos_bagging pos_sub_row pos_subsample neg_bagging_fraction neg_bagging "
     "neg_sub_row neg_subsample",
     "1", SEE("class_weight")},
    {"bin_construct_sample_cnt subsample_for_bin", "200000", NULL},
    {"min_data_in_bin", "3", SEE("max_bin")},
    {"poisson_max_delta_step", "0.7", SEE("max_delta_step")},
    {"lambdarank_truncation_level", "30", SEE("ndcg_at")},
    {"num_parallel_tree num_target sigmoid refresh_leaf cegb_tradeoff fair_c multi_error_top_k "
     "multi_projection_ratio",
     "1", NULL},
    {"max_cat_to_onehot", "4 4.29497e+09", NULL}, /* 2^32 - 1, from XGBoost 3.5 */
    {"max_cat_threshold", "32 64", NULL},
    {"cat_smooth cat_l2", "10", NULL},
    {"min_data_per_group", "100", NULL},
    {"skip_drop", "0 0.5", NULL},
    {"max_drop", "50", NULL},
    {"top_k topk", "0 20", NULL},
    {"sketch_eps", "0.03", SEE("max_bin")},
    {"sample_type", "uniform", NULL},
    {"normalize_type", "tree", NULL},
    {"process_type", "default", NULL},
    {"default_direction", "learn", NULL},
    {"missing", "nan", "Remove it, and turn that value into NULL with NULLIF in the source."},
    {"monotone_constraints_method monotone_constraining_method mc_method", "basic", NULL},
    {"lambdarank_pair_method", "topk", NULL},
    {"lambdarank_num_pair_per_sample", "4.29497e+09", NULL}, /* 2^32 - 1 stands for unset */
    {"use_missing boost_from_average lambdarank_norm lambdarank_normalization "
     "lambdarank_score_normalization ndcg_exp_gain",
     "true 1", NULL},
    {"linear_tree linear_trees extra_trees extra_tree zero_as_missing reg_sqrt one_drop "
     "uniform_drop xgboost_dart_mode use_quantized_grad lambdarank_unbiased bagging_by_query",
     "false 0", NULL},
    {"path_smooth monotone_penalty monotone_splits_penalty ms_penalty mc_penalty "
     "cegb_penalty_split linear_lambda early_stopping_min_delta",
     "0", NULL},
    {"updater label_gain feature_contri feature_contrib feature_penalty fc fp feature_weights "
     "max_bin_by_feature forcedsplits_filename forced_splits_filename forced_splits_file "
     "forced_splits fs forcedbins_filename cegb_penalty_feature_lazy cegb_penalty_feature_coupled "
     "auc_mu_weights expectile_alpha config config_file",
     "", NULL},
    {"callbacks", "", SEE("early_stopping_rounds")},
    {"input_model model_input model_in", "", "Remove it, or see bonsai_continue."},
    {"data data_filename train train_data train_data_file", "",
     "Remove it: the rows come from the source."},

    /* Someone who types one of these hardly means what LightGBM does, so they are not ignored. */
    {"valid valid_data valid_data_file valid_filenames test test_data test_data_file", "",
     SEE("validation")},
    {"machines workers nodes", "", NULL},
    {"tree tree_type", "serial feature data voting", NULL},
};

static const struct {
    const char *key;
    const char *option;
} rare_names[] = {
    {"blacklist", "exclude"}, {"cat_column", "categorical"}, {"label_column", "label"},
    {"query", "group"},       {"map_at", "ndcg_at"},         {"map_eval_at", "ndcg_at"},
};

static void check_unmatched(Setting *setting, const char *defaults, const char *hint)
{
    setting->name = NULL;
    if (setting->value->type == jbvNull || is_empty(setting) || value_in(setting, defaults))
        return;
    ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("option \"%s\" has no equivalent in bonsai", setting->key),
                    errdetail("A value of %s changes the model in XGBoost or LightGBM, so it "
                              "cannot be ignored.",
                              value_shown(setting->value)),
                    errhint("%s", hint != NULL ? hint : "Remove it.")));
}

void translate_peer_key(Setting *setting)
{
    for (size_t i = 0; i < lengthof(ignored_keys); i++)
        if (word_in_list(setting->key, ignored_keys[i]))
            setting->name = NULL;
    for (size_t i = 0; i < lengthof(unmatched_keys); i++)
        if (word_in_list(setting->key, unmatched_keys[i].keys))
            check_unmatched(setting, unmatched_keys[i].defaults, unmatched_keys[i].hint);
    for (size_t i = 0; i < lengthof(rare_names); i++)
        if (word_in_list(setting->key, rare_names[i].key))
            setting->name = rare_names[i].option;
}

void suggest_ignored_keys(Suggestion *suggestion)
{
    for (size_t i = 0; i < lengthof(ignored_keys); i++)
        suggestion_consider_list(suggestion, ignored_keys[i]);
}
