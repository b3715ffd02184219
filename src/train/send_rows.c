/*
 * Runs the scan in the caller's backend. Most rows go to the engine from feed nodes low in the plan
 * (scan/feed.c). Any that reach the top of the plan arrive at the DestReceiver here, which sends
 * them the same way.
 *
 * The engine must be told the job before the first row, and that message gives the length of every
 * array column. If a length is still unknown, rows wait in a tuplestore until each such column has
 * shown a value, which is usually in the first row, and arrays of integers a thousand. Looking
 * first and scanning again would not do: a volatile source gives other rows the second time.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/tuplestore.h"

#include "scan/array_lengths.h"
#include "train/send_rows.h"

typedef struct Receiver {
    DestReceiver base;
    const JobRequest *job;
    EngineLink *engine;
    MemoryContext context;
    int *attributes;    /* input i is attribute i */
    Producer *producer; /* NULL until the job has been sent */

    Tuplestorestate *held;
    TupleDesc descriptor;
} Receiver;

static void add_row(Receiver *receiver, TupleTableSlot *slot)
{
    producer_add_slot(receiver->producer, slot, receiver->attributes,
                      receiver->job->layout->input_count - 1);
}

static void send_held_rows(Receiver *receiver)
{
    TupleTableSlot *slot = MakeSingleTupleTableSlot(receiver->descriptor, &TTSOpsMinimalTuple);

    while (tuplestore_gettupleslot(receiver->held, true, false, slot)) {
        CHECK_FOR_INTERRUPTS();
        add_row(receiver, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
    tuplestore_end(receiver->held);
}

static void begin_job(Receiver *receiver)
{
    MemoryContext outer = MemoryContextSwitchTo(receiver->context);
    RowLayout *layout = receiver->job->layout;

    Assert(receiver->producer == NULL);

    /* A length that is unknown by now belongs to a column that was NULL in every row. */
    for (int i = 0; i < layout->input_count; i++)
        if (layout->inputs[i].field_count == UNKNOWN_LENGTH)
            layout->inputs[i].field_count = 0;
    settle_integer_arrays(layout);
    layout_arrange(layout);
    if (layout->field_count == 0)
        ereport(ERROR,
                (errcode(ERRCODE_DATA_EXCEPTION), errmsg("no column is left to be a feature"),
                 errdetail("The features are all arrays, and no element was found."),
                 errhint("Check that the source has rows with a label and values.")));

    job_send(receiver->job, receiver->engine);
    receiver->producer = producer_create(&receiver->engine->channel, layout);
    if (receiver->held != NULL)
        send_held_rows(receiver);
    MemoryContextSwitchTo(outer);
}

static void hold_row(Receiver *receiver, TupleTableSlot *slot)
{
    if (receiver->held == NULL) {
        MemoryContext outer = MemoryContextSwitchTo(receiver->context);
        receiver->held = tuplestore_begin_heap(false, false, work_mem);
        receiver->descriptor = CreateTupleDescCopy(slot->tts_tupleDescriptor);
        MemoryContextSwitchTo(outer);
    }
    tuplestore_puttupleslot(receiver->held, slot);
    learn_array_lengths(receiver->job->layout, slot);
    if (!layout_has_unknown_lengths(receiver->job->layout))
        begin_job(receiver);
}

static bool receive_row(TupleTableSlot *slot, DestReceiver *self)
{
    Receiver *receiver = (Receiver *)self;

    if (receiver->producer != NULL)
        add_row(receiver, slot);
    else
        hold_row(receiver, slot);
    return true;
}

void report_omissions(const JobRequest *job, int64 skipped_rows)
{
    const RowLayout *layout = job->layout;
    const SourceColumn *columns = job->options->source->columns;
    const char *label = columns[layout->inputs[layout->label].column].name;

    for (int i = 0; i < layout->input_count; i++)
        if (layout->inputs[i].field_count == 0)
            ereport(NOTICE, (errmsg("column \"%s\" is left out: its arrays have no elements",
                                    columns[layout->inputs[i].column].name)));
    if (skipped_rows > 0 && job->forecast != NULL)
        ereport(NOTICE, (errmsg_plural("skipped %lld row in which time \"%s\" is NULL",
                                       "skipped %lld rows in which time \"%s\" is NULL",
                                       skipped_rows, (long long)skipped_rows, label)));
    else if (skipped_rows > 0)
        ereport(NOTICE, (errmsg_plural("skipped %lld row in which label \"%s\" is NULL",
                                       "skipped %lld rows in which label \"%s\" is NULL",
                                       skipped_rows, (long long)skipped_rows, label)));
}

void send_rows(const ScanPlan *plan, const JobRequest *job, EngineLink *engine)
{
    Receiver receiver = {
        .base = *None_Receiver,
        .job = job,
        .engine = engine,
        .context = CurrentMemoryContext,
        .attributes = palloc(job->layout->input_count * sizeof(int)),
    };

    receiver.base.receiveSlot = receive_row;
    for (int i = 0; i < job->layout->input_count; i++)
        receiver.attributes[i] = i;

    if (!layout_has_unknown_lengths(job->layout))
        begin_job(&receiver);
    scan_plan_execute(plan, &receiver.base, receiver.producer);
    if (receiver.producer == NULL)
        begin_job(&receiver);
    producer_flush(receiver.producer);
}
