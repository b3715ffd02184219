/*
 * Describes a relation or a user's query as a Source: a list of columns, and an item for a FROM
 * clause. Once the columns to read are known, source_select builds
 *
 *     SELECT column2, column5, ... FROM <the relation or query> AS source (column1, column2, ...)
 *
 * and passes it through PostgreSQL's analyser and rewriter, so views and row policies apply as they
 * do to any SELECT. It is built as a parse tree, so no name or option ever becomes SQL text.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "columns/flatten.h"
#include "common/words.h"
#include "scan/source.h"

#define MAX_LISTED_COLUMNS 12

/* Columns go by position, since those of a query need not have distinct names. */
static String *column_alias(int column)
{
    return makeString(psprintf("column%d", column + 1));
}

static Alias *source_alias(const Source *source)
{
    List *names = NIL;

    for (int column = 0; column < source->column_count; column++)
        names = lappend(names, column_alias(column));
    return makeAlias("source", names);
}

static SourceColumn *add_column(Source *source, const char *name, Oid type, int32 typmod)
{
    SourceColumn *column = &source->columns[source->column_count++];

    column->name = pstrdup(name);
    column->type_id = type;
    column->typmod = typmod;
    getBaseTypeAndTypmod(type, &column->typmod);
    column->type = column_type_lookup(type);
    column->document = document_kind_of(type);
    return column;
}

/* The number of a one-column primary key's attribute, or 0. */
static AttrNumber primary_key_of(Oid relation)
{
    Oid constraint;
    int member;
    const Bitmapset *key = get_primary_key_attnos(relation, true, &constraint);

    if (!bms_get_singleton_member(key, &member))
        return 0;
    return (AttrNumber)(member + FirstLowInvalidHeapAttributeNumber);
}

static const char *identifier_kind(Relation relation, AttrNumber attribute, AttrNumber key)
{
    if (attribute == key)
        return "primary key";
    if (TupleDescAttr(RelationGetDescr(relation), attribute - 1)->attidentity != '\0')
        return "identity column";
    return NULL;
}

static void check_readable_kind(Relation relation)
{
    const char kind = relation->rd_rel->relkind;

    if (kind != RELKIND_RELATION && kind != RELKIND_VIEW && kind != RELKIND_MATVIEW &&
        kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_FOREIGN_TABLE)
        ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
                        errmsg("cannot train on \"%s\"", RelationGetRelationName(relation)),
                        errdetail_relkind_not_supported(kind),
                        errhint("Name a table, a view or a foreign table.")));
}

/* Whether the caller may read every column. The executor still checks those that are read. */
static bool may_read_whole(Relation relation)
{
    const Oid id = RelationGetRelid(relation);

    if (pg_class_aclcheck(id, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
        return true;
    if (pg_attribute_aclcheck_all(id, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(relation->rd_rel->relkind),
                       RelationGetRelationName(relation));
    return false;
}

Source *source_from_relation(Oid id)
{
    Relation relation = try_relation_open(id, AccessShareLock);

    if (relation == NULL)
        ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
                        errmsg("relation with OID %u does not exist", id)));
    check_readable_kind(relation);

    const bool whole = may_read_whole(relation);
    const AttrNumber key = primary_key_of(id);
    TupleDesc descriptor = RelationGetDescr(relation);
    Source *source = palloc0(sizeof(Source));

    source->relation = id;
    source->columns = palloc0(descriptor->natts * sizeof(SourceColumn));
    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
        if (attribute->attisdropped)
            continue;
        SourceColumn *column = add_column(source, NameStr(attribute->attname), attribute->atttypid,
                                          attribute->atttypmod);
        column->identifies = identifier_kind(relation, attribute->attnum, key);
        column->hidden = !whole && pg_attribute_aclcheck(id, attribute->attnum, GetUserId(),
                                                         ACL_SELECT) != ACLCHECK_OK;
    }

    RangeVar *name = makeRangeVar(get_namespace_name(RelationGetNamespace(relation)),
                                  pstrdup(RelationGetRelationName(relation)), -1);
    name->alias = source_alias(source);
    source->from = (Node *)name;
    source->query =
        psprintf("TABLE %s", quote_qualified_identifier(name->schemaname, name->relname));
    relation_close(relation, NoLock);
    return source;
}

