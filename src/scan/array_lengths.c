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

void learn_array_lengths(RowLayout *layout, TupleTableSlot *slot)
{
    slot_getallattrs(slot);
    if (slot->tts_isnull[layout->label])
        return;
    for (int i = 0; i < layout->input_count; i++) {
        Input *input = &layout->inputs[i];
        if (input->field_count != UNKNOWN_LENGTH || slot->tts_isnull[i])
            continue;

        const ModelColumn column = input_model_column(input);
        ColumnDecoder decoder;
        column_decoder_init(&decoder, &column, NULL, input->type_id);
        input->field_count = column_array_length(&decoder, slot->tts_values[i]);
    }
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
