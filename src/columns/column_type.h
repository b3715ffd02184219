/* The PostgreSQL types that can be columns of a model, and how a Datum of each is read. */
#ifndef BONSAI_COLUMNS_COLUMN_TYPE_H
#define BONSAI_COLUMNS_COLUMN_TYPE_H

#include "common/utf8.h"
#include "model/model.h"

/* Room for the text of an integer, a uuid or a timestamp. */
#define TEXT_SCRATCH_BYTES 144

typedef struct ColumnType {
    ColumnKind kind;       /* what a column of the type is, unless it is declared categorical */
    bool single_precision; /* the value for ModelColumn.single_precision */
    bool fits_float;       /* a float holds every value (or element) exactly */

    /* COLUMN_NUMBER only. */
    double (*read_number)(Datum value);

    /*
     * All but COLUMN_ARRAY: the text by which the value is a category. It lies in the value, in
     * `scratch`, in a cache or in CurrentMemoryContext. Its bytes are NULL for a NaN.
     */
    Utf8Text (*read_text)(Datum value, char *scratch);
} ColumnType;

/* Looks through domains. NULL if the type is no scalar or array of numbers; see also flatten.h. */
const ColumnType *column_type_lookup(Oid type);

/* Only then may its values prove to be words, numbers or dates. */
bool is_text_type(const ColumnType *type);

/* A name alone would not do: anyone may create a type called "vector", with any layout. */
bool is_extension_type(Oid type, const char *extension, const char *name);

/* The type of a value's numbers, under any domains: an array's elements', or its own. */
Oid scalar_base_type(Oid type);

/* A column that has no fields yet. The name is not copied. */
ModelColumn column_of_type(const char *name, const ColumnType *type);

#endif
