#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/cash.h"
#include "utils/date.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "columns/column_type.h"
#include "columns/enum_label.h"
#include "columns/numeric.h"

static double boolean_number(Datum value)
{
    return DatumGetBool(value);
}

static double smallint_number(Datum value)
{
    return DatumGetInt16(value);
}

static double integer_number(Datum value)
{
    return DatumGetInt32(value);
}

static double bigint_number(Datum value)
{
    return (double)DatumGetInt64(value);
}

static double real_number(Datum value)
{
    return DatumGetFloat4(value);
}

static double double_number(Datum value)
{
    return DatumGetFloat8(value);
}

/* Always hundredths: the true scale is a matter of lc_monetary, which must not change a model. */
static double money_number(Datum value)
{
    return (double)DatumGetCash(value) / 100;
}

static double time_number(Datum value)
{
    return (double)DatumGetTimeADT(value) / USECS_PER_SEC;
}

/* Seconds, as date_part('epoch', ...) counts them. */
static double interval_number(Datum value)
{
    const Interval *interval = DatumGetIntervalP(value);

#ifdef INTERVAL_NOT_FINITE
    if (INTERVAL_NOT_FINITE(interval))
        return INTERVAL_IS_NOBEGIN(interval) ? -INFINITY : INFINITY;
#endif
    const int years = interval->month / MONTHS_PER_YEAR;
    const int months = interval->month % MONTHS_PER_YEAR;
    const double days = DAYS_PER_YEAR * years + (double)DAYS_PER_MONTH * months + interval->day;
    return days * SECS_PER_DAY + (double)interval->time / USECS_PER_SEC;
}

static Utf8Text ascii_text(const char *string)
{
    return (Utf8Text){string, strlen(string)};
}

static Utf8Text boolean_text(Datum value, char *scratch)
{
    return ascii_text(DatumGetBool(value) ? "true" : "false");
}

static Utf8Text smallint_text(Datum value, char *scratch)
{
    return canonical_integer_text(DatumGetInt16(value), scratch);
}

static Utf8Text integer_text(Datum value, char *scratch)
{
    return canonical_integer_text(DatumGetInt32(value), scratch);
}

static Utf8Text bigint_text(Datum value, char *scratch)
{
    return canonical_integer_text(DatumGetInt64(value), scratch);
}

static Utf8Text real_text(Datum value, char *scratch)
{
    return canonical_float_text(DatumGetFloat4(value));
}

static Utf8Text double_text(Datum value, char *scratch)
{
    return canonical_double_text(DatumGetFloat8(value), scratch);
}

static Utf8Text numeric_text(Datum value, char *scratch)
{
    return canonical_numeric_text(value);
}

static Utf8Text money_text(Datum value, char *scratch)
{
    return canonical_double_text(money_number(value), scratch);
}

static Utf8Text time_text(Datum value, char *scratch)
{
    return canonical_double_text(time_number(value), scratch);
}

static Utf8Text interval_text(Datum value, char *scratch)
{
    return canonical_double_text(interval_number(value), scratch);
}

