/* NDCG over rows that come in any order. They are sorted within work_mem, and on disk beyond it. */
#ifndef BONSAI_EVALUATE_RANKING_H
#define BONSAI_EVALUATE_RANKING_H

#include "lib/stringinfo.h"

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

/* After any of these, no row can be added. */
void ranking_store(Ranking *ranking, StringInfo message);
const RankingResult *ranking_result(Ranking *ranking);
void ranking_release_files(Ranking *ranking);

#endif
