/* Random tables with random options, to show that how a job is run never changes its model. */
#ifndef BONSAI_TEST_RANDOM_JOB_H
#define BONSAI_TEST_RANDOM_JOB_H

#include "table.h"

typedef struct JobSize {
    int32_t rows; /* each of these is the most that may be drawn */
    int32_t columns;
    int32_t depth;
    int32_t rounds;
} JobSize;

typedef struct RandomJob {
    Table *table;
    JobHeader header;
    Model *earlier;   /* to continue, or NULL */
    Model *reference; /* from one CPU thread */
} RandomJob;

/* Any JOB_KINDS consecutive numbers have every objective with every grower. */
#define JOB_KINDS (GROWER_COUNT * OBJECTIVE_COUNT)

RandomJob random_job_create(int32_t number, JobSize size);
void random_job_destroy(RandomJob *job);

/* With "validation": {"column": ...}, and no dropout, which reweighs trees by the best round. */
RandomJob held_out_job_create(int32_t number, JobSize size);

/*
 * With no option but, where the label does not imply it, the objective. Depth is free. Unless
 * `size.rounds` is 0, fits are kept short: they learn quickly, and have that much patience.
 */
RandomJob automatic_job_create(int32_t number, JobSize size);

/* With effort "best", a few trials and all of `size.columns`. A depth or rounds of 0 are free. */
RandomJob searched_job_create(int32_t number, JobSize size);

/* A text, a set and a number, whose label rests on single terms and on their sum. */
RandomJob worded_job_create(int32_t number, JobSize size);

/* Whether a split tests a single word or member. */
bool tests_terms(const Model *model);

/* Shuffles the rows, trains this way, and says whether the model is the reference. */
bool random_job_agrees(RandomJob *job, Execution execution);

#endif
