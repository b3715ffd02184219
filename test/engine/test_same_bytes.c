/*
 * On the CPU, neither threads, shards, the path between them nor the rows' order changes a model.
 */
#include <stdlib.h>

#include "../model/tap.h"
#include "model/feature.h"
#include "model/section.h"
#include "random_job.h"

static const struct {
    const char *description;
    Execution execution;
} ways[] = {
    {"4 threads give the same bytes as 1", {.shard_count = 1, .threads = 4}},
    {"2 shards give the same bytes as 1", {.shard_count = 2, .threads = 1}},
    {"7 shards, through host buffers, give the same bytes as 1",
     {.shard_count = 7, .threads = 2, .reduce = REDUCE_HOST}},
};

#define USUAL_JOBS 4
#define WAYS ((int)(sizeof ways / sizeof *ways))

static bool more_shards_than_rows_agree(void)
{
    Table *table = table_create(5, "d", "d");
    RandomJob job = {.table = table, .header = job_for(OBJECTIVE_REGRESSION, 3)};

    for (int32_t row = 0; row < table->rows; row++) {
        table_set(table, row, 0, row);
        table_set(table, row, 1, row * row);
    }
    job.reference = table_train(table, job.header);

    const bool agrees = job.reference->trees[0].node_count > 1 &&
                        random_job_agrees(&job, (Execution){.shard_count = 9, .threads = 1});
    random_job_destroy(&job);
    return agrees;
}

static bool seed_matters(void)
{
    RandomJob job = random_job_create(0, (JobSize){2000, 6, 4, 3});

    job.header.parameters.seed++;
    Model *other = table_train_from(job.table, job.header, job.earlier, NULL);
    const bool differs = !same_bytes(other, job.reference);
    model_destroy(other);
    random_job_destroy(&job);
    return differs;
}

/* How many jobs there are of each objective with each grower. */
static int jobs_of_a_kind(void)
{
    const char *given = getenv("BONSAI_TEST_JOBS");

    return given ? (int)strtol(given, NULL, 10) : USUAL_JOBS;
}

/* With fewer of those, only some of the objectives get a tuning and a search, which cost most. */
static int objective_step(void)
{
    return CEIL_DIV(USUAL_JOBS, jobs_of_a_kind());
}

static bool automatic_jobs_agree(void)
{
    bool agree = true;

    for (int number = objective_step() / 2; number < OBJECTIVE_COUNT; number += objective_step()) {
        RandomJob job = automatic_job_create(
            number, (JobSize){.rows = 700, .columns = 4, .rounds = number % 3 * 5});
        agree &= job.reference->validation.method &&
                 random_job_agrees(&job, ways[number % WAYS].execution);
        random_job_destroy(&job);
    }
    return agree;
}

static bool searched_jobs_agree(void)
{
    int generating = 0;
    bool agree = true;

    for (int number = objective_step() / 2; number < OBJECTIVE_COUNT; number += objective_step()) {
        RandomJob job = searched_job_create(
            number, (JobSize){.rows = 900, .columns = 6, .rounds = number % 4 * 6});
        generating += model_has_generated_features(job.reference);
        agree &= random_job_agrees(&job, ways[number % WAYS].execution);
        random_job_destroy(&job);
    }
    return agree && 2 * generating * objective_step() >= OBJECTIVE_COUNT;
}

static bool worded_jobs_agree(void)
{
    int with_terms = 0;
    bool agree = true;

    for (int number = 0; number < 6; number++) {
        RandomJob job = worded_job_create(number, (JobSize){.rows = 2000, .depth = 5, .rounds = 4});
        with_terms += tests_terms(job.reference);
        agree &= random_job_agrees(&job, ways[number % WAYS].execution);
        random_job_destroy(&job);
    }
    return agree && with_terms > 3;
}

/* The passes over the rows are shared out only in a table this large. Its label has two bounds. */
static bool large_validated_job_agrees(void)
{
    const double cap = 0.97;
    Table *table = table_create(600000, "f", "d");
    RandomJob job = {.table = table, .header = job_for(OBJECTIVE_REGRESSION, 1)};
    uint64_t random = 1;

    for (int32_t row = 0; row < table->rows; row++) {
        const double x = uniform(&random);

        table_set(table, row, 0, x);
        table_set(table, row, table_role(table, ROLE_LABEL), clamp(x + noise(&random), 0.0, cap));
    }
    job.header.parameters.hold_out = HOLD_OUT_FRACTION;
    job.header.parameters.hold_out_fraction = 0.3;
    job.reference = table_train(table, job.header);

    const Intervals *intervals = &job.reference->intervals;
    const bool agrees = intervals->bin_count > 0 && intervals->floor == 0.0 &&
                        intervals->ceiling == cap && !intervals->starts_at_floor &&
                        random_job_agrees(&job, (Execution){.shard_count = 2, .threads = 3});
    random_job_destroy(&job);
    return agrees;
}

int main(void)
{
    const JobSize small = {3000, 12, 6, 4};
    const JobSize wide = {1500, 150, 4, 2};
    const JobSize tall = {400000, 4, 5, 2};
    int disagreements[WAYS] = {0};
    int splitting_jobs = 0;
    int jobs_with_origins = 0;
    int jobs_with_spread = 0;
    const int jobs = jobs_of_a_kind() * JOB_KINDS;

    for (int number = 0; number < jobs; number++) {
        RandomJob job = random_job_create(number, number % 41 == 0   ? tall
                                                  : number % 13 == 0 ? wide
                                                                     : small);
        splitting_jobs += job.reference->trees[0].node_count > 1;
        jobs_with_origins += has_origins(job.reference);
        jobs_with_spread += job.reference->intervals.tree_count > 0;
        for (int way = 0; way < WAYS; way++)
            disagreements[way] += !random_job_agrees(&job, ways[way].execution);
        random_job_destroy(&job);
    }

    check(splitting_jobs > jobs * 8 / 10, "the random jobs grow trees");
    check(jobs_with_origins > jobs / 10, "some have integers that need an origin");
    check(jobs_with_spread > 0, "some learn the width of their intervals");
    for (int way = 0; way < WAYS; way++)
        check(disagreements[way] == 0, ways[way].description);
    check(automatic_jobs_agree(), "with no options, each objective gives the same bytes");
    check(searched_jobs_agree(), "with effort \"best\", each objective gives the same bytes");
    check(worded_jobs_agree(), "words and sets give the same bytes");
    check(more_shards_than_rows_agree(), "more shards than rows give the same bytes");
    check(seed_matters(), "another seed gives other bytes");
    check(large_validated_job_agrees(), "threads find the same intervals in a large table");
    return done_testing();
}
