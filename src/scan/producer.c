/*
 * Turns PostgreSQL's values into the engine's rows, in the shared ring of buffers. Every process
 * that scans has one producer. It takes a free ring slot, writes fixed-width rows into it as
 * scan/layout.h places them, and tells the engine when the slot is full. engine/protocol/wire.h has
 * the protocol. A ring slot is not a TupleTableSlot, which is what producer_add_slot reads.
 *
 * Each input has an InputWriter, whose function is chosen once from the column's type, so the loop
 * over a row's values does not branch on types.
 *
 * A category is written as its key, a 64-bit hash of its text, so processes need no shared
 * dictionary. The model needs the texts too. A producer sends a text when it first meets the key,
 * in batches of their own. A document is sent in the same way, with its leaves for a text.
 */
#include "postgres.h"

#include <math.h>
#include <sys/mman.h>

#include "access/tupmacs.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "launcher/engine_error.h"
#include "scan/producer.h"

/* Texts gather in local memory up to this size, so that their ring slot is held only briefly. */
#define TEXT_BATCH_BYTES (256 * 1024)

/* Of 8 bytes each. Most documents are unique, so their set is one that stays in the cache. */
#define SEEN_CATEGORIES (1 << 20)
#define SEEN_DOCUMENTS (1 << 14)

static int32 take_slot(Producer *producer)
{
    int32 slot;

    channel_read(producer->channel, END_FREE_SLOTS, &slot, sizeof(slot));
    return slot;
}

static void announce(Producer *producer, MessageType type, int32 slot, int32 count)
{
    const struct {
        MessageHeader header;
        SlotMessage body;
    } message = {{type, sizeof(SlotMessage)}, {slot, count}};

    channel_write(producer->channel, &message, sizeof(message));
}

static void send_rows(Producer *producer)
{
    announce(producer, MESSAGE_ROWS, producer->slot, producer->rows_in_slot);
    producer->row = NULL;
    producer->rows_in_slot = 0;
}

static void send_texts(Producer *producer)
{
    const int32 slot = take_slot(producer);

    Assert(producer->texts.len <= RING_SLOT_BYTES);
    memcpy(channel_slot(producer->channel, slot), producer->texts.data, producer->texts.len);
    announce(producer, MESSAGE_TEXTS, slot, producer->text_count);
    resetStringInfo(&producer->texts);
    producer->text_count = 0;
}

static void queue_text(Producer *producer, int32 field, uint64 key, Utf8Text string)
{
    static const char padding[sizeof(uint64)];
    const CategoryText record = {key, field, (int32)string.length};

    appendBinaryStringInfoNT(&producer->texts, (const char *)&record, sizeof(record));
    appendBinaryStringInfoNT(&producer->texts, string.bytes, record.length);
    appendBinaryStringInfoNT(&producer->texts, padding, -record.length & 7);
    producer->text_count++;
    if (producer->texts.len >= TEXT_BATCH_BYTES)
        send_texts(producer);
}

static pg_attribute_always_inline void write_key(Producer *producer, InputWriter *writer,
                                                 Datum value, char *row, SeenKeys *seen)
{
    const int32 field = writer->input->first_field;
    Utf8Text string;
    const uint64 key = column_decode_category(&writer->decoder, value, &string);

    *(uint64 *)(row + writer->offset) = key;
    if (key == CATEGORY_MISSING || !seen_keys_add(seen, field, key))
        return;
    if (writer->flattener != NULL) {
        const Document document = flatten_text(writer->flattener, string);

        string = (Utf8Text){document.bytes, document.length};
    } else {
        string.length = utf8_prefix_length(string.bytes, string.length, MAX_CATEGORY_TEXT);
    }
    queue_text(producer, field, key, string);
}

static void send_path(void *input_writer, uint64_t key, const char *text, size_t length)
{
    const InputWriter *writer = input_writer;

    if (seen_keys_add(&writer->producer->seen, writer->input->first_field, key))
        queue_text(writer->producer, writer->input->first_field, key, (Utf8Text){text, length});
}

static void write_document(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    const int32 field = writer->input->first_field;
    const Document document = flatten_datum(writer->flattener, value);
    const uint64 key = leaves_key(&writer->flattener->writer);

    *(uint64 *)(row + writer->offset) = key;
    if (key != CATEGORY_MISSING && seen_keys_add(&producer->documents, field, key))
        queue_text(producer, field, key, (Utf8Text){document.bytes, document.length});
}

static void write_category(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    write_key(producer, writer, value, row, &producer->seen);
}

