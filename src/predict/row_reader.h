/* Reads a row of any form into the fields of a model. */
#ifndef BONSAI_PREDICT_ROW_READER_H
#define BONSAI_PREDICT_ROW_READER_H

#include "fmgr.h"

#include "model/document.h"
#include "model/model.h"

typedef enum RowForm {
    ROW_RECORD, /* any composite value */
    ROW_JSONB,
    ROW_JSON_TEXT,
    ROW_ARRAY /* float8[] */
} RowForm;

/*
 * What to read beyond the columns that the model's trees test and its offset. Names are in UTF-8,
 * as a model has them, and NULL for what is not wanted. Positional rows give these after the
 * offset.
 */
typedef struct RowRequest {
    bool all_columns;
    bool all_documents;
    const char *label;
    const char *weight;
    const char *group;
    const char *event;
} RowRequest;

/* A missing value is NaN, or CATEGORY_MISSING. */
typedef struct Row {
    const FieldValue *fields; /* the model's; those that were not asked for are missing */
    double offset;            /* 0 if the model has none */
    double exposure;          /* 1 if the model has none; otherwise the offset is its logarithm */
    double weight;            /* 1 if not asked for */
    double label;             /* for a classifier the class's index, or UNKNOWN_CLASS */
    uint64 group;             /* a category key, whatever the column's type */
    double event;
} Row;

#define UNKNOWN_CLASS (-1)

typedef struct RowReader RowReader;

/* Lives in CurrentMemoryContext. The model and the request's names must outlive it. */
RowReader *row_reader_create(const Model *model, RowRequest request);

/*
 * `value` is not NULL. The result is valid until the next call. Detoasting and parsing leave
 * garbage in CurrentMemoryContext.
 */
const Row *row_read(RowReader *reader, RowForm form, Datum value);

/* For a row that row_read accepts: the text of each of the model's columns, or NULL. */
char **row_column_texts(RowReader *reader, RowForm form, Datum value);

/* The last one that was read for a column with parts, which a NULL does not replace. */
Document row_document(const RowReader *reader, int32 column);

/* By the type that the function declares for the argument. */
RowForm row_form_of_argument(FunctionCallInfo fcinfo, int argument);

#endif
