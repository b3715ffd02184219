#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "columns/decoder.h"
#include "train/documents.h"
#include "train/enum_ranks.h"
#include "train/selection.h"

#define KIND(kind) (1 << COLUMN_##kind)
#define MOMENTS (KIND(DATE) | KIND(TIMESTAMP) | KIND(TIMESTAMPTZ))
#define SCALARS (KIND(NUMBER) | KIND(CATEGORY) | MOMENTS)

/* What a column that is not a feature must be, and whether only its equality matters. */
typedef struct RoleRule {
    const char *title;
    int kinds;
    const char *wanted;
    bool by_key;
} RoleRule;

static const RoleRule role_rules[] = {
    [ROLE_LABEL] = {"the label", KIND(NUMBER) | KIND(CATEGORY), "a number, a boolean or text",
                    false},
    [ROLE_WEIGHT] = {"the weight", KIND(NUMBER), "a number", false},
    [ROLE_OFFSET] = {"the offset", KIND(NUMBER), "a number", false},
    [ROLE_GROUP] = {"the group", SCALARS, "text", true},
    [ROLE_SPLIT_BY] = {"the key of the split", SCALARS, "text", true},
    [ROLE_SPLIT_LATEST] = {"the time of the split", KIND(NUMBER) | MOMENTS,
                           "a timestamp or a number", false},
    [ROLE_EVENT] = {"the event", KIND(NUMBER), "a boolean", false},
};
static const RoleRule hold_out_rules[] = {
    [HOLD_OUT_COLUMN] = {"the validation column", KIND(NUMBER), "a boolean", false},
    [HOLD_OUT_BY] = {"the validation key", SCALARS, "text", true},
    [HOLD_OUT_LATEST] = {"the validation time", KIND(NUMBER) | MOMENTS, "a timestamp or a number",
                         false},
};
static const RoleRule feature_rule = {"a feature", SCALARS | KIND(ARRAY),
                                      "a number, text, a timestamp or jsonb", false};
static const RoleRule categorical_rule = {"categorical", SCALARS, "text", false};

static void check_type(const SourceColumn *column, const RoleRule *rule)
{
    if (column->type == NULL || !(rule->kinds & 1 << column->type->kind))
        ereport(ERROR,
                (errcode(ERRCODE_DATATYPE_MISMATCH),
                 errmsg("column \"%s\" of type %s cannot be %s", column->name,
                        format_type_be(column->type_id), rule->title),
                 errhint("Convert it to %s in a view or with bonsai_train_query.", rule->wanted)));
}

int select_label(const Source *source, const char *name, const char *wanted_by)
{
    const int label = source_require_column(source, name, wanted_by);

    check_type(&source->columns[label], &role_rules[ROLE_LABEL]);
    return label;
}

/* The columns of "split" stay features, and the engine decides what is learnt from them. */
static bool has_role(const Options *options, int column)
{
    for (int role = 0; role <= ROLE_HOLD_OUT; role++)
        if (options->roles[role] == column)
            return true;
    return options->roles[ROLE_EVENT] == column;
}

/* Says why, if a column that nobody named is not to be a feature. */
static bool left_out(const SourceColumn *column)
{
    if (column->hidden)
        ereport(NOTICE, (errmsg("column \"%s\" is left out: permission to read it is lacking",
                                column->name)));
    else if (!can_be_feature(column))
        ereport(NOTICE, (errmsg("column \"%s\" is left out: type %s cannot be a feature",
                                column->name, format_type_be(column->type_id))));
    else if (column->identifies != NULL)
        ereport(NOTICE, (errmsg("column \"%s\" is left out: it is the %s", column->name,
                                column->identifies)));
    else
        return false;
    return true;
}

