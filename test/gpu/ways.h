/* Compares ways of running random jobs on GPUs with the CPU. */
#ifndef BONSAI_TEST_WAYS_H
#define BONSAI_TEST_WAYS_H

#include <stdlib.h>

#include "../engine/random_job.h"
#include "../model/tap.h"

#define MAX_WAYS 16

typedef struct Way {
    const char *description;
    int32_t shard_count;
    int32_t device_ids[4];
    Reduce reduce;
    const char *peers; /* the test layer's BONSAI_TEST_PEERS */
} Way;

static inline Execution way_execution(const Way *way)
{
    Execution execution = {
        .on_gpu = true, .shard_count = way->shard_count, .reduce = way->reduce, .threads = 4};

    memcpy(execution.device_ids, way->device_ids, sizeof way->device_ids);
    setenv("BONSAI_TEST_PEERS", way->peers ? way->peers : "1", 1);
    return execution;
}

/* Each job runs every way, or if `in_turn` just the next one. */
static inline void check_ways(const Way *ways, int way_count, bool in_turn, int job_count,
                              JobSize (*size_of)(int number))
{
    int disagreements[MAX_WAYS] = {0};

    for (int number = 0; number < job_count; number++) {
        RandomJob job = random_job_create(number, size_of(number));
        for (int way = 0; way < way_count; way++)
            if (!in_turn || number % way_count == way)
                disagreements[way] += !random_job_agrees(&job, way_execution(&ways[way]));
        random_job_destroy(&job);
    }
    for (int way = 0; way < way_count; way++)
        check(disagreements[way] == 0, ways[way].description);
}

#endif
