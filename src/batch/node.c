/*
 * The batching node reads up to a block of its child's rows, and shows them to predict/lookahead.c.
 * Then it filters, projects and returns them one at a time, as the child would have.
 *
 * It scores nothing itself, and cannot know whether the calls above it will want its rows: a filter
 * may drop most of them, or each may go to another model. So it asks, after each block, whether the
 * block paid. If not, it passes rows straight through for a while, twice as long each time.
 *
 * It also passes the first row through, which safety.c relies on. If its parent may stop early, it
 * never reads further ahead than the parent has already come.
 */
#include "postgres.h"

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "batch/node.h"
#include "batch/plan_tree.h"
#include "batch/table_row.h"
#include "common/attempt.h"
#include "predict/lookahead.h"

#define NODE_NAME "BonsaiBatch"

#define FIRST_SMALL_BLOCK 32
#define LONGEST_PAUSE (32 * BLOCK_ROWS)

/* No value in a tuple is larger. One that is, such as a model in memory, is not worth copying. */
#define LARGEST_COPIED_BYTES BLCKSZ

/* Kept from block to block. Most blocks fit, so they need no malloc. */
#define KEPT_BLOCK_BYTES ((Size)256 * 1024)

/* An entry of the custom_scan_tlist. One of the first three members says where it comes from. */
typedef struct Column {
    AttrNumber in_child;
    TableRow *table_row;
    ExprState *attempted;
    int16 length;
    bool by_value;
    Lookahead *lookahead; /* if calls take it as their row */
} Column;

typedef struct BatchState {
    CustomScanState custom;
    bool may_stop_early;
    bool reads_table;
    int column_count;
    Column *columns;
    AttrNumber last_in_child;

    /* The block. A row that passes through is a block of one, which is not copied. */
    MemoryContext context;
    bool is_ahead;
    int row_count;
    int next_row;
    Size bytes;
    Datum *values; /* [row * column_count + column] */
    bool *nulls;
    ItemPointerData places[BLOCK_ROWS];

    bool is_exhausted;
    int64 rows_read; /* since the scan last began */
    int pause;       /* rows that are yet to pass through */
    int next_pause;
} BatchState;

static void begin_column(BatchState *state, int index, Expr *source, bool is_scored)
{
    ScanState *scan = &state->custom.ss;
    Form_pg_attribute attribute = TupleDescAttr(scan->ss_ScanTupleSlot->tts_tupleDescriptor, index);
    Column *column = &state->columns[index];

    column->length = attribute->attlen;
    column->by_value = attribute->attbyval;
    if (is_table_row((Node *)source)) {
        column->table_row =
            table_row_create(RelationGetDescr(scan->ss_currentRelation), attribute->atttypid);
    } else if (IsA(source, Var)) {
        column->in_child = ((Var *)source)->varattno;
        state->last_in_child = Max(state->last_in_child, column->in_child);
    } else {
        column->attempted = ExecInitExpr(source, &scan->ps);
    }
    if (is_scored)
        column->lookahead =
            lookahead_create(column->attempted != NULL ? list_length(vars_of((Node *)source)) : 0);
}

static void batch_begin(CustomScanState *node, EState *estate, int flags)
{
    BatchState *state = (BatchState *)node;
    const CustomScan *plan = (CustomScan *)node->ss.ps.plan;
    const List *scored = list_nth(plan->custom_private, PRIVATE_SCORED_COLUMNS);
    ListCell *cell;

    Assert((flags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)) == 0);
    outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, flags);
    state->may_stop_early = boolVal(list_nth(plan->custom_private, PRIVATE_MAY_STOP_EARLY));

    /* WHERE CURRENT OF looks for the node with this table, and takes the ctid of its scan tuple. */
    state->reads_table = plan_is_table_scan(outerPlan(plan));
    if (state->reads_table)
        node->ss.ss_currentRelation = ((ScanState *)outerPlanState(node))->ss_currentRelation;

    state->column_count = list_length(plan->custom_scan_tlist);
    state->columns = palloc0(state->column_count * sizeof *state->columns);
    foreach (cell, plan->custom_scan_tlist)
        begin_column(state, foreach_current_index(cell), lfirst_node(TargetEntry, cell)->expr,
                     list_member_int(scored, foreach_current_index(cell)));
}

/* The table's tuple from which the child made a row. */
static TupleTableSlot *table_slot(const BatchState *state, TupleTableSlot *returned)
{
    const PlanState *child = outerPlanState(state);

    return child->ps_ProjInfo != NULL ? child->ps_ExprContext->ecxt_scantuple : returned;
}