/* The engine would find too many classes only after the last row. This fails sooner. */
static void write_class(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    write_key(producer, writer, value, row, &producer->classes);
    if (unlikely(producer->classes.count > MAX_CLASSES))
        ereport(ERROR,
                (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                 errmsg("label column \"%s\" has at least %u classes, and at most %d are allowed",
                        utf8_string_to_server(writer->input->name), producer->classes.count,
                        MAX_CLASSES),
                 errhint("To predict a quantity, convert the label to a number.")));
}

/* For one 8-byte field: a double, or the key of a category whose text is not needed, as a group. */
static void write_wide(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    writer->decoder.decode(&writer->decoder, value, (FieldValue *)(row + writer->offset));
}

/* The commonest case, a number, needs nothing of the decoder but its type. */
static void write_number(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    *(double *)(row + writer->offset) = writer->decoder.type->read_number(value);
}

static void write_float(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    *(float *)(row + writer->offset) = (float)writer->decoder.type->read_number(value);
}

static inline int64 present_integer(int64 value)
{
    return value + (value == INTEGER_MISSING);
}

static void write_integer(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    *(int64 *)(row + writer->offset) = present_integer(DatumGetInt64(value));
}

static void write_integers(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    ArrayType *array = column_checked_array(&writer->decoder, value);
    const bits8 *present = ARR_NULLBITMAP(array);
    const int64 *next = (const int64 *)array_elements(array);
    int64 *fields = (int64 *)(row + writer->offset);

    for (int i = 0; i < writer->input->field_count; i++)
        fields[i] =
            present != NULL && att_isnull(i, present) ? INTEGER_MISSING : present_integer(*next++);
}

static void store_numbers(Field first, const FieldValue *fields, int count, char *row)
{
    if (first.type == FIELD_FLOAT)
        for (int i = 0; i < count; i++)
            ((float *)(row + first.offset))[i] = (float)fields[i].number;
    else
        for (int i = 0; i < count; i++)
            ((double *)(row + first.offset))[i] = fields[i].number;
}

static void write_fields(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    const Input *input = writer->input;

    writer->decoder.decode(&writer->decoder, value, producer->fields);
    store_numbers(input->first, producer->fields, Min(input->field_count, 1), row);
    store_numbers(input->rest, producer->fields + 1, input->field_count - 1, row);
}

void input_write_missing(const Input *input, char *row)
{
    for (int i = 0; i < input->field_count; i++) {
        const Field field = input_field(input, i);
        if (field.type == FIELD_KEY)
            *(uint64 *)(row + field.offset) = CATEGORY_MISSING;
        else if (field.type == FIELD_INTEGER)
            *(int64 *)(row + field.offset) = INTEGER_MISSING;
        else if (field.type == FIELD_FLOAT)
            *(float *)(row + field.offset) = NAN;
        else
            *(double *)(row + field.offset) = NAN;
    }
}

/* The rows of a wrong guess are never trained on: see scan in train/run.c. */
static void write_guessed_array(Producer *producer, InputWriter *writer, Datum value, char *row)
{
    const Datum array = PointerGetDatum(PG_DETOAST_DATUM(value));

    if (column_array_length(&writer->decoder, array) == writer->input->field_count)
        writer->write_array(producer, writer, array, row);
    else
        producer->channel->control->varying_input = (int32)(writer - producer->writers) + 1;
}

static void init_document_writer(InputWriter *writer, const char *timezone)
{
    const Input *input = writer->input;
    const ColumnType *type = writer->decoder.type;

    writer->flattener = palloc(sizeof(Flattener));
    flattener_init(writer->flattener, input->document, input->blank_padded, zone_lookup(timezone),
                   input->type_id);
    if (writer->flattener->flatten == NULL)
        ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
                        errmsg("column \"%s\" has type %s, which does not have the model's parts",
                               utf8_string_to_server(input->name), format_type_be(input->type_id)),
                        errhint("Cast it to the type that it had in training.")));
    writer->flattener->writer.see_path = send_path;
    writer->flattener->writer.state = writer;

    /* A text has the key that it would have as a category, which it usually proves to be. */
    writer->write = input->document == DOCUMENT_TEXT && type != NULL && type->kind != COLUMN_ARRAY
                        ? write_category
                        : write_document;
}

