#include "postgres.h"

#include "access/htup_details.h"
#include "access/tupconvert.h"
#include "utils/expandedrecord.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "batch/table_row.h"

struct TableRow {
    TupleDesc type;
    TupleConversionMap *to_parent; /* NULL if the columns are in the same places */

    /* An expanded record fetches its TOAST values only if someone wants it flat. */
    ExpandedRecordHeader *expanded;
    HeapTupleData expanded_tuple;
};

TableRow *table_row_create(TupleDesc table, Oid type)
{
    TableRow *row = palloc0(sizeof *row);

    row->type = lookup_rowtype_tupdesc_copy(type, -1);
    if (type != table->tdtypeid)
        row->to_parent = convert_tuples_by_name(table, row->type);
    return row;
}

static HeapTuple form_tuple(const TableRow *row, TupleTableSlot *slot)
{
    const TupleConversionMap *map = row->to_parent;

    slot_getallattrs(slot);
    if (map == NULL)
        return heap_form_tuple(row->type, slot->tts_values, slot->tts_isnull);
    for (int i = 0; i < row->type->natts; i++) {
        const AttrNumber source = map->attrMap->attnums[i];

        map->outisnull[i] = source == InvalidAttrNumber || slot->tts_isnull[source - 1];
        map->outvalues[i] = map->outisnull[i] ? (Datum)0 : slot->tts_values[source - 1];
    }
    return heap_form_tuple(row->type, map->outvalues, map->outisnull);
}

Datum table_row_copy(const TableRow *row, TupleTableSlot *slot)
{
    HeapTuple tuple = TTS_IS_BUFFERTUPLE(slot) ? ((HeapTupleTableSlot *)slot)->tuple : NULL;

    /*
     * Copying would fetch any TOAST values. And a tuple from before ALTER TABLE ... ADD COLUMN is
     * short, while the slot knows the defaults.
     */
    if (tuple == NULL || row->to_parent != NULL || HeapTupleHasExternal(tuple) ||
        (int)HeapTupleHeaderGetNatts(tuple->t_data) != row->type->natts)
        return PointerGetDatum(form_tuple(row, slot)->t_data);
    return heap_copy_tuple_as_datum(tuple, row->type);
}

Datum table_row_value(TableRow *row, Datum copy)
{
    HeapTupleHeader header = (HeapTupleHeader)DatumGetPointer(copy);

    if (!HeapTupleHeaderHasExternal(header))
        return copy;
    if (row->expanded == NULL)
        row->expanded =
            make_expanded_record_from_typeid(row->type->tdtypeid, -1, GetMemoryChunkContext(row));
    row->expanded_tuple.t_len = HeapTupleHeaderGetDatumLength(header);
    row->expanded_tuple.t_data = header;
    expanded_record_set_tuple(row->expanded, &row->expanded_tuple, false, false);
    return ExpandedRecordGetRODatum(row->expanded);
}