/* Adds the child's row to the block. Returns whether the child may then go on to its next. */
static bool keep_row(BatchState *state, TupleTableSlot *slot)
{
    const int row = state->row_count++;
    Datum *values = state->values + (size_t)row * state->column_count;
    bool *nulls = state->nulls + (size_t)row * state->column_count;
    bool is_copied = state->is_ahead;

    if (state->reads_table)
        state->places[row] = table_slot(state, slot)->tts_tid;
    slot_getsomeattrs(slot, state->last_in_child);
    for (int i = 0; i < state->column_count; i++) {
        const Column *column = &state->columns[i];

        if (column->table_row != NULL) {
            values[i] = table_row_copy(column->table_row, table_slot(state, slot));
            nulls[i] = false;
            state->bytes += VARSIZE(DatumGetPointer(values[i]));
            continue;
        }
        nulls[i] = column->attempted != NULL || slot->tts_isnull[column->in_child - 1];
        values[i] = nulls[i] ? (Datum)0 : slot->tts_values[column->in_child - 1];
        if (nulls[i] || column->by_value || !is_copied)
            continue;

        const Size size = datumGetSize(values[i], false, column->length);
        is_copied = size <= LARGEST_COPIED_BYTES || column->lookahead != NULL;
        if (is_copied)
            values[i] = datumCopy(values[i], false, column->length);
        state->bytes += size;
    }
    return is_copied && state->bytes < (Size)work_mem * 1024;
}

/* Makes a row of the block the node's scan tuple. */
static TupleTableSlot *load_row(BatchState *state, int row)
{
    TupleTableSlot *slot = state->custom.ss.ss_ScanTupleSlot;
    const Datum *values = state->values + (size_t)row * state->column_count;
    const bool *nulls = state->nulls + (size_t)row * state->column_count;

    ExecClearTuple(slot);
    for (int i = 0; i < state->column_count; i++) {
        const Column *column = &state->columns[i];

        slot->tts_values[i] =
            column->table_row != NULL ? table_row_value(column->table_row, values[i]) : values[i];
        slot->tts_isnull[i] = nulls[i];
        if (column->lookahead != NULL)
            lookahead_move(column->lookahead, row, slot->tts_values[i]);
    }
    if (state->reads_table) {
        slot->tts_tid = state->places[row];
        slot->tts_tableOid = RelationGetRelid(state->custom.ss.ss_currentRelation);
    }
    state->custom.ss.ps.ps_ExprContext->ecxt_scantuple = slot;
    return ExecStoreVirtualTuple(slot);
}

typedef struct Attempt {
    BatchState *state;
    int column;
} Attempt;

static void attempt_column(void *argument, int row)
{
    const Attempt *attempt = argument;
    BatchState *state = attempt->state;
    const Column *column = &state->columns[attempt->column];
    ExprContext *context = state->custom.ss.ps.ps_ExprContext;
    const size_t place = (size_t)row * state->column_count + attempt->column;
    bool is_null;

    if (state->bytes >= (Size)work_mem * 2048)
        return;
    ResetExprContext(context);
    load_row(state, row);

    const Datum value = ExecEvalExprSwitchContext(column->attempted, context, &is_null);
    if (is_null)
        return;
    state->values[place] = datumCopy(value, false, column->length);
    state->nulls[place] = false;
    state->bytes += datumGetSize(state->values[place], false, column->length);
}

static void show_block(BatchState *state)
{
    /* PostgreSQL adds up this spare counter over the processes of a parallel query. */
    Instrumentation *instrument = state->custom.ss.ps.instrument;
    bool flags[BLOCK_ROWS];

    for (int i = 0; i < state->column_count; i++) {
        if (state->columns[i].attempted != NULL) {
            memset(flags, true, sizeof flags);
            attempt_rows(state->row_count, flags, attempt_column, &(Attempt){state, i});
        }
    }
    for (int i = 0; i < state->column_count; i++)
        if (state->columns[i].lookahead != NULL)
            lookahead_begin(state->columns[i].lookahead,
                            (RowsAhead){state->row_count, state->values + i, state->nulls + i,
                                        state->column_count},
                            instrument != NULL ? &instrument->ntuples2 : NULL);
}

static void end_block(BatchState *state)
{
    bool has_paid = false;

    ExecClearTuple(state->custom.ss.ss_ScanTupleSlot);
    if (state->is_ahead) {
        for (int i = 0; i < state->column_count; i++)
            if (state->columns[i].lookahead != NULL)
                has_paid |= lookahead_end(state->columns[i].lookahead);
        state->pause = has_paid ? 0 : state->next_pause;
        state->next_pause = has_paid ? 0 : Min(state->next_pause * 2 + BLOCK_ROWS, LONGEST_PAUSE);
    }
    state->is_ahead = false;
    state->row_count = state->next_row = 0;
    state->bytes = 0;
}

