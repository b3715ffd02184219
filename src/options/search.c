/* Option "search": for each of some options, a list of values or a range. */
#include "postgres.h"

#include "common/words.h"
#include "options/options.h"
#include "options/readers.h"
#include "options/table.h"

#define EXAMPLE "{\"max_depth\": [4, 6, 8], \"learning_rate\": {\"from\": 0.01, \"to\": 0.3}}"

/* The others say what is learnt or how the rows are binned, which all trials share. */
#define SEARCHABLE                                                                            \
    "grower multi_strategy n_estimators learning_rate max_depth max_leaves min_samples_leaf " \
    "random_thresholds min_child_weight min_split_gain reg_lambda reg_alpha max_delta_step "  \
    "subsample colsample_bytree colsample_bynode goss_top_rate goss_other_rate dart_drop_rate"

static void check_axis(const Options *options, const Setting *axis)
{
    const ListCell *cell;

    if (axis->option == NULL) {
        Suggestion suggestion = {.typed = axis->key};

        suggestion_consider_list(&suggestion, SEARCHABLE);
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("unknown option \"%s\" in option \"search\"", axis->key),
                        errhint_suggestion(&suggestion, "Write it as in " EXAMPLE ".")));
    }
    if (!word_in_list(axis->option->name, SEARCHABLE))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("option \"%s\" cannot be searched", axis->key),
                        errdetail("All trials of a search share its value."),
                        errhint("Compare its values with bonsai_cross_validate.")));
    foreach (cell, options->settings) {
        const Setting *fixed = lfirst(cell);

        if (fixed->option == axis->option && !fixed->inherited && fixed->value->type != jbvNull)
            ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                            errmsg("option \"%s\" is both given and searched", axis->key),
                            errhint("Keep one of the two.")));
    }
}

/* The option's own reader checks the value. Returns its canonical JSON. */
static char *read_value(Setting axis, const JsonbValue *value, double *number)
{
    Options scratch = {0};

    axis.value = value;

    char *canonical = axis.option->read(&scratch, &axis);
    const void *member = option_target(&scratch, &axis);
    *number = axis.option->read == read_real ? *(const double *)member : *(const int32 *)member;
    return canonical;
}

static char *read_list(const Setting *setting, SearchAxis *axis)
{
    const List *items = value_items(setting->value);
    List *shown = NIL;
    const ListCell *cell;

    check_list_length(setting, items, MAX_AXIS_VALUES, "values");
    if (items == NIL)
        refuse_setting(setting, "given at least one value to try");
    foreach (cell, items) {
        char *canonical = read_value(*setting, lfirst(cell), &axis->values[axis->value_count]);
        int32 found = 0;

        while (axis->values[found] != axis->values[axis->value_count])
            found++;
        if (found == axis->value_count) {
            shown = lappend(shown, canonical);
            axis->value_count++;
        }
    }
    return canonical_array(shown);
}

static char *read_range(const Setting *setting, SearchAxis *axis)
{
    const char *expected = "a list, or a range as in {\"from\": 1, \"to\": 8, \"log\": true}";
    const char *from = NULL;
    const char *to = NULL;
    const ListCell *cell;

    if (setting->option->choices != NULL)
        refuse_setting(setting, "a list of the values to try");
    foreach (cell, value_members(setting->value)) {
        const JsonMember *member = lfirst(cell);

        if (word_in_list(member->key, "from"))
            from = read_value(*setting, member->value, &axis->values[0]);
        else if (word_in_list(member->key, "to"))
            to = read_value(*setting, member->value, &axis->values[1]);
        else if (!word_in_list(member->key, "log") || !value_boolean(member->value, &axis->is_log))
            refuse_setting(setting, expected);
    }
    if (from == NULL || to == NULL)
        refuse_setting(setting, expected);
    if (axis->values[0] > axis->values[1])
        refuse_setting(setting, "a range whose \"from\" is not above its \"to\"");
    if (axis->is_log && axis->values[0] < 1 / LARGEST_OPTION)
        refuse_setting(setting, "a range above 0, to have \"log\"");
    return psprintf("{\"from\":%s,%s\"to\":%s}", from, axis->is_log ? "\"log\":true," : "", to);
}

static int by_name(const ListCell *left, const ListCell *right)
{
    return strcmp(((const Setting *)lfirst(left))->option->name,
                  ((const Setting *)lfirst(right))->option->name);
}

char *read_search(Options *options, const Setting *setting)
{
    SearchPlan *plan = &options->search;
    List *members = NIL;
    const Setting *last = NULL;
    ListCell *cell;

    if (!value_is_object(setting->value) || value_members(setting->value) == NIL)
        refuse_setting(setting, "an object with the values to try, as in " EXAMPLE);

    List *axes = settings_of(setting->value, EXAMPLE);
    foreach (cell, axes) {
        ((Setting *)lfirst(cell))->option = option_named(((Setting *)lfirst(cell))->key);
        check_axis(options, lfirst(cell));
    }

    /* The order decides which settings are drawn, so it must not depend on the spelling. */
    list_sort(axes, by_name);
    plan->axis_count = 0;
    foreach (cell, axes) {
        const Setting *given = lfirst(cell);
        SearchAxis *axis = &plan->axes[plan->axis_count++];

        if (last != NULL && last->option == given->option)
            ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                            errmsg("option \"search\" has both \"%s\" and \"%s\", which are "
                                   "one option",
                                   last->key, given->key),
                            errhint("Keep one of them.")));
        *axis =
            (SearchAxis){.offset = (int32)(given->option->offset - offsetof(Options, parameters)),
                         .is_whole = given->option->read != read_real};
        members =
            lappend(members, canonical_member(given->option->name, value_is_object(given->value)
                                                                       ? read_range(given, axis)
                                                                       : read_list(given, axis)));
        last = given;
    }
    return canonical_object(members);
}

char *read_generate_features(Options *options, const Setting *setting)
{
    bool generates;

    if (!value_boolean(setting->value, &generates))
        refuse_setting(setting, "true or false");
    options->search.keeps_columns = !generates;
    return pstrdup(generates ? "true" : "false");
}

static void refuse_alone(bool is_given, const char *name, const char *needed)
{
    if (is_given)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("option \"%s\" applies only to %s", name, needed),
                        errhint("Add \"effort\": \"best\", or leave the option out.")));
}

void options_check_search(const Options *options)
{
    const SearchPlan *plan = &options->search;

    if (plan->cross_validates && options->parameters.hold_out != UNSET)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("option \"validation\" does not apply to bonsai_cross_validate"),
                        errhint("Say how the folds are drawn with option \"split\".")));
    if (plans_search(plan, &options->parameters))
        return;
    refuse_alone(plan->trials > 0, "trials", "a search");
    refuse_alone(plan->time_limit > 0, "time_limit", "a search");
    refuse_alone(plan->folds > 0 && !plan->cross_validates, "folds",
                 "a search and to bonsai_cross_validate");
}
