/*
 * NDCG of rows that arrive in any order.
 *
 * The rows go into a tuplesort, by query and then by falling score. Reading them back gives each
 * query in ranked order, from which come its discounted cumulative gain (DCG) and that of the ideal
 * order. NDCG is their ratio, averaged over the queries.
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

#include "evaluate/ranking.h"

struct Ranking {
    int32 cut_off;
    Tuplesortstate *sort; /* NULL once it has been read */
    TupleTableSlot *in;
    TupleTableSlot *out;
    RankedRow next; /* while reading, if has_next */
    bool has_next;
    RankingResult result;
};

Ranking *ranking_create(int32 cut_off)
{
    AttrNumber keys[] = {1, 2};
    Oid operators[] = {Int8LessOperator, Float8LessOperator};
    Oid collations[] = {InvalidOid, InvalidOid};
    bool nulls_first[] = {false, false};
    TupleDesc columns = CreateTemplateTupleDesc(3);
    Ranking *ranking = palloc0(sizeof *ranking);

    Assert(cut_off >= 1 && cut_off <= MAX_NDCG_AT);
    TupleDescInitBuiltinEntry(columns, 1, "query", INT8OID, -1, 0);
    TupleDescInitEntry(columns, 2, "negated_score", FLOAT8OID, -1, 0);
    TupleDescInitBuiltinEntry(columns, 3, "relevance", INT4OID, -1, 0);
    ranking->cut_off = cut_off;
    ranking->in = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
    ranking->out = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    ranking->sort = tuplesort_begin_heap(columns, lengthof(keys), keys, operators, collations,
                                         nulls_first, work_mem, NULL, TUPLESORT_NONE);
    return ranking;
}

void ranking_add(Ranking *ranking, RankedRow row)
{
    TupleTableSlot *slot = ExecClearTuple(ranking->in);

    Assert(ranking->sort != NULL);
    Assert(row.relevance >= 0 && row.relevance <= MAX_RELEVANCE);
    slot->tts_values[0] = UInt64GetDatum(row.query);
    slot->tts_values[1] = Float8GetDatum(-row.score);
    slot->tts_values[2] = Int32GetDatum(row.relevance);
    memset(slot->tts_isnull, false, slot->tts_tupleDescriptor->natts);
    tuplesort_puttupleslot(ranking->sort, ExecStoreVirtualTuple(slot));
}

void ranking_release_files(Ranking *ranking)
{
    if (ranking->sort != NULL)
        tuplesort_end(ranking->sort);
    ranking->sort = NULL;
}

static void advance(Ranking *ranking)
{
    TupleTableSlot *slot = ranking->out;

    CHECK_FOR_INTERRUPTS();
    ranking->has_next = tuplesort_gettupleslot(ranking->sort, true, false, slot, NULL);
    if (!ranking->has_next)
        return;
    slot_getallattrs(slot);
    ranking->next =
        (RankedRow){DatumGetUInt64(slot->tts_values[0]), -DatumGetFloat8(slot->tts_values[1]),
                    DatumGetInt32(slot->tts_values[2])};
}

static void read_queries(Ranking *ranking, void (*read_query)(Ranking *, StringInfo),
                         StringInfo message)
{
    tuplesort_performsort(ranking->sort);
    advance(ranking);
    while (ranking->has_next)
        read_query(ranking, message);
    ranking_release_files(ranking);
}

static bool is_within(const Ranking *ranking, uint64 query)
{
    return ranking->has_next && ranking->next.query == query;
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
static void store_query(Ranking *ranking, StringInfo message)
{
    RankedRow last = ranking->next;
    int64 below[MAX_RELEVANCE + 1] = {0};
    int32 room = ranking->cut_off;

    for (int64 rank = 0; is_within(ranking, last.query); rank++, advance(ranking)) {
        if (rank < ranking->cut_off || ranking->next.score == last.score) {
            last = ranking->next;
            store_row(message, last);
        } else {
            below[ranking->next.relevance]++;
        }
    }
    for (int32 relevance = MAX_RELEVANCE; relevance > 0; relevance--)
        for (; below[relevance] > 0 && room > 0; below[relevance]--, room--)
            store_row(message, (RankedRow){last.query, -INFINITY, relevance});
}

void ranking_store(Ranking *ranking, StringInfo message)
{
    read_queries(ranking, store_query, message);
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
static void add_query_ndcg(Ranking *ranking, StringInfo unused)
{
    const uint64 query = ranking->next.query;
    int64 counts[MAX_RELEVANCE + 1] = {0};
    double gains[MAX_NDCG_AT] = {0};
    int64 size = 0;

    while (is_within(ranking, query)) {
        const double score = ranking->next.score;
        const int64 first = size;
        double sum = 0;

        do {
            sum += relevance_gain(ranking->next.relevance);
            counts[ranking->next.relevance]++;
            size++;
            advance(ranking);
        } while (is_within(ranking, query) && ranking->next.score == score);
        for (int64 rank = first; rank < Min(size, ranking->cut_off); rank++)
            gains[rank] = sum / (double)(size - first);
    }

    double dcg = 0;
    double ideal = 0;
    int32 best = MAX_RELEVANCE;
    for (int32 rank = 0; rank < ranking->cut_off; rank++) {
        while (best > 0 && counts[best] == 0)
            best--;
        counts[best]--;
        dcg += gains[rank] * rank_discount(rank);
        ideal += relevance_gain(best) * rank_discount(rank);
        ranking->result.ndcg[rank] += ideal > 0 ? dcg / ideal : 1;
    }
    ranking->result.queries++;
}

const RankingResult *ranking_result(Ranking *ranking)
{
    RankingResult *result = &ranking->result;

    /* The rows have been read already if a hash aggregate is being rescanned. */
    if (ranking->sort == NULL)
        return result;
    read_queries(ranking, add_query_ndcg, NULL);
    for (int32 rank = 0; rank < ranking->cut_off; rank++)
        result->ndcg[rank] /= (double)result->queries;
    return result;
}
