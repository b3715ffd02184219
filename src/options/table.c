/*
 * An option is one row: here, in NUMERIC_PARAMETERS if it is a number that the engine uses, or in
 * objective_table if it is an objective's own.
 */
#include "postgres.h"

#include <math.h>

#include "options/readers.h"
#include "options/table.h"

#define AT(member) .offset = offsetof(Options, member)
#define PARAMETER(member) .offset = offsetof(Options, parameters.member)

#define NUMERIC_OPTION(type, name, minimum, maximum, usual, flags, aliases) \
    {#name,                                                                 \
     aliases,                                                               \
     _Generic((type)0, int32_t                                              \
              : read_integer, double                                        \
              : read_real),                                                 \
     PARAMETER(name),                                                       \
     minimum,                                                               \
     (double)(maximum),                                                     \
     flags},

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
static const Choice multi_strategies[] = {
    [ONE_OUTPUT_PER_TREE] = {"one_output_per_tree", ""},
    [MULTI_OUTPUT_TREE] = {"multi_output_tree", ""},
    {0},
};
static const Choice efforts[] = {
    [EFFORT_FAST] = {"fast", ""},
    [EFFORT_NORMAL] = {"normal", ""},
    [EFFORT_BEST] = {"best", ""},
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
     read_feature_list, AT(categorical), .flags = NAMES_FEATURES | NOT_INHERITED},
    {"text", "text_features", read_feature_list, AT(text), .flags = NAMES_FEATURES | NOT_INHERITED},
    {"weight", "weight_column sample_weight", read_column, AT(roles[ROLE_WEIGHT])},
    {"offset", "base_margin init_score", read_offset, AT(roles[ROLE_OFFSET])},
    {"exposure", "", read_offset, AT(roles[ROLE_OFFSET])},
    {"event", "", read_column, AT(roles[ROLE_EVENT])},
    {"group", "group_column group_id query_column query_id qid", read_column,
     AT(roles[ROLE_GROUP])},
    {"timezone", "", .read = read_timezone},

    /* What is learnt */
    {"objective", "objective_type application app loss", .read = read_objective},
    {"positive_class", "", read_positive_class, .flags = NOT_INHERITED},
    {"classes", "", read_classes, .flags = NOT_INHERITED},
    {"class_weight", "", .read = read_class_weight},

    /* What becomes of a score */
    {"threshold", "", .read = read_threshold},
    {"calibrate", "", read_flag, AT(outcomes.calibrates)},
    {"intervals", "", read_flag, AT(outcomes.learns_spread)},

    /* Trees */
    {"effort", "", read_choice, PARAMETER(effort), .choices = efforts},
    {"multi_strategy", "", read_choice, PARAMETER(multi_strategy), .choices = multi_strategies},
    {"grower", "grow_policy", read_choice, PARAMETER(grower), .choices = growers},
    {"sampling", "sampling_method data_sample_strategy", read_choice, PARAMETER(sampling),
     .choices = samplings},
    {"seed", "random_state random_seed", .read = read_seed},

    /* Searching */
    {"search", "", read_search, .flags = NOT_INHERITED},
    {"trials", "", read_integer, AT(search.trials), 1, MAX_TRIALS, NOT_INHERITED},
    {"folds", "nfold", read_integer, AT(search.folds), 2, MAX_FOLDS, NOT_INHERITED},
    {"time_limit", "", read_real, AT(search.time_limit), 0, LARGEST_OPTION,
     UNRECORDED | ABOVE_MINIMUM},
    {"generate_features", "", read_generate_features, .flags = NOT_INHERITED},

    /* Constraints */
    {"monotone", "monotone_constraints monotone_constraint monotonic_cst mc", read_monotone,
     .flags = NAMES_FEATURES},
    {"interactions", "interaction_constraints", read_interactions, .flags = NAMES_FEATURES},

    /* Validation */
    {"validation", "validation_fraction", read_validation, .flags = NOT_INHERITED},
    {"split", "", .read = read_split},
    {"metric", "eval_metric metrics metric_types", .read = read_metric},

    NUMERIC_PARAMETERS(NUMERIC_OPTION)};

static Option option_of_objective(Objective objective)
{
    const ObjectiveParameter *parameter = &objective_table[objective].parameter;

    return (Option){
        .name = parameter->name,
        .aliases = parameter->aliases,
        .read = read_real,
        .offset = offsetof(Options, parameters.objective_parameters) + objective * sizeof(double),
        .minimum = parameter->above,
        .maximum = Min(parameter->below, LARGEST_OPTION),
        .flags = isinf(parameter->below) ? ABOVE_MINIMUM : BETWEEN,
    };
}

/* Ended by a NULL name. */
static const Option *all_options(void)
{
    static Option options[lengthof(option_table) + OBJECTIVE_COUNT + 1];

    if (options[0].name == NULL) {
        Option *next = mempcpy(options, option_table, sizeof option_table);

        for (Objective objective = 0; objective < OBJECTIVE_COUNT; objective++)
            if (objective_table[objective].parameter.name != NULL)
                *next++ = option_of_objective(objective);
    }
    return options;
}

const Option *option_named(const char *name)
{
    for (const Option *option = all_options(); option->name != NULL; option++)
        if (word_in_list(name, option->name) || word_in_list(name, option->aliases))
            return option;
    return NULL;
}

void suggest_options(Suggestion *suggestion)
{
    for (const Option *option = all_options(); option->name != NULL; option++)
        suggestion_consider(suggestion, option->name);
    for (const Option *option = all_options(); option->name != NULL; option++)
        suggestion_consider_list(suggestion, option->aliases);
}
