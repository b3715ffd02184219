/* Turns a value of any type that can be a document into its leaves. */
#ifndef BONSAI_COLUMNS_FLATTEN_H
#define BONSAI_COLUMNS_FLATTEN_H

#include "fmgr.h"
#include "utils/jsonb.h"

#include "columns/calendar.h"
#include "columns/column_type.h"
#include "model/leaf_writer.h"

/* Looks through domains. An array of integers is no document unless its lengths prove to vary. */
DocumentKind document_kind_of(Oid type);

bool is_integer_array(Oid type);

typedef struct Flattener Flattener;

struct Flattener {
    DocumentKind kind; /* of the column, which the values need not have the type of */
    bool blank_padded;
    Zone zone;
    void (*flatten)(Flattener *flattener, Datum value); /* NULL if the type cannot be read */

    const ColumnType *scalar; /* the type, or that of its elements or bounds */
    Oid cast;                 /* a function, for a type that is read as another */
    LeafWriter writer;
};

void flattener_init(Flattener *flattener, DocumentKind kind, bool blank_padded, Zone zone,
                    Oid type);

/* Each returns a document in CurrentMemoryContext. No value is an error, whatever it holds. */
Document flatten_datum(Flattener *flattener, Datum value);
Document flatten_json(Flattener *flattener, const JsonbValue *value);
Document flatten_text(Flattener *flattener, Utf8Text text);

/* An ISO 8601 date or timestamp, perhaps between blanks. */
bool text_moment(Utf8Text text, Moment *moment);

/* For the files that flatten. The texts of add_json_text are in the server's encoding. */
void add_datum_as(Flattener *flattener, Oid type, Datum value);
void add_json(Flattener *flattener, const JsonbValue *value);
bool add_json_text(Flattener *flattener, const char *text, size_t length);
void add_spelled(Flattener *flattener, Utf8Text text);
void add_jsonb(Flattener *flattener, Datum value);
void add_text(Flattener *flattener, Utf8Text text);
void add_range(Flattener *flattener, Utf8Text lower, Utf8Text upper);
void add_member(LeafWriter *writer, const char *key, double number);

#endif
