/*
 * Which columns are read, and where their values lie in the rows that the engine gets.
 *
 * An input is one use of a source column: as a feature, or as the label, the weight or another
 * role. It decodes to fields of 4 or 8 bytes: one for a number or a category, one for each element
 * of an array, and for a date or timestamp the instant and its calendar parts. A row is all the
 * fields, at fixed offsets.
 */
#ifndef BONSAI_SCAN_LAYOUT_H
#define BONSAI_SCAN_LAYOUT_H

#include "mb/pg_wchar.h"
#include "pgtime.h"

#include "engine/protocol/job.h"
#include "model/model.h"

/* The field_count of an array column until a value has been seen. */
#define UNKNOWN_LENGTH (-1)

/* The role of an input that is a feature. */
#define ROLE_FEATURE ROLE_COUNT

/* One use of a source column: the inputs are the select list of the scan. */
typedef struct Input {
    char name[NAMEDATALEN * MAX_MULTIBYTE_CHAR_LEN]; /* UTF-8 */
    int32 column;                                    /* in the source */
    Oid type_id;
    Role role;
    ColumnKind kind;
    bool single_precision;
    bool blank_padded;
    bool is_optional;
    bool fits_float;
    bool is_integer; /* bigints that go to the engine as they are */
    double origin;   /* a continued model's */
    int32 field_count;

    /* A document is sent as a category is. A continued model has further fields for its parts. */
    DocumentKind document;
    int32 absent_fields;
    bool is_lenient;         /* a continued model's number or date that was held as text */
    bool may_be_set;         /* an array of integers, until enough rows have shown one length */
    bool has_guessed_length; /* from then on */

    /* Set by layout_arrange. `rest` is the second field, and the later ones follow it. */
    int32 first_field;
    Field first;
    Field rest;
} Input;

/* Holds no pointer, so that parallel workers can be given a copy. */
typedef struct RowLayout {
    char timezone[TZ_STRLEN_MAX + 1];
    int32 row_bytes;
    int32 field_count; /* of the features */
    int32 probed_rows; /* whose arrays have been measured */
    int32 label;       /* the label's input */
    int32 input_count;
    Input inputs[FLEXIBLE_ARRAY_MEMBER]; /* the features first */
} RowLayout;

static inline size_t layout_size(int input_count)
{
    return offsetof(RowLayout, inputs) + input_count * sizeof(Input);
}

static inline int32 field_width(int32 type)
{
    return type == FIELD_FLOAT ? sizeof(float) : sizeof(double);
}

void input_use_as_document(Input *input, DocumentKind kind);

bool layout_has_unknown_lengths(const RowLayout *layout);

/* Numbers and places the fields. Every length must be known. */
void layout_arrange(RowLayout *layout);

Field input_field(const Input *input, int index);
ModelColumn input_model_column(const Input *input);

/* For planning; an unknown length is guessed. */
double layout_expected_fields(const RowLayout *layout);
double layout_expected_row_bytes(const RowLayout *layout);

#endif
