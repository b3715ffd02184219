/*
 * Reads heap tuples straight into the engine's rows. The usual way, slot_getsomeattrs, would first
 * spread each tuple into an array of Datums.
 *
 * Each attribute of the table has a ReadStep, made once. It skips an unused column, copies a real
 * or a float8, which already has the form that the engine wants, or decodes any other type. The
 * steps follow PostgreSQL's rules for alignment and varlena headers, as heap_deform_tuple does.
 *
 * In a tuple without NULLs every attribute is present, so a second, shorter list serves. There,
 * neighbouring copies are merged into one step, and so are neighbouring skips: a table of reals
 * takes one memcpy for each row.
 *
 * A tuple that the steps cannot read takes the usual way, through producer_add_slot.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "scan/heap_reader.h"

#define CACHE_LINE_BYTES 64

typedef enum Action {
    ACTION_SKIP,
    ACTION_COPY,
    ACTION_DECODE
} Action;

typedef struct ReadStep {
    Action action;
    int32 length;      /* in the tuple; -1 for a varlena */
    uint32 align_mask; /* the alignment, less one */
    int32 offset;      /* ACTION_COPY: in the row */
    bool by_value;
    InputWriter *writer;
} ReadStep;

struct HeapReader {
    Producer *producer;
    const int *attributes;
    int last_attribute;
    int label_attribute;
    bool walkable; /* false if every tuple must take the usual way */

    ReadStep *steps; /* one for each attribute */
    ReadStep *merged_steps;
    int merged_count;
};

static bool is_copied(const Input *input)
{
    const Oid type = getBaseType(input->type_id);

    return input->kind == COLUMN_NUMBER && input->origin == 0 &&
           ((type == FLOAT4OID && input->first.type == FIELD_FLOAT) ||
            (type == FLOAT8OID && input->first.type == FIELD_DOUBLE));
}

/*
 * Two fixed-width steps can merge if no padding can come between them in the tuple and, for copies,
 * they are neighbours in the row too.
 */
static bool can_merge(const ReadStep *run, const ReadStep *next)
{
    return run->action == next->action && run->action != ACTION_DECODE && run->length > 0 &&
           next->length > 0 && next->align_mask <= run->align_mask &&
           (run->length & next->align_mask) == 0 &&
           (run->action == ACTION_SKIP || next->offset == run->offset + run->length);
}

static void merge_steps(HeapReader *reader)
{
    ReadStep *merged = reader->merged_steps =
        palloc((reader->last_attribute + 1) * sizeof(ReadStep));
    int count = 0;

    for (int attribute = 0; attribute <= reader->last_attribute; attribute++) {
        const ReadStep *step = &reader->steps[attribute];
        if (count > 0 && can_merge(&merged[count - 1], step))
            merged[count - 1].length += step->length;
        else
            merged[count++] = *step;
    }
    reader->merged_count = count;
}

HeapReader *heap_reader_create(Producer *producer, TupleDesc descriptor, const int *attributes)
{
    const RowLayout *layout = producer->layout;
    HeapReader *reader = palloc0(sizeof(HeapReader));

    reader->producer = producer;
    reader->attributes = attributes;
    reader->label_attribute = attributes[layout->label];
    reader->walkable = true;
    reader->steps = palloc0(descriptor->natts * sizeof(ReadStep));
    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
        reader->steps[i].length = attribute->attlen;
        reader->steps[i].by_value = attribute->attbyval;
        reader->steps[i].align_mask = att_align_nominal(1, attribute->attalign) - 1;
        if (attribute->attlen < -1)
            reader->walkable = false;
    }

    for (int i = 0; i < layout->input_count; i++) {
        Assert(attributes[i] >= 0 && attributes[i] < descriptor->natts);
        ReadStep *step = &reader->steps[attributes[i]];

        /* A step writes one input. A column with two uses, as weight and feature, is rare. */
        if (step->writer != NULL)
            reader->walkable = false;
        step->writer = &producer->writers[i];
        step->action = is_copied(&layout->inputs[i]) ? ACTION_COPY : ACTION_DECODE;
        step->offset = layout->inputs[i].first.offset;
        reader->last_attribute = Max(reader->last_attribute, attributes[i]);
    }
    merge_steps(reader);
    return reader;
}

