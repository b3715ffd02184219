#include "postgres.h"

#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "columns/column_name.h"
#include "scan/snapshot.h"
#include "scan/source_scan.h"

typedef struct RecordReceiver {
    DestReceiver base;
    RecordVisitor visit;
    void *state;
    MemoryContext row_context;
    TupleDesc row_type;
} RecordReceiver;

static void begin_records(DestReceiver *self, int operation, TupleDesc row_type)
{
    ((RecordReceiver *)self)->row_type = BlessTupleDesc(CreateTupleDescCopy(row_type));
}

static bool receive_record(TupleTableSlot *slot, DestReceiver *self)
{
    RecordReceiver *receiver = (RecordReceiver *)self;

    slot_getallattrs(slot);

    MemoryContext outer = MemoryContextSwitchTo(receiver->row_context);
    HeapTuple tuple = heap_form_tuple(receiver->row_type, slot->tts_values, slot->tts_isnull);
    receiver->visit(HeapTupleGetDatum(tuple), receiver->state);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(receiver->row_context);
    return true;
}

static List *add_wanted(List *columns, const Source *source, const char *name, const char *role)
{
    if (name == NULL)
        return columns;
    return list_append_unique_int(columns,
                                  source_require_column(source, utf8_string_to_server(name), role));
}

/* The row reader chooses among columns that could stand for it, and warns if there is none. */
static List *add_feature(List *columns, const Source *source, const ModelColumn *feature)
{
    const char *name = utf8_string_to_server(feature->name);
    const int named = source_find_column(source, name);
    bool is_found = false;

    for (int i = 0; i < source->column_count; i++) {
        if ((named >= 0 ? i == named
                        : names_match(source->columns[i].name, name, MATCH_UNDERSCORES)) &&
            !(feature->is_optional && source->columns[i].hidden)) {
            columns = list_append_unique_int(columns, i);
            is_found = true;
        }
    }
    if (is_found || feature->is_optional)
        return columns;
    return add_wanted(columns, source, feature->name, "the model as a feature");
}

static char *select_text(const Source *source, const Model *model, RowRequest request)
{
    const RangeVar *relation = castNode(RangeVar, source->from);
    List *columns = NIL;
    const ListCell *cell;
    StringInfoData text;

    for (int32 i = 0; i < model->column_count; i++)
        columns = add_feature(columns, source, &model->columns[i]);
    columns = add_wanted(columns, source, model->offset,
                         psprintf("the model as its %s", model_offset_role(model)));
    columns = add_wanted(columns, source, request.label, "the model as its label");
    columns = add_wanted(columns, source, request.weight, "the model as its weight");
    columns = add_wanted(columns, source, request.group, "the model as its group");
    columns = add_wanted(columns, source, request.event, "the model as its event");

    initStringInfo(&text);
    appendStringInfoString(&text, "SELECT");
    foreach (cell, columns)
        appendStringInfo(&text, "%s %s", foreach_current_index(cell) > 0 ? "," : "",
                         quote_identifier(source->columns[lfirst_int(cell)].name));
    appendStringInfo(&text, " FROM %s",
                     quote_qualified_identifier(relation->schemaname, relation->relname));
    return text.data;
}

void scan_query(const char *query, RecordVisitor visit, void *state)
{
    RecordReceiver receiver = {.base = *None_Receiver, .visit = visit, .state = state};
    const SPIExecuteOptions options = {.read_only = true, .dest = &receiver.base};

    /* SPI takes DestNone to mean that the query is run for its side effects. */
    receiver.base.mydest = DestTuplestore;
    receiver.base.rStartup = begin_records;
    receiver.base.receiveSlot = receive_record;
    SPI_connect();
    receiver.row_context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai source row", ALLOCSET_DEFAULT_SIZES);

    const int status = SPI_execute_extended(query, &options);
    if (status != SPI_OK_SELECT)
        elog(ERROR, "could not read the source: %s", SPI_result_code_string(status));
    SPI_finish();
}

void scan_source(const Source *source, const Model *model, RowRequest request, RecordVisitor visit,
                 void *state)
{
    const char *query = select_text(source, model, request);

    snapshot_push_for_source(source);
    scan_query(query, visit, state);
    PopActiveSnapshot();
}
