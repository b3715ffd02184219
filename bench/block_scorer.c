/*
 * The block scorer alone, built as it is for the extension:
 *
 *     make build/bench/block_scorer
 *     build/bench/block_scorer MODEL ROWS SCORES [portable]
 *
 * MODEL holds a stored model whose fields are all numbers, and ROWS those fields as floats, row by
 * row. The rows are scored twice. It writes their raw scores to SCORES as doubles, and prints the
 * seconds of the second pass, which include copying the rows into blocks.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "math/portable.h"
#include "model/block_kernel.h"

static void *or_exit(void *memory)
{
    if (memory == NULL)
        errx(1, "out of memory");
    return memory;
}

static void *read_file(const char *path, size_t *length)
{
    FILE *file = fopen(path, "rb");
    struct stat status;

    if (file == NULL || fstat(fileno(file), &status) != 0)
        err(1, "%s", path);
    *length = status.st_size;

    void *bytes = or_exit(malloc(*length + 1));
    if (fread(bytes, 1, *length, file) != *length || fclose(file) != 0)
        err(1, "%s", path);
    return bytes;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void score_rows(const BlockScorer *scorer, RowBlock *block, const float *rows,
                       size_t row_count, double *scores)
{
    const size_t width = scorer->model->field_count;
    FieldValue *fields = or_exit(calloc(width, sizeof *fields));

    for (size_t first = 0; first < row_count; first += BLOCK_ROWS) {
        const int32_t count = (int32_t)LESSER(row_count - first, BLOCK_ROWS);

        for (int32_t row = 0; row < count; row++) {
            for (size_t i = 0; i < width; i++)
                fields[i].number = rows[(first + row) * width + i];
            row_block_set_row(block, row, fields);
        }
        row_block_score(block, count, scores + first * scorer->model->output_count, NULL);
    }
    free(fields);
}

int main(int argc, char **argv)
{
    size_t length;
    Model *model;

    if (argc != 4 && (argc != 5 || strcmp(argv[4], "portable") != 0))
        errx(2, "the arguments are MODEL ROWS SCORES [portable]");

    uint8_t *bytes = read_file(argv[1], &length);
    if (model_load(bytes, length, &model) != MODEL_OK || model->dictionary_count > 0 ||
        model->field_count == 0)
        errx(1, "%s is not a model of numbers", argv[1]);
    free(bytes);

    float *rows = read_file(argv[2], &length);
    const size_t row_count = length / sizeof *rows / model->field_count;
    const size_t score_count = row_count * model->output_count;
    double *scores = or_exit(calloc(score_count + 1, sizeof *scores));
    BlockScorer *scorer = or_exit(block_scorer_create(model));
    RowBlock *block = or_exit(block_scorer_lay_out(scorer, NULL) ? row_block_create(scorer) : NULL);

    if (argc == 5)
        row_block_use_kernel(block, &portable_block_kernel);
    score_rows(scorer, block, rows, row_count, scores);

    const double started = now();
    score_rows(scorer, block, rows, row_count, scores);
    printf("%.9f\n", now() - started);

    FILE *file = fopen(argv[3], "wb");
    if (file == NULL || fwrite(scores, sizeof *scores, score_count, file) != score_count ||
        fclose(file) != 0)
        err(1, "%s", argv[3]);
    row_block_destroy(block);
    block_scorer_destroy(scorer);
    model_destroy(model);
    free(scores);
    free(rows);
    return 0;
}
