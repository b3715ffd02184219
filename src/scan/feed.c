/*
 * PostgreSQL plans the SELECT, checks its privileges, and runs it with its own parallel machinery.
 * What would be slow is carrying every row up the plan and through the workers' tuple queues to
 * one process. So a *feed* node is put into the finished plan, below every node that only
 * passes columns on. It sends all its child's rows to the engine, and returns none itself:
 *
 *     Gather -> Parallel Append -> Feed -> Parallel Seq Scan on one partition, with its filter
 *                               -> Feed -> Parallel Hash Join ...
 *
 * Over a sequential scan of plain columns the feed is *direct*: the scan's projection is removed
 * and the feed reads the heap tuple that passed the scan's filter. Row policies and the conditions
 * of views are that filter, so they hold on this path as on any other. Rows that no feed takes
 * reach the top of the plan as usual.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "scan/feed.h"
#include "scan/heap_reader.h"

/* The items of CustomScan.custom_private. */
enum {
    PRIVATE_PARAMETER, /* the executor parameter in which a process's feeds share a producer */
    PRIVATE_DIRECT,
    PRIVATE_ATTRIBUTES /* for each input, its attribute in the child's rows or in the table */
};

/* Query parameters, which PostgreSQL copies to parallel workers: how they find the job. */
enum {
    PARAMETER_ADDRESS,
    PARAMETER_LAYOUT,
    PARAMETER_COUNT
};

static ParamExecData *producer_parameter(const CustomScanState *state)
{
    const List *private = ((const CustomScan *)state->ss.ps.plan)->custom_private;
    return &state->ss.ps.state->es_param_exec_vals[intVal(list_nth(private, PRIVATE_PARAMETER))];
}

static Producer *producer_of(const CustomScanState *state)
{
    return (Producer *)DatumGetPointer(producer_parameter(state)->value);
}

static Datum pack(const void *bytes, size_t length)
{
    bytea *packed = palloc(VARHDRSZ + length);

    SET_VARSIZE(packed, VARHDRSZ + length);
    memcpy(VARDATA(packed), bytes, length);
    return PointerGetDatum(packed);
}

static void *unpack(const ParamExternData *parameter)
{
    const bytea *packed = DatumGetByteaP(parameter->value);
    const size_t length = VARSIZE(packed) - VARHDRSZ;

    return memcpy(palloc(length), VARDATA(packed), length);
}

ParamListInfo feeds_parameters(const Producer *producer)
{
    const Channel *channel = producer->channel;
    const RowLayout *layout = producer->layout;
    ParamListInfo list = makeParamList(PARAMETER_COUNT);

    list->params[PARAMETER_ADDRESS] = (ParamExternData){
        .value = pack(&channel->address, sizeof(channel->address)), .ptype = BYTEAOID};
    list->params[PARAMETER_LAYOUT] = (ParamExternData){
        .value = pack(layout, layout_size(layout->input_count)), .ptype = BYTEAOID};
    return list;
}

void feeds_attach(const Feeds *feeds, QueryDesc *query, Producer *producer)
{
    query->estate->es_param_exec_vals[feeds->parameter].value = PointerGetDatum(producer);
}

/* The channel is closed by the worker's exit. */
static Producer *create_worker_producer(ParamListInfo parameters)
{
    Channel *channel = palloc(sizeof(Channel));

    channel_init(channel);
    channel_open(channel, unpack(&parameters->params[PARAMETER_ADDRESS]), SIDE_PRODUCER);
    channel->control->scan_workers++;
    return producer_create(channel, unpack(&parameters->params[PARAMETER_LAYOUT]));
}

static void begin_feed(CustomScanState *state, EState *estate, int flags)
{
    outerPlanState(state) = ExecInitNode(outerPlan(state->ss.ps.plan), estate, flags);
    if (IsParallelWorker() && producer_of(state) == NULL)
        producer_parameter(state)->value =
            PointerGetDatum(create_worker_producer(estate->es_param_list_info));
}

static bool next_row(PlanState *child, TupleTableSlot **slot)
{
    *slot = ExecProcNode(child);
    return !TupIsNull(*slot);
}

static TupleTableSlot *run_feed(CustomScanState *state)
{
    const List *private = ((const CustomScan *)state->ss.ps.plan)->custom_private;
    const List *listed = list_nth(private, PRIVATE_ATTRIBUTES);
    PlanState *child = outerPlanState(state);
    Producer *producer = producer_of(state);
    int *attributes = palloc(list_length(listed) * sizeof(int));
    int last = 0;
    TupleTableSlot *slot;

    Assert(producer != NULL && list_length(listed) == producer->layout->input_count);
    for (int i = 0; i < list_length(listed); i++) {
        attributes[i] = list_nth_int(listed, i);
        last = Max(last, attributes[i]);
    }

    if (boolVal(list_nth(private, PRIVATE_DIRECT))) {
        TupleTableSlot *scanned = ((ScanState *)child)->ss_ScanTupleSlot;
        HeapReader *reader = heap_reader_create(producer, scanned->tts_tupleDescriptor, attributes);
        while (next_row(child, &slot))
            heap_reader_add(reader, scanned);
    } else {
        while (next_row(child, &slot))
            producer_add_slot(producer, slot, attributes, last);
    }
    return NULL;
}

