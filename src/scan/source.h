/* Where the rows come from: a relation or one query. */
#ifndef BONSAI_SCAN_SOURCE_H
#define BONSAI_SCAN_SOURCE_H

#include "nodes/parsenodes.h"

#include "columns/column_type.h"

typedef struct SourceColumn {
    const char *name;
    Oid type_id;
    int32 typmod;
    const ColumnType *type; /* NULL unless it is a scalar or an array of numbers */
    DocumentKind document;  /* with neither, training cannot use it */
    bool hidden;            /* the caller may read other columns, but not this one */
    bool is_absent;         /* the source does not have it, and it reads as NULL */
    const char *identifies; /* "primary key" or "identity column" if it only numbers the rows */
} SourceColumn;

static inline bool can_be_feature(const SourceColumn *column)
{
    return column->type != NULL || column->document != DOCUMENT_NONE;
}

typedef struct Source {
    Oid relation;      /* InvalidOid for a query */
    Node *from;        /* the raw FROM item */
    Node *filter;      /* a raw WHERE clause over column1, column2, ...; or NULL */
    const char *query; /* the text that logs and errors show; never parsed for a relation */
    int column_count;
    SourceColumn *columns;
} Source;

/* These lock what they name until the transaction ends. */
Source *source_from_relation(Oid id);
Source *source_from_query(const char *text);

/* A copy with one more column, which is absent. */
Source *source_with_absent_column(const Source *source, const char *name, Oid type);

/* Raises the error for a query that is not one read-only SELECT. */
void refuse_query(const char *detail) __attribute__((noreturn));

/* By exact name, or else by the only match that ignores case. -1 if there is none. */
int source_find_column(const Source *source, const char *name);

/* For a name such as "attrs.device": the column of JSON, and the rest in *path. Otherwise -1. */
int source_find_path(const Source *source, const char *name, const char **path);

/* As source_find_column, but with an error that says who wanted it, as in `option "weight"`. */
int source_require_column(const Source *source, const char *name, const char *wanted_by);

/* SELECT of the given columns, analysed and with views and row policies applied. */
Query *source_select(const Source *source, const List *columns);

#endif
