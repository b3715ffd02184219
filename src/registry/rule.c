#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "common/utf8.h"
#include "registry/rule.h"
#include "registry/store.h"

#define DEFAULT_FRACTION 0.2
#define FEWEST_UNSEEN_ROWS 100

static const char *const form_keys[] = {
    [HOLD_OUT_COLUMN] = "column",
    [HOLD_OUT_BY] = "by",
    [HOLD_OUT_LATEST] = "latest",
};

List *rule_primary_key(const Source *source)
{
    Oid constraint;
    const Bitmapset *key = get_primary_key_attnos(source->relation, true, &constraint);
    List *columns = NIL;

    for (int member = -1; (member = bms_next_member(key, member)) >= 0;) {
        const AttrNumber attribute = (AttrNumber)(member + FirstLowInvalidHeapAttributeNumber);
        const int column =
            source_find_column(source, get_attname(source->relation, attribute, false));

        if (source->columns[column].hidden)
            return NIL;
        columns = lappend_int(columns, column);
    }
    return columns;
}

static void read_stored_rule(Rule *rule, const Source *source, Jsonb *stored)
{
    const ListCell *cell;
    const ListCell *name;

    foreach (cell, value_members(value_of_jsonb(stored))) {
        const JsonMember *member = lfirst(cell);

        if (strcmp(member->key, "fraction") == 0) {
            value_number(member->value, &rule->fraction);
            continue;
        }
        for (HoldOut form = HOLD_OUT_COLUMN; form <= HOLD_OUT_LATEST; form++)
            if (strcmp(member->key, form_keys[form]) == 0)
                rule->form = form;
        foreach (name, value_items(member->value))
            rule->columns = lappend_int(
                rule->columns,
                source_require_column(source, value_text(lfirst(name)),
                                      "the stored hold-out rule, which option \"validation\" "
                                      "replaces"));
    }
}

Rule rule_choose(const Request *request, Jsonb *stored)
{
    const Options *given = request_options(request, "validation");
    const int32 form = given->parameters.hold_out;
    Rule rule = {.form = HOLD_OUT_FRACTION, .fraction = DEFAULT_FRACTION, .boundary = NAN};

    if (given->parameters.hold_out_fraction != UNSET)
        rule.fraction = given->parameters.hold_out_fraction;
    if (form != UNSET && form != HOLD_OUT_FRACTION) {
        rule.form = form;
        rule.columns = list_make1_int(given->roles[ROLE_HOLD_OUT]);
    } else if (form == UNSET && stored != NULL)
        read_stored_rule(&rule, request->source, stored);
    else {
        /* A query is ranked as a whole, so its rows must stay together. */
        const int32 group = request_options(request, "group")->roles[ROLE_GROUP];

        rule.columns = group != UNSET ? list_make1_int(group) : rule_primary_key(request->source);
        rule.form = rule.columns != NIL ? HOLD_OUT_BY : HOLD_OUT_FRACTION;
        rule.is_guess = form == UNSET && group == UNSET;
    }
    return rule;
}

bool rule_follow_diagnosis(Rule *rule, const Source *source, const Diagnosis *diagnosis)
{
    const char *name =
        diagnosis->split_latest != NULL ? diagnosis->split_latest : diagnosis->split_by;
    const int column = name != NULL ? source_find_column(source, utf8_string_to_server(name)) : -1;

    if (!rule->is_guess || column < 0)
        return false;
    rule->form = diagnosis->split_latest != NULL ? HOLD_OUT_LATEST : HOLD_OUT_BY;
    rule->columns = list_make1_int(column);
    rule->is_guess = false;
    rule->is_found = true;
    return true;
}

/* As option "validation" is written, but for the list that a key of several columns needs. */
static const char *rule_json(const Rule *rule, const Source *source)
{
    List *names = NIL;
    const ListCell *cell;

    foreach (cell, rule->columns)
        names = lappend(names, canonical_string(source->columns[lfirst_int(cell)].name));

    List *members = list_make1(canonical_member(
        form_keys[rule->form], list_length(names) == 1 ? linitial(names) : canonical_array(names)));
    if (rule->form != HOLD_OUT_COLUMN)
        members = lappend(members, canonical_member("fraction", canonical_number(rule->fraction)));
    return utf8_string_to_server(canonical_object(members));
}

Jsonb *rule_to_jsonb(const Rule *rule, const Source *source)
{
    return options_from_text(rule_json(rule, source));
}

const char *rule_column(int column)
{
    return psprintf("column%d", column + 1);
}

const char *rule_column_list(const List *columns)
{
    StringInfoData list;
    const ListCell *cell;

    initStringInfo(&list);
    foreach (cell, columns)
        appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", rule_column(lfirst_int(cell)));
    return list.data;
}

const char *rule_from_item(const Request *request)
{
    List *columns = NIL;

    for (int column = 0; column < request->source->column_count; column++)
        columns = lappend_int(columns, column);
    return psprintf("%s AS source (%s)", request_source_name(request), rule_column_list(columns));
}

