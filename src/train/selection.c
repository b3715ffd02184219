#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "columns/decoder.h"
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
};
static const RoleRule hold_out_rules[] = {
    [HOLD_OUT_COLUMN] = {"the validation column", KIND(NUMBER), "a boolean", false},
    [HOLD_OUT_BY] = {"the validation key", SCALARS, "text", true},
    [HOLD_OUT_LATEST] = {"the validation time", KIND(NUMBER) | MOMENTS, "a timestamp or a number",
                         false},
};
static const RoleRule feature_rule = {"a feature", SCALARS | KIND(ARRAY),
                                      "a number, text, a timestamp or an array of numbers", false};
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
    return false;
}

/* Says why, if a column that nobody named is not to be a feature. */
static bool left_out(const SourceColumn *column)
{
    if (column->hidden)
        ereport(NOTICE, (errmsg("column \"%s\" is left out: permission to read it is lacking",
                                column->name)));
    else if (column->type == NULL)
        ereport(NOTICE, (errmsg("column \"%s\" is left out: type %s cannot be a feature",
                                column->name, format_type_be(column->type_id))));
    else if (column->identifies != NULL)
        ereport(NOTICE, (errmsg("column \"%s\" is left out: it is the %s", column->name,
                                column->identifies)));
    else
        return false;
    return true;
}

static List *default_features(const Options *options)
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
static void check_objective_parameter(const Parameters *given, const Model *base)
{
    const double value = given->objective_parameters[base->objective];

    if (value != UNSET && value != base->objective_parameter)
        refuse_change(objective_table[base->objective].parameter.name,
                      psprintf("The model was trained with %g.", base->objective_parameter));
}

static List *base_features(const Options *options, const Model *base)
{
    static const char *const fixed[] = {"features", "exclude", "categorical"};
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

static List *choose_features(const Options *options, const Model *base)
{
    List *features;

    if (base != NULL)
        features = base_features(options, base);
    else if (options->features != NIL)
        features = list_difference_int(options->features, options->exclude);
    else
        features = default_features(options);

    check_label_is_no_feature(options, features);
    if (features == NIL && options->optional_feature == UNSET && base == NULL)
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
    const ModelColumn shape = column_of_type(column->name, column->type);
    Input *input = &layout->inputs[layout->input_count++];

    strlcpy(input->name, utf8_string_from_server(column->name), sizeof(input->name));
    input->column = index;
    input->type_id = column->type_id;
    input->role = role;
    input->fits_float = column->type->fits_float;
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

static void shape_new_feature(Input *input, const Options *options)
{
    const SourceColumn *column = &options->source->columns[input->column];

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
}

/* A double may not tell bigints apart, so they are sent whole, for the engine to find an origin. */
static void keep_bigints_exact(Input *input, const Source *source)
{
    input->is_integer = input->kind == source->columns[input->column].type->kind &&
                        !input->single_precision && scalar_base_type(input->type_id) == INT8OID;
}

static void check_monotone(const Input *input, const Options *options)
{
    const bool has_parts = (MOMENTS & 1 << input->kind) && input->field_count > 1;

    if (options->constraints[input->column].monotone != 0 &&
        (input->kind == COLUMN_CATEGORY || has_parts))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("column \"%s\" cannot have a monotone constraint",
                               options->source->columns[input->column].name),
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

RowLayout *select_inputs(Options *options, const Model *base)
{
    ListCell *cell;

    if (base != NULL)
        check_objective_parameter(&options->parameters, base);
    choose_time_columns(options, base);
    foreach (cell, options->features)
        options->constraints[lfirst_int(cell)].is_named = true;
    options->features = choose_features(options, base);
    options_read_feature_settings(options);

    /* It comes after the options that count features by position, as release 1.0 did without it. */
    if (options->optional_feature != UNSET)
        options->features = lappend_int(options->features, options->optional_feature);
    for (int i = 0; base != NULL && i < base->column_count; i++)
        if (base->columns[i].is_optional)
            options->features = list_insert_nth_int(
                options->features, i, optional_base_feature(options, &base->columns[i]));
    check_label_is_no_feature(options, options->features);

    RowLayout *layout = palloc0(layout_size(list_length(options->features) + ROLE_COUNT));
    strlcpy(layout->timezone, choose_timezone(options, base), sizeof(layout->timezone));
    foreach (cell, options->features) {
        check_type(&options->source->columns[lfirst_int(cell)], &feature_rule);
        Input *input = add_input(layout, options->source, lfirst_int(cell), ROLE_FEATURE);
        if (base != NULL)
            shape_base_feature(input, &base->columns[foreach_current_index(cell)]);
        else
            shape_new_feature(input, options);
        keep_bigints_exact(input, options->source);
        input->is_optional = lfirst_int(cell) == options->optional_feature;
        check_monotone(input, options);
    }
    add_roles(layout, options);
    return layout;
}
