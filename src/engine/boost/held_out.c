#include "engine/boost/held_out.h"

#include "engine/support/memory.h"
#include "engine/support/sort.h"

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

/* A new array, in the order of the rows' identities. */
static int32_t *choose_rows(const Dataset *data, const uint8_t *mask, int64_t *count)
{
    const double most = LESSER(MOST_ROWS, MOST_SCORES / data->model->output_count);
    int64_t sizes[SIDE_UNUSED + 1] = {0};
    double shares[SIDE_UNUSED + 1] = {0};
    uint64_t *keys = NULL;
    int32_t *rows = NULL;

    for (int64_t row = 0; row < data->rows; row++)
        sizes[side_of(mask, row)]++;
    shares[SIDE_HELD_OUT] = most / (double)GREATER(sizes[SIDE_HELD_OUT], 1);
    if (data->model->objective == OBJECTIVE_SURVIVAL)
        shares[SIDE_TRAINING] = most / (double)GREATER(sizes[SIDE_TRAINING], 1);

    *count = 0;
    for (int64_t row = 0; row < data->rows; row++) {
        const double share = shares[side_of(mask, row)];

        if (share == 0.0 || row_weight(data, row) == 0.0 ||
            hash_fraction(hash_mix(data->identities[row])) >= share)
            continue;
        RESERVE(keys, *count + 1);
        RESERVE(rows, *count + 1);
        keys[*count] = data->identities[row];
        rows[(*count)++] = (int32_t)row;
    }
    sort_keys(keys, rows, *count);
    memory_release(keys);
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
    fit->scored_rows = choose_rows(data, fit->mask, &fit->scored_count);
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
    int32_t *rows = choose_rows(data, mask, &count);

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
