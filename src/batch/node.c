/*
 * The batching node reads up to a block of its child's rows, and shows them to predict/lookahead.c.
 * Then it filters, projects and returns them one at a time, as the child would have. If its filter
 * begins with pure clauses, it attempts those as it reads, to fill the block with rows that count.
 *
 * It scores nothing itself, and cannot know whether the calls above it will want its rows: a join
 * may drop most of them, or each may go to another model. So it asks, after each block, whether the
 * block paid. If not, it passes rows straight through for a while, twice as long each time.
 *
 * It also passes the first row through, which safety.c relies on. If its parent may stop early, it
 * never reads further ahead than it has already come.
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

#define FIRST_SHORT_BLOCK 32
#define LONGEST_PAUSE (64 * BLOCK_ROWS)

/* No value in a tuple is larger. One that is, such as a model in memory, is not worth copying. */
#define LARGEST_COPIED_BYTES BLCKSZ

/* Kept from block to block. Most blocks fit, so they need no malloc. */
#define KEPT_BLOCK_BYTES ((Size)256 * 1024)

/* An entry of the custom_scan_tlist. One of the next three members says where it comes from. */
typedef struct Column {
    int index;
    AttrNumber in_child;
    TableRow *table_row;
    ExprState *attempted;
    int16 length;
    Lookahead *lookahead; /* if calls take it as their row */
} Column;

/* The rows that have been read ahead. */
typedef struct Block {
    MemoryContext context;
    int row_count;
    int next_row;
    Size bytes;
    Datum *values; /* [row * column_count + column] */
    bool *nulls;
    ItemPointerData *places;
} Block;

typedef struct BatchState {
    CustomScanState custom;
    bool may_stop_early;
    int64 most_rows; /* that the child may be asked for */
    ExprState *early_filter;
    bool filter_needs_rows; /* it uses one of the table_rows */

    /* Lists of Columns. */
    int column_count;
    List *from_child;
    List *by_reference; /* those of from_child that are */
    List *table_rows;
    List *attempted;
    List *scored;
    AttrNumber last_in_child;

    Block block;
    bool is_exhausted;
    int64 rows_read; /* since the scan last began */
    int pause;       /* rows that are yet to pass through */
    int next_pause;
} BatchState;

static void begin_column(BatchState *state, int index, Node *source, bool is_scored)
{
    ScanState *scan = &state->custom.ss;
    Form_pg_attribute attribute = TupleDescAttr(scan->ss_ScanTupleSlot->tts_tupleDescriptor, index);
    Column *column = palloc0(sizeof *column);
    ListCell *cell;

    column->index = index;
    column->length = attribute->attlen;
    if (is_table_row(source) || is_row_of_columns(source)) {
        column->table_row = table_row_create(RelationGetDescr(scan->ss_currentRelation), source);
        state->table_rows = lappend(state->table_rows, column);
        foreach (cell, vars_of((Node *)scan->ps.plan->qual))
            state->filter_needs_rows |= lfirst_node(Var, cell)->varattno == index + 1;
    } else if (IsA(source, Var)) {
        column->in_child = ((Var *)source)->varattno;
        state->last_in_child = Max(state->last_in_child, column->in_child);
        state->from_child = lappend(state->from_child, column);
        if (!attribute->attbyval)
            state->by_reference = lappend(state->by_reference, column);
    } else {
        column->attempted = ExecInitExpr((Expr *)source, &scan->ps);
        state->attempted = lappend(state->attempted, column);
    }
    if (is_scored) {
        column->lookahead = lookahead_create(column->attempted != NULL);
        state->scored = lappend(state->scored, column);
    }
}