/* Returns the position after the step's value. */
static pg_attribute_always_inline uint32 take_step(Producer *producer, const ReadStep *step,
                                                   const char *data, uint32 position, char *row)
{
    const uint32 aligned = (position + step->align_mask) & ~step->align_mask;

    if (step->action == ACTION_COPY) {
        if (step->length == sizeof(float))
            memcpy(row + step->offset, data + aligned, sizeof(float));
        else if (step->length == sizeof(double))
            memcpy(row + step->offset, data + aligned, sizeof(double));
        else
            memcpy(row + step->offset, data + aligned, step->length);
        return aligned + step->length;
    }

    /*
     * A varlena with a one-byte header is not aligned. Padding is always zero, so any other byte
     * here starts the value.
     */
    if (step->length > 0 || !VARATT_NOT_PAD_BYTE(data + position))
        position = aligned;
    const char *value = data + position;
    if (step->action == ACTION_DECODE)
        step->writer->write(producer, step->writer, fetch_att(value, step->by_value, step->length),
                            row);
    return position + (step->length > 0 ? (uint32)step->length : (uint32)VARSIZE_ANY(value));
}

static void walk_without_nulls(const HeapReader *reader, HeapTupleHeader tuple, char *row)
{
    const char *data = (const char *)tuple + tuple->t_hoff;
    const ReadStep *end = reader->merged_steps + reader->merged_count;
    uint32 position = 0;

    for (const ReadStep *step = reader->merged_steps; step < end; step++)
        position = take_step(reader->producer, step, data, position, row);
}

static void walk_with_nulls(const HeapReader *reader, HeapTupleHeader tuple, char *row)
{
    const char *data = (const char *)tuple + tuple->t_hoff;
    const int last = reader->last_attribute;
    const ReadStep *step = reader->steps;
    uint32 position = 0;

    for (int attribute = 0; attribute <= last; attribute++, step++) {
        if (!att_isnull(attribute, tuple->t_bits))
            position = take_step(reader->producer, step, data, position, row);
        else if (step->writer != NULL)
            input_write_missing(step->writer->input, row);
    }
}

/* A page is filled from its end, so the next tuple usually lies just below this one. */
static void prefetch_next(const HeapTupleData *tuple)
{
    for (uint32 back = CACHE_LINE_BYTES; back <= tuple->t_len; back += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)tuple->t_data - back);
}

void heap_reader_add(HeapReader *reader, TupleTableSlot *slot)
{
    Producer *producer = reader->producer;
    const HeapTupleData *tuple =
        TTS_IS_BUFFERTUPLE(slot) ? ((const HeapTupleTableSlot *)slot)->tuple : NULL;

    /* A tuple from before ALTER TABLE ... ADD COLUMN is short, and the slot knows the defaults. */
    if (unlikely(!reader->walkable || tuple == NULL ||
                 (int)HeapTupleHeaderGetNatts(tuple->t_data) <= reader->last_attribute)) {
        producer_add_slot(producer, slot, reader->attributes, reader->last_attribute);
        return;
    }

    prefetch_next(tuple);
    const bool has_nulls = (tuple->t_data->t_infomask & HEAP_HASNULL) != 0;
    if (has_nulls && att_isnull(reader->label_attribute, tuple->t_data->t_bits)) {
        producer->skipped_rows++;
        return;
    }

    MemoryContext outer = MemoryContextSwitchTo(producer->row_context);
    char *row = producer_begin_row(producer);
    if (has_nulls)
        walk_with_nulls(reader, tuple->t_data, row);
    else
        walk_without_nulls(reader, tuple->t_data, row);
    producer_end_row(producer);
    producer->direct_rows++;
    MemoryContextSwitchTo(outer);
}
