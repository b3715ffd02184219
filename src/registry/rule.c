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

/* Time comes first: it is how the next rows differ even where entities come back. */
static bool take_split(Rule *rule, int by, int latest)
{
    if (by < 0 && latest < 0)
        return false;
    rule->form = latest >= 0 ? HOLD_OUT_LATEST : HOLD_OUT_BY;
    rule->columns = list_make1_int(latest >= 0 ? latest : by);
    rule->entity = by;
    rule->is_guess = false;
    rule->is_from_split = true;
    return true;
}

Rule rule_choose(const Request *request, Jsonb *stored)
{
    const Options *given = request_options(request, "validation");
    const Options *split = request_options(request, "split");
    const int32 group = request_options(request, "group")->roles[ROLE_GROUP];
    const int32 form = given->parameters.hold_out;
    Rule rule = {.form = HOLD_OUT_BY, .fraction = DEFAULT_FRACTION, .entity = -1, .boundary = NAN};

    if (given->parameters.hold_out_fraction != UNSET)
        rule.fraction = given->parameters.hold_out_fraction;
    if (form != UNSET && form != HOLD_OUT_FRACTION) {
        rule.form = form;
        rule.columns = list_make1_int(given->roles[ROLE_HOLD_OUT]);
    } else if (form == UNSET && stored != NULL) {
        read_stored_rule(&rule, request->source, stored);
    } else if (group != UNSET) {
        /* A query is ranked as a whole, so its rows must stay together. */
        rule.columns = list_make1_int(group);
    } else if (!take_split(&rule, split->roles[ROLE_SPLIT_BY], split->roles[ROLE_SPLIT_LATEST])) {
        rule.columns = rule_primary_key(request->source);
        if (rule.columns == NIL)
            rule.form = HOLD_OUT_FRACTION;
        rule.is_guess = form == UNSET && split->parameters.split == SPLIT_AUTO;
    }
    return rule;
}

/* A training that was told to validate at random does so, and has only a finding to show. */
static int diagnosed_column(const Source *source, const Diagnosis *diagnosis, const char *name,
                            const char *finding)
{
    for (int32 i = 0; name == NULL && i < diagnosis->finding_count; i++)
        if (strcmp(diagnosis->findings[i].kind, finding) == 0)
            name = diagnosis->findings[i].column;
    if (name == NULL)
        return -1;

    name = utf8_string_to_server(name);
    const int column = source_find_column(source, name);
    const ColumnType *type = column >= 0 ? source->columns[column].type : NULL;
    if (type != NULL && !(is_text_type(type) && strcmp(finding, "time") == 0))
        return column;
    ereport(WARNING,
            (errmsg("challengers cannot be compared on rows that are chosen by \"%s\"", name),
             errdetail("Training found that new rows differ by it, but it is a path or a text."),
             errhint("Give it a column of its own type in a view, and retrain on that.")));
    return -1;
}

bool rule_follow_diagnosis(Rule *rule, const Source *source, const Diagnosis *diagnosis)
{
    if (!rule->is_guess ||
        !take_split(rule, diagnosed_column(source, diagnosis, diagnosis->split_by, "entities"),
                    diagnosed_column(source, diagnosis, diagnosis->split_latest, "time")))
        return false;
    ereport(NOTICE, (errmsg(rule->form == HOLD_OUT_LATEST
                                ? "challengers will be compared on the latest rows by \"%s\""
                                : "challengers will be compared on new values of \"%s\"",
                            source->columns[linitial_int(rule->columns)].name),
                     errhint("Option \"validation\" chooses other rows.")));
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

    /* Citus fails on windows over a grouped expression, unless the grouping is a subquery. */
    const char *sql =
        psprintf("SELECT instant, greatest_instant, coalesce(unseen, 0)::pg_catalog.float8 "
                 "FROM (SELECT instant, "
                 "  pg_catalog.sum(size) OVER (ORDER BY instant DESC)::pg_catalog.float8"
                 "  OPERATOR(pg_catalog./) pg_catalog.sum(size) OVER ()::pg_catalog.float8,"
                 "  pg_catalog.max(instant) OVER (),"
                 "  pg_catalog.sum(size) FILTER (WHERE instant OPERATOR(pg_catalog.>=) %s) OVER ()"
                 "  FROM (SELECT instant, pg_catalog.count(*)"
                 "    FROM (SELECT %s FROM %s WHERE %s IS NOT NULL) AS labelled (instant)"
                 "    WHERE instant OPERATOR(pg_catalog.<>) 'NaN' GROUP BY instant) AS sizes "
                 "(instant, size))"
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

static char *split_member(const Source *source, HoldOut form, int column)
{
    return canonical_member(form_keys[form], canonical_string(source->columns[column].name));
}

/* NULL where the rule says nothing of how new rows differ, so that training finds out. */
static const char *split_json(const Rule *rule, const Request *request)
{
    const Source *source = request->source;

    if (rule->form == HOLD_OUT_COLUMN || list_length(rule->columns) != 1 ||
        (rule->form == HOLD_OUT_BY &&
         (equal(rule->columns, rule_primary_key(source)) ||
          linitial_int(rule->columns) == request_options(request, "group")->roles[ROLE_GROUP])))
        return NULL;

    List *members = list_make1(split_member(source, rule->form, linitial_int(rule->columns)));
    if (rule->form == HOLD_OUT_LATEST && rule->entity >= 0)
        members = lappend(members, split_member(source, HOLD_OUT_BY, rule->entity));
    return utf8_string_to_server(canonical_object(members));
}

void rule_set_inner_hold_out(const Rule *rule, Request *request)
{
    const char *split = split_json(rule, request);
    const bool was_given = request_options(request, "validation")->parameters.hold_out != UNSET;

    request_remove_option(request, "validation");
    if (split != NULL)
        request_default_option(request, "split", split);

    /*
     * Given its rounds, training holds nothing out unless it is asked to. But early stopping needs
     * rows, and without a key so does the score.
     */
    const Parameters *given = &request_options(request, NULL)->parameters;
    const bool judges_itself = given->n_estimators == UNSET || given->split == SPLIT_BY_COLUMNS;
    if (rule_has_key(rule) ? given->early_stopping_rounds > 0 && !judges_itself
                           : was_given || !judges_itself)
        request_default_option(request, "validation", canonical_number(rule->fraction));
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