static List *default_features(Options *options)
{
    const Source *source = options->source;
    List *features = NIL;

    for (int column = 0; column < source->column_count; column++) {
        if (has_role(options, column) || list_member_int(options->exclude, column) ||
            column == options->optional_feature || left_out(&source->columns[column]))
            continue;

        /* A model knows its columns by name, so this refuses a name that a query repeats. */
        if (!OidIsValid(source->relation))
            source_find_column(source, source->columns[column].name);
        if (source->columns[column].type == NULL)
            options->unnumbered = lappend_int(options->unnumbered, column);
        else
            features = lappend_int(features, column);
    }
    return features;
}

static void refuse_change(const char *option, const char *detail)
{
    ereport(ERROR,
            (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
             errmsg("option \"%s\" cannot change in bonsai_continue", option),
             errdetail("%s", detail), errhint("Leave the option out, or train a new model.")));
}

/* The engine goes on with the model's own, so another value would be recorded and not used. */
static void check_same_task(const Options *options, const Model *base)
{
    const double value = options->parameters.objective_parameters[base->objective];

    if (options->offset_is_exposure != base->offset_is_exposure)
        refuse_change("exposure", "A model predicts either totals or rates, and not both.");
    if (base->event != NULL && options->roles[ROLE_EVENT] == UNSET)
        refuse_change("event", "Objective \"survival\" needs it.");
    if (value != UNSET && value != base->objective_parameter)
        refuse_change(objective_table[base->objective].parameter.name,
                      psprintf("The model was trained with %g.", base->objective_parameter));
}

static List *base_features(const Options *options, const Model *base)
{
    static const char *const fixed[] = {"features", "exclude", "categorical", "text"};
    List *features = NIL;

    for (size_t i = 0; i < lengthof(fixed); i++)
        if (option_was_named(options, fixed[i]))
            refuse_change(fixed[i], "A continued model keeps its columns.");
    for (int i = 0; i < base->column_count; i++)
        if (!base->columns[i].is_optional)
            features = lappend_int(
                features,
                source_require_column(options->source, utf8_string_to_server(base->columns[i].name),
                                      "the model"));
    return features;
}

/* A program for release 1.0 may continue a model on a source without its optional column. */
static int optional_base_feature(Options *options, const ModelColumn *column)
{
    const char *name = utf8_string_to_server(column->name);
    const int found = source_find_column(options->source, name);
    const int added = options->source->column_count;

    if (found >= 0 && !options->source->columns[found].hidden)
        return found;
    ereport(WARNING,
            (errmsg("column \"%s\" is missing from the source, and is taken as NULL", name),
             errdetail("The model was trained with it, and its new trees cannot use it."),
             errhint("Add the column to the source, as NULL if its value is unknown.")));
    options->source = source_with_absent_column(options->source, name, TEXTOID);
    options->constraints = repalloc(options->constraints, (added + 1) * sizeof(ColumnConstraint));
    options->constraints[added] = (ColumnConstraint){0};
    return added;
}

static void check_label_is_no_feature(const Options *options, const List *features)
{
    const int label = options->roles[ROLE_LABEL];

    if (list_member_int(features, label))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("column \"%s\" cannot be both the label and a feature",
                               options->source->columns[label].name),
                        errhint("Take it out of option \"features\".")));
}

static List *choose_features(Options *options, const Model *base)
{
    List *features;

    if (base != NULL)
        features = base_features(options, base);
    else if (options->features != NIL)
        features = list_difference_int(options->features, options->exclude);
    else
        features = default_features(options);

    check_label_is_no_feature(options, features);
    if (features == NIL && options->unnumbered == NIL && options->optional_feature == UNSET &&
        base == NULL)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("no column is left to be a feature"),
                        errhint("The source needs a column beside the label. Option \"features\" "
                                "brings in one that is left out by default.")));
    return features;
}

static void take_shape(Input *input, const ModelColumn *shape)
{
    input->kind = shape->kind;
    input->single_precision = shape->single_precision;
    input->blank_padded = shape->blank_padded;
    input->field_count = shape->field_count;
}

