#include "postgres.h"

#include "optimizer/optimizer.h"

#include "columns/decoder.h"
#include "scan/array_lengths.h"
#include "scan/table_scans.h"

/* If an array is NULL in this many rows, the scan itself finds its length (train/send_rows.c). */
#define PROBE_ROWS 1000

typedef struct Probe {
    DestReceiver base;
    RowLayout *layout;
    int rows;
} Probe;

void settle_integer_arrays(RowLayout *layout)
{
    for (Input *input = layout->inputs; input < layout->inputs + layout->input_count; input++) {
        if (input->field_count != UNKNOWN_LENGTH) {
            input->has_guessed_length |= input->may_be_set;
            input->may_be_set = false;
        }
    }
}

void learn_array_lengths(RowLayout *layout, TupleTableSlot *slot)
{
    slot_getallattrs(slot);
    if (slot->tts_isnull[layout->label])
        return;
    for (int i = 0; i < layout->input_count; i++) {
        Input *input = &layout->inputs[i];
        if ((input->field_count != UNKNOWN_LENGTH && !input->may_be_set) || slot->tts_isnull[i])
            continue;

        const ModelColumn column = input_model_column(input);
        ColumnDecoder decoder;
        column_decoder_init(&decoder, &column, NULL, input->type_id);

        const int32 length = column_array_length(&decoder, slot->tts_values[i]);
        if (input->may_be_set &&
            (length == 0 || (input->field_count != UNKNOWN_LENGTH && input->field_count != length)))
            input_use_as_document(input, DOCUMENT_LIST);
        else
            input->field_count = length;
    }
    if (++layout->probed_rows >= PROBE_ROWS)
        settle_integer_arrays(layout);
}

static bool probe_row(TupleTableSlot *slot, DestReceiver *self)
{
    Probe *probe = (Probe *)self;

    learn_array_lengths(probe->layout, slot);
    return layout_has_unknown_lengths(probe->layout) && ++probe->rows < PROBE_ROWS;
}

bool can_probe_array_lengths(const PlannedStmt *statement, const Query *query)
{
    return only_scans_tables(statement->planTree) && !contain_volatile_functions((Node *)query);
}

DestReceiver *array_length_probe(RowLayout *layout)
{
    Probe *probe = palloc(sizeof(Probe));

    *probe = (Probe){.base = *None_Receiver, .layout = layout};
    probe->base.receiveSlot = probe_row;
    return &probe->base;
}
