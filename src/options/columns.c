/* Options that name columns. */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "common/words.h"
#include "options/options.h"
#include "options/readers.h"

#define VALIDATION_FORMS                                                                      \
    "a fraction, {\"column\": ...}, {\"fraction\": ..., \"by\": ...} or {\"fraction\": ..., " \
    "\"latest\": ...}"

static const char *name_of(const Options *options, int column)
{
    return options->source->columns[column].name;
}

static int column_named(const Options *options, const Setting *setting, const JsonbValue *value)
{
    const char *name = value_text(value);
    const char *path;

    CHECK_FOR_INTERRUPTS();
    if (name == NULL)
        refuse_setting(setting, "made of column names");
    if (source_find_path(options->source, name, &path) >= 0)
        ereport(ERROR,
                (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                 errmsg("option \"%s\" cannot name a path, such as \"%s\"", setting->key, name),
                 errhint("Give the path a column of its own, in a view or with "
                         "bonsai_train_query.")));
    return source_require_column(
        options->source, name,
        psprintf(setting->inherited ? "the model's option \"%s\"" : "option \"%s\"", setting->key));
}

PathRule *options_add_path_rule(Options *options, int column, PathAction action, const char *path)
{
    PathRule *rule = palloc0(sizeof *rule);

    rule->column = column;
    rule->action = action;
    if (strlcpy(rule->path, path, sizeof rule->path) >= sizeof rule->path)
        ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("a path of column \"%s\" is longer than the %d bytes that are read",
                               name_of(options, column), MAX_PATH_BYTES)));
    options->path_rules = lappend(options->path_rules, rule);
    return rule;
}

/* NULL unless the name is a path's. */
static PathRule *add_named_path(Options *options, const char *name, PathAction action)
{
    const char *path;
    const int column = name != NULL ? source_find_path(options->source, name, &path) : -1;

    return column >= 0
               ? options_add_path_rule(options, column, action, utf8_string_from_server(path))
               : NULL;
}

static const char *path_name(const Options *options, const PathRule *rule)
{
    return psprintf("%s.%s", name_of(options, rule->column), utf8_string_to_server(rule->path));
}

/* The peers also name a feature by its position, from 0. */
static int feature_named(const Options *options, const Setting *setting, const JsonbValue *value)
{
    const int count = list_length(options->features);
    double position;

    if (value->type == jbvNumeric) {
        if (!value_number(value, &position) || position != floor(position) || position < 0 ||
            position >= count)
            refuse_setting(
                setting, psprintf("made of column names, or of positions from 0 to %d", count - 1));
        return list_nth_int(options->features, (int)position);
    }

    const int column = column_named(options, setting, value);
    if (!list_member_int(options->features, column) &&
        !list_member_int(options->unnumbered, column))
        ereport(ERROR,
                (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                 errmsg("option \"%s\" names column \"%s\", which is not a feature", setting->key,
                        name_of(options, column)),
                 column == options->roles[ROLE_LABEL]
                     ? errhint("It is the label; \"objective\" says how that is learnt.")
                     : errhint("Name it in \"features\" too, or leave it out of this option.")));
    return column;
}

static char *canonical_columns(const Options *options, const List *columns, bool sorted)
{
    List *names = NIL;
    const ListCell *cell;

    foreach (cell, columns)
        names = lappend(names, canonical_string(name_of(options, lfirst_int(cell))));
    return canonical_array(sorted ? canonical_order(names) : names);
}

char *read_column(Options *options, const Setting *setting)
{
    int32 *column = option_target(options, setting);

    if (value_text(setting->value) == NULL)
        refuse_setting(setting, "the name of one column");
    *column = column_named(options, setting, setting->value);
    return canonical_string(name_of(options, *column));
}

/* The label is known before the options are read, so this only checks that they agree. */
char *read_label(Options *options, const Setting *setting)
{
    const char *label = name_of(options, options->roles[ROLE_LABEL]);

    if (column_named(options, setting, setting->value) != options->roles[ROLE_LABEL])
        refuse_setting(setting, psprintf("left out, since the label is \"%s\"", label));
    return canonical_string(label);
}

