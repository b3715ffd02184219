/*
 * Reads a composite value, such as a table's row.
 *
 * Matching the row's attributes to the model's columns is slow, so it is done once for each row
 * type and kept as a Layout. Columns match by name, or by position for a ROW(...) whose names do
 * not match.
 *
 * The values are then read where they lie in the tuple, as row_walk.c finds them. In a row without
 * NULLs, adjacent real columns, which wide tables are mostly made of, are converted in one loop.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "nodes/pg_list.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "columns/column_name.h"
#include "predict/row_forms.h"
#include "predict/row_walk.h"

#define KEPT_LAYOUTS 8
#define NO_ATTRIBUTE (-1)
#define SEVERAL_ATTRIBUTES (-2)

static const char alias_hint[] =
    "Pass the table's alias, as in bonsai_predict(model, c.*); ROW(...) drops column names.";

/* Where one of the columns that are read comes from. */
typedef struct Source {
    int32 field;
    int16 attribute;
    int16 length;
    bool by_value;
    Oid plain_type; /* FLOAT4OID or FLOAT8OID if the value needs no decoding */
    int32 run;      /* reals from here on that are adjacent in both row and fields */
    ColumnDecoder *decoder;
} Source;

typedef struct Layout {
    MemoryContext context;
    uint64 identifier;
    const TypeCacheEntry *named_type; /* NULL for an anonymous record */
    TupleDesc row_type;
    int *attributes; /* of each of the shape's columns; NO_ATTRIBUTE for an absent optional one */
    List *absent;    /* the ModelColumns of those */
    int source_count;
    Source *sources;
    RowWalk *walk;
    Datum *values;
    bool *nulls;
} Layout;

struct RecordState {
    Layout *layouts[KEPT_LAYOUTS];
    int oldest;
    Layout *last;
};

/* `names` has NULL for dropped attributes. */
static int find_name(const char **names, int count, const char *name, NameMatch match)
{
    int found = NO_ATTRIBUTE;

    for (int i = 0; i < count; i++)
        if (names[i] != NULL && names_match(names[i], name, match))
            found = found == NO_ATTRIBUTE ? i : SEVERAL_ATTRIBUTES;
    return found;
}

/* "Age" may stand for "age", unless the model has both. */
static bool has_namesake(const RowShape *shape, int32 column, NameMatch match)
{
    for (int32 i = 0; i < shape->column_count; i++)
        if (i != column &&
            names_match(shape->columns[i].column.name, shape->columns[column].column.name, match))
            return true;
    return false;
}

/* Returns the first column that needs a match and has none, or NULL. */
static const RowColumn *match_by_name(const RowShape *shape, TupleDesc row_type, int *attributes)
{
    const char **names = palloc0(row_type->natts * sizeof *names);

    for (int i = 0; i < row_type->natts; i++)
        if (!TupleDescAttr(row_type, i)->attisdropped)
            names[i] = utf8_string_from_server(NameStr(TupleDescAttr(row_type, i)->attname));
    for (int32 i = 0; i < shape->column_count; i++) {
        const char *name = shape->columns[i].column.name;

        attributes[i] = find_name(names, row_type->natts, name, MATCH_EXACT);
        for (NameMatch match = MATCH_ANY_CASE; match < NAME_MATCH_COUNT; match++)
            if (attributes[i] == NO_ATTRIBUTE && !has_namesake(shape, i, match))
                attributes[i] = find_name(names, row_type->natts, name, match);
        if (attributes[i] == SEVERAL_ATTRIBUTES)
            ereport(ERROR, (errcode(ERRCODE_AMBIGUOUS_COLUMN),
                            errmsg("column \"%s\" is in the row more than once",
                                   utf8_string_to_server(name)),
                            errhint("Select it once, or give the others another name.")));
        if (attributes[i] == NO_ATTRIBUTE && !shape->columns[i].column.is_optional)
            return &shape->columns[i];
    }
    return NULL;
}

/* PostgreSQL calls the values of ROW(...) f1, f2 and so on. */
static bool is_anonymous(TupleDesc row_type)
{
    if (row_type->tdtypeid != RECORDOID)
        return false;
    for (int i = 0; i < row_type->natts; i++)
        if (strcmp(NameStr(TupleDescAttr(row_type, i)->attname), psprintf("f%d", i + 1)) != 0)
            return false;
    return true;
}

static void report_missing_column(const RowShape *shape, const RowColumn *missing)
{
    ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("column \"%s\" is missing from the row",
                           utf8_string_to_server(missing->column.name)),
                    missing->role != NULL
                        ? errdetail("It is the model's %s.", missing->role)
                        : errdetail_plural("The model was trained on %d column.",
                                           "The model was trained on %d columns.",
                                           shape->model->column_count, shape->model->column_count),
                    errhint("Add the column to the row, as NULL if its value is unknown.")));
}