/* The rule's one column as a float8, whatever the session's settings are. */
static const char *column_as_number(const Rule *rule, const Source *source)
{
    const int index = linitial_int(rule->columns);
    const SourceColumn *column = &source->columns[index];
    const Oid type = getBaseType(column->type_id);
    const char *name = rule_column(index);

    if (type == BOOLOID)
        return psprintf("%s::pg_catalog.int4::pg_catalog.float8", name);
    if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == INTERVALOID ||
        type == TIMEOID)
        return psprintf("pg_catalog.date_part('epoch', %s::%s)", name,
                        format_type_be_qualified(type));
    if (column->type == NULL || column->type->kind != COLUMN_NUMBER)
        ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
                        errmsg("column \"%s\" of type %s cannot be \"%s\" in option \"validation\"",
                               column->name, format_type_be(type), form_keys[rule->form]),
                        errhint("Name a boolean, a number, a date or a timestamp.")));
    return psprintf("%s::%spg_catalog.float8", name,
                    type == MONEYOID ? "pg_catalog.numeric::" : "");
}

static const char *literal(double number)
{
    return psprintf("'%s'::pg_catalog.float8", canonical_number(number));
}

/* Rows with equal values stay together, so the boundary is the nearer end of a run of them. */
void rule_find_boundary(Rule *rule, const Request *request, double unseen)
{
    NullableDatum found[3];

    if (rule->form != HOLD_OUT_LATEST)
        return;

    const char *sql = psprintf(
        "SELECT instant, greatest_instant, coalesce(unseen, 0)::pg_catalog.float8 "
        "FROM (SELECT instant, "
        "  pg_catalog.sum(pg_catalog.count(*)) OVER (ORDER BY instant DESC)::pg_catalog.float8"
        "  OPERATOR(pg_catalog./) pg_catalog.sum(pg_catalog.count(*)) OVER ()::pg_catalog.float8,"
        "  pg_catalog.max(instant) OVER (),"
        "  pg_catalog.sum(pg_catalog.count(*))"
        "    FILTER (WHERE instant OPERATOR(pg_catalog.>=) %s) OVER ()"
        "  FROM (SELECT %s FROM %s WHERE %s IS NOT NULL) AS labelled (instant)"
        "  WHERE instant OPERATOR(pg_catalog.<>) 'NaN' GROUP BY instant)"
        "  AS runs (instant, share, greatest_instant, unseen) "
        "WHERE share OPERATOR(pg_catalog.<) %s "
        "ORDER BY pg_catalog.abs(share OPERATOR(pg_catalog.-) %s), instant LIMIT 1",
        literal(unseen), column_as_number(rule, request->source), rule_from_item(request),
        rule_column(request->label), literal(1), literal(rule->fraction));
    statement_run((Statement){.sql = sql, .read_only = true}, lengthof(found), found);
    if (found[0].isnull)
        ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
                        errmsg("column \"%s\" has fewer than two values, so no rows are the latest",
                               request->source->columns[linitial_int(rule->columns)].name),
                        errhint("Check the source, or change option \"validation\".")));
    rule->boundary = DatumGetFloat8(found[0].value);
    rule->greatest = DatumGetFloat8(found[1].value);
    rule->has_few_unseen = !isnan(unseen) && DatumGetFloat8(found[2].value) < FEWEST_UNSEEN_ROWS;
    if (!rule->has_few_unseen)
        rule->boundary = fmax(rule->boundary, unseen);
}

/* Each call matches its function's arguments exactly, so no overload can be preferred. */
const char *rule_held_out_condition(const Rule *rule, const Request *request)
{
    if (rule->form == HOLD_OUT_BY)
        return psprintf("%s.bonsai_key_hash(ROW(%s)) OPERATOR(pg_catalog.<) %s", request->schema,
                        rule_column_list(rule->columns), literal(rule->fraction));

    const char *number = column_as_number(rule, request->source);
    if (rule->form == HOLD_OUT_LATEST)
        return psprintf("%s OPERATOR(pg_catalog.>=) %s", number, literal(rule->boundary));
    return psprintf("%s OPERATOR(pg_catalog.<>) %s", number, literal(0));
}

/* Early stopping must not see the held-out rows either, so it gets its own, drawn alike. */
static const char *inner_validation(const Rule *rule, const Request *request)
{
    const bool same_form = rule->form != HOLD_OUT_COLUMN && list_length(rule->columns) == 1;

    if (rule_has_key(rule) &&
        request_options(request, "early_stopping_rounds")->parameters.early_stopping_rounds <= 0)
        return NULL;
    return same_form ? rule_json(rule, request->source) : canonical_number(rule->fraction);
}

void rule_set_inner_hold_out(const Rule *rule, Request *request)
{
    const char *validation = inner_validation(rule, request);

    request_remove_option(request, "validation");
    if (validation != NULL)
        request_default_option(request, "validation", validation);
}

/* As in bonsai_train, only option "features" makes a feature of the validation's column. */
void rule_leave_out_column(const Rule *rule, Options *options, const List *kept)
{
    if (list_length(rule->columns) == 1 && !rule->is_found)
        options->exclude = list_concat(options->exclude, list_difference_int(rule->columns, kept));
}

Node *rule_training_filter(const Rule *rule, const Request *request)
{
    if (!rule_has_key(rule))
        return NULL;

    const char *sql =
        psprintf("SELECT WHERE (%s) IS NOT TRUE", rule_held_out_condition(rule, request));
    const RawStmt *statement = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));
    return castNode(SelectStmt, statement->stmt)->whereClause;
}