static void batch_begin(CustomScanState *node, EState *estate, int flags)
{
    BatchState *state = (BatchState *)node;
    const CustomScan *plan = (CustomScan *)node->ss.ps.plan;
    const List *scored = list_nth(plan->custom_private, PRIVATE_SCORED_COLUMNS);
    const int sort_limit = intVal(list_nth(plan->custom_private, PRIVATE_SORT_LIMIT));
    const int early_clauses = intVal(list_nth(plan->custom_private, PRIVATE_EARLY_CLAUSES));
    ListCell *cell;

    Assert((flags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)) == 0);
    outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, flags);
    state->may_stop_early = boolVal(list_nth(plan->custom_private, PRIVATE_MAY_STOP_EARLY));
    state->early_filter =
        ExecInitQual(list_truncate(list_copy(plan->scan.plan.qual), early_clauses), &node->ss.ps);

    /* PostgreSQL would tell the sort of its limit, but not through a node that it does not know. */
    state->most_rows = sort_limit > 0 ? sort_limit : PG_INT64_MAX;
    if (sort_limit > 0)
        ExecSetTupleBound(sort_limit, outerPlanState(node));

    /* WHERE CURRENT OF looks for the node with this table, and takes the ctid of its scan tuple. */
    if (plan_is_table_scan(outerPlan(plan))) {
        node->ss.ss_currentRelation = ((ScanState *)outerPlanState(node))->ss_currentRelation;
        node->ss.ss_ScanTupleSlot->tts_tableOid = RelationGetRelid(node->ss.ss_currentRelation);
    }

    state->column_count = list_length(plan->custom_scan_tlist);
    foreach (cell, plan->custom_scan_tlist)
        begin_column(state, foreach_current_index(cell),
                     (Node *)lfirst_node(TargetEntry, cell)->expr,
                     list_member_int(scored, foreach_current_index(cell)));
}

/*
 * Makes the child's next row the scan tuple, as yet without the columns that the node adds. Returns
 * the slot that the row came from, which for a table has its tuple; or NULL at the end.
 */
static pg_attribute_always_inline TupleTableSlot *fetch_row(BatchState *state)
{
    PlanState *child = outerPlanState(state);
    TupleTableSlot *slot = state->custom.ss.ss_ScanTupleSlot;
    ListCell *cell;

    ExecClearTuple(slot);
    ResetExprContext(state->custom.ss.ps.ps_ExprContext);

    TupleTableSlot *source = state->rows_read < state->most_rows ? ExecProcNode(child) : NULL;
    if (TupIsNull(source)) {
        state->is_exhausted = true;
        return NULL;
    }
    state->rows_read++;
    slot_getsomeattrs(source, state->last_in_child);
    memset(slot->tts_isnull, true, state->column_count * sizeof(bool));
    foreach (cell, state->from_child) {
        const Column *column = lfirst(cell);

        slot->tts_values[column->index] = source->tts_values[column->in_child - 1];
        slot->tts_isnull[column->index] = source->tts_isnull[column->in_child - 1];
    }
    if (state->custom.ss.ss_currentRelation != NULL && child->ps_ProjInfo != NULL)
        source = child->ps_ExprContext->ecxt_scantuple;
    ExecStoreVirtualTuple(slot)->tts_tid = source->tts_tid;
    return source;
}