/* Makes an error's cursor point into the training query, and not into the caller's statement. */
static void place_error_in_query(void *query)
{
    const int position = geterrposition();

    if (position > 0) {
        errposition(0);
        internalerrposition(position);
        internalerrquery(query);
    }
}

void refuse_query(const char *detail)
{
    ereport(ERROR,
            (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
             errmsg("the training query must be one read-only SELECT"), errdetail("%s", detail)));
}

static RawStmt *parse_one_select(const char *query)
{
    const List *statements = pg_parse_query(query);

    if (list_length(statements) != 1)
        refuse_query(psprintf("The text holds %d statements.", list_length(statements)));
    RawStmt *statement = linitial(statements);
    if (!IsA(statement->stmt, SelectStmt))
        refuse_query("The statement is another kind of command.");
    return statement;
}

/* A query of one table has that table's key; in a join, a key is an ordinary category. */
static void mark_identifiers(Source *source, const Query *query)
{
    const RangeTblEntry *table = list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;

    if (table == NULL || table->rtekind != RTE_RELATION || query->hasAggs ||
        query->groupClause != NIL)
        return;

    Relation relation = relation_open(table->relid, NoLock);
    const AttrNumber key = primary_key_of(table->relid);
    for (int column = 0; column < source->column_count; column++) {
        const TargetEntry *entry = list_nth(query->targetList, column);
        if (entry->resorigcol > 0)
            source->columns[column].identifies = identifier_kind(relation, entry->resorigcol, key);
    }
    relation_close(relation, NoLock);
}

Source *source_from_query(const char *text)
{
    ErrorContextCallback context = {error_context_stack, place_error_in_query, (void *)text};
    ListCell *cell;

    error_context_stack = &context;
    RawStmt *statement = parse_one_select(text);
    const Query *query = parse_analyze_fixedparams(copyObject(statement), text, NULL, 0, NULL);
    error_context_stack = context.previous;

    if (query->commandType != CMD_SELECT)
        refuse_query("SELECT INTO creates a table.");
    if (query->hasModifyingCTE)
        refuse_query("Its WITH clause changes data.");

    Source *source = palloc0(sizeof(Source));
    source->query = text;
    source->columns = palloc0(list_length(query->targetList) * sizeof(SourceColumn));
    foreach (cell, query->targetList) {
        const TargetEntry *entry = lfirst(cell);
        if (!entry->resjunk)
            add_column(source, entry->resname, exprType((Node *)entry->expr),
                       exprTypmod((Node *)entry->expr));
    }
    mark_identifiers(source, query);

    RangeSubselect *subquery = makeNode(RangeSubselect);
    subquery->subquery = statement->stmt;
    subquery->alias = source_alias(source);
    source->from = (Node *)subquery;
    return source;
}

Source *source_with_absent_column(const Source *source, const char *name, Oid type)
{
    Source *wider = memcpy(palloc(sizeof(Source)), source, sizeof(Source));

    wider->columns = palloc((source->column_count + 1) * sizeof(SourceColumn));
    memcpy(wider->columns, source->columns, source->column_count * sizeof(SourceColumn));
    wider->columns[wider->column_count++] = (SourceColumn){.name = name,
                                                           .type_id = type,
                                                           .typmod = -1,
                                                           .type = column_type_lookup(type),
                                                           .is_absent = true};
    return wider;
}

