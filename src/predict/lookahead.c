/*
 * The node that reads ahead does not know which model a row will meet, if any. So nothing is scored
 * until calls arrive. A call finds the block by the address of its row, which stays the same from
 * the node to the call unless something copies the row, and then the call just scores it alone.
 *
 * Each model that asks for rows of the block gets a Client. Once a client has asked for a large
 * enough share of the rows so far, the rest of the block is read and scored for it. A client whose
 * block paid is served from the first row of the next. Rows that each have their own model thus
 * cost a short search, and a few models that each score every row all get blocks.
 *
 * A row that cannot be read ahead, for an error or a warning, is left to its own call.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/memutils.h"

#include "common/attempt.h"
#include "predict/lookahead.h"
#include "predict/predictor.h"

#define MOST_CLIENTS 32

/* Before this many calls, their share of the rows says too little. */
#define TELLING_CALLS 8

/*
 * A layout is built when it would have paid for itself, and is wasted if the model's rows end just
 * then. Where models come and go, that could happen to each, so the later ones wait longer.
 */
#define PROMPT_LAYOUTS 4
#define LATER_PATIENCE 8

/* Rough times in nanoseconds. They decide only whether a block is used. */
#define WALK_A_TREE 12.0
#define READ_A_ROW 80.0
#define COMPUTE_A_ROW 1000.0
#define USUAL_LEAST_ROWS 16
static const double read_a_column[] = {
    [ROW_RECORD] = 8, [ROW_JSONB] = 60, [ROW_JSON_TEXT] = 250, [ROW_ARRAY] = 2};

typedef struct Client {
    uint64 serial;
    bool reads_label;
    bool has_paid; /* in the last block */
    double walk_time;
    double read_time;
    int least_rows;

    /* In this block. */
    int first_row;
    int calls;
    int answered_calls;
    bool awaits_layout;
    bool is_scored;
    TimestampTz scored_in;
    double time_spent;

    /* From when it is first scored. The arrays are for the rows from first_scored on. */
    MemoryContext context;
    RowBlock *block;
    int first_scored;
    bool *is_read;
    Row *rows;
    double *scores;
} Client;

struct Lookahead {
    dlist_node link;
    MemoryContextCallback on_reset;
    bool is_computed;
    int layouts_built;

    RowsAhead rows; /* none between blocks */
    double *counter;
    int row;
    Datum value;

    int client_count;
    int last_client;
    Client *clients;
};

/* Those that are within a block. */
static dlist_head active = DLIST_STATIC_INIT(active);

static void deactivate(void *argument)
{
    Lookahead *lookahead = argument;

    if (lookahead->rows.count > 0)
        dlist_delete(&lookahead->link);
    lookahead->rows.count = 0;
}

Lookahead *lookahead_create(bool is_computed)
{
    Lookahead *lookahead = palloc0(sizeof *lookahead);

    lookahead->is_computed = is_computed;
    lookahead->on_reset = (MemoryContextCallback){.func = deactivate, .arg = lookahead};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &lookahead->on_reset);
    return lookahead;
}

void lookahead_begin(Lookahead *lookahead, RowsAhead rows, double *counter)
{
    Assert(lookahead->rows.count == 0 && rows.count > 0 && rows.count <= BLOCK_ROWS);
    if (lookahead->clients == NULL)
        lookahead->clients =
            MemoryContextAlloc(GetMemoryChunkContext(lookahead), MOST_CLIENTS * sizeof(Client));
    lookahead->rows = rows;
    lookahead->counter = counter;
    lookahead->value = (Datum)0;
    dlist_push_head(&active, &lookahead->link);
}

void lookahead_move(Lookahead *lookahead, int row, Datum value)
{
    lookahead->row = row;
    lookahead->value = value;
}

static void drop_client(Lookahead *lookahead, Client *client)
{
    if (client->context != NULL)
        MemoryContextDelete(client->context);
    *client = lookahead->clients[--lookahead->client_count];
    lookahead->last_client = 0;
}

