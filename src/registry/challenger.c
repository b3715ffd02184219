#include "postgres.h"

#include <math.h>

#include "utils/guc.h"

#include "common/words.h"
#include "options/table.h"
#include "predict/parts.h"
#include "registry/challenger.h"
#include "registry/live_columns.h"
#include "registry/meaning.h"
#include "registry/names.h"
#include "train/run.h"
#include "train/selection.h"

/* The options that say what is learnt and how it is judged, and not how well it is learnt. */
#define TASK_OPTIONS                                                                      \
    "objective positive_class classes class_weight scale_pos_weight weight offset group " \
    "exposure event threshold calibrate intervals metric ndcg_at validation split"

static void inherit_split(Request *request, const Model *live)
{
    const char *split = meaning_given_option(live, "split");

    if (split != NULL && request_options(request, "validation")->parameters.hold_out == UNSET)
        request_default_option(request, "split", split);
}

Rule challenger_prepare(Request *request, const Incumbent *incumbent)
{
    request_open_source(request);
    if (incumbent->live == NULL)
        return rule_choose(request, incumbent->stored_rule);

    /* A split chooses the first rule, and from then on belongs with that rule. */
    const Model *live = incumbent->live->model;
    meaning_inherit(request, live);
    if (incumbent->stored_rule == NULL)
        inherit_split(request, live);

    Rule rule = rule_choose(request, incumbent->stored_rule);
    if (incumbent_has_rule(incumbent, &rule, request->source))
        inherit_split(request, live);
    rule_follow_diagnosis(&rule, request->source, &live->diagnosis);
    return rule;
}

/* Given its rounds and no hold-out, a challenger would fail the queries that ask for intervals. */
static void keep_intervals(Request *request, const Model *live)
{
    const Parameters *given = &request_options(request, NULL)->parameters;

    if (live->intervals.bin_count > 0 && given->objective == (int32)live->objective &&
        given->n_estimators != UNSET && given->hold_out == UNSET &&
        given->split != SPLIT_BY_COLUMNS)
        request_default_option(request, "intervals", "true");
}

static Options *training_options(const Request *given, const Incumbent *incumbent, const Rule *rule)
{
    Request request = *given;

    request.members = list_copy(given->members);
    if (incumbent->live != NULL)
        live_columns_inherit_constraints(&request, incumbent);
    rule_set_inner_hold_out(rule, &request);
    if (incumbent->live != NULL)
        keep_intervals(&request, incumbent->live->model);

    Options *options = request_options(&request, NULL);
    live_columns_choose(options, &request, incumbent, rule);
    return options;
}

void challenger_check(const Request *request, const Incumbent *incumbent, const Rule *rule)
{
    select_inputs(training_options(request, incumbent, rule), NULL);
}

static Datum train(const Request *request, Options *options, Node *filter)
{
    Source source = *request->source;
    instr_time began;

    INSTR_TIME_SET_CURRENT(began);
    source.filter = filter;
    options->source = &source;
    return PointerGetDatum(run_training(options, NULL, began));
}

/* A run's first training has said all that there is to say about these rows. */
static Datum train_quietly(const Request *request, Options *options, Node *filter)
{
    const int level = NewGUCNestLevel();

    set_config_option("client_min_messages", "error", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                      true, 0, false);

    const Datum model = train(request, options, filter);
    AtEOXact_GUC(true, level);
    return model;
}

static Node *training_rows(const Request *request, const Incumbent *incumbent, Rule *rule)
{
    rule_find_boundary(rule, request,
                       incumbent_has_rule(incumbent, rule, request->source) ? incumbent->boundary
                                                                            : NAN);
    return rule_training_filter(rule, request);
}

ScoredModel *challenger_train(const Request *request, const Incumbent *incumbent, Rule *rule)
{
    Options *options = training_options(request, incumbent, rule);
    ScoredModel *challenger =
        scored_model_of(train(request, options, training_rows(request, incumbent, rule)));

    if (!rule_follow_diagnosis(rule, request->source, &challenger->model->diagnosis))
        return challenger;
    options = training_options(request, incumbent, rule);
    return scored_model_of(
        train_quietly(request, options, training_rows(request, incumbent, rule)));
}

Datum challenger_refit(const Request *request, const Incumbent *incumbent, const Rule *rule)
{
    return train_quietly(request, training_options(request, incumbent, rule), NULL);
}

static bool is_task_option(const char *key, const Model *model)
{
    return word_in_list(key, TASK_OPTIONS) ||
           same_name(key, objective_table[model->objective].parameter.name);
}

/* The JsonMembers of a model's given options that say how it is learnt. */
static List *recipe_of(const Model *model)
{
    List *recipe = NIL;
    const ListCell *cell;

    foreach (cell, value_members(value_of_json_text(utf8_string_to_server(model->given_options))))
        if (!is_task_option(((const JsonMember *)lfirst(cell))->key, model))
            recipe = lappend(recipe, lfirst(cell));
    return recipe;
}

static bool gives_the_same(const Model *model, const Model *other)
{
    const ListCell *cell;

    foreach (cell, recipe_of(model)) {
        const char *key = ((const JsonMember *)lfirst(cell))->key;

        if (!same_name(meaning_given_option(model, key), meaning_given_option(other, key)))
            return false;
    }
    return true;
}

static List *present_columns(const Source *source, const Model *model)
{
    List *columns = NIL;

    for (int32 i = 0; i < model->column_count; i++) {
        const int column =
            source_find_column(source, utf8_string_to_server(model->columns[i].name));

        if (column >= 0)
            columns = lappend_int(columns, column);
    }
    return columns;
}

static List *paths_of(const Model *folded)
{
    const Model *model = unfolded_model(folded);
    List *paths = NIL;

    for (int32 i = 0; i < model->column_count; i++)
        if (model->columns[i].path != NULL)
            paths = names_add(paths, model->columns[i].name);
    return paths;
}

bool challenger_repeats_live(const Request *request, const Incumbent *incumbent,
                             const Model *challenger)
{
    const Model *live = incumbent->live->model;

    return live->given_options != NULL && gives_the_same(live, challenger) &&
           gives_the_same(challenger, live) &&
           list_difference(paths_of(live), paths_of(challenger)) == NIL &&
           equal(present_columns(request->source, live),
                 present_columns(request->source, challenger));
}

ScoredModel *challenger_train_stand_in(const Request *request, const Incumbent *incumbent,
                                       const Rule *rule)
{
    const Model *live = incumbent->live->model;
    Request stand_in = *request;
    const ListCell *cell;

    stand_in.members = NIL;
    foreach (cell, request->members) {
        const Option *option = option_named(((const JsonMember *)lfirst(cell))->key);

        /* What a model does not record says where it is trained, or chooses columns or trials. */
        if (option != NULL && !word_in_list(option->name, "features exclude time_limit") &&
            ((option->flags & UNRECORDED) || is_task_option(option->name, live)))
            stand_in.members = lappend(stand_in.members, lfirst(cell));
    }
    foreach (cell, recipe_of(live))
        if (!(option_named(((const JsonMember *)lfirst(cell))->key)->flags & NAMES_FEATURES))
            stand_in.members = lappend(stand_in.members, lfirst(cell));

    Options *options = training_options(&stand_in, incumbent, rule);

    /* A continued model records only the rounds that were added last. */
    if (options->parameters.n_estimators != UNSET)
        options->parameters.n_estimators = Max(options->parameters.n_estimators, live->round_count);
    return scored_model_of(train_quietly(request, options, rule_training_filter(rule, request)));
}
