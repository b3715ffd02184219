/*
 * The engine alone on a table like the tall workload, for profilers:
 *
 *     make build/bench/engine
 *     build/bench/engine rows=1048576 gpu=1 go rounds=3 objective=1 go
 *
 * Each "go" trains with the settings so far, and prints the report and the last training loss.
 * With rounds=0 it is the call with no options.
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "../test/engine/table.h"
#include "engine/support/memory.h"

#define QUERY_ROWS 100

/* The first few shape the table. */
enum {
    ROWS,
    COLUMNS,
    OBJECTIVE,
    GPU,
    SHARDS,
    REDUCE,
    THREADS,
    GROWER,
    ROUNDS,
    DEPTH,
    HELD_OUT_PERCENT,
    GPU_MEGABYTES,
    SETTING_COUNT
};

static struct {
    const char *name;
    int32_t value;
} settings[SETTING_COUNT] = {
    {"rows", 1 << 20}, {"columns", 128}, {"objective", 0}, {"gpu", 0},
    {"shards", 1},     {"reduce", 0},    {"threads", 0},   {"grower", 0},
    {"rounds", 100},   {"depth", 8},     {"held_out", 0},  {"gpu_mb", 0},
};

#define SETTING(which) (settings[which].value)

/* Blocks of Friedman's first function, each weaker than the last; about standard normal. */
static double signal_of(const Table *table, int32_t row, uint64_t *random)
{
    double sum = 0.0;
    double weight = 1.0;

    for (int32_t first = 0; first + 5 <= LESSER(table->columns, 20); first += 5) {
        double x[5];
        for (int i = 0; i < 5; i++)
            x[i] = table_get(table, row, first + i);
        sum += weight * (10 * sin(M_PI * x[0] * x[1]) + 20 * (x[2] - 0.5) * (x[2] - 0.5) +
                         10 * x[3] + 5 * x[4] - 14.4);
        weight *= 0.6;
    }
    return sum / 6 + noise(random) / 3;
}

static double label_of(Objective objective, double signal)
{
    if (objective == OBJECTIVE_BINARY)
        return signal > 0.0;
    if (objective == OBJECTIVE_MULTICLASS || objective == OBJECTIVE_LAMBDARANK)
        return floor(clamp(2 * signal + 3.5, 0, 6));
    return objective_table[objective].link == LINK_EXP ? exp(signal) : signal;
}

static Table *make_table(void)
{
    const bool ranks = SETTING(OBJECTIVE) == OBJECTIVE_LAMBDARANK;
    char *letters = memset(ALLOCATE(char, SETTING(COLUMNS) + 1), 'f', (size_t)SETTING(COLUMNS));
    Table *table = table_create(SETTING(ROWS), letters, ranks ? "f--f" : "f");

#pragma omp parallel for
    for (int32_t row = 0; row < table->rows; row++) {
        uint64_t random = (uint64_t)row;
        for (int32_t column = 0; column < table->columns; column++)
            table_set(table, row, column, uniform(&random));
        table_set(table, row, table_role(table, ROLE_LABEL),
                  label_of((Objective)SETTING(OBJECTIVE), signal_of(table, row, &random)));
        table_set(table, row, table_role(table, ROLE_GROUP), floor((double)row / QUERY_ROWS));
    }
    memory_release(letters);
    return table;
}

static void train(const Table *table)
{
    JobHeader header = job_for(SETTING(OBJECTIVE), SETTING(ROUNDS));
    char *report;

    header.execution =
        (Execution){.on_gpu = SETTING(GPU),
                    .shard_count = SETTING(SHARDS),
                    .reduce = SETTING(REDUCE),
                    .device_memory_limit = SETTING(GPU_MEGABYTES) * MEGABYTE,
                    .threads = SETTING(THREADS) ? SETTING(THREADS) : omp_get_num_procs()};
    header.parameters.grower = SETTING(GROWER);
    header.parameters.max_depth = SETTING(GROWER) == GROWER_LEAFWISE ? 0 : SETTING(DEPTH);
    header.parameters.max_leaves = 1 << SETTING(DEPTH);
    header.parameters.hold_out = SETTING(HELD_OUT_PERCENT) ? HOLD_OUT_FRACTION : UNSET;
    header.parameters.hold_out_fraction = SETTING(HELD_OUT_PERCENT) / 100.0;

    if (SETTING(ROUNDS) == 0)
        header.parameters = parameters_unset();

    Model *model = table_train_from(table, header, NULL, &report);
    for (int i = 0; i < SETTING_COUNT; i++)
        printf("%s=%d ", settings[i].name, settings[i].value);
    printf("loss=%.9g\n{\"trees\":%d,%s\n", model->training_history[model->round_count - 1],
           model->tree_count, report + 1);
    fflush(stdout);
    memory_release(report);
    model_destroy(model);
}

static int change_setting(const char *argument)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        const size_t length = strlen(settings[i].name);
        if (strncmp(argument, settings[i].name, length) == 0 && argument[length] == '=') {
            settings[i].value = (int32_t)strtol(argument + length + 1, NULL, 10);
            return i;
        }
    }
    fprintf(stderr, "unknown setting: %s\n", argument);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    Table *table = NULL;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "go") == 0) {
            table = table ? table : make_table();
            train(table);
        } else if (change_setting(argv[i]) <= OBJECTIVE && table) {
            table_destroy(table);
            table = NULL;
        }
    }
    return EXIT_SUCCESS;
}