/* Gather waits for its workers to exit, so their last rows come before the caller's END_OF_ROWS. */
static void end_feed(CustomScanState *state)
{
    if (IsParallelWorker())
        producer_flush(producer_of(state));
    ExecEndNode(outerPlanState(state));
}

static void rescan_feed(CustomScanState *state)
{
    elog(ERROR, "the rows of a training cannot be scanned twice");
}

static const CustomExecMethods exec_methods = {
    .CustomName = "bonsai feed",
    .BeginCustomScan = begin_feed,
    .ExecCustomScan = run_feed,
    .EndCustomScan = end_feed,
    .ReScanCustomScan = rescan_feed,
};

static Node *create_feed_state(CustomScan *plan)
{
    CustomScanState *state = makeNode(CustomScanState);

    state->methods = &exec_methods;
    return (Node *)state;
}

static const CustomScanMethods scan_methods = {"bonsai feed", create_feed_state};

void feed_register(void)
{
    RegisterCustomScanMethods(&scan_methods);
}

static Plan *make_feed(Feeds *feeds, Plan *child, List *attributes, bool direct)
{
    CustomScan *feed = makeNode(CustomScan);
    Plan *plan = &feed->scan.plan;
    ListCell *cell;

    /* The nodes above expect the child's columns, though they never get a row. */
    foreach (cell, child->targetlist) {
        TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));
        const Node *value = (const Node *)entry->expr;
        entry->expr =
            (Expr *)makeNullConst(exprType(value), exprTypmod(value), exprCollation(value));
        plan->targetlist = lappend(plan->targetlist, entry);
    }
    if (direct)
        child->targetlist = NIL;

    plan->lefttree = child;
    plan->total_cost = child->total_cost;
    plan->parallel_safe = child->parallel_safe;
    plan->plan_node_id = PG_INT32_MAX - feeds->count++; /* the planner counts up from 0 */
    feed->methods = &scan_methods;
    feed->custom_private =
        list_make3(makeInteger(feeds->parameter), makeBoolean(direct), attributes);
    return plan;
}

/*
 * Maps positions in the node's output to positions in its input. Returns NIL if the node computes
 * any expression, since a feed below it would skip that work.
 */
static List *trace_columns(const Plan *plan, const List *columns)
{
    List *traced = NIL;
    const ListCell *cell;

    foreach (cell, plan->targetlist) {
        const Expr *value = ((const TargetEntry *)lfirst(cell))->expr;
        if (!IsA(value, Var) && !IsA(value, Const))
            return NIL;
    }
    foreach (cell, columns) {
        const TargetEntry *entry = list_nth(plan->targetlist, lfirst_int(cell));
        const Var *value = (const Var *)entry->expr;
        if (!IsA(value, Var) || value->varattno <= 0)
            return NIL;
        traced = lappend_int(traced, value->varattno - 1);
    }
    return traced;
}

/* The link to the one child of a node that passes on every row, or NULL. */
static Plan **only_child(Plan *plan)
{
    if (plan->qual != NIL)
        return NULL;
    if (IsA(plan, SubqueryScan))
        return &((SubqueryScan *)plan)->subplan;
    if ((IsA(plan, Gather) || IsA(plan, Result)) && plan->lefttree != NULL)
        return &plan->lefttree;
    return NULL;
}

/*
 * Descends through the nodes that pass on every row unchanged, and puts a feed above the first that
 * does not. `columns` says where each input is in the output of *link. Outside parallel workers,
 * only a direct feed is faster than letting the rows reach the top.
 */
static void splice_feeds(Feeds *feeds, Plan **link, List *columns, int workers, bool in_workers)
{
    Plan *plan = *link;
    ListCell *cell;

    check_stack_depth();
    if (IsA(plan, Append)) {
        foreach (cell, ((Append *)plan)->appendplans)
            splice_feeds(feeds, (Plan **)&lfirst(cell), columns, workers, in_workers);
        return;
    }

    List *traced = trace_columns(plan, columns);
    Plan **child = only_child(plan);
    if (traced != NIL && child != NULL) {
        if (IsA(plan, Gather) && !((Gather *)plan)->single_copy)
            ((Gather *)plan)->num_workers = workers;
        splice_feeds(feeds, child, traced, workers, in_workers || IsA(plan, Gather));
        return;
    }

    const bool direct = traced != NIL && IsA(plan, SeqScan);
    if (direct || in_workers)
        *link = make_feed(feeds, plan, direct ? traced : columns, direct);
    feeds->parallel_count += in_workers;
}

Feeds feeds_insert(PlannedStmt *statement, int input_count, int workers)
{
    Feeds feeds = {.parameter = list_length(statement->paramExecTypes)};
    List *columns = NIL;

    for (int i = 0; i < input_count; i++)
        columns = lappend_int(columns, i);
    splice_feeds(&feeds, &statement->planTree, columns, workers, false);
    if (feeds.count > 0)
        statement->paramExecTypes = lappend_oid(statement->paramExecTypes, INTERNALOID);
    return feeds;
}
