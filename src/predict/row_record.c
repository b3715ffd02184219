/*
 * Reads a composite value, such as a table's row.
 *
 * Matching the row's attributes to the model's columns is slow, so it is done once for each row
 * type and kept as a Layout. Columns match by name, or by position for a ROW(...) whose names do
 * not match.
 *
 * There are then two ways to read a row. If it has no NULLs, and no variable-length attribute comes
 * at or before one that is needed, every value is at a known offset and is read in place. Adjacent
 * real columns, which wide tables are mostly made of, are converted in one loop. Any other row goes
 * through heap_deform_tuple.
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

#define KEPT_LAYOUTS 8
#define NO_ATTRIBUTE (-1)
#define SEVERAL_ATTRIBUTES (-2)

static const char alias_hint[] =
    "Pass the table's alias, as in bonsai_predict(model, c.*); ROW(...) drops column names.";

/* Where one of the columns that are read comes from. */
typedef struct Source {
    int32 field;
    int16 attribute;
    int16 offset;   /* in a row without NULLs, or -1 if it varies */
    Oid plain_type; /* FLOAT4OID or FLOAT8OID if the value needs no decoding */
    int32 run;      /* reals from here on that are adjacent in both row and fields */
    ColumnDecoder *decoder;
} Source;

typedef struct Layout {
    MemoryContext context;
    uint64 identifier;
    TupleDesc row_type;
    int *attributes; /* of each of the shape's columns; NO_ATTRIBUTE for an absent optional one */
    List *absent;    /* the ModelColumns of those */
    int source_count;
    Source *sources;
    bool has_fixed_offsets;
    Datum *values;
    bool *nulls;
} Layout;

struct RecordState {
    Layout *layouts[KEPT_LAYOUTS];
    int oldest;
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

static int16 *fixed_offsets(TupleDesc row_type)
{
    int16 *offsets = palloc(row_type->natts * sizeof *offsets);
    long next = 0;

    for (int i = 0; i < row_type->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row_type, i);

        if (next < 0 || attribute->attlen <= 0 || next > PG_INT16_MAX / 2) {
            next = offsets[i] = -1;
            continue;
        }
        offsets[i] = (int16)att_align_nominal(next, attribute->attalign);
        next = offsets[i] + attribute->attlen;
    }
    return offsets;
}

static void add_source(Layout *layout, const RowShape *shape, int32 index, const int16 *offsets)
{
    const ModelColumn *column = &shape->columns[index].column;
    const int attribute = layout->attributes[index];

    Assert(attribute >= 0 && attribute < layout->row_type->natts);

    const Oid type = TupleDescAttr(layout->row_type, attribute)->atttypid;
    const bool is_plain = column->kind == COLUMN_NUMBER && column->origin == 0 &&
                          (type == FLOAT4OID || (type == FLOAT8OID && !column->single_precision));
    Source *source = &layout->sources[layout->source_count++];

    *source = (Source){column->first_field,
                       (int16)attribute,
                       offsets[attribute],
                       is_plain ? type : InvalidOid,
                       1,
                       palloc(sizeof(ColumnDecoder))};
    row_shape_init_decoder(shape, index, type, source->decoder);
    layout->has_fixed_offsets &= source->offset >= 0;
}

static void measure_runs(Layout *layout)
{
    for (int i = layout->source_count - 2; i >= 0; i--) {
        Source *source = &layout->sources[i];

        if (source[0].plain_type == FLOAT4OID && source[1].plain_type == FLOAT4OID &&
            source[1].field == source[0].field + 1 &&
            source[1].offset == source[0].offset + (int)sizeof(float))
            source->run = source[1].run + 1;
    }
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
    layout->attributes = palloc(shape->column_count * sizeof *layout->attributes);
    layout->sources = palloc(shape->column_count * sizeof *layout->sources);
    layout->values = palloc(layout->row_type->natts * sizeof *layout->values);
    layout->nulls = palloc(layout->row_type->natts * sizeof *layout->nulls);
    layout->has_fixed_offsets = true;
    match_columns(shape, layout->row_type, layout->attributes);

    const int16 *offsets = fixed_offsets(layout->row_type);
    for (int32 i = 0; i < shape->column_count; i++) {
        if (layout->attributes[i] == NO_ATTRIBUTE)
            layout->absent = lappend(layout->absent, &shape->columns[i].column);
        else if (shape->columns[i].is_read)
            add_source(layout, shape, i, offsets);
    }
    measure_runs(layout);
    MemoryContextSwitchTo(outer);
    MemoryContextSetParent(context, shape->context);
    return layout;
}

static Layout *layout_for(const RowShape *shape, RecordState **state, HeapTupleHeader record)
{
    const Oid type = HeapTupleHeaderGetTypeId(record);
    const int32 modifier = HeapTupleHeaderGetTypMod(record);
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

static inline void widen_reals(const float *reals, int32 count, FieldValue *fields)
{
#pragma GCC unroll 4
    for (int32 i = 0; i < count; i++)
        fields[i].number = reals[i];
}

static void read_in_place(const Layout *layout, const char *data, FieldValue *fields)
{
    for (int i = 0; i < layout->source_count; i += layout->sources[i].run) {
        const Source *source = &layout->sources[i];
        const char *value = data + source->offset;

        Assert(source->offset >= 0);
        if (source->plain_type == FLOAT4OID)
            widen_reals((const float *)value, source->run, fields + source->field);
        else if (source->plain_type == FLOAT8OID)
            fields[source->field].number = *(const double *)value;
        else
            column_decode(source->decoder,
                          fetchatt(TupleDescAttr(layout->row_type, source->attribute), value),
                          false, fields + source->field);
    }
}

void record_read(const RowShape *shape, RecordState **state, Datum record, FieldValue *fields)
{
    HeapTupleHeader header = DatumGetHeapTupleHeader(record);
    const Layout *layout = layout_for(shape, state, header);

    for (int i = 0; i < list_length(layout->absent); i++)
        row_column_set_absent(list_nth(layout->absent, i), fields);
    if (layout->has_fixed_offsets && (header->t_infomask & HEAP_HASNULL) == 0 &&
        HeapTupleHeaderGetNatts(header) >= layout->row_type->natts) {
        let_server_check(layout, header);
        read_in_place(layout, (const char *)header + header->t_hoff, fields);
        return;
    }
    deform(layout, header);
    for (int i = 0; i < layout->source_count; i++) {
        const Source *source = &layout->sources[i];
        const Datum value = layout->values[source->attribute];
        const bool is_null = layout->nulls[source->attribute];

        if (source->plain_type == FLOAT4OID && !is_null)
            fields[source->field].number = DatumGetFloat4(value);
        else
            column_decode(source->decoder, value, is_null, fields + source->field);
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
