/*
 * Each type of document has a function that reads its Datum. Some values come as text instead, as
 * those of a row in JSON do, and flatten_text.c reads those into the same leaves.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "tsearch/ts_type.h"
#include "utils/array.h"
#include "utils/geo_decls.h"
#include "utils/lsyscache.h"
#include "utils/rangetypes.h"

#include "columns/flatten.h"

/* pgvector's struct, which is its format on disk. The indexes are followed by their floats. */
typedef struct SparseVector {
    int32 varlena_header;
    int32 length;
    int32 count;
    int32 unused;
    int32 indexes[FLEXIBLE_ARRAY_MEMBER];
} SparseVector;

void add_jsonb(Flattener *flattener, Datum value)
{
    Jsonb *jsonb = DatumGetJsonbP(value);
    JsonbValue root = {.type = jbvBinary, .val.binary = {(int)VARSIZE(jsonb), &jsonb->root}};

    if (JB_ROOT_IS_SCALAR(jsonb))
        JsonbExtractScalar(&jsonb->root, &root);
    add_json(flattener, &root);
}

static void add_json_datum(Flattener *flattener, Datum value)
{
    text *json = DatumGetTextPP(value);

    add_json_text(flattener, VARDATA_ANY(json), VARSIZE_ANY_EXHDR(json));
}

static void add_hstore(Flattener *flattener, Datum value)
{
    add_jsonb(flattener, OidFunctionCall1(flattener->cast, value));
}

static void add_array(Flattener *flattener, Datum value)
{
    LeafWriter *writer = &flattener->writer;
    const LeafPlace place = writer->place;
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
    const bool as_numbers = flattener->kind != DOCUMENT_LIST && flattener->scalar->read_number;
    char scratch[TEXT_SCRATCH_BYTES];
    int32 count = 0;
    Datum element;
    bool is_null;

    while (array_iterate(iterator, &element, &is_null) && leaves_enter_element(writer, count)) {
        const Utf8Text text =
            is_null || as_numbers ? (Utf8Text){0} : flattener->scalar->read_text(element, scratch);

        if (as_numbers)
            leaves_add_number(writer, is_null ? NAN : flattener->scalar->read_number(element));
        else if (text.bytes != NULL)
            add_text(flattener, text);
        count += as_numbers || text.bytes != NULL;
        writer->place = place;
    }
    if (count == 0)
        leaves_add_empty(writer, true);
}

static void add_half_vector(Flattener *flattener, Datum value)
{
    add_array(flattener, OidFunctionCall3(flattener->cast, value, Int32GetDatum(-1), true));
}

void add_member(LeafWriter *writer, const char *key, double number)
{
    const LeafPlace place = writer->place;

    if (leaves_enter_key(writer, key, strlen(key)))
        leaves_add_number(writer, number);
    writer->place = place;
}

static void add_sparse_vector(Flattener *flattener, Datum value)
{
    const SparseVector *vector = (const SparseVector *)PG_DETOAST_DATUM(value);
    const float *elements = (const float *)(vector->indexes + vector->count);

    for (int32 i = 0; i < vector->count; i++)
        add_member(&flattener->writer, psprintf("%d", vector->indexes[i] + 1), elements[i]);
}

static void add_lexemes(Flattener *flattener, Datum value)
{
    LeafWriter *writer = &flattener->writer;
    const LeafPlace place = writer->place;
    TSVector vector = DatumGetTSVector(value);

    /* Their order depends on the encoding, so they share one position. */
    leaves_enter_element(writer, 0);
    for (const WordEntry *entry = ARRPTR(vector); entry < ARRPTR(vector) + vector->size; entry++)
        add_text(flattener, utf8_from_server(STRPTR(vector) + entry->pos, entry->len));
    writer->place = place;
    if (vector->size == 0)
        leaves_add_empty(writer, true);
}

/* Returns the bound as a number, in seconds if it is a moment. */
static double add_bound(Flattener *flattener, const char *key, Utf8Text text)
{
    LeafWriter *writer = &flattener->writer;
    const LeafPlace place = writer->place;
    double number = NAN;
    Moment moment;

    if (!text_moment(text, &moment)) {
        if (text_number(text.bytes, text.length, &number) != SPELLS_NO_NUMBER)
            add_member(writer, key, number);
        return number;
    }
    if (leaves_enter_key(writer, key, strlen(key)))
        add_text(flattener, text);
    writer->place = place;
    return (double)moment.seconds + moment.microseconds / 1e6;
}

/* A bound that is infinite has no text. */
void add_range(Flattener *flattener, Utf8Text lower, Utf8Text upper)
{
    const double from = add_bound(flattener, "lower", lower);
    const double to = add_bound(flattener, "upper", upper);

    add_member(&flattener->writer, "length", isnan(to - from) ? INFINITY : to - from);
}

static void add_range_datum(Flattener *flattener, Datum value)
{
    const RangeType *range = DatumGetRangeTypeP(value);
    char scratch[2][TEXT_SCRATCH_BYTES];
    Utf8Text texts[2] = {{"", 0}, {"", 0}};
    RangeBound bounds[2];
    bool is_empty;

    range_deserialize(lookup_type_cache(RangeTypeGetOid(range), TYPECACHE_RANGE_INFO), range,
                      &bounds[0], &bounds[1], &is_empty);
    if (is_empty) {
        add_member(&flattener->writer, "length", 0);
        return;
    }
    for (int i = 0; i < 2; i++)
        if (!bounds[i].infinite)
            texts[i] = flattener->scalar->read_text(bounds[i].val, scratch[i]);
    add_range(flattener, texts[0], texts[1]);
}

