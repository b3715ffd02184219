/*
 * NDCG of rows that arrive in any order.
 *
 * The rows are kept as they come, in memory or in a spill. Only when a result is wanted do they go
 * into a tuplesort, by query and then by falling score, so the groups of a hash aggregate have one
 * sort at a time between them. Reading them back gives each query in ranked order, from which come
 * its discounted cumulative gain (DCG) and that of the ideal order. NDCG is their ratio, averaged
 * over the queries.
 *
 * One query's rows may be spread over parallel workers, so a worker cannot send finished scores. It
 * sends the few rows of each query that could still matter, and the leader sorts those again.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"

#include "evaluate/pile.h"
#include "evaluate/ranking.h"

struct Ranking {
    int32 cut_off;
    Pile rows; /* released once there is a result */
    RankingResult result;
};

/* A ranking's rows, as they are read back in order. */
typedef struct SortedRows {
    int32 cut_off;
    Tuplesortstate *sort;
    TupleTableSlot *in;
    TupleTableSlot *out;
    RankedRow next; /* if has_next */
    bool has_next;
} SortedRows;

Ranking *ranking_create(int32 cut_off)
{
    Ranking *ranking = palloc0(sizeof *ranking);

    Assert(cut_off >= 1 && cut_off <= MAX_NDCG_AT);
    ranking->cut_off = cut_off;
    ranking->rows = pile_create(sizeof(RankedRow));
    return ranking;
}

Spill *ranking_spill(const Ranking *ranking)
{
    return ranking->rows.spill;
}

void ranking_add(Ranking *ranking, RankedRow row)
{
    Assert(row.relevance >= 0 && row.relevance <= MAX_RELEVANCE);
    pile_add(&ranking->rows, &row);
}

static void add_to_sort(void *state, const void *items, size_t count)
{
    const SortedRows *sorted = state;
    const RankedRow *rows = items;

    for (size_t i = 0; i < count; i++) {
        TupleTableSlot *slot = ExecClearTuple(sorted->in);

        CHECK_FOR_INTERRUPTS();
        slot->tts_values[0] = UInt64GetDatum(rows[i].query);
        slot->tts_values[1] = Float8GetDatum(-rows[i].score);
        slot->tts_values[2] = Int32GetDatum(rows[i].relevance);
        memset(slot->tts_isnull, false, slot->tts_tupleDescriptor->natts);
        tuplesort_puttupleslot(sorted->sort, ExecStoreVirtualTuple(slot));
    }
}

static void advance(SortedRows *sorted)
{
    TupleTableSlot *slot = sorted->out;

    CHECK_FOR_INTERRUPTS();
    sorted->has_next = tuplesort_gettupleslot(sorted->sort, true, false, slot, NULL);
    if (!sorted->has_next)
        return;
    slot_getallattrs(slot);
    sorted->next =
        (RankedRow){DatumGetUInt64(slot->tts_values[0]), -DatumGetFloat8(slot->tts_values[1]),
                    DatumGetInt32(slot->tts_values[2])};
}

/* In CurrentMemoryContext. The caller ends the sort. */
static SortedRows sort_rows(const Ranking *ranking)
{
    AttrNumber keys[] = {1, 2};
    Oid operators[] = {Int8LessOperator, Float8LessOperator};
    Oid collations[] = {InvalidOid, InvalidOid};
    bool nulls_first[] = {false, false};
    TupleDesc columns = CreateTemplateTupleDesc(3);
    SortedRows sorted = {.cut_off = ranking->cut_off};

    TupleDescInitBuiltinEntry(columns, 1, "query", INT8OID, -1, 0);
    TupleDescInitEntry(columns, 2, "negated_score", FLOAT8OID, -1, 0);
    TupleDescInitBuiltinEntry(columns, 3, "relevance", INT4OID, -1, 0);
    sorted.in = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
    sorted.out = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    sorted.sort = tuplesort_begin_heap(columns, lengthof(keys), keys, operators, collations,
                                       nulls_first, work_mem, NULL, TUPLESORT_NONE);
    pile_read(&ranking->rows, add_to_sort, &sorted);
    tuplesort_performsort(sorted.sort);
    advance(&sorted);
    return sorted;
}