static void add_table_rows(BatchState *state, TupleTableSlot *source)
{
    TupleTableSlot *slot = state->custom.ss.ss_ScanTupleSlot;
    MemoryContext outer =
        MemoryContextSwitchTo(state->custom.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    ListCell *cell;

    foreach (cell, state->table_rows) {
        const Column *column = lfirst(cell);

        slot->tts_values[column->index] =
            table_row_value(column->table_row, table_row_copy(column->table_row, source));
        slot->tts_isnull[column->index] = false;
    }
    MemoryContextSwitchTo(outer);
}

/* Makes the child's next row the scan tuple, if there is one and it passes the filter. */
static bool pass_row(BatchState *state)
{
    PlanState *node = &state->custom.ss.ps;
    TupleTableSlot *source = fetch_row(state);

    if (source == NULL)
        return false;
    if (state->filter_needs_rows)
        add_table_rows(state, source);
    if (!ExecQual(node->qual, node->ps_ExprContext)) {
        InstrCountFiltered1(node, 1);
        return false;
    }
    if (!state->filter_needs_rows)
        add_table_rows(state, source);
    return true;
}

/* Adds the scan tuple to the block. Returns whether the child may then go on to its next row. */
static bool keep_row(BatchState *state, TupleTableSlot *source)
{
    const TupleTableSlot *slot = state->custom.ss.ss_ScanTupleSlot;
    Block *block = &state->block;
    Datum *values = block->values + (size_t)block->row_count * state->column_count;
    bool *nulls = block->nulls + (size_t)block->row_count * state->column_count;
    MemoryContext outer = MemoryContextSwitchTo(block->context);
    bool is_copied = true;
    ListCell *cell;

    block->places[block->row_count++] = slot->tts_tid;
    for (int i = 0; i < state->column_count; i++) {
        values[i] = slot->tts_values[i];
        nulls[i] = slot->tts_isnull[i];
    }
    foreach (cell, state->table_rows) {
        const Column *column = lfirst(cell);

        values[column->index] = table_row_copy(column->table_row, source);
        nulls[column->index] = false;
        block->bytes += VARSIZE(DatumGetPointer(values[column->index]));
    }
    foreach (cell, state->by_reference) {
        const Column *column = lfirst(cell);
        Datum *value = &values[column->index];
        const Size size = nulls[column->index] ? 0 : datumGetSize(*value, false, column->length);

        block->bytes += size;
        if (size > LARGEST_COPIED_BYTES && column->lookahead == NULL)
            is_copied = false;
        else if (size > 0)
            *value = datumCopy(*value, false, column->length);
    }
    MemoryContextSwitchTo(outer);
    return is_copied && block->bytes < (Size)work_mem * 1024;
}

/* Makes a row of the block the scan tuple. */
static void load_row(BatchState *state, int row)
{
    TupleTableSlot *slot = state->custom.ss.ss_ScanTupleSlot;
    const size_t first = (size_t)row * state->column_count;
    ListCell *cell;

    ExecClearTuple(slot);
    ResetExprContext(state->custom.ss.ps.ps_ExprContext);
    for (int i = 0; i < state->column_count; i++) {
        slot->tts_values[i] = state->block.values[first + i];
        slot->tts_isnull[i] = state->block.nulls[first + i];
    }
    foreach (cell, state->table_rows) {
        const Column *column = lfirst(cell);

        slot->tts_values[column->index] =
            table_row_value(column->table_row, slot->tts_values[column->index]);
    }
    foreach (cell, state->scored) {
        const Column *column = lfirst(cell);

        lookahead_move(column->lookahead, row, slot->tts_values[column->index]);
    }
    ExecStoreVirtualTuple(slot)->tts_tid = state->block.places[row];
}

typedef struct Attempt {
    BatchState *state;
    const Column *column;
    bool is_rejected;
} Attempt;

static void attempt_filter(void *argument, int row)
{
    Attempt *attempt = argument;

    attempt->is_rejected =
        !ExecQual(attempt->state->early_filter, attempt->state->custom.ss.ps.ps_ExprContext);
}

/* A row for which the filter fails is kept, to fail again in its turn. */
static bool is_rejected_early(BatchState *state)
{
    Attempt attempt = {.state = state};
    bool is_wanted = true;

    if (state->early_filter != NULL)
        attempt_rows(1, &is_wanted, attempt_filter, &attempt);
    return attempt.is_rejected;
}

static void attempt_column(void *argument, int row)
{
    const Attempt *attempt = argument;
    BatchState *state = attempt->state;
    const Column *column = attempt->column;
    const size_t place = (size_t)row * state->column_count + column->index;
    bool is_null;

    if (state->block.bytes >= (Size)work_mem * 1024 * 2)
        return;
    load_row(state, row);

    const Datum value =
        ExecEvalExprSwitchContext(column->attempted, state->custom.ss.ps.ps_ExprContext, &is_null);
    if (is_null)
        return;
    state->block.values[place] = datumCopy(value, false, column->length);
    state->block.nulls[place] = false;
    state->block.bytes += datumGetSize(state->block.values[place], false, column->length);
}

static void show_block(BatchState *state)
{
    /* PostgreSQL adds up its spare counter over the processes of a parallel query. */
    Instrumentation *instrument = state->custom.ss.ps.instrument;
    const Block *block = &state->block;
    MemoryContext outer = MemoryContextSwitchTo(block->context);
    bool flags[BLOCK_ROWS];
    ListCell *cell;

    foreach (cell, state->attempted) {
        memset(flags, true, sizeof flags);
        attempt_rows(block->row_count, flags, attempt_column,
                     &(Attempt){.state = state, .column = lfirst(cell)});
    }
    foreach (cell, state->scored) {
        const Column *column = lfirst(cell);

        lookahead_begin(column->lookahead,
                        (RowsAhead){block->row_count, block->values + column->index,
                                    block->nulls + column->index, state->column_count},
                        instrument != NULL ? &instrument->ntuples2 : NULL);
    }
    MemoryContextSwitchTo(outer);
}

static void read_block(BatchState *state)
{
    const int64 last_row = state->may_stop_early ? state->rows_read * 2 : PG_INT64_MAX;
    const size_t value_count = (size_t)BLOCK_ROWS * state->column_count;
    Block *block = &state->block;

    if (block->context == NULL)
        block->context =
            GenerationContextCreate(state->custom.ss.ps.state->es_query_cxt, "bonsai batch", 0,
                                    KEPT_BLOCK_BYTES, KEPT_BLOCK_BYTES);
    MemoryContextReset(block->context);
    block->values = MemoryContextAlloc(block->context, value_count * sizeof(Datum));
    block->nulls = MemoryContextAlloc(block->context, value_count * sizeof(bool));
    block->places = MemoryContextAlloc(block->context, BLOCK_ROWS * sizeof(ItemPointerData));

    while (block->row_count < BLOCK_ROWS && state->rows_read < last_row) {
        TupleTableSlot *source = fetch_row(state);

        if (source != NULL && is_rejected_early(state))
            InstrCountFiltered1(state, 1);
        else if (source == NULL || !keep_row(state, source))
            break;
    }
    if (block->row_count > 0)
        show_block(state);
}

static void end_block(BatchState *state)
{
    bool has_paid = false;
    ListCell *cell;

    foreach (cell, state->scored)
        has_paid |= lookahead_end(((Column *)lfirst(cell))->lookahead);
    state->pause = has_paid ? 0 : state->next_pause;
    state->next_pause = has_paid ? 0 : Min(state->next_pause * 2 + BLOCK_ROWS, LONGEST_PAUSE);
    state->block = (Block){.context = state->block.context};
}

/* A query may have such a node for each of a thousand partitions. */
static void release_memory(BatchState *state)
{
    ListCell *cell;

    ExecClearTuple(state->custom.ss.ss_ScanTupleSlot);
    if (state->block.context != NULL)
        MemoryContextDelete(state->block.context);
    state->block.context = NULL;
    foreach (cell, state->scored)
        lookahead_release(((Column *)lfirst(cell))->lookahead);
}

static bool should_pass_row(BatchState *state)
{
    /* A recheck of a row that was updated meanwhile reads just that row. */
    if (state->rows_read < (state->may_stop_early ? FIRST_SHORT_BLOCK : 1) ||
        state->custom.ss.ps.state->es_epq_active != NULL)
        return true;
    if (state->pause == 0)
        return false;
    state->pause--;
    return true;
}

/* Makes the next row that passes the filter the scan tuple. False at the end. */
static bool find_row(BatchState *state)
{
    PlanState *node = &state->custom.ss.ps;

    for (;;) {
        CHECK_FOR_INTERRUPTS();
        if (state->block.next_row < state->block.row_count) {
            load_row(state, state->block.next_row++);
            if (ExecQual(node->qual, node->ps_ExprContext))
                return true;
            InstrCountFiltered1(node, 1);
        } else if (state->block.row_count > 0) {
            end_block(state);
        } else if (state->is_exhausted) {
            release_memory(state);
            return false;
        } else if (!should_pass_row(state)) {
            read_block(state);
        } else if (pass_row(state)) {
            return true;
        }
    }
}

/* ExecScan would take the node, in a recheck, for a join that was pushed down to it. */
static TupleTableSlot *batch_next(CustomScanState *node)
{
    node->ss.ps.ps_ExprContext->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
    if (!find_row((BatchState *)node))
        return NULL;
    return node->ss.ps.ps_ProjInfo != NULL ? ExecProject(node->ss.ps.ps_ProjInfo)
                                           : node->ss.ss_ScanTupleSlot;
}

static void batch_rescan(CustomScanState *node)
{
    BatchState *state = (BatchState *)node;

    ExecClearTuple(node->ss.ss_ScanTupleSlot);
    if (state->block.row_count > 0)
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
