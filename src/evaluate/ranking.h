/* NDCG over rows that come in any order. What does not fit in memory goes to disk. */
#ifndef BONSAI_EVALUATE_RANKING_H
#define BONSAI_EVALUATE_RANKING_H

#include "lib/stringinfo.h"

#include "evaluate/spill.h"
#include "model/loss.h"

typedef struct RankedRow {
    uint64 query;
    double score;
    int32 relevance;
} RankedRow;

typedef struct RankingResult {
    int64 queries;
    double ndcg[MAX_NDCG_AT]; /* [k - 1] is the mean at k, up to the ranking's own cut-off */
} RankingResult;

typedef struct Ranking Ranking;

/* It lives in CurrentMemoryContext. */
Ranking *ranking_create(int32 cut_off);

void ranking_add(Ranking *ranking, RankedRow row);

/* Adds what another ranking's ranking_store wrote, which is the rest of the message. */
void ranking_absorb(Ranking *ranking, StringInfo message);

void ranking_store(const Ranking *ranking, StringInfo message);

/* Releases the rows, so none can be added after it. */
const RankingResult *ranking_result(Ranking *ranking);

/* For a caller that may never ask for the result, and must then release this itself. */
Spill *ranking_spill(const Ranking *ranking);

#endif
