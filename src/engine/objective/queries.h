/* The queries of a ranking job. */
#ifndef BONSAI_ENGINE_OBJECTIVE_QUERIES_H
#define BONSAI_ENGINE_OBJECTIVE_QUERIES_H

#include "engine/data/dataset.h"

/* Fills in data->queries, while the raw rows are there. */
void find_queries(Dataset *data);

/* Gives each shard its queries, with their best possible DCG. */
void upload_queries(Dataset *data, int32_t ndcg_at);

#endif
