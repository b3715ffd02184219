/* Decodes rows straight into the ring's slots. Each scanning process has one. */
#ifndef BONSAI_SCAN_PRODUCER_H
#define BONSAI_SCAN_PRODUCER_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"

#include "columns/decoder.h"
#include "launcher/channel.h"
#include "scan/layout.h"
#include "scan/seen_keys.h"

typedef struct Producer Producer;
typedef struct InputWriter InputWriter;

/* Decodes one input of a row. */
struct InputWriter {
    void (*write)(Producer *producer, InputWriter *writer, Datum value, char *row);
    int32 offset;
    const Input *input;
    ColumnDecoder decoder;
    void (*write_array)(Producer *producer, InputWriter *writer, Datum value, char *row);
    Producer *producer;
    Flattener *flattener; /* for a document */
};

struct Producer {
    Channel *channel;
    const RowLayout *layout;
    InputWriter *writers; /* one for each input */
    FieldValue *fields;   /* room for the widest input */
    MemoryContext row_context;

    bool slot_used[MAX_RING_SLOTS];
    int32 slot; /* the ring slot now or last held; -1 before the first */
    int32 rows_in_slot;
    int32 slot_capacity;
    char *row; /* where the next row goes; NULL while no slot is held */

    SeenKeys seen; /* categories, and the paths of documents */
    SeenKeys documents;
    SeenKeys classes; /* the label's keys, kept apart so that their count is exact */
    StringInfoData texts;
    int32 text_count;

    int64 skipped_rows;
    int64 direct_rows;
};

/* The layout must have been arranged. */
Producer *producer_create(Channel *channel, const RowLayout *layout);

/* Sends what is held. More rows may follow. */
void producer_flush(Producer *producer);

/* Sends a row whose input i is the slot's attribute attributes[i], counted from 0. */
void producer_add_slot(Producer *producer, TupleTableSlot *slot, const int *attributes,
                       int last_attribute);

/*
 * For callers that fill rows themselves: between begin and end, every input is written. They
 * must be in row_context, which ending a row resets.
 */
char *producer_begin_row(Producer *producer);
void producer_end_row(Producer *producer);
void input_write_missing(const Input *input, char *row);

#endif
