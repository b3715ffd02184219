#include "postgres.h"

#include "access/htup_details.h"
#include "access/tupconvert.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "utils/expandedrecord.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "batch/table_row.h"

#define PREFETCHED_LINE 64
#define MOST_PREFETCHED_BYTES 1024

struct TableRow {
    TupleDesc type;

    /* For each of its attributes the table's, or 0. NULL if they are the same. */
    AttrMap *sources;
    AttrNumber last_source;
    Datum *values;
    bool *nulls;

    /* An expanded record fetches its TOAST values only if someone wants it flat. */
    ExpandedRecordHeader *expanded;
    HeapTupleData expanded_tuple;
};

static TupleDesc type_of(Node *expression)
{
    if (exprType(expression) != RECORDOID)
        return lookup_rowtype_tupdesc_copy(exprType(expression), -1);

    const RowExpr *row = castNode(RowExpr, expression);
    TupleDesc type = ExecTypeFromExprList(row->args);
    ExecTypeSetColNames(type, row->colnames);
    return BlessTupleDesc(type);
}

static AttrMap *sources_of_columns(TupleDesc table, const RowExpr *row)
{
    AttrMap *sources = make_attrmap(list_length(row->args));
    bool is_whole = sources->maplen == table->natts;

    for (int i = 0; i < sources->maplen; i++) {
        sources->attnums[i] = list_nth_node(Var, row->args, i)->varattno;
        is_whole &= sources->attnums[i] == i + 1;
    }
    return is_whole ? NULL : sources;
}

TableRow *table_row_create(TupleDesc table, Node *expression)
{
    TableRow *row = palloc0(sizeof *row);

    row->type = type_of(expression);
    if (IsA(expression, RowExpr)) {
        row->sources = sources_of_columns(table, (RowExpr *)expression);
    } else if (row->type->tdtypeid != table->tdtypeid) {
        const TupleConversionMap *to_parent = convert_tuples_by_name(table, row->type);

        row->sources = to_parent != NULL ? to_parent->attrMap : NULL;
    }
    for (int i = 0; row->sources != NULL && i < row->type->natts; i++)
        row->last_source = Max(row->last_source, row->sources->attnums[i]);
    row->values = palloc0(row->type->natts * sizeof *row->values);
    row->nulls = palloc(row->type->natts * sizeof *row->nulls);
    return row;
}

static HeapTuple form_tuple(const TableRow *row, TupleTableSlot *slot)
{
    if (row->sources == NULL) {
        slot_getallattrs(slot);
        return heap_form_tuple(row->type, slot->tts_values, slot->tts_isnull);
    }
    slot_getsomeattrs(slot, row->last_source);
    for (int i = 0; i < row->type->natts; i++) {
        const AttrNumber source = row->sources->attnums[i];

        row->nulls[i] = source == InvalidAttrNumber || slot->tts_isnull[source - 1];
        if (!row->nulls[i])
            row->values[i] = slot->tts_values[source - 1];
    }
    return heap_form_tuple(row->type, row->values, row->nulls);
}

Datum table_row_copy(const TableRow *row, TupleTableSlot *slot)
{
    HeapTuple tuple = TTS_IS_BUFFERTUPLE(slot) ? ((HeapTupleTableSlot *)slot)->tuple : NULL;

    /*
     * Copying would fetch any TOAST values. And a tuple from before ALTER TABLE ... ADD COLUMN is
     * short, while the slot knows the defaults.
     */
    if (tuple == NULL || row->sources != NULL || HeapTupleHasExternal(tuple) ||
        (int)HeapTupleHeaderGetNatts(tuple->t_data) != row->type->natts)
        return PointerGetDatum(form_tuple(row, slot)->t_data);

    /* A page is filled from its end, so the next rows usually lie just before this one. */
    const size_t length = Min(tuple->t_len, MOST_PREFETCHED_BYTES);
    for (size_t i = 0; i < length; i += PREFETCHED_LINE)
        __builtin_prefetch((const char *)tuple->t_data - length - i);
    return heap_copy_tuple_as_datum(tuple, row->type);
}

Datum table_row_value(TableRow *row, Datum copy)
{
    HeapTupleHeader header = (HeapTupleHeader)DatumGetPointer(copy);

    if (!HeapTupleHeaderHasExternal(header))
        return copy;
    if (row->expanded == NULL)
        row->expanded = make_expanded_record_from_typeid(row->type->tdtypeid, row->type->tdtypmod,
                                                         GetMemoryChunkContext(row));
    row->expanded_tuple.t_len = HeapTupleHeaderGetDatumLength(header);
    row->expanded_tuple.t_data = header;
    expanded_record_set_tuple(row->expanded, &row->expanded_tuple, false, false);
    return ExpandedRecordGetRODatum(row->expanded);
}
