#include "engine/boost/held_out.h"

#include "engine/data/row_filter.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* Of one side of one fold. */
#define MOST_ROWS 65536
#define MOST_SCORES (1 << 22)

bool needs_held_out_scores(const Dataset *data)
{
    const Outcomes *asked = &data->job->header.outcomes;

    return asked->calibrates || asked->learns_spread || asked->rule > THRESHOLD_GIVEN ||
           data->model->objective == OBJECTIVE_SURVIVAL;
}

bool wants_held_out_scores(const Dataset *data)
{
    return !data->outer &&
           (needs_held_out_scores(data) || objective_predicts_numbers(data->model->objective));
}

typedef struct Shares {
    const Dataset *data;
    const uint8_t *mask;
    double of_side[SIDE_UNUSED + 1];
} Shares;

static bool is_in_share(const void *context, int64_t row)
{
    const Shares *shares = context;
    const Dataset *data = shares->data;

    return hash_fraction(hash_mix(data->identities[row])) <
               shares->of_side[side_of(shares->mask, row)] &&
           row_weight(data, row) != 0.0;
}

/* A new array, in the order of the rows' identities. */
static int32_t *choose_scored_rows(const Dataset *data, const uint8_t *mask, int64_t *count)
{
    const double most = LESSER(MOST_ROWS, MOST_SCORES / data->model->output_count);
    Shares shares = {data, mask, {0}};
    int64_t held_out = 0;
    int64_t training = 0;
    int32_t found;

#pragma omp parallel for reduction(+ : held_out, training) num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++) {
        held_out += side_of(mask, row) == SIDE_HELD_OUT;
        training += trains(mask, row);
    }
    shares.of_side[SIDE_HELD_OUT] = most / (double)GREATER(held_out, 1);
    if (data->model->objective == OBJECTIVE_SURVIVAL)
        shares.of_side[SIDE_TRAINING] = most / (double)GREATER(training, 1);

    int32_t *rows = filter_rows(data, is_in_share, &shares, LESSER(held_out, MOST_ROWS), &found);
    uint64_t *keys = ALLOCATE(uint64_t, found);

    for (int32_t i = 0; i < found; i++)
        keys[i] = data->identities[rows[i]];
    sort_keys(keys, rows, found);
    memory_release(keys);
    *count = found;
    return rows;
}

static void add_row(const Dataset *data, const uint8_t *mask, int32_t row, const double *scores,
                    int64_t stride, HeldOutScores *into)
{
    const int64_t outputs = data->model->output_count;
    ScoredRows *list = trains(mask, row) ? &into->training : &into->unseen;

    RESERVE(list->rows, list->count + 1);
    RESERVE(list->scores, (list->count + 1) * outputs);
    for (int64_t output = 0; output < outputs; output++)
        list->scores[list->count * outputs + output] = scores[output * stride];
    list->rows[list->count++] = row;
}

void keep_held_out_scores(const Dataset *data, Fit *fit)
{
    fit->scored_rows = choose_scored_rows(data, fit->mask, &fit->scored_count);
}

void take_held_out_scores(const Dataset *data, Fit *fit, HeldOutScores *into)
{
    for (int64_t i = 0; i < fit->scored_count; i++)
        add_row(data, fit->mask, fit->scored_rows[i], fit->scores + i, fit->scored_count, into);
    memory_release((void *)fit->scored_rows);
    fit->scored_rows = NULL;
}

void add_held_out_scores(const Dataset *data, const uint8_t *mask, const double *scores,
                         HeldOutScores *into)
{
    int64_t count;
    int32_t *rows = choose_scored_rows(data, mask, &count);

    for (int64_t i = 0; i < count; i++)
        add_row(data, mask, rows[i], scores + rows[i], data->rows, into);
    memory_release(rows);
}

void held_out_scores_release(HeldOutScores *scores)
{
    memory_release(scores->unseen.rows);
    memory_release(scores->unseen.scores);
    memory_release(scores->training.rows);
    memory_release(scores->training.scores);
}
