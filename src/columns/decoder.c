/*
 * A decoder joins two things: the kind of column that the model has, and the type of the values
 * that it is given. In scoring the two may differ, as when a text is given for a date.
 *
 * column_decoder_init picks one decode function for that pair, so nothing is looked up for each
 * row. The function reads the Datum through the type's entry in column_type.c, and writes the
 * column's fields: a number, the hash of a category's text, an instant and its calendar parts
 * (calendar.c), an array's elements, or the parts of a document (flatten.c).
 *
 * If the column has an origin (model/origin.h), a bigint, a numeric or a text must not be rounded
 * to a double until that has been subtracted.
 */
#include "postgres.h"

#include <math.h>

#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "columns/decoder.h"
#include "columns/numeric.h"
#include "columns/parse.h"
#include "common/warn_once.h"
#include "model/origin.h"

/* As seconds since 1970 this is the year 2286, and as milliseconds April 1970. */
#define FAR_SECONDS 1e10

/* How far beyond the bulk of training's instants another is still believable. */
#define LEAST_TIME_MARGIN (30.0 * SECS_PER_YEAR)

/* pgvector's struct. It is also its format on disk, so it cannot change. */
typedef struct Vector {
    int32 varlena_header;
    int16 length;
    int16 unused;
    float elements[FLEXIBLE_ARRAY_MEMBER];
} Vector;

static const struct {
    int32 field_count;
    const char *noun;
    const char *text_hint;
} column_kinds[COLUMN_KIND_COUNT] = {
    [COLUMN_NUMBER] = {1, "a number", "Give a number, or NULL if the value is missing."},
    [COLUMN_CATEGORY] = {1, "a category", NULL},
    [COLUMN_DATE] = {4, "a date", "Write it in ISO 8601, as in 2024-01-31."},
    [COLUMN_TIMESTAMP] = {5, "a timestamp", "Write it in ISO 8601, as in 2024-01-31T08:30:00."},
    [COLUMN_TIMESTAMPTZ] = {5, "a timestamp with time zone",
                            "Write it in ISO 8601, as in 2024-01-31T08:30:00+01:00."},
    [COLUMN_ARRAY] = {0, "an array of numbers", "Write it as in [1, 2.5, null]."},
    [COLUMN_PARTS] = {0, "JSON, text, an array or the like", NULL},
};

int32_t column_kind_field_count(ColumnKind kind)
{
    Assert(kind < COLUMN_KIND_COUNT);
    return column_kinds[kind].field_count;
}

/* Made on first use, since a vocabulary needs much room. */
typedef struct DocumentDecoder {
    Flattener flattener;
    PartReader *reader;
} DocumentDecoder;

static Flattener *flattener_of(ColumnDecoder *decoder)
{
    const ModelColumn *column = &decoder->column;

    if (likely(decoder->documents != NULL))
        return &decoder->documents->flattener;

    DocumentDecoder *documents = MemoryContextAllocZero(
        decoder->context,
        sizeof *documents + part_reader_size(decoder->model, column->parts, column->part_count));

    flattener_init(&documents->flattener, column->document, column->blank_padded, decoder->zone,
                   decoder->type_id);
    documents->reader =
        part_reader_init(documents + 1, decoder->model, column->parts, column->part_count);
    decoder->documents = documents;
    return &documents->flattener;
}

static void read_parts(const ColumnDecoder *decoder, Document document, FieldValue *fields)
{
    *decoder->last = document;
    if (!part_reader_read(decoder->documents->reader, document, fields))
        ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
}

void column_decode_json(ColumnDecoder *decoder, const JsonbValue *value, FieldValue *fields)
{
    read_parts(decoder, flatten_json(flattener_of(decoder), value), fields);
}

/* A text that training read as a number or a date. As then, one that is neither is missing. */
static void decode_retyped(const ColumnDecoder *decoder, Utf8Text text, FieldValue *fields)
{
    Moment moment;

    column_set_missing(&decoder->column, fields);
    if (decoder->column.kind == COLUMN_NUMBER)
        text_number(text.bytes, text.length, &fields[0].number);
    else if (text_moment(text, &moment))
        moment_to_fields(moment, &decoder->column, &decoder->zone, fields);
}

