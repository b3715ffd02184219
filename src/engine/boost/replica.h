/* A copy of all the binned rows on each of a job's GPUs, so that each can run fits by itself. */
#ifndef BONSAI_ENGINE_BOOST_REPLICA_H
#define BONSAI_ENGINE_BOOST_REPLICA_H

#include "engine/data/dataset.h"

typedef struct Replicas Replicas;

/* What one takes on its GPU. */
int64_t replica_bytes(const Dataset *data);

/* NULL if the host has no room to pass the bins along. */
Replicas *replicas_create(const Dataset *data, int32_t ndcg_at);
void replicas_destroy(Replicas *replicas);

/* The same dataset, but with a single shard, on the device of this one. */
const Dataset *replica_of(const Replicas *replicas, int32_t rank);

#endif