/* A path brings its column into the features, but does not take it out. */
char *read_columns(Options *options, const Setting *setting)
{
    List **columns = option_target(options, setting);
    const bool includes = columns == &options->features;
    List *whole = NIL;
    List *names = NIL;
    ListCell *cell;

    *columns = NIL;
    foreach (cell, value_items(setting->value)) {
        const PathRule *rule = add_named_path(options, value_text(lfirst(cell)),
                                              includes ? PATH_INCLUDED : PATH_EXCLUDED);
        const int column =
            rule != NULL ? rule->column : column_named(options, setting, lfirst(cell));

        if (rule != NULL || !list_member_int(whole, column))
            names = lappend(names, canonical_string(rule != NULL ? path_name(options, rule)
                                                                 : name_of(options, column)));
        if (rule == NULL)
            whole = lappend_int(whole, column);
        if (rule == NULL || includes)
            *columns = list_append_unique_int(*columns, column);
        if (includes)
            options->constraints[column].names_paths = !list_member_int(whole, column);
    }
    if (*columns == NIL && includes)
        refuse_setting(setting, "a list of at least one column");
    return canonical_array(names);
}

static List *features_named(const Options *options, const Setting *setting, const JsonbValue *value)
{
    List *columns = NIL;
    ListCell *cell;

    foreach (cell, value_items(value))
        columns = list_append_unique_int(columns, feature_named(options, setting, lfirst(cell)));
    return columns;
}

char *read_feature_list(Options *options, const Setting *setting)
{
    List **columns = option_target(options, setting);

    *columns = features_named(options, setting, setting->value);
    return *columns != NIL ? canonical_columns(options, *columns, true) : NULL;
}

/* Returns the canonical members so far. */
static List *set_direction(const Setting *setting, const char *name, int32 *target,
                           const JsonbValue *value, List *members)
{
    double direction;

    if (!value_number(value, &direction) || (direction != 0 && fabs(direction) != 1))
        refuse_setting(setting, "1, -1 or 0 for each column");
    *target = (int32)direction;
    if (direction == 0)
        return members;
    return lappend(members, canonical_member(name, canonical_number(direction)));
}

static List *constrain_column(Options *options, const Setting *setting, int column,
                              const JsonbValue *value, List *members)
{
    return set_direction(setting, name_of(options, column), &options->constraints[column].monotone,
                         value, members);
}

char *read_monotone(Options *options, const Setting *setting)
{
    List *members = NIL;
    ListCell *cell;

    if (value_is_object(setting->value)) {
        foreach (cell, value_members(setting->value)) {
            const JsonMember *member = lfirst(cell);
            PathRule *rule = add_named_path(options, member->key, PATH_MONOTONE);
            const int column = feature_named(
                options, setting,
                value_of_text(rule != NULL ? name_of(options, rule->column) : member->key));

            members = rule != NULL
                          ? set_direction(setting, path_name(options, rule), &rule->value,
                                          member->value, members)
                          : constrain_column(options, setting, column, member->value, members);
        }
    } else {
        const List *directions = value_items(setting->value);
        if (!value_is_array(setting->value) ||
            (directions != NIL && list_length(directions) != list_length(options->features)))
            refuse_setting(setting, psprintf("an object as in {\"price\": -1}, or a direction for "
                                             "each of the %d features",
                                             list_length(options->features)));
        for (int i = 0; i < list_length(directions); i++)
            members = constrain_column(options, setting, list_nth_int(options->features, i),
                                       list_nth(directions, i), members);
    }
    return members != NIL ? canonical_object(members) : NULL;
}

char *read_interactions(Options *options, const Setting *setting)
{
    const List *groups = value_items(setting->value);
    List *shown = NIL;
    const ListCell *cell;

    check_list_length(setting, groups, MAX_INTERACTION_GROUPS, "lists");
    foreach (cell, groups) {
        const ListCell *member;

        if (!value_is_array(lfirst(cell)))
            refuse_setting(setting, "a list of lists of columns, as in [[\"a\", \"b\"], [\"c\"]]");
        const List *columns = features_named(options, setting, lfirst(cell));
        foreach (member, columns)
            options->constraints[lfirst_int(member)].interaction_groups |=
                UINT64CONST(1) << foreach_current_index(cell);
        if (columns != NIL)
            shown = lappend(shown, canonical_columns(options, columns, true));
    }
    if (shown == NIL)
        return NULL;
    options->has_interactions = true;
    return canonical_array(canonical_order(shown));
}