static void check_array_length(const ModelColumn *column, int64 length)
{
    if (length != column->field_count)
        ereport(ERROR, (errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
                        errmsg("column \"%s\" has an array of length %lld where %d is expected",
                               utf8_string_to_server(column->name), (long long)length,
                               column->field_count),
                        errhint("Give every array of the column the same length, with NULL for "
                                "missing elements.")));
}

static uint64_t key_of(const ColumnDecoder *decoder, Utf8Text string)
{
    if (decoder->column.blank_padded)
        string = utf8_without_padding(string);
    return string.bytes != NULL ? category_key(string.bytes, string.length) : CATEGORY_MISSING;
}

static bool is_believable(const ColumnProfile *profile, double seconds)
{
    double low = INFINITY;
    double high = -INFINITY;

    for (int32 i = 0; i < profile->edge_count; i++) {
        if (isfinite(profile->edges[i].number)) {
            low = Min(low, profile->edges[i].number);
            high = Max(high, profile->edges[i].number);
        }
    }
    /* The profile of a column that was constant has no edges. */
    if (low > high)
        return fabs(seconds) < FAR_SECONDS;

    const double margin = Max(high - low, LEAST_TIME_MARGIN);
    return seconds >= low - margin && seconds <= high + margin;
}

/* pandas and JavaScript write an instant as milliseconds, which would pass for a far future. */
static void warn_of_time_unit(const ColumnDecoder *decoder, double number)
{
    static const char *const units[] = {"milliseconds", "microseconds", "nanoseconds"};
    double per_second = 1;

    if (is_believable(decoder->profile, number))
        return;
    for (size_t i = 0; i < lengthof(units); i++) {
        per_second *= 1000;
        if (is_believable(decoder->profile, number / per_second) && claim_warning(WARN_TIME_UNIT))
            ereport(WARNING,
                    (errmsg("column \"%s\" seems to count %s, but is read as seconds since 1970",
                            utf8_string_to_server(decoder->column.name), units[i]),
                     errdetail("As seconds, %.0f is far from the times in training.", number),
                     errhint("Divide it by %.0f, or write it in ISO 8601, as pandas does with "
                             "date_format='iso'.",
                             per_second)));
    }
}

void column_decode_number(ColumnDecoder *decoder, double number, FieldValue *fields)
{
    const ModelColumn *column = &decoder->column;

    if (isnan(number)) {
        column_set_missing(column, fields);
    } else if (column->kind == COLUMN_PARTS) {
        read_parts(
            decoder,
            flatten_text(flattener_of(decoder), canonical_double_text(number, decoder->scratch)),
            fields);
    } else if (column->kind == COLUMN_CATEGORY) {
        fields[0].key = key_of(decoder, canonical_double_text(number, decoder->scratch));
    } else if (column->kind == COLUMN_NUMBER || column->kind == COLUMN_ARRAY) {
        check_array_length(column, 1);
        fields[0].number = column_number(column, number);
    } else {
        if (unlikely(fabs(number) >= FAR_SECONDS) && decoder->profile != NULL)
            warn_of_time_unit(decoder, number);
        moment_to_fields(moment_from_seconds(number, column->kind == COLUMN_TIMESTAMPTZ), column,
                         &decoder->zone, fields);
    }
}

/* Whether the digits that were lost in rounding to this number could tell, beside an origin. */
static bool has_lost_digits(const ModelColumn *column, double number)
{
    return column->origin != 0 && fabs(number) >= 0x1p53 && fabs(number) <= 0x1p64;
}

static double numeric_from_origin(const ModelColumn *column, Datum value)
{
    return numeric_datum_to_double(DirectFunctionCall2(
        numeric_sub, value, NumericGetDatum(int64_to_numeric((int64)column->origin))));
}

static double read_from_origin(const ColumnDecoder *decoder, const ColumnType *type, Datum value)
{
    const ModelColumn *column = &decoder->column;

    if (decoder->scalar_type == INT8OID)
        return distance_from_origin(DatumGetInt64(value), (int64)column->origin);

    const double number = type->read_number(value);
    if (decoder->scalar_type == NUMERICOID && has_lost_digits(column, number))
        return numeric_from_origin(column, value);
    return column_number(column, number);
}