static Input *add_input(RowLayout *layout, const Source *source, int index, Role role)
{
    const SourceColumn *column = &source->columns[index];
    const ModelColumn shape = column->type != NULL ? column_of_type(column->name, column->type)
                                                   : (ModelColumn){.kind = COLUMN_CATEGORY};
    Input *input = &layout->inputs[layout->input_count++];

    strlcpy(input->name, utf8_string_from_server(column->name), sizeof(input->name));
    input->column = index;
    input->type_id = column->type_id;
    input->role = role;
    input->fits_float = column->type != NULL && column->type->fits_float;
    take_shape(input, &shape);
    input->field_count = 1;
    return input;
}

static void use_as_category(Input *input)
{
    input->kind = COLUMN_CATEGORY;
    input->single_precision = false;
}

static int32 declared_length(const SourceColumn *column)
{
    /* A vector's modifier is its length; an array's belongs to its elements. */
    const bool is_vector = !OidIsValid(get_base_element_type(column->type_id));
    return is_vector && column->typmod > 0 ? column->typmod : UNKNOWN_LENGTH;
}

static void shape_new_feature(Input *input, Options *options)
{
    const SourceColumn *column = &options->source->columns[input->column];

    shape_new_document(input, options);
    if (input->document == DOCUMENT_LIST)
        return;
    if (list_member_int(options->categorical, input->column)) {
        check_type(column, &categorical_rule);
        use_as_category(input);
    } else if (input->kind == COLUMN_ARRAY)
        input->field_count = declared_length(column);
    else if (options->constraints[input->column].monotone == 0)
        input->field_count = column_kind_field_count(input->kind);
}

static void shape_base_feature(Input *input, const ModelColumn *column)
{
    const bool numbers = column->kind == COLUMN_NUMBER || column->kind == COLUMN_ARRAY;

    take_shape(input, column);
    input->origin = column->origin;
    input->fits_float =
        numbers && column->origin == 0 && (input->fits_float || column->single_precision);
    shape_base_document(input, column);
}

/* A double may not tell bigints apart, so they are sent whole, for the engine to find an origin. */
static void keep_bigints_exact(Input *input, const Source *source)
{
    input->is_integer = input->document == DOCUMENT_NONE &&
                        input->kind == source->columns[input->column].type->kind &&
                        !input->single_precision && scalar_base_type(input->type_id) == INT8OID;
}

static bool has_order(const Input *input, const Model *base, const ModelColumn *column)
{
    if (input->kind != COLUMN_CATEGORY || input->document != DOCUMENT_NONE)
        return input->kind != COLUMN_CATEGORY;
    return base != NULL ? has_enum_ranks(base, column->first_field)
                        : type_is_enum(getBaseType(input->type_id));
}

static void check_monotone(Input *input, const Options *options, const Model *base, int32 index)
{
    const bool has_parts = (MOMENTS & 1 << input->kind) && input->field_count > 1;
    const char *name = options->source->columns[input->column].name;

    if (options->constraints[input->column].monotone == 0)
        return;
    input->may_be_set = false;
    if (input->document > DOCUMENT_TEXT && input->document != DOCUMENT_LIST)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("column \"%s\" cannot have a monotone constraint", name),
                        errhint("Name one of its paths, as in \"%s.price\".", name)));
    if (has_parts || !has_order(input, base, base != NULL ? &base->columns[index] : NULL))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("column \"%s\" cannot have a monotone constraint", name),
                        has_parts ? errdetail("The model already uses its calendar parts.")
                                  : errdetail("Categories have no order."),
                        errhint("Take it out of option \"monotone\".")));
}

static void add_roles(RowLayout *layout, const Options *options)
{
    layout->label = layout->input_count;
    for (Role role = ROLE_LABEL; role < ROLE_COUNT; role++) {
        const int column = options->roles[role];
        if (column == UNSET)
            continue;

        const RoleRule *rule = role == ROLE_HOLD_OUT ? &hold_out_rules[options->parameters.hold_out]
                                                     : &role_rules[role];
        check_type(&options->source->columns[column], rule);
        Input *input = add_input(layout, options->source, column, role);
        if (rule->by_key)
            use_as_category(input);
        else if (rule->kinds & MOMENTS)
            keep_bigints_exact(input, options->source);
    }
}

