/* Compares ways of running random jobs on GPUs with the CPU. */
#ifndef BONSAI_TEST_WAYS_H
#define BONSAI_TEST_WAYS_H

#include <stdlib.h>

#include "../engine/random_job.h"
#include "../model/tap.h"
#include "engine/support/memory.h"
#include "model/feature.h"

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

/* A call with no options makes hundreds of times the trees, so each job runs just one way. */
static inline void check_automatic(const Way *ways, int way_count, int job_count, JobSize size)
{
    bool agree = true;

    for (int number = 0; number < job_count; number++) {
        RandomJob job = automatic_job_create(number, size);
        Execution execution = way_execution(&ways[(number + 1) % way_count]);

        /* Too little for a stage's fits to run at once. */
        execution.device_memory_limit = number % 2 * 160 * MEGABYTE;
        agree &= random_job_agrees(&job, execution);
        random_job_destroy(&job);
    }
    check(agree, "with no options, GPUs give the CPU's bytes");
}

static inline void check_searches(const Way *ways, int way_count, int job_count, JobSize size)
{
    int generating = 0;
    bool agree = true;

    for (int number = 0; number < job_count; number++) {
        RandomJob job = searched_job_create(number, size);

        generating += model_has_generated_features(job.reference);
        agree &= random_job_agrees(&job, way_execution(&ways[number % way_count]));
        random_job_destroy(&job);
    }
    check(agree && 2 * generating >= job_count, "effort \"best\" gives the CPU's bytes");
}

static inline void check_words(const Way *ways, int way_count, int job_count, JobSize size)
{
    int with_terms = 0;
    bool agree = true;

    for (int number = 0; number < job_count; number++) {
        RandomJob job = worded_job_create(number, size);

        with_terms += tests_terms(job.reference);
        agree &= random_job_agrees(&job, way_execution(&ways[number % way_count]));
        random_job_destroy(&job);
    }
    check(agree && 2 * with_terms > job_count, "words and sets give the CPU's bytes");
}

/* Many classes, with a tree for each and with vector leaves of every grower, few and many. */
static inline void check_classes(const Way *ways, int way_count, int32_t rows)
{
    RandomJob job = {.table = table_create(rows, "dkf", "dd")};
    uint64_t random = 7;
    bool agree = true;

    for (int32_t row = 0; row < rows; row++) {
        table_set(job.table, row, 0, uniform(&random));
        table_set(job.table, row, 1, below(&random, 40));
        table_set(job.table, row, 2, chance(&random, 0.1) ? NAN : uniform(&random));
        table_set(job.table, row, table_role(job.table, ROLE_LABEL),
                  floor(4 * table_get(job.table, row, 0)) + below(&random, 2));
        table_set(job.table, row, table_role(job.table, ROLE_WEIGHT), 1 + row % 5);
    }
    for (int kind = 0; kind <= GROWER_COUNT; kind++) {
        Parameters *parameters = &job.header.parameters;

        job.header = job_for(OBJECTIVE_MULTICLASS, 3);
        parameters->multi_strategy = kind < GROWER_COUNT ? MULTI_OUTPUT_TREE : ONE_OUTPUT_PER_TREE;
        parameters->grower = kind % GROWER_COUNT;
        parameters->max_depth = kind == GROWER_DEPTHWISE ? 5 : 2;
        parameters->min_samples_leaf = 1;
        parameters->subsample = 0.8;
        parameters->colsample_bytree = 0.7;
        job.reference = table_train(job.table, job.header);
        for (int way = 0; way < way_count; way++)
            agree &= random_job_agrees(&job, way_execution(&ways[way]));
        model_destroy(job.reference);
    }
    check(agree, "many classes give the CPU's bytes, with vector leaves and without");
    table_destroy(job.table);
}

/* Numbers and a category with statistics, so that the bins change from one fit to the next. */
static inline RandomJob bulky_job(int32_t rows, int32_t columns)
{
    char *letters = memset(ALLOCATE(char, columns + 1), 'd', (size_t)columns);
    uint64_t random = (uint64_t)columns;

    letters[0] = 'k';
    RandomJob job = {.table = table_create(rows, letters, "d"),
                     .header = job_for(OBJECTIVE_REGRESSION, 3)};
    job.header.parameters.max_depth = 2;
    job.header.parameters.max_bin = 16;
    job.header.parameters.dart_drop_rate = 0.5;
    for (int32_t row = 0; row < rows; row++) {
        double label = 0.0;
        for (int32_t column = 0; column < columns; column++) {
            const double value = column == 0 ? below(&random, 300) : uniform(&random);
            table_set(job.table, row, column, value);
            label += column == 0 ? fmod(value, 3) / 3 : value;
        }
        table_set(job.table, row, columns, label);
    }
    job.reference = table_train(job.table, job.header);
    memory_release(letters);
    return job;
}

/* Each budget is in bytes a cell: the raw rows take 8, and each copy of the bins 1. */
static inline void check_budgets(const Way *way, int32_t rows, int32_t columns)
{
    static const struct {
        double budget;
        const char *tiers;
    } cases[] = {
        {5.0, "\"raw_tier\":\"host\",\"bins_tier\":\"device\""},
        {2.4, "\"raw_tier\":\"host\",\"bins_tier\":\"split\""},
        {1.4, "\"raw_tier\":\"host\",\"bins_tier\":\"host\""},
    };
    RandomJob job = bulky_job(rows, columns);

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char description[200];
        char *report;

        job.header.execution = way_execution(way);
        job.header.execution.device_memory_limit =
            (int64_t)(cases[i].budget * rows * columns / way->shard_count);
        Model *model = table_train_from(job.table, job.header, NULL, &report);
        snprintf(description, sizeof description, "%s with %s", way->description, cases[i].tiers);
        check(strstr(report, cases[i].tiers) && same_bytes(model, job.reference), description);
        memory_release(report);
        model_destroy(model);
    }
    random_job_destroy(&job);
}

#endif
