/*
 * Cox's likelihood ties each row to all that outlast it. But on a clock that runs as fast as rows
 * end, the cumulative hazard, the average row has a constant hazard of 1. A row's time on that
 * clock is then an exposure, and its event a Poisson count. So each row's loss is its own, and
 * boosting needs nothing new. Only the order of the times matters.
 */
#include "engine/objective/lifetimes.h"

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

static double *read_events(const Dataset *data)
{
    double *events = store_numbers(data->store, role_field(data->job, ROLE_EVENT));

    for (int64_t row = 0; row < data->rows; row++)
        if (events[row] != 0.0 && events[row] != 1.0)
            fail(FAILURE_DATA, "It is true where the time ended in the event, and otherwise false.",
                 "event column \"%s\" has a value that is neither true nor false",
                 data->model->event);
    return events;
}

/* The sample's rows, by time and then by identity. */
static int32_t *rows_by_time(const Dataset *data)
{
    uint64_t *keys = ALLOCATE(uint64_t, data->sample_count);
    int32_t *rows = ALLOCATE(int32_t, data->sample_count);

    for (int32_t i = 0; i < data->sample_count; i++) {
        rows[i] = data->sample[data->shuffled[i]];
        keys[i] = ordered_bits(double_bits(data->labels[rows[i]]));
    }
    sort_keys(keys, rows, data->sample_count);
    memory_release(keys);
    return rows;
}

static void find_endings(const Dataset *data, Lifetimes *lifetimes)
{
    int32_t *rows = rows_by_time(data);
    Ending *endings = ALLOCATE(Ending, data->sample_count);
    int32_t first = data->sample_count;
    Ending here = {0};

    for (int32_t i = data->sample_count - 1; i >= 0; i--) {
        here.time = lifetimes->times[rows[i]];
        here.at_risk += row_weight(data, rows[i]);
        here.rows_at_risk += row_weight(data, rows[i]) > 0.0;
        here.ended += row_weight(data, rows[i]) * lifetimes->events[rows[i]];
        if (here.ended > 0.0 && (i == 0 || lifetimes->times[rows[i - 1]] < here.time)) {
            endings[--first] = here;
            here.ended = 0.0;
        }
    }
    lifetimes->ending_count = data->sample_count - first;
    lifetimes->endings = memmove(endings, endings + first, lifetimes->ending_count * sizeof here);
    for (int32_t i = 0; i < lifetimes->ending_count; i++)
        endings[i].hazard =
            (i > 0 ? endings[i - 1].hazard : 0.0) + endings[i].ended / endings[i].at_risk;
    memory_release(rows);
}

/* A row that ended at some time has borne, on average, half of that time's hazard. */
static double hazard_borne(const Lifetimes *lifetimes, int64_t row)
{
    const Ending *ending = lifetimes->endings;

    for (int32_t left = lifetimes->ending_count; left > 1; left -= left / 2)
        ending += ending[left / 2].time <= lifetimes->times[row] ? left / 2 : 0;

    const double half = ending->ended / ending->at_risk / 2.0;
    if (lifetimes->events[row] > 0.0 && ending->time >= lifetimes->times[row])
        return ending->hazard - half;
    return ending->time <= lifetimes->times[row] ? ending->hazard : half;
}

void restate_lifetimes(Dataset *data)
{
    Lifetimes *lifetimes = data->lifetimes = ALLOCATE(Lifetimes, 1);
    double *rates = ALLOCATE(double, data->rows);
    double *weights = ALLOCATE(double, data->rows);

    *lifetimes = (Lifetimes){data->labels, read_events(data), .weights = data->weights};
    find_endings(data, lifetimes);
    if (lifetimes->ending_count == 0)
        fail(FAILURE_DATA, "It is true where the time ended in the event, and otherwise false.",
             "event column \"%s\" is true in no training row", data->model->event);
    for (int64_t row = 0; row < data->rows; row++) {
        const double exposure = hazard_borne(lifetimes, row);

        rates[row] = lifetimes->events[row] / exposure;
        weights[row] = row_weight(data, row) * exposure;
    }
    data->labels = rates;
    data->weights = weights;
}

void lifetimes_destroy(Lifetimes *lifetimes)
{
    if (!lifetimes)
        return;
    memory_release(lifetimes->times);
    memory_release(lifetimes->events);
    memory_release(lifetimes->weights);
    memory_release(lifetimes->endings);
    memory_release(lifetimes);
}