static bool is_within(const SortedRows *sorted, uint64 query)
{
    return sorted->has_next && sorted->next.query == query;
}

static void store_row(StringInfo message, RankedRow row)
{
    pq_sendint64(message, row.query);
    pq_sendfloat8(message, row.score);
    pq_sendbyte(message, (uint8)row.relevance);
}

/*
 * Sends the rows down to the cut-off, and their ties. A lower row stays below the cut-off whatever
 * other workers saw, and matters only to the ideal order. So just the most relevant of those are
 * sent, with the lowest possible score.
 */
static void store_query(SortedRows *sorted, StringInfo message)
{
    RankedRow last = sorted->next;
    int64 below[MAX_RELEVANCE + 1] = {0};
    int32 room = sorted->cut_off;

    for (int64 rank = 0; is_within(sorted, last.query); rank++, advance(sorted)) {
        if (rank < sorted->cut_off || sorted->next.score == last.score) {
            last = sorted->next;
            store_row(message, last);
        } else {
            below[sorted->next.relevance]++;
        }
    }
    for (int32 relevance = MAX_RELEVANCE; relevance > 0; relevance--)
        for (; below[relevance] > 0 && room > 0; below[relevance]--, room--)
            store_row(message, (RankedRow){last.query, -INFINITY, relevance});
}

void ranking_store(const Ranking *ranking, StringInfo message)
{
    SortedRows sorted = sort_rows(ranking);

    while (sorted.has_next)
        store_query(&sorted, message);
    tuplesort_end(sorted.sort);
}

void ranking_absorb(Ranking *ranking, StringInfo message)
{
    while (message->cursor < message->len) {
        RankedRow row;

        CHECK_FOR_INTERRUPTS();
        row.query = (uint64)pq_getmsgint64(message);
        row.score = pq_getmsgfloat8(message);
        row.relevance = pq_getmsgbyte(message);
        if (row.relevance > MAX_RELEVANCE)
            ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                            errmsg("part of an evaluation has relevance %d", row.relevance)));
        ranking_add(ranking, row);
    }
}

/* Tied rows share their gains evenly, which gives the mean over all their possible orders. */
static void add_query_ndcg(SortedRows *sorted, RankingResult *result)
{
    const uint64 query = sorted->next.query;
    int64 counts[MAX_RELEVANCE + 1] = {0};
    double gains[MAX_NDCG_AT] = {0};
    int64 size = 0;

    while (is_within(sorted, query)) {
        const double score = sorted->next.score;
        const int64 first = size;
        double sum = 0;

        do {
            sum += relevance_gain(sorted->next.relevance);
            counts[sorted->next.relevance]++;
            size++;
            advance(sorted);
        } while (is_within(sorted, query) && sorted->next.score == score);
        for (int64 rank = first; rank < Min(size, sorted->cut_off); rank++)
            gains[rank] = sum / (double)(size - first);
    }

    double dcg = 0;
    double ideal = 0;
    int32 best = MAX_RELEVANCE;
    for (int32 rank = 0; rank < sorted->cut_off; rank++) {
        while (best > 0 && counts[best] == 0)
            best--;
        counts[best]--;
        dcg += gains[rank] * rank_discount(rank);
        ideal += relevance_gain(best) * rank_discount(rank);
        result->ndcg[rank] += ideal > 0 ? dcg / ideal : 1;
    }
    result->queries++;
}

const RankingResult *ranking_result(Ranking *ranking)
{
    RankingResult *result = &ranking->result;

    /* The rows have been read already if a hash aggregate is being rescanned. */
    if (ranking->rows.items == NULL)
        return result;

    SortedRows sorted = sort_rows(ranking);
    pile_release(&ranking->rows);
    while (sorted.has_next)
        add_query_ndcg(&sorted, result);
    tuplesort_end(sorted.sort);
    for (int32 rank = 0; rank < ranking->cut_off; rank++)
        result->ndcg[rank] /= (double)result->queries;
    return result;
}