/* For a ROW(...). If `has_names`, its names f1, f2 and so on matched the model's columns. */
static void match_by_position(const RowShape *shape, int given, bool has_names, int *attributes)
{
    const int expected = shape->column_count;
    int optional = 0;

    for (int32 i = 0; i < expected; i++)
        optional += shape->columns[i].column.is_optional;
    if (has_names && given != expected && given != expected - optional)
        return;

    const bool is_short = row_shape_lacks_optional(shape, given, expected, optional, alias_hint);
    for (int32 i = 0, next = 0; i < expected; i++) {
        const int position =
            is_short && shape->columns[i].column.is_optional ? NO_ATTRIBUTE : next++;

        if (has_names && attributes[i] != NO_ATTRIBUTE && attributes[i] != position)
            ereport(ERROR,
                    (errcode(ERRCODE_AMBIGUOUS_COLUMN),
                     errmsg("row could be matched to the model by name or by position"),
                     errdetail("ROW(...) calls its values f1, f2 and so on, and the model has "
                               "columns of those names in another order."),
                     errhint("Pass a table's row, jsonb or an array instead.")));
        attributes[i] = position;
    }
}

static void match_columns(const RowShape *shape, TupleDesc row_type, int *attributes)
{
    const RowColumn *missing = match_by_name(shape, row_type, attributes);

    if (is_anonymous(row_type))
        match_by_position(shape, row_type->natts, missing == NULL, attributes);
    else if (missing != NULL)
        report_missing_column(shape, missing);
}

static void add_source(Layout *layout, const RowShape *shape, int32 index)
{
    const ModelColumn *column = &shape->columns[index].column;
    const int attribute = layout->attributes[index];

    Assert(attribute >= 0 && attribute < layout->row_type->natts);

    Form_pg_attribute form = TupleDescAttr(layout->row_type, attribute);
    const Oid type = form->atttypid;
    const bool is_plain = column->kind == COLUMN_NUMBER && column->origin == 0 &&
                          (type == FLOAT4OID || (type == FLOAT8OID && !column->single_precision));
    Source *source = &layout->sources[layout->source_count++];

    *source = (Source){column->first_field,
                       (int16)attribute,
                       form->attlen,
                       form->attbyval,
                       is_plain ? type : InvalidOid,
                       1,
                       palloc(sizeof(ColumnDecoder))};
    row_shape_init_decoder(shape, index, type, source->decoder);
}

static void measure_runs(Layout *layout)
{
    for (int i = layout->source_count - 2; i >= 0; i--) {
        Source *source = &layout->sources[i];

        if (source[0].plain_type == FLOAT4OID && source[1].plain_type == FLOAT4OID &&
            source[1].field == source[0].field + 1 &&
            source[1].attribute == source[0].attribute + 1)
            source->run = source[1].run + 1;
    }
}

static RowWalk *walk_to_sources(const Layout *layout)
{
    bool *starts_run = palloc0(layout->row_type->natts);
    int count = 0;

    for (int i = 0; i < layout->source_count; i += layout->sources[i].run) {
        starts_run[layout->sources[i].attribute] = true;
        count = Max(count, layout->sources[i].attribute + layout->sources[i].run);
    }
    return row_walk_create(layout->row_type, count, starts_run);
}

static Layout *layout_create(const RowShape *shape, Oid type, int32 modifier)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai row type", ALLOCSET_SMALL_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    Layout *layout = palloc0(sizeof *layout);
    TupleDesc shared = lookup_rowtype_tupdesc(type, modifier);

    /* With its constraints, which hold the values of columns added since a row was written. */
    layout->row_type = CreateTupleDescCopyConstr(shared);
    ReleaseTupleDesc(shared);
    layout->context = context;
    layout->identifier = assign_record_type_identifier(type, modifier);
    layout->named_type = type != RECORDOID ? lookup_type_cache(type, 0) : NULL;
    layout->attributes = palloc(shape->column_count * sizeof *layout->attributes);
    layout->sources = palloc(shape->column_count * sizeof *layout->sources);
    layout->values = palloc(layout->row_type->natts * sizeof *layout->values);
    layout->nulls = palloc(layout->row_type->natts * sizeof *layout->nulls);
    match_columns(shape, layout->row_type, layout->attributes);
    for (int32 i = 0; i < shape->column_count; i++) {
        if (layout->attributes[i] == NO_ATTRIBUTE)
            layout->absent = lappend(layout->absent, &shape->columns[i].column);
        else if (shape->columns[i].is_read)
            add_source(layout, shape, i);
    }
    measure_runs(layout);
    layout->walk = walk_to_sources(layout);
    MemoryContextSwitchTo(outer);
    MemoryContextSetParent(context, shape->context);
    return layout;
}

static Layout *find_layout(const RowShape *shape, RecordState **state, Oid type, int32 modifier)
{
    /* Unlike the type's OID, this changes when a table is altered. */
    const uint64 identifier = assign_record_type_identifier(type, modifier);

    if (unlikely(*state == NULL))
        *state = MemoryContextAllocZero(shape->context, sizeof **state);

    Layout **layouts = (*state)->layouts;
    for (int i = 0; i < KEPT_LAYOUTS && layouts[i] != NULL; i++)
        if (layouts[i]->identifier == identifier)
            return layouts[i];

    Layout *layout = layout_create(shape, type, modifier);
    if (layouts[(*state)->oldest] != NULL)
        MemoryContextDelete(layouts[(*state)->oldest]->context);
    layouts[(*state)->oldest] = layout;
    (*state)->oldest = ((*state)->oldest + 1) % KEPT_LAYOUTS;
    return layout;
}