static bool parse_field(const ModelColumn *column, const char *string, double *field)
{
    double number;

    if (!parse_number(string, &number))
        return false;
    if (has_lost_digits(column, number) && string[strspn(string, "0123456789+-.eE ")] == '\0')
        *field = numeric_from_origin(
            column, DirectFunctionCall3(numeric_in, CStringGetDatum(string),
                                        ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
    else
        *field = column_number(column, number);
    return true;
}

/* Takes the texts of a vector, of a JSON array and of a PostgreSQL array. */
static bool parse_array(const ModelColumn *column, char *string, FieldValue *fields)
{
    const size_t length = strlen(string);
    int64 count = 0;

    if (length < 2 || strchr("[{", string[0]) == NULL || strchr("]}", string[length - 1]) == NULL)
        return false;
    string[length - 1] = '\0';
    for (char *rest = length > 2 ? string + 1 : NULL; rest != NULL; count++) {
        const char *element = strsep(&rest, ",");
        double number = NAN;

        element += strspn(element, " ");
        if (pg_strcasecmp(element, "null") != 0 && !parse_field(column, element, &number))
            return false;
        if (count < column->field_count)
            fields[count].number = number;
    }
    check_array_length(column, count);
    return true;
}

static bool parse_value(ColumnDecoder *decoder, char *string, FieldValue *fields)
{
    const ModelColumn *column = &decoder->column;
    Moment moment;

    if (column->kind == COLUMN_ARRAY)
        return parse_array(column, string, fields);
    if (column->kind == COLUMN_NUMBER)
        return parse_field(column, string, &fields[0].number);
    if (!parse_moment(string, &moment))
        return false;
    moment_to_fields(moment, column, &decoder->zone, fields);
    return true;
}

void column_decode_text(ColumnDecoder *decoder, const char *text, size_t length, FieldValue *fields)
{
    const ModelColumn *column = &decoder->column;

    if (column->kind == COLUMN_CATEGORY)
        fields[0].key = key_of(decoder, utf8_from_server(text, length));
    else if (column->kind == COLUMN_PARTS)
        read_parts(decoder, flatten_text(flattener_of(decoder), utf8_from_server(text, length)),
                   fields);
    else if (column->document != DOCUMENT_NONE)
        decode_retyped(decoder, utf8_from_server(text, length), fields);
    else if (!parse_value(decoder, pnstrdup(text, length), fields))
        ereport(ERROR,
                (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                 errmsg("column \"%s\" has text that is not %s",
                        utf8_string_to_server(column->name), column_kinds[column->kind].noun),
                 errhint("%s", column_kinds[column->kind].text_hint)));
}

uint64_t column_decode_category(ColumnDecoder *decoder, Datum value, Utf8Text *text)
{
    Assert(decoder->column.kind == COLUMN_CATEGORY);
    *text = decoder->type->read_text(value, decoder->scratch);
    return key_of(decoder, *text);
}

static void decode_number(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    fields[0].number = column_number(&decoder->column, decoder->type->read_number(value));
}

static void decode_from_origin(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    fields[0].number = read_from_origin(decoder, decoder->type, value);
}

static void decode_category(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    fields[0].key = key_of(decoder, decoder->type->read_text(value, decoder->scratch));
}

static void decode_moment(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    moment_to_fields(moment_from_datum(value, decoder->type->kind), &decoder->column,
                     &decoder->zone, fields);
}

static void decode_seconds(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    column_decode_number(decoder, decoder->type->read_number(value), fields);
}

/* Only ASCII parses, so it does not matter that the text is in UTF-8. */
static void decode_by_parsing(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    const Utf8Text string = decoder->type->read_text(value, decoder->scratch);

    if (decoder->column.document != DOCUMENT_NONE)
        decode_retyped(decoder, string, fields);
    else
        column_decode_text(decoder, string.bytes, string.length, fields);
}

static int32 count_elements(const ColumnDecoder *decoder, const ArrayType *array)
{
    if (ARR_NDIM(array) > 1)
        ereport(ERROR, (errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
                        errmsg("column \"%s\" has an array of %d dimensions",
                               utf8_string_to_server(decoder->column.name), ARR_NDIM(array)),
                        errhint("Flatten it, as ARRAY(SELECT unnest(...)) does.")));
    return ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0];
}

int32_t column_array_length(const ColumnDecoder *decoder, Datum value)
{
    if (decoder->element == NULL)
        return ((const Vector *)PG_DETOAST_DATUM(value))->length;
    return count_elements(decoder, DatumGetArrayTypeP(value));
}

ArrayType *column_checked_array(const ColumnDecoder *decoder, Datum value)
{
    ArrayType *array = DatumGetArrayTypeP(value);

    check_array_length(&decoder->column, count_elements(decoder, array));
    return array;
}

static void decode_array(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    const ModelColumn *column = &decoder->column;
    ArrayType *array = column_checked_array(decoder, value);
    const bits8 *present = ARR_NULLBITMAP(array);
    const char *cursor = array_elements(array);

    for (int32 i = 0; i < column->field_count; i++) {
        if (present != NULL && att_isnull(i, present)) {
            fields[i].number = NAN;
            continue;
        }

        const Datum element = fetch_att(cursor, decoder->element_by_value, decoder->element_length);
        fields[i].number = unlikely(OidIsValid(decoder->scalar_type))
                               ? read_from_origin(decoder, decoder->element, element)
                               : column_number(column, decoder->element->read_number(element));
        cursor = att_addlength_pointer(cursor, decoder->element_length, cursor);
        cursor = (const char *)att_align_nominal(cursor, decoder->element_alignment);
    }
}

static void decode_vector(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    const Vector *vector = (const Vector *)PG_DETOAST_DATUM(value);

    check_array_length(&decoder->column, vector->length);
    for (int32 i = 0; i < vector->length; i++)
        fields[i].number = vector->elements[i] - decoder->column.origin;
}

static void refuse_type(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    ereport(ERROR,
            (errcode(ERRCODE_DATATYPE_MISMATCH),
             errmsg("column \"%s\" has type %s where the model expects %s",
                    utf8_string_to_server(decoder->column.name), format_type_be(decoder->type_id),
                    column_kinds[decoder->column.kind].noun),
             errhint("Cast it to the type that it had in training.")));
}

static void decode_document(ColumnDecoder *decoder, Datum value, FieldValue *fields)
{
    Flattener *flattener = flattener_of(decoder);

    if (flattener->flatten == NULL)
        refuse_type(decoder, value, fields);
    read_parts(decoder, flatten_datum(flattener, value), fields);
}

static void prepare_for_arrays(ColumnDecoder *decoder)
{
    const Oid element_type = get_base_element_type(decoder->type_id);

    if (!OidIsValid(element_type)) {
        decoder->decode = decode_vector;
        return;
    }
    decoder->decode = decode_array;
    decoder->element = column_type_lookup(element_type);
    get_typlenbyvalalign(element_type, &decoder->element_length, &decoder->element_by_value,
                         &decoder->element_alignment);
}

void column_decoder_init(ColumnDecoder *decoder, const ModelColumn *column, const char *timezone,
                         Oid type)
{
    *decoder = (ColumnDecoder){.decode = refuse_type,
                               .type = column_type_lookup(type),
                               .type_id = type,
                               .column = *column};
    if (is_time_kind(column->kind) || column->kind == COLUMN_PARTS)
        decoder->zone = zone_lookup(timezone);
    if (column->kind == COLUMN_PARTS)
        decoder->decode = decode_document;
    if (decoder->type == NULL || column->kind == COLUMN_PARTS)
        return;
    if (column->origin != 0)
        decoder->scalar_type = scalar_base_type(type);

    const ColumnKind given = decoder->type->kind;
    if (given == COLUMN_ARRAY) {
        if (column->kind == COLUMN_ARRAY)
            prepare_for_arrays(decoder);
    } else if (column->kind == COLUMN_CATEGORY) {
        decoder->decode = decode_category;
    } else if (given == COLUMN_CATEGORY) {
        decoder->decode = decode_by_parsing;
    } else if (column->kind == COLUMN_NUMBER && given == COLUMN_NUMBER) {
        decoder->decode = column->origin != 0 ? decode_from_origin : decode_number;
    } else if (is_time_kind(column->kind)) {
        decoder->decode = given == COLUMN_NUMBER ? decode_seconds : decode_moment;
    }
}