static char *read_fraction(Options *options, const Setting *setting, const JsonbValue *value)
{
    double *fraction = &options->parameters.hold_out_fraction;

    if (!value_number(value, fraction))
        refuse_setting(setting, VALIDATION_FORMS);
    if (*fraction <= 0 || *fraction >= 1)
        refuse_setting(setting, "a fraction above 0 and below 1");
    return canonical_number(*fraction);
}

static const char *const hold_out_keys[] = {
    [HOLD_OUT_FRACTION] = "fraction",
    [HOLD_OUT_COLUMN] = "column",
    [HOLD_OUT_BY] = "by",
    [HOLD_OUT_LATEST] = "latest",
};

static HoldOut hold_out_of_key(const Setting *setting, const char *key)
{
    Suggestion suggestion = {.typed = key};

    for (size_t form = 0; form < lengthof(hold_out_keys); form++) {
        if (word_in_list(key, hold_out_keys[form]))
            return form;
        suggestion_consider(&suggestion, hold_out_keys[form]);
    }
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("unknown key \"%s\" in option \"%s\"", key, setting->key),
                    errhint_suggestion(&suggestion, "Give " VALIDATION_FORMS ".")));
}

char *read_validation(Options *options, const Setting *setting)
{
    int32 *hold_out = &options->parameters.hold_out;
    char *fraction = NULL;
    List *members = NIL;
    ListCell *cell;

    *hold_out = HOLD_OUT_FRACTION;
    if (!value_is_object(setting->value))
        return read_fraction(options, setting, setting->value);

    foreach (cell, value_members(setting->value)) {
        const JsonMember *member = lfirst(cell);
        const HoldOut form = hold_out_of_key(setting, member->key);
        const char *json;

        if (form == HOLD_OUT_FRACTION)
            json = fraction = read_fraction(options, setting, member->value);
        else if (*hold_out != HOLD_OUT_FRACTION)
            refuse_setting(setting, VALIDATION_FORMS);
        else {
            *hold_out = form;
            options->roles[ROLE_HOLD_OUT] = column_named(options, setting, member->value);
            json = canonical_string(name_of(options, options->roles[ROLE_HOLD_OUT]));
        }
        members = lappend(members, canonical_member(hold_out_keys[form], json));
    }
    if ((*hold_out == HOLD_OUT_COLUMN) != (fraction == NULL))
        refuse_setting(setting, VALIDATION_FORMS);
    return *hold_out == HOLD_OUT_FRACTION ? fraction : canonical_object(members);
}

#define SPLIT_FORMS "\"auto\", \"random\", {\"by\": ...}, {\"latest\": ...} or an object with both"

static char *read_split_column(Options *options, const Setting *setting, const JsonMember *member)
{
    const bool is_by = word_in_list(member->key, "by");
    const int column = is_by || word_in_list(member->key, "latest")
                           ? column_named(options, setting, member->value)
                           : UNSET;

    if (column == UNSET)
        refuse_setting(setting, SPLIT_FORMS);
    if (column == options->roles[ROLE_LABEL])
        refuse_setting(setting, "made of other columns than the label");
    options->roles[is_by ? ROLE_SPLIT_BY : ROLE_SPLIT_LATEST] = column;
    return canonical_member(is_by ? "by" : "latest", canonical_string(name_of(options, column)));
}

/* The default is not recorded, so that naming it changes no byte of the model. */
char *read_split(Options *options, const Setting *setting)
{
    const char *word = value_text(setting->value);
    List *members = NIL;
    ListCell *cell;

    if (word != NULL && word_in_list(word, "auto"))
        return NULL;
    if (word != NULL && word_in_list(word, "random")) {
        options->parameters.split = SPLIT_RANDOM;
        return canonical_string("random");
    }
    if (value_is_object(setting->value))
        foreach (cell, value_members(setting->value))
            members = lappend(members, read_split_column(options, setting, lfirst(cell)));
    if (members == NIL)
        refuse_setting(setting, SPLIT_FORMS);
    options->parameters.split = SPLIT_BY_COLUMNS;
    return canonical_object(members);
}
