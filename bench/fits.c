/*
 * Trees a second on a GPU when many fits of one table run at once:
 *
 *     make build/bench/fits
 *     gzip -dc adult.csv.gz | build/bench/fits 1 16 128
 *
 * The table is laid out as for the accuracy benchmark, with two classes and no quoted fields. Each
 * fit has 200 rounds of depth 6, a seed of its own and a fifth of the rows held out. The time
 * includes starting and ending the fits. The linker puts this in the place of the tuning.
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "../test/engine/table.h"
#include "engine/boost/defaults.h"
#include "engine/boost/trial.h"
#include "engine/boost/tuning.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

#define ROUNDS 200
#define REPEATS 3

static char **counts;

static double trees_a_second(const Dataset *data, const uint8_t *mask, int32_t count)
{
    Parameters parameters = default_parameters(data, NULL);
    Progress progress = {0};
    Scheduler *scheduler = scheduler_create(data, &progress);
    Fit **fits = ALLOCATE(Fit *, count);

    for (parameters.seed = 0; parameters.seed < count; parameters.seed++)
        fits[parameters.seed] = fit_create(&parameters, mask);

    const double start = clock_now();
    scheduler_run(scheduler, fits, count, (FitWatcher){0});
    const double seconds = clock_now() - start;

    for (int32_t i = 0; i < count; i++)
        fit_destroy(fits[i]);
    memory_release((void *)fits);
    scheduler_destroy(scheduler);
    return progress.round / seconds;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker prescribes the name. */
TuningResult __wrap_tuning_create(const Dataset *data, Progress *progress);
TuningResult __wrap_tuning_create(const Dataset *data, Progress *progress)
/* NOLINTEND(bugprone-reserved-identifier) */
{
    const Folds folds = plan_folds(data);
    const FoldMasks masks = draw_fold_masks(&folds, 0, 1);

    for (; *counts; counts++) {
        printf("%s at once, trees a second:", *counts);
        for (int i = 0; i < REPEATS; i++)
            printf(" %.0f",
                   trees_a_second(data, masks.items[0], (int32_t)strtol(*counts, NULL, 10)));
        printf("\n");
    }
    exit(EXIT_SUCCESS);
}

static bool is_number(const char *text)
{
    char *end;

    (void)strtod(text, &end);
    return *end == '\0';
}

/* A category's number is a hash of its text. */
static double value_of(const char *text, bool is_category)
{
    if (*text == '\0')
        return NAN;
    return is_category ? (double)(category_key(text, strlen(text)) & 0x3ffff) : strtod(text, NULL);
}

static Table *read_table(void)
{
    char **cells = NULL;
    int64_t count = 0;
    int32_t width = 0;
    size_t size = 0;

    for (char *line = NULL; getline(&line, &size, stdin) > 0; line = NULL) {
        line[strcspn(line, "\r\n")] = '\0';
        for (char *cell; (cell = strsep(&line, ","));) {
            cells = (char **)memory_reserve((void *)cells, count + 1, sizeof *cells);
            cells[count++] = cell;
        }
        width = width > 0 ? width : (int32_t)count;
        if (count > width && strchr("tT", *cells[count - 1]))
            count -= width;
    }
    if (width < 3 || count <= width || count % width != 0)
        fail(FAILURE_DATA, NULL, "standard input is not a table");

    char *letters = memset(ALLOCATE(char, width), 'd', (size_t)width - 2);
    for (int64_t i = width; i < count; i++)
        if (i % width < width - 2 && !is_number(cells[i]))
            letters[i % width] = 'k';

    Table *table = table_create((int32_t)(count / width) - 1, letters, "d");
    for (int32_t row = 0; row < table->rows; row++) {
        char *const *own = cells + (int64_t)(row + 1) * width;

        for (int32_t column = 0; column < table->columns; column++)
            table_set(table, row, column, value_of(own[column], letters[column] == 'k'));
        table_set(table, row, table_role(table, ROLE_LABEL),
                  strcmp(own[width - 2], cells[2 * width - 2]) == 0);
    }
    return table;
}

int main(int argc, char **argv)
{
    JobHeader header = job_for(OBJECTIVE_BINARY, ROUNDS);

    counts = argv + 1;
    header.parameters.split = SPLIT_RANDOM;
    header.execution =
        (Execution){.on_gpu = true, .shard_count = 1, .threads = omp_get_num_procs()};
    table_train(read_table(), header);
    return EXIT_FAILURE;
}