static void init_writer(Producer *producer, InputWriter *writer, const Input *input)
{
    const char *timezone = producer->layout->timezone;
    const ModelColumn column = input_model_column(input);

    column_decoder_init(&writer->decoder, &column, timezone, input->type_id);
    writer->input = input;
    writer->producer = producer;
    writer->offset = input->first.offset;
    if (input->document != DOCUMENT_NONE) {
        init_document_writer(writer, timezone);
        return;
    }

    const ColumnKind given = writer->decoder.type->kind;
    const bool needs_text = input->role == ROLE_FEATURE || input->role == ROLE_LABEL;
    if (input->kind == COLUMN_CATEGORY && needs_text && given != COLUMN_ARRAY)
        writer->write = input->role == ROLE_LABEL ? write_class : write_category;
    else if (input->is_integer)
        writer->write = input->kind == COLUMN_ARRAY ? write_integers : write_integer;
    else if (input->kind == COLUMN_NUMBER && given == COLUMN_NUMBER && input->origin == 0)
        writer->write = input->first.type == FIELD_FLOAT ? write_float : write_number;
    else if (input->field_count != 1 || input->first.type == FIELD_FLOAT)
        writer->write = write_fields;
    else
        writer->write = write_wide;
    if (input->has_guessed_length) {
        writer->write_array = writer->write;
        writer->write = write_guessed_array;
    }
}

Producer *producer_create(Channel *channel, const RowLayout *layout)
{
    Producer *producer = palloc0(sizeof(Producer));

    Assert(layout->row_bytes > 0 && layout->row_bytes <= RING_SLOT_BYTES);
    producer->channel = channel;
    producer->layout = layout;
    producer->slot = -1;
    producer->slot_capacity = RING_SLOT_BYTES / layout->row_bytes;
    producer->fields = palloc((layout->field_count + 1) * sizeof(FieldValue));
    producer->writers = palloc0(layout->input_count * sizeof(InputWriter));
    for (int i = 0; i < layout->input_count; i++)
        init_writer(producer, &producer->writers[i], &layout->inputs[i]);
    producer->row_context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai row", ALLOCSET_DEFAULT_SIZES);
    seen_keys_init(&producer->seen, SEEN_CATEGORIES);
    seen_keys_init(&producer->documents, SEEN_DOCUMENTS);
    seen_keys_init(&producer->classes, SEEN_CATEGORIES);
    initStringInfo(&producer->texts);
    return producer;
}

/*
 * In a long scan every process writes to every ring slot, and would take a page fault on each page.
 * One madvise call maps a whole slot more cheaply. The first slot goes without, since a small table
 * may touch little of it.
 */
static void open_row_slot(Producer *producer)
{
    const bool first = producer->slot < 0;

    producer->slot = take_slot(producer);
    producer->row = channel_slot(producer->channel, producer->slot);
#ifdef MADV_POPULATE_READ
    if (!first && !producer->slot_used[producer->slot])
        (void)madvise(producer->row, RING_SLOT_BYTES, MADV_POPULATE_READ);
#endif
    producer->slot_used[producer->slot] = true;
}

char *producer_begin_row(Producer *producer)
{
    ControlPage *control = producer->channel->control;

    /* A slow source could otherwise go on for minutes before it next touches a pipe. */
    if (unlikely(control->ring.engine_ended))
        raise_engine_error(control);
    if (unlikely(producer->row == NULL))
        open_row_slot(producer);
    return producer->row;
}

void producer_end_row(Producer *producer)
{
    Assert(producer->row != NULL && producer->rows_in_slot < producer->slot_capacity);
    producer->row += producer->layout->row_bytes;
    if (++producer->rows_in_slot == producer->slot_capacity)
        send_rows(producer);
    if (!producer->row_context->isReset)
        MemoryContextReset(producer->row_context);
}

void producer_add_slot(Producer *producer, TupleTableSlot *slot, const int *attributes,
                       int last_attribute)
{
    const RowLayout *layout = producer->layout;

    slot_getsomeattrs(slot, last_attribute + 1);
    if (slot->tts_isnull[attributes[layout->label]]) {
        producer->skipped_rows++;
        return;
    }

    MemoryContext outer = MemoryContextSwitchTo(producer->row_context);
    char *row = producer_begin_row(producer);
    for (int i = 0; i < layout->input_count; i++) {
        InputWriter *writer = &producer->writers[i];
        if (slot->tts_isnull[attributes[i]])
            input_write_missing(writer->input, row);
        else
            writer->write(producer, writer, slot->tts_values[attributes[i]], row);
    }
    producer_end_row(producer);
    MemoryContextSwitchTo(outer);
}

void producer_flush(Producer *producer)
{
    ControlPage *control = producer->channel->control;

    if (producer->row != NULL)
        send_rows(producer);
    if (producer->text_count > 0)
        send_texts(producer);
    control->skipped_rows += producer->skipped_rows;
    control->direct_rows += producer->direct_rows;
    producer->skipped_rows = producer->direct_rows = 0;
}