static void add_point(Flattener *flattener, Datum value)
{
    add_member(&flattener->writer, "x", DatumGetPointP(value)->x);
    add_member(&flattener->writer, "y", DatumGetPointP(value)->y);
}

static void add_scalar(Flattener *flattener, Datum value)
{
    char scratch[TEXT_SCRATCH_BYTES];
    const Utf8Text text = flattener->scalar->read_text(value, scratch);

    if (text.bytes != NULL)
        add_spelled(flattener, text);
}

typedef struct DocumentType {
    Oid id;
    const char *extension;
    const char *name;
    DocumentKind kind;
    Oid cast_to;
    void (*flatten)(Flattener *flattener, Datum value);
} DocumentType;

static const DocumentType document_types[] = {
    {JSONBOID, .kind = DOCUMENT_JSON, .flatten = add_jsonb},
    {JSONOID, .kind = DOCUMENT_JSON, .flatten = add_json_datum},
    {TSVECTOROID, .kind = DOCUMENT_LEXEMES, .flatten = add_lexemes},
    {POINTOID, .kind = DOCUMENT_POINT, .flatten = add_point},
    {InvalidOid, "hstore", "hstore", DOCUMENT_JSON, JSONBOID, add_hstore},
    {InvalidOid, "vector", "halfvec", DOCUMENT_VECTOR, FLOAT4ARRAYOID, add_half_vector},
    {InvalidOid, "vector", "sparsevec", DOCUMENT_SPARSE_VECTOR, .flatten = add_sparse_vector},
};

static const ColumnType *scalar_type(Oid type)
{
    const ColumnType *found = OidIsValid(type) ? column_type_lookup(type) : NULL;

    return found != NULL && found->kind != COLUMN_ARRAY ? found : NULL;
}

/* Chooses how values of the type are read, and returns the kind of document that they are. */
static DocumentKind choose_reading(Flattener *flattener, Oid type)
{
    const Oid base = getBaseType(type);

    if ((flattener->scalar = scalar_type(base)) != NULL) {
        flattener->flatten = add_scalar;
        return is_text_type(flattener->scalar) ? DOCUMENT_TEXT : DOCUMENT_NONE;
    }
    if ((flattener->scalar = scalar_type(get_element_type(base))) != NULL) {
        flattener->flatten = add_array;
        return flattener->scalar->kind == COLUMN_CATEGORY ? DOCUMENT_LIST : DOCUMENT_NONE;
    }
    if ((flattener->scalar = scalar_type(get_range_subtype(base))) != NULL &&
        flattener->scalar->kind != COLUMN_CATEGORY) {
        flattener->flatten = add_range_datum;
        return DOCUMENT_RANGE;
    }
    for (const DocumentType *known = document_types;
         known < document_types + lengthof(document_types); known++) {
        if (known->extension != NULL ? !is_extension_type(base, known->extension, known->name)
                                     : known->id != base)
            continue;
        if (OidIsValid(known->cast_to) &&
            find_coercion_pathway(known->cast_to, base, COERCION_EXPLICIT, &flattener->cast) !=
                COERCION_PATH_FUNC)
            break;
        flattener->scalar = scalar_type(FLOAT4OID);
        flattener->flatten = known->flatten;
        return known->kind;
    }
    return DOCUMENT_NONE;
}

DocumentKind document_kind_of(Oid type)
{
    Flattener flattener;

    return choose_reading(&flattener, type);
}

bool is_integer_array(Oid type)
{
    const Oid element = scalar_base_type(type);

    return OidIsValid(get_base_element_type(type)) &&
           (element == INT2OID || element == INT4OID || element == INT8OID);
}

void add_datum_as(Flattener *flattener, Oid type, Datum value)
{
    const ColumnType *scalar = flattener->scalar;
    void (*flatten)(Flattener *, Datum) = flattener->flatten;

    choose_reading(flattener, type);
    flattener->flatten(flattener, value);
    flattener->scalar = scalar;
    flattener->flatten = flatten;
}

static void *resize(void *bytes, size_t size)
{
    return bytes != NULL ? repalloc(bytes, size) : palloc(size);
}

void flattener_init(Flattener *flattener, DocumentKind kind, bool blank_padded, Zone zone, Oid type)
{
    *flattener = (Flattener){kind, blank_padded, zone, .writer.resize = resize};
    choose_reading(flattener, type);
}

Document flatten_datum(Flattener *flattener, Datum value)
{
    leaves_begin(&flattener->writer);
    flattener->flatten(flattener, value);
    return leaves_end(&flattener->writer);
}

Document flatten_json(Flattener *flattener, const JsonbValue *value)
{
    leaves_begin(&flattener->writer);
    add_json(flattener, value);
    return leaves_end(&flattener->writer);
}

Document flatten_text(Flattener *flattener, Utf8Text text)
{
    leaves_begin(&flattener->writer);
    add_spelled(flattener, text);
    return leaves_end(&flattener->writer);
}