static char *fold_case(const char *name)
{
    return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

/* Counts the matches, and leaves the last in `found`. */
static int match_columns(const Source *source, const char *name, bool exactly, int *found)
{
    const char *wanted = exactly ? name : fold_case(name);
    int matches = 0;

    for (int column = 0; column < source->column_count; column++) {
        const char *candidate = source->columns[column].name;
        if (strcmp(exactly ? candidate : fold_case(candidate), wanted) == 0) {
            *found = column;
            matches++;
        }
    }
    return matches;
}

int source_find_column(const Source *source, const char *name)
{
    int found = -1;
    int matches = match_columns(source, name, true, &found);

    if (matches > 1)
        ereport(ERROR, (errcode(ERRCODE_AMBIGUOUS_COLUMN),
                        errmsg("the query has %d columns named \"%s\"", matches, name),
                        errhint("Give them distinct names with AS.")));
    if (matches == 0)
        matches = match_columns(source, name, false, &found);
    if (matches > 1)
        ereport(ERROR,
                (errcode(ERRCODE_AMBIGUOUS_COLUMN),
                 errmsg("\"%s\" matches %d columns that differ only in case", name, matches),
                 errhint("Write the name exactly, as in \"%s\".", source->columns[found].name)));
    return found;
}

int source_find_path(const Source *source, const char *name, const char **path)
{
    if (source_find_column(source, name) >= 0)
        return -1;
    for (const char *dot = strchr(name, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        const int column = source_find_column(source, pnstrdup(name, dot - name));

        if (column >= 0 && source->columns[column].type == NULL &&
            source->columns[column].document != DOCUMENT_NONE && dot[1] != '\0') {
            *path = dot + 1;
            return column;
        }
    }
    return -1;
}

static const char *list_columns(const Source *source)
{
    const int shown = Min(source->column_count, MAX_LISTED_COLUMNS);
    StringInfoData list;

    initStringInfo(&list);
    for (int column = 0; column < shown; column++)
        appendStringInfo(&list, "%s\"%s\"", column > 0 ? ", " : "", source->columns[column].name);
    if (shown < source->column_count)
        appendStringInfo(&list, " and %d more", source->column_count - shown);
    return psprintf("The source has %s.", shown > 0 ? list.data : "no columns");
}

int source_require_column(const Source *source, const char *name, const char *wanted_by)
{
    const int found = source_find_column(source, name);
    Suggestion suggestion = {.typed = name};

    if (found >= 0)
        return found;
    for (int column = 0; column < source->column_count; column++)
        suggestion_consider(&suggestion, source->columns[column].name);
    ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("column \"%s\" does not exist in the source", name),
                    errdetail("It is named by %s.", wanted_by),
                    errhint_suggestion(&suggestion, list_columns(source))));
}

static Node *column_expression(const Source *source, int index)
{
    if (source->columns[index].is_absent) {
        A_Const *null = makeNode(A_Const);
        TypeCast *cast = makeNode(TypeCast);

        null->isnull = true;
        null->location = cast->location = -1;
        cast->arg = (Node *)null;
        cast->typeName = makeTypeNameFromOid(source->columns[index].type_id, -1);
        return (Node *)cast;
    }

    ColumnRef *reference = makeNode(ColumnRef);
    reference->fields = list_make1(column_alias(index));
    reference->location = -1;
    return (Node *)reference;
}

Query *source_select(const Source *source, const List *columns)
{
    SelectStmt *select = makeNode(SelectStmt);
    RawStmt *statement = makeNode(RawStmt);
    const ListCell *cell;

    foreach (cell, columns) {
        ResTarget *target = makeNode(ResTarget);
        target->location = -1;
        /* The parser cannot make up a name for a cast to a type that is given by its OID. */
        if (source->columns[lfirst_int(cell)].is_absent)
            target->name = pstrdup("absent");
        target->val = column_expression(source, lfirst_int(cell));
        select->targetList = lappend(select->targetList, target);
    }
    select->fromClause = list_make1(copyObject(source->from));
    select->whereClause = copyObject(source->filter);
    statement->stmt = (Node *)select;

    Query *query =
        linitial(pg_analyze_and_rewrite_fixedparams(statement, source->query, NULL, 0, NULL));

    /* The query was analysed twice, and what it calls may have been replaced in between. */
    foreach (cell, columns) {
        const SourceColumn *column = &source->columns[lfirst_int(cell)];
        const TargetEntry *entry = list_nth(query->targetList, foreach_current_index(cell));
        if (exprType((Node *)entry->expr) != column->type_id)
            ereport(ERROR,
                    (errcode(ERRCODE_DATATYPE_MISMATCH),
                     errmsg("column \"%s\" changed its type as training began", column->name),
                     errhint("Run the training again.")));
    }
    return query;
}