static int next_block_size(BatchState *state)
{
    /* A recheck of a row that was updated meanwhile reads just that row. */
    if (state->custom.ss.ps.state->es_epq_active != NULL ||
        state->rows_read < (state->may_stop_early ? FIRST_SMALL_BLOCK : 1))
        return 1;
    if (state->pause > 0) {
        state->pause--;
        return 1;
    }
    return state->may_stop_early ? (int)Min(state->rows_read, BLOCK_ROWS) : BLOCK_ROWS;
}

/* Where the next block's rows go. */
static MemoryContext prepare_block(BatchState *state, int size)
{
    const PlanState *node = &state->custom.ss.ps;

    state->is_ahead = size > 1;
    if (!state->is_ahead) {
        state->values = state->custom.ss.ss_ScanTupleSlot->tts_values;
        state->nulls = state->custom.ss.ss_ScanTupleSlot->tts_isnull;
        return node->ps_ExprContext->ecxt_per_tuple_memory;
    }
    if (state->context == NULL)
        state->context = GenerationContextCreate(node->state->es_query_cxt, "bonsai batch", 0,
                                                 KEPT_BLOCK_BYTES, KEPT_BLOCK_BYTES);
    MemoryContextReset(state->context);

    const size_t count = (size_t)size * state->column_count;
    state->values = MemoryContextAlloc(state->context, count * sizeof(Datum));
    state->nulls = MemoryContextAlloc(state->context, count * sizeof(bool));
    return state->context;
}

/* False at the end of the rows. */
static bool read_block(BatchState *state)
{
    end_block(state);

    const int size = state->is_exhausted ? 0 : next_block_size(state);
    MemoryContext context = prepare_block(state, size);
    MemoryContext outer = CurrentMemoryContext;

    for (bool has_room = true; has_room && state->row_count < size;) {
        TupleTableSlot *slot = ExecProcNode(outerPlanState(state));

        if (TupIsNull(slot)) {
            state->is_exhausted = true;
            break;
        }
        MemoryContextSwitchTo(context);
        has_room = keep_row(state, slot);
        MemoryContextSwitchTo(outer);
    }
    state->rows_read += state->row_count;
    state->is_ahead &= state->row_count > 0;
    if (state->is_ahead) {
        MemoryContextSwitchTo(context);
        show_block(state);
        MemoryContextSwitchTo(outer);
    }

    /* A query may have such a node for each of a thousand partitions. */
    if (state->row_count == 0 && state->context != NULL) {
        MemoryContextDelete(state->context);
        state->context = NULL;
    }
    return state->row_count > 0;
}

/* ExecScan would take the node, in a recheck, for a join that was pushed down to it. */
static TupleTableSlot *batch_next(CustomScanState *node)
{
    BatchState *state = (BatchState *)node;
    PlanState *plan = &node->ss.ps;

    for (;;) {
        ResetExprContext(plan->ps_ExprContext);
        if (state->next_row == state->row_count && !read_block(state))
            return NULL;

        TupleTableSlot *slot = load_row(state, state->next_row++);
        if (ExecQual(plan->qual, plan->ps_ExprContext))
            return plan->ps_ProjInfo != NULL ? ExecProject(plan->ps_ProjInfo) : slot;
        InstrCountFiltered1(node, 1);
        CHECK_FOR_INTERRUPTS();
    }
}

static void batch_rescan(CustomScanState *node)
{
    BatchState *state = (BatchState *)node;

    end_block(state);
    state->is_exhausted = false;
    state->rows_read = 0;
    if (outerPlanState(node)->chgParam == NULL)
        ExecReScan(outerPlanState(node));
}

static void batch_end(CustomScanState *node)
{
    ExecEndNode(outerPlanState(node));
}

static void batch_explain(CustomScanState *node, List *ancestors, ExplainState *explain)
{
    if (explain->analyze && node->ss.ps.instrument != NULL)
        ExplainPropertyFloat("Batched Calls", NULL, node->ss.ps.instrument->ntuples2, 0, explain);
}

static const CustomExecMethods execution_methods = {.CustomName = NODE_NAME,
                                                    .BeginCustomScan = batch_begin,
                                                    .ExecCustomScan = batch_next,
                                                    .EndCustomScan = batch_end,
                                                    .ReScanCustomScan = batch_rescan,
                                                    .ExplainCustomScan = batch_explain};

static Node *batch_create(CustomScan *plan)
{
    BatchState *state = (BatchState *)newNode(sizeof *state, T_CustomScanState);

    state->custom.methods = &execution_methods;
    return (Node *)state;
}

const CustomScanMethods batch_node_methods = {NODE_NAME, batch_create};