static const char *choose_timezone(const Options *options, const Model *base)
{
    const char *kept = base != NULL && base->timezone != NULL ? base->timezone : "UTC";

    if (base != NULL && options->timezone != NULL && pg_strcasecmp(options->timezone, kept) != 0)
        refuse_change("timezone", psprintf("The model was trained in time zone \"%s\".", kept));
    return options->timezone != NULL ? options->timezone : kept;
}

static bool is_usable_time(const Options *options, int index)
{
    const SourceColumn *column = &options->source->columns[index];

    return column->type != NULL && (MOMENTS & 1 << column->type->kind) && !column->hidden &&
           !list_member_int(options->exclude, index);
}

/* Time columns that would not be features, but have something to tell. */
static void choose_time_columns(Options *options, const Model *base)
{
    if (options->parameters.hold_out == HOLD_OUT_LATEST)
        options->optional_feature = options->roles[ROLE_HOLD_OUT];
    if (options->optional_feature != UNSET && (base != NULL || options->features != NIL ||
                                               !is_usable_time(options, options->optional_feature)))
        options->optional_feature = UNSET;

    /* A day that is the primary key still says in which order the rows came. */
    for (int column = 0; column < options->source->column_count; column++)
        if (options->parameters.split == SPLIT_AUTO &&
            options->source->columns[column].identifies != NULL && is_usable_time(options, column))
            options->roles[ROLE_SPLIT_LATEST] = column;
}

/* Each goes before the first feature that follows it in the source. */
static List *with_unnumbered(List *features, const List *unnumbered)
{
    const ListCell *cell;
    int place = 0;

    foreach (cell, unnumbered) {
        while (place < list_length(features) && list_nth_int(features, place) < lfirst_int(cell))
            place++;
        features = list_insert_nth_int(features, place, lfirst_int(cell));
    }
    return features;
}

static void add_feature(RowLayout *layout, Options *options, const Model *base, int32 index)
{
    const int column = list_nth_int(options->features, index);
    const SourceColumn *given = &options->source->columns[column];

    if (given->document == DOCUMENT_NONE || (base != NULL && base->columns[index].part_count == 0))
        check_type(given, &feature_rule);

    Input *input = add_input(layout, options->source, column, ROLE_FEATURE);
    if (base != NULL)
        shape_base_feature(input, &base->columns[index]);
    else
        shape_new_feature(input, options);
    keep_bigints_exact(input, options->source);
    input->is_optional = column == options->optional_feature || given->type == NULL;
    check_monotone(input, options, base, index);
}

RowLayout *select_inputs(Options *options, const Model *base)
{
    ListCell *cell;

    if (base != NULL)
        check_same_task(options, base);
    choose_time_columns(options, base);
    foreach (cell, options->features)
        options->constraints[lfirst_int(cell)].is_named = true;
    options->features = choose_features(options, base);
    for (int i = 0; base != NULL && i < base->column_count; i++)
        if (base->columns[i].is_optional)
            options->unnumbered =
                lappend_int(options->unnumbered, optional_base_feature(options, &base->columns[i]));
    options_read_feature_settings(options);

    /* These come after the options that count features by position, as 1.0 did without them. */
    if (base == NULL)
        options->features = with_unnumbered(options->features, options->unnumbered);
    if (options->optional_feature != UNSET)
        options->features = lappend_int(options->features, options->optional_feature);
    for (int i = 0, next = 0; base != NULL && i < base->column_count; i++)
        if (base->columns[i].is_optional)
            options->features = list_insert_nth_int(options->features, i,
                                                    list_nth_int(options->unnumbered, next++));
    check_label_is_no_feature(options, options->features);

    RowLayout *layout = palloc0(layout_size(list_length(options->features) + ROLE_COUNT));
    strlcpy(layout->timezone, choose_timezone(options, base), sizeof(layout->timezone));
    for (int32 i = 0; i < list_length(options->features); i++)
        add_feature(layout, options, base, i);
    add_roles(layout, options);
    return layout;
}