/* Entries of the type cache last as long as the process, so this needs no lookup. */
static bool still_suits(const Layout *layout, Oid type, int32 modifier)
{
    return layout->row_type->tdtypeid == type &&
           (layout->named_type != NULL
                ? layout->named_type->tupDesc_identifier == layout->identifier
                : layout->row_type->tdtypmod == modifier);
}

static inline Layout *layout_for(const RowShape *shape, RecordState **state, HeapTupleHeader record)
{
    const Oid type = HeapTupleHeaderGetTypeId(record);
    const int32 modifier = HeapTupleHeaderGetTypMod(record);

    if (*state != NULL && (*state)->last != NULL && still_suits((*state)->last, type, modifier))
        return (*state)->last;

    Layout *layout = find_layout(shape, state, type, modifier);
    (*state)->last = layout;
    return layout;
}

static void deform(const Layout *layout, HeapTupleHeader record)
{
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record), .t_data = record};

    heap_deform_tuple(&tuple, layout->row_type, layout->values, layout->nulls);
}

/*
 * A row may date from before its type was altered. Servers that detect this do so when an attribute
 * is read, so one is read the usual way before the others are read in place.
 */
static void let_server_check(const Layout *layout, HeapTupleHeader record)
{
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record), .t_data = record};
    bool is_null;

    (void)heap_getattr(&tuple, 1, layout->row_type, &is_null);
}

/* In pairs, since compilers take a wider vector apart through the stack. */
static inline void widen_reals(const char *bytes, size_t count, FieldValue *fields)
{
    typedef double Pair __attribute__((vector_size(2 * sizeof(double))));
    const float *reals = (const float *)bytes;

#pragma GCC unroll 4
    for (size_t i = 0; i < count / 2; i++) {
        const Pair wide = {reals[2 * i], reals[2 * i + 1]};

        memcpy(fields + 2 * i, &wide, sizeof wide);
    }
    fields[count - 1].number = reals[count - 1];
}

static inline void read_value(const Source *source, const char *value, FieldValue *fields)
{
    if (source->plain_type == FLOAT4OID)
        fields[source->field].number = *(const float *)value;
    else if (source->plain_type == FLOAT8OID)
        fields[source->field].number = *(const double *)value;
    else
        column_decode(source->decoder, fetch_att(value, source->by_value, source->length), false,
                      fields + source->field);
}

static void read_in_place(const Layout *layout, HeapTupleHeader record, FieldValue *fields)
{
    const int32 *positions = row_walk_positions(layout->walk, record);
    const char *data = (const char *)record + record->t_hoff;
    const bool has_nulls = (record->t_infomask & HEAP_HASNULL) != 0;
    const Source *end = layout->sources + layout->source_count;

    for (const Source *source = layout->sources; source < end; source++) {
        const int32 position = positions[source->attribute];

        if (position == NULL_POSITION) {
            column_set_missing(&source->decoder->column, fields + source->field);
        } else if (source->run > 1 && !has_nulls) {
            widen_reals(data + position, source->run, fields + source->field);
            source += source->run - 1;
        } else {
            read_value(source, data + position, fields);
        }
    }
}

void record_read(const RowShape *shape, RecordState **state, Datum record, FieldValue *fields)
{
    HeapTupleHeader header = DatumGetHeapTupleHeader(record);
    const Layout *layout = layout_for(shape, state, header);

    for (int i = 0; i < list_length(layout->absent); i++)
        row_column_set_absent(list_nth(layout->absent, i), fields);
    if (layout->source_count > 0 && HeapTupleHeaderGetNatts(header) >= layout->row_type->natts) {
        let_server_check(layout, header);
        read_in_place(layout, header, fields);
        return;
    }

    /* A value that was stored before its type gained a column. */
    deform(layout, header);
    for (int i = 0; i < layout->source_count; i++) {
        const Source *source = &layout->sources[i];

        column_decode(source->decoder, layout->values[source->attribute],
                      layout->nulls[source->attribute], fields + source->field);
    }
}

static char *value_text(Oid type, Datum value)
{
    Oid output;
    bool is_varlena;

    /* The output function gives "t" and "f". This is how a cast to text spells them. */
    if (getBaseType(type) == BOOLOID)
        return pstrdup(DatumGetBool(value) ? "true" : "false");
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, value);
}

void record_texts(const RowShape *shape, RecordState **state, Datum record, char **texts)
{
    HeapTupleHeader header = DatumGetHeapTupleHeader(record);
    const Layout *layout = layout_for(shape, state, header);

    deform(layout, header);
    for (int32 i = 0; i < shape->column_count; i++) {
        const int attribute = layout->attributes[i];

        if (attribute != NO_ATTRIBUTE && !layout->nulls[attribute])
            texts[i] = value_text(TupleDescAttr(layout->row_type, attribute)->atttypid,
                                  layout->values[attribute]);
    }
}