bool lookahead_end(Lookahead *lookahead)
{
    int most_calls = 0;
    double saving = 0;
    bool awaits_layout = false;

    for (int i = lookahead->client_count - 1; i >= 0; i--) {
        Client *client = &lookahead->clients[i];
        const double own_saving =
            client->answered_calls * (client->walk_time + client->read_time) - client->time_spent;

        saving += own_saving;
        most_calls = Max(most_calls, client->calls);
        awaits_layout |= client->awaits_layout;
        client->has_paid = own_saving > 0;
        client->calls = client->answered_calls = 0;
        client->is_scored = client->awaits_layout = false;
        client->time_spent = 0;
        if (!client->has_paid)
            drop_client(lookahead, client);
    }

    if (lookahead->is_computed)
        saving -= COMPUTE_A_ROW * Max(lookahead->rows.count - most_calls, 0);
    deactivate(lookahead);
    return awaits_layout || saving > 0;
}

void lookahead_release(Lookahead *lookahead)
{
    Assert(lookahead->rows.count == 0);
    while (lookahead->client_count > 0)
        drop_client(lookahead, lookahead->clients);
}

/* NULL if there are too many. */
static Client *client_for(Lookahead *lookahead, const ScoringTask *task)
{
    const uint64 serial = cached_model_serial(task->cached);
    const bool reads_label = task->read_labelled != NULL;

    /* Models that take turns do so in the same order for each row. */
    for (int i = 0, next = lookahead->last_client; i < lookahead->client_count; i++) {
        Client *client = &lookahead->clients[next];

        if (client->serial == serial && client->reads_label == reads_label) {
            lookahead->last_client = next;
            return client;
        }
        next = next + 1 < lookahead->client_count ? next + 1 : 0;
    }
    if (lookahead->client_count == MOST_CLIENTS)
        return NULL;

    const Model *model = cached_model(task->cached);
    lookahead->last_client = lookahead->client_count++;
    lookahead->clients[lookahead->last_client] =
        (Client){.serial = serial,
                 .reads_label = reads_label,
                 .walk_time = WALK_A_TREE * model->tree_count,
                 .read_time = READ_A_ROW + read_a_column[task->form] * model->column_count,
                 .least_rows = USUAL_LEAST_ROWS};
    return &lookahead->clients[lookahead->last_client];
}

static double time_to_score(const Client *client, int rows)
{
    return client->read_time * rows + client->walk_time * client->least_rows;
}

/* Whether to score the rest of the block, if the client goes on asking as it has so far. */
static bool is_worth_scoring(const Lookahead *lookahead, const Client *client)
{
    const int rest = lookahead->rows.count - lookahead->row;
    const double share = (double)client->calls / (lookahead->row - client->first_row + 1);

    return (client->has_paid || client->calls >= TELLING_CALLS) &&
           share * rest * (client->walk_time + client->read_time) > time_to_score(client, rest);
}

static void destroy_block(void *block)
{
    row_block_destroy(block);
}

static void equip_client(Lookahead *lookahead, Client *client, const Model *model,
                         const BlockScorer *scorer)
{
    client->context = AllocSetContextCreate(GetMemoryChunkContext(lookahead), "bonsai scores",
                                            ALLOCSET_SMALL_SIZES);

    MemoryContext outer = MemoryContextSwitchTo(client->context);
    client->is_read = palloc(BLOCK_ROWS * sizeof *client->is_read);
    client->rows = palloc(BLOCK_ROWS * sizeof *client->rows);
    client->scores = palloc(sizeof *client->scores * BLOCK_ROWS * model->output_count);

    RowBlock *block = row_block_create(scorer);
    if (block == NULL)
        report_model_status(MODEL_NO_MEMORY);
    destroy_with_context(destroy_block, block);
    client->block = block;
    client->least_rows = block_scorer_least_rows(scorer);
    MemoryContextSwitchTo(outer);
}