static Utf8Text varlena_text(Datum value, char *scratch)
{
    text *string = DatumGetTextPP(value);

    return utf8_from_server(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static Utf8Text padded_text(Datum value, char *scratch)
{
    return utf8_without_padding(varlena_text(value, scratch));
}

/* Both a name and a literal of unknown type are C strings. */
static Utf8Text string_text(Datum value, char *scratch)
{
    return utf8_from_server(DatumGetCString(value), strlen(DatumGetCString(value)));
}

static Utf8Text enum_text(Datum value, char *scratch)
{
    return enum_label(DatumGetObjectId(value));
}

static Utf8Text uuid_text(Datum value, char *scratch)
{
    return ascii_text(DatumGetCString(DirectFunctionCall1(uuid_out, value)));
}

static Utf8Text inet_text(Datum value, char *scratch)
{
    return ascii_text(DatumGetCString(DirectFunctionCall1(inet_out, value)));
}

static Utf8Text cidr_text(Datum value, char *scratch)
{
    return ascii_text(DatumGetCString(DirectFunctionCall1(cidr_out, value)));
}

/* JSON's form is ISO 8601 under every DateStyle. */
static Utf8Text date_text(Datum value, char *scratch)
{
    return ascii_text(JsonEncodeDateTime(scratch, value, DATEOID, NULL));
}

static Utf8Text timestamp_text(Datum value, char *scratch)
{
    return ascii_text(JsonEncodeDateTime(scratch, value, TIMESTAMPOID, NULL));
}

static Utf8Text timestamptz_text(Datum value, char *scratch)
{
    const int utc = 0;

    return ascii_text(JsonEncodeDateTime(scratch, value, TIMESTAMPTZOID, &utc));
}

static const struct {
    Oid id;                /* a built-in type, or ANYENUMOID for every enum */
    const char *extension; /* or the type that this extension names after itself */
    ColumnType type;
} column_types[] = {
    {BOOLOID, NULL, {COLUMN_NUMBER, false, true, boolean_number, boolean_text}},
    {INT2OID, NULL, {COLUMN_NUMBER, false, true, smallint_number, smallint_text}},
    {INT4OID, NULL, {COLUMN_NUMBER, false, false, integer_number, integer_text}},
    {INT8OID, NULL, {COLUMN_NUMBER, false, false, bigint_number, bigint_text}},
    {FLOAT4OID, NULL, {COLUMN_NUMBER, true, true, real_number, real_text}},
    {FLOAT8OID, NULL, {COLUMN_NUMBER, false, false, double_number, double_text}},
    {NUMERICOID, NULL, {COLUMN_NUMBER, false, false, numeric_datum_to_double, numeric_text}},
    {MONEYOID, NULL, {COLUMN_NUMBER, false, false, money_number, money_text}},
    {TIMEOID, NULL, {COLUMN_NUMBER, false, false, time_number, time_text}},
    {INTERVALOID, NULL, {COLUMN_NUMBER, false, false, interval_number, interval_text}},
    {TEXTOID, NULL, {COLUMN_CATEGORY, false, false, NULL, varlena_text}},
    {VARCHAROID, NULL, {COLUMN_CATEGORY, false, false, NULL, varlena_text}},
    {BPCHAROID, NULL, {COLUMN_CATEGORY, false, false, NULL, padded_text}},
    {NAMEOID, NULL, {COLUMN_CATEGORY, false, false, NULL, string_text}},
    {UNKNOWNOID, NULL, {COLUMN_CATEGORY, false, false, NULL, string_text}},
    {ANYENUMOID, NULL, {COLUMN_CATEGORY, false, false, NULL, enum_text}},
    {UUIDOID, NULL, {COLUMN_CATEGORY, false, false, NULL, uuid_text}},
    {INETOID, NULL, {COLUMN_CATEGORY, false, false, NULL, inet_text}},
    {CIDROID, NULL, {COLUMN_CATEGORY, false, false, NULL, cidr_text}},
    {InvalidOid, "citext", {COLUMN_CATEGORY, false, false, NULL, varlena_text}},
    {DATEOID, NULL, {COLUMN_DATE, false, false, NULL, date_text}},
    {TIMESTAMPOID, NULL, {COLUMN_TIMESTAMP, false, false, NULL, timestamp_text}},
    {TIMESTAMPTZOID, NULL, {COLUMN_TIMESTAMPTZ, false, false, NULL, timestamptz_text}},
    {InvalidOid, "vector", {COLUMN_ARRAY, true, true, NULL, NULL}},
};

/* Array types, indexed by the element type's single_precision and then by its fits_float. */
static const ColumnType array_types[2][2] = {
    {{COLUMN_ARRAY, false, false, NULL, NULL}, {COLUMN_ARRAY, false, true, NULL, NULL}},
    {{COLUMN_ARRAY, true, false, NULL, NULL}, {COLUMN_ARRAY, true, true, NULL, NULL}},
};

static const ColumnType *built_in_type(Oid type)
{
    for (size_t i = 0; i < lengthof(column_types); i++)
        if (column_types[i].id == type && column_types[i].extension == NULL)
            return &column_types[i].type;
    return NULL;
}

bool is_extension_type(Oid type, const char *extension, const char *name)
{
    HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

    if (!HeapTupleIsValid(row))
        return false;

    const bool has_name = strcmp(NameStr(((Form_pg_type)GETSTRUCT(row))->typname), name) == 0;
    ReleaseSysCache(row);

    const Oid owner = has_name ? getExtensionOfObject(TypeRelationId, type) : InvalidOid;
    return OidIsValid(owner) && owner == get_extension_oid(extension, true);
}

static const ColumnType *extension_type(Oid type)
{
    for (size_t i = 0; i < lengthof(column_types); i++)
        if (column_types[i].extension != NULL &&
            is_extension_type(type, column_types[i].extension, column_types[i].extension))
            return &column_types[i].type;
    return NULL;
}

const ColumnType *column_type_lookup(Oid type)
{
    const ColumnType *found = built_in_type(type);

    if (found != NULL)
        return found;

    const Oid base = getBaseType(type);
    if ((found = built_in_type(type_is_enum(base) ? ANYENUMOID : base)) != NULL)
        return found;

    const Oid element_type = get_element_type(base);
    if (!OidIsValid(element_type))
        return extension_type(base);

    const ColumnType *element = built_in_type(getBaseType(element_type));
    if (element == NULL || element->kind != COLUMN_NUMBER)
        return NULL;
    return &array_types[element->single_precision][element->fits_float];
}

bool is_text_type(const ColumnType *type)
{
    return type->read_text == varlena_text || type->read_text == padded_text ||
           type->read_text == string_text;
}

Oid scalar_base_type(Oid type)
{
    const Oid element_type = get_base_element_type(type);

    return getBaseType(OidIsValid(element_type) ? element_type : type);
}

ModelColumn column_of_type(const char *name, const ColumnType *type)
{
    return (ModelColumn){.name = name,
                         .kind = type->kind,
                         .single_precision = type->single_precision,
                         .blank_padded = type->read_text == padded_text};
}
