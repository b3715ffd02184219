#include "postgres.h"

#include "registry/live_columns.h"
#include "registry/meaning.h"

/* -1 if the caller cannot train on it. */
static int usable_column(const Source *source, const char *name)
{
    const int column = source_find_column(source, name);

    return column >= 0 && !source->columns[column].hidden &&
                   can_be_feature(&source->columns[column])
               ? column
               : -1;
}

static const char *name_of(const Incumbent *incumbent, int32 index)
{
    return utf8_string_to_server(incumbent->live->model->columns[index].name);
}

/* Those that the source still has. NIL if it has none, or if option "features" is given. */
static List *kept_columns(const Request *request, const Incumbent *incumbent)
{
    List *columns = NIL;

    if (incumbent->live == NULL || request_options(request, "features")->features != NIL)
        return NIL;
    for (int32 i = 0; i < incumbent->live->model->column_count; i++) {
        const int column = usable_column(request->source, name_of(incumbent, i));

        if (column >= 0 && column != request->label)
            columns = list_append_unique_int(columns, column);
    }
    return columns;
}

/* The part of an option's value that names only `columns`, as JSON; NULL if there is none. */
static char *keep_naming(const JsonbValue *value, const Source *source, const List *columns)
{
    List *kept = NIL;
    const ListCell *cell;

    if (value_is_object(value)) {
        foreach (cell, value_members(value)) {
            const JsonMember *member = lfirst(cell);
            const char *path;

            if (list_member_int(columns, source_find_column(source, member->key)) ||
                list_member_int(columns, source_find_path(source, member->key, &path)))
                kept = lappend(kept, canonical_member(member->key, value_text(member->value)));
        }
        return kept != NIL ? canonical_object(kept) : NULL;
    }
    if (!value_is_array(value))
        return list_member_int(columns, source_find_column(source, value_text(value)))
                   ? canonical_string(value_text(value))
                   : NULL;
    foreach (cell, value_items(value)) {
        char *item = keep_naming(lfirst(cell), source, columns);

        if (item != NULL)
            kept = lappend(kept, item);
    }
    return kept != NIL ? canonical_array(kept) : NULL;
}

void live_columns_inherit_constraints(Request *request, const Incumbent *incumbent)
{
    static const char *const constraints[] = {"categorical", "text", "monotone", "interactions"};
    const List *columns =
        list_difference_int(list_concat(kept_columns(request, incumbent),
                                        request_options(request, "features")->features),
                            request_options(request, "exclude")->exclude);

    for (size_t i = 0; i < lengthof(constraints); i++) {
        const char *given = meaning_given_option(incumbent->live->model, constraints[i]);
        const char *kept =
            given != NULL ? keep_naming(value_of_json_text(given), request->source, columns) : NULL;

        if (kept != NULL)
            request_default_option(request, constraints[i], utf8_string_to_server(kept));
    }
}

/* Whether leaving the others out gives these columns in this order. */
static bool follow_from_source(const List *columns, const Source *source)
{
    const ListCell *cell;
    int previous = -1;

    foreach (cell, columns) {
        if (source->columns[lfirst_int(cell)].identifies != NULL || lfirst_int(cell) < previous)
            return false;
        previous = lfirst_int(cell);
    }
    return true;
}

static bool is_time(const Source *source, int column)
{
    const ColumnType *type = source->columns[column].type;

    return type != NULL && is_time_kind(type->kind);
}

/* The time column that the live version has last because it was validated by it; or UNSET. */
static int optional_time(const Source *source, const Incumbent *incumbent, const List *kept)
{
    if (incumbent->live == NULL || kept == NIL || !is_time(source, llast_int(kept)))
        return UNSET;

    const Model *live = incumbent->live->model;
    const int32 last = live->column_count - 1;
    return live->columns[last].is_optional &&
                   usable_column(source, name_of(incumbent, last)) == llast_int(kept)
               ? llast_int(kept)
               : UNSET;
}

/*
 * As in bonsai_train, the column of option "validation" is no feature, except that a time's
 * calendar parts come last. A column of "split" is a feature like any other.
 */
static void place_rule_column(Options *options, const Rule *rule, const List *kept)
{
    const int column = list_length(rule->columns) == 1 ? linitial_int(rule->columns) : -1;

    if (column < 0 || list_member_int(kept, column) || (rule->is_from_split && kept == NIL))
        return;
    if (rule->form == HOLD_OUT_LATEST && is_time(options->source, column) &&
        options->optional_feature == UNSET)
        options->optional_feature = column;
    else
        options->exclude = lappend_int(options->exclude, column);
}

void live_columns_choose(Options *options, const Request *request, const Incumbent *incumbent,
                         const Rule *rule)
{
    const Source *source = request->source;
    List *kept = kept_columns(request, incumbent);

    options->live = incumbent->live != NULL ? incumbent->live->model : NULL;
    if (options->features != NIL)
        return;
    options->optional_feature = optional_time(source, incumbent, kept);
    place_rule_column(options, rule, kept);
    if (kept == NIL)
        return;

    /* Training never sets aside a column that "features" names, so that is the last resort. */
    const List *ordinary = list_delete_int(list_copy(kept), options->optional_feature);
    if (incumbent->survey->names_features == 1 || !follow_from_source(ordinary, source)) {
        options->features = kept;
        return;
    }
    for (int column = 0; column < source->column_count; column++)
        if (!list_member_int(kept, column) && column != options->optional_feature)
            options->exclude = list_append_unique_int(options->exclude, column);
}

static bool is_spoken_for(const Options *options, const Rule *rule, int column)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        if (options->roles[role] == column)
            return true;
    return options->source->columns[column].identifies != NULL ||
           list_member_int(options->exclude, column) || list_member_int(rule->columns, column);
}

const char *live_columns_report(const Request *request, const Incumbent *incumbent,
                                const Rule *rule)
{
    const Source *source = request->source;
    const List *kept = kept_columns(request, incumbent);
    const Options *options = request_options(request, NULL);
    StringInfoData words;

    if (incumbent->live == NULL || options->features != NIL)
        return "";
    initStringInfo(&words);
    for (int32 i = 0; i < incumbent->live->model->column_count; i++) {
        const char *name = name_of(incumbent, i);

        if (usable_column(source, name) >= 0)
            continue;
        ereport(WARNING,
                (errcode(ERRCODE_WARNING),
                 errmsg("column \"%s\" of model \"%s\" is no longer in the source, and is left out",
                        name, request->name),
                 errhint("If it was renamed, list the columns to use in option \"features\".")));
        appendStringInfo(&words, "; column \"%s\" is gone and was left out", name);
    }
    for (int column = 0; kept != NIL && column < source->column_count; column++) {
        const char *name = source->columns[column].name;

        if (list_member_int(kept, column) || usable_column(source, name) < 0 ||
            is_spoken_for(options, rule, column) ||
            names_have(incumbent->survey->source_columns, utf8_string_from_server(name)))
            continue;
        ereport(
            NOTICE,
            (errmsg("column \"%s\" is new to model \"%s\", and is not used", name, request->name),
             errhint("If its value is known before the outcome, list it with the others in "
                     "option \"features\".")));
        appendStringInfo(&words, "; column \"%s\" is new and was not used", name);
    }
    return words.data;
}