typedef struct Reading {
    const ScoringTask *task;
    Client *client;
    const Datum *values;
    MemoryContext garbage;
} Reading;

static void read_row(void *argument, int index)
{
    const Reading *reading = argument;
    const ScoringTask *task = reading->task;
    const Datum value = reading->values[index];
    const Row *row = task->read_labelled != NULL ? task->read_labelled(task, value)
                                                 : row_read(task->reader, task->form, value);

    row_block_set_row(reading->client->block, index, row->fields);
    reading->client->rows[index] = *row;
    reading->client->rows[index].fields = NULL;
    MemoryContextReset(reading->garbage);
}

static void score_rest(const Lookahead *lookahead, Client *client, const ScoringTask *task)
{
    const RowsAhead *ahead = &lookahead->rows;
    const int count = ahead->count - lookahead->row;
    Datum values[BLOCK_ROWS];
    Reading reading = {
        task, client, values,
        AllocSetContextCreate(CurrentMemoryContext, "bonsai rows ahead", ALLOCSET_DEFAULT_SIZES)};

    for (int i = 0; i < count; i++) {
        const size_t place = (size_t)(lookahead->row + i) * ahead->stride;

        values[i] = ahead->values[place];
        client->is_read[i] = !ahead->nulls[place];
    }

    MemoryContext outer = MemoryContextSwitchTo(reading.garbage);
    attempt_rows(count, client->is_read, read_row, &reading);
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(reading.garbage);

    row_block_score(client->block, count, client->scores, check_for_interrupts);
    client->first_scored = lookahead->row;
    client->is_scored = true;
    client->scored_in = GetCurrentStatementStartTimestamp();
    client->time_spent += time_to_score(client, count);
}

/* Counts a call, and returns whether the client's rows are scored. */
static bool serve(Lookahead *lookahead, Client *client, const ScoringTask *task)
{
    /* A cursor's next FETCH is owed its own warnings, and an enum's value may have been renamed. */
    if (client->is_scored && unlikely(client->scored_in != GetCurrentStatementStartTimestamp())) {
        client->is_scored = client->has_paid = false;
        client->calls = 0;
    }
    if (client->calls++ == 0)
        client->first_row = lookahead->row;
    if (client->is_scored || !is_worth_scoring(lookahead, client))
        return client->is_scored;

    if (client->block == NULL) {
        const BlockScorer *scorer = predictor_block_scorer(
            task->cached, lookahead->layouts_built < PROMPT_LAYOUTS ? 1 : LATER_PATIENCE);

        lookahead->layouts_built += client->awaits_layout && scorer != NULL;
        client->awaits_layout = true;
        if (scorer == NULL)
            return false;
        equip_client(lookahead, client, cached_model(task->cached), scorer);
    }
    score_rest(lookahead, client, task);
    return true;
}

static Lookahead *lookahead_with(Datum value)
{
    dlist_iter iterator;

    dlist_foreach(iterator, &active)
    {
        Lookahead *lookahead = dlist_container(Lookahead, link, iterator.cur);

        if (lookahead->value == value)
            return lookahead;
    }
    return NULL;
}

const Row *lookahead_find(const ScoringTask *task, Datum value, double **scores)
{
    Lookahead *lookahead = lookahead_with(value);
    Client *client = lookahead != NULL ? client_for(lookahead, task) : NULL;

    if (client == NULL || !serve(lookahead, client, task))
        return NULL;

    const int index = lookahead->row - client->first_scored;
    if (!client->is_read[index])
        return NULL;
    client->answered_calls++;
    if (lookahead->counter != NULL)
        *lookahead->counter += 1;
    *scores = predictor_add_offset(
        task->cached, client->scores + (size_t)index * cached_model(task->cached)->output_count,
        client->rows[index].offset);
    return &client->rows[index];
}
