/* Raw rows that outgrow host memory go to a temporary file, and the model is the same. */
#include <stdlib.h>
#include <unistd.h>

#include "../model/tap.h"
#include "engine/support/memory.h"
#include "random_job.h"

static char folder[] = "/tmp/bonsai-test-XXXXXX";

static int64_t memory_in_use(void)
{
    return memory_limit() - memory_available();
}

/* The limit counts this program's own tables as well. */
static Execution with_room(int64_t bytes, int32_t shards)
{
    Execution execution = {.shard_count = shards,
                           .threads = 2,
                           .host_memory_limit = memory_in_use() + bytes,
                           .temp_space.limit = INT64_MAX};

    snprintf(execution.temp_space.folder, sizeof execution.temp_space.folder, "%s", folder);
    return execution;
}

/* Bytes between fields travel with a row and are ignored, so any job can be made too large. */
static void pad_rows(Table *table, int64_t total_bytes)
{
    const int64_t row_bytes = table->row_bytes + ROUND_UP(total_bytes / table->rows, 8);
    uint8_t *bytes = memory_allocate(table->rows, row_bytes);

    for (int64_t row = 0; row < table->rows; row++)
        memcpy(bytes + row * row_bytes, table->bytes + row * table->row_bytes,
               (size_t)table->row_bytes);
    memory_release(table->bytes);
    table->bytes = bytes;
    table->row_bytes = (int32_t)row_bytes;
}

static RandomJob plain_job(void)
{
    RandomJob job = {.table = table_create(100000, "dddddddddddddddddddddddddddddddddddddddd", "d"),
                     .header = job_for(OBJECTIVE_REGRESSION, 2)};
    uint64_t random = 1;

    job.header.parameters.max_depth = 2;
    for (int32_t row = 0; row < job.table->rows; row++)
        for (int32_t field = 0; field <= job.table->columns; field++)
            table_set(job.table, row, field, uniform(&random));
    return job;
}

static void exceed_the_file_limit(void)
{
    RandomJob job = plain_job();

    job.header.execution = with_room(16 * MEGABYTE, 1);
    job.header.execution.temp_space.limit = 3 * MEGABYTE;
    table_train(job.table, job.header);
}

static void lack_the_folder(void)
{
    RandomJob job = plain_job();

    job.header.execution = with_room(16 * MEGABYTE, 1);
    strcpy(job.header.execution.temp_space.folder, "/nonexistent/folder");
    table_train(job.table, job.header);
}

int main(void)
{
    int agreeing = 0;
    int spilling = 0;

    if (!mkdtemp(folder))
        return EXIT_FAILURE;
    check(fails_with(exceed_the_file_limit, "temp_file_limit allows 3 MB"),
          "the limit on temporary files holds");
    check(fails_with(lack_the_folder, "could not create a temporary file"),
          "a missing folder is an error");

    for (int number = 0; number < JOB_KINDS; number++) {
        RandomJob job = random_job_create(number, (JobSize){3000, 8, 4, 3});
        char *report;

        pad_rows(job.table, 24 * MEGABYTE);
        job.header.execution = with_room(44 * MEGABYTE, 1 + number % 3);
        Model *model = table_train_from(job.table, job.header, job.earlier, &report);
        agreeing += same_bytes(model, job.reference);
        spilling += strstr(report, "\"raw_tier\":\"disk\"") != NULL;
        memory_release(report);
        model_destroy(model);
        random_job_destroy(&job);
    }
    check(spilling == JOB_KINDS, "rows that do not fit go to disk");
    check(agreeing == JOB_KINDS, "and every objective and grower gives the same bytes from there");
    check(rmdir(folder) == 0, "no file is left");
    return done_testing();
}
