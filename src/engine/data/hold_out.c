#include "engine/data/hold_out.h"

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* In a larger table, chance alone spreads even a rare class well enough. */
#define STRATIFIED_ROWS 262144

static float place_of(uint64_t seed, uint64_t value)
{
    return (float)(hash_pair(seed, hash_mix(value)) >> 40) * 0x1p-24F;
}

/* Shuffles the items, and spaces those of each stratum evenly. Without strata there is one. */
static void spread_evenly(uint64_t seed, const uint64_t *identities, const double *strata,
                          int32_t count, float *places)
{
    uint64_t *keys = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);
    int32_t sizes[MAX_CLASSES] = {0};
    int32_t placed[MAX_CLASSES] = {0};

    for (int32_t i = 0; i < count; i++) {
        keys[i] = hash_pair(seed, identities[i]);
        order[i] = i;
        sizes[strata ? (int)strata[i] : 0]++;
    }
    sort_keys(keys, order, count);
    for (int32_t i = 0; i < count; i++) {
        const int stratum = strata ? (int)strata[order[i]] : 0;
        const double place = (placed[stratum]++ + 0.5) / sizes[stratum];
        places[order[i]] = (float)LESSER(place, 1.0 - 0x1p-24);
    }
    memory_release(order);
    memory_release(keys);
}

static void place_queries(const Dataset *data, uint64_t seed, float *places)
{
    const Queries *queries = &data->queries;
    uint64_t *identities = ALLOCATE(uint64_t, queries->count);
    float *query_places = ALLOCATE(float, queries->count);

    for (int32_t query = 0; query < queries->count; query++)
        identities[query] = data->identities[queries->rows[queries->starts[query]]];
    spread_evenly(seed, identities, NULL, queries->count, query_places);
    for (int32_t query = 0; query < queries->count; query++)
        for (int32_t i = queries->starts[query]; i < queries->starts[query + 1]; i++)
            places[queries->rows[i]] = query_places[query];
    memory_release(query_places);
    memory_release(identities);
}

static void place_by_value(const Dataset *data, uint64_t seed, const uint64_t *values,
                           float *places)
{
#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        places[row] = place_of(seed, values[row]);
}

float *draw_places(const Dataset *data, uint64_t seed)
{
    float *places = ALLOCATE(float, data->rows);

    if (data->queries.count > 0)
        place_queries(data, seed, places);
    else if (data->rows <= STRATIFIED_ROWS)
        spread_evenly(seed, data->identities, data->model->class_count > 0 ? data->labels : NULL,
                      (int32_t)data->rows, places);
    else
        place_by_value(data, seed, data->identities, places);
    return places;
}

uint8_t *hold_out_between(const Dataset *data, const float *places, double from, double to)
{
    uint8_t *mask = ALLOCATE(uint8_t, data->rows);

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        mask[row] = places[row] >= from && places[row] < to;
    return mask;
}

/* Rows with equal values stay together, so the boundary is the nearer end of a run of them. */
static double earliest_held_out(const Dataset *data, const double *values, double fraction)
{
    uint64_t *keys = ALLOCATE(uint64_t, data->sample_count);
    int32_t count = 0;
    double earliest = NAN;
    double least_miss = INFINITY;

    for (int32_t i = 0; i < data->sample_count; i++)
        if (!isnan(values[data->sample[i]]))
            keys[count++] = ordered_bits(double_bits(values[data->sample[i]]));
    sort_keys(keys, NULL, count);
    for (int32_t i = 1; i < count; i++) {
        const double miss = fabs(count - i - fraction * data->sample_count);
        if (keys[i] != keys[i - 1] && miss < least_miss) {
            least_miss = miss;
            earliest = ordered_number(keys[i]);
        }
    }
    memory_release(keys);
    return earliest;
}

static uint8_t *hold_out_by_number(const Dataset *data, const Parameters *given)
{
    double *values = store_numbers(data->store, role_field(data->job, ROLE_HOLD_OUT));
    uint8_t *mask = ALLOCATE(uint8_t, data->rows);
    const bool latest = given->hold_out == HOLD_OUT_LATEST;
    const double earliest = latest ? earliest_held_out(data, values, given->hold_out_fraction) : 0;

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        mask[row] = latest ? values[row] >= earliest : fabs(values[row]) > 0.0;
    memory_release(values);
    return mask;
}

static uint8_t *hold_out_by_chance(const Dataset *data, const Parameters *given)
{
    const uint64_t seed = draw_seed(given->seed, DRAW_HOLD_OUT);
    float *places;

    if (given->hold_out == HOLD_OUT_BY) {
        uint64_t *values = store_field_bits(data->store, role_field(data->job, ROLE_HOLD_OUT));
        places = ALLOCATE(float, data->rows);
        place_by_value(data, seed, values, places);
        memory_release(values);
    } else {
        places = draw_places(data, seed);
    }

    uint8_t *mask = hold_out_between(data, places, 0.0, given->hold_out_fraction);
    memory_release(places);
    return mask;
}

/* A query is ranked as a whole, so it is held out if any of its rows is. */
static void keep_queries_whole(const Queries *queries, uint8_t *mask)
{
    for (int32_t query = 0; query < queries->count; query++) {
        uint8_t held = 0;
        for (int32_t i = queries->starts[query]; i < queries->starts[query + 1]; i++)
            held |= mask[queries->rows[i]];
        for (int32_t i = queries->starts[query]; i < queries->starts[query + 1]; i++)
            mask[queries->rows[i]] = held;
    }
}

uint8_t *requested_hold_out(const Dataset *data)
{
    const Parameters *given = &data->job->header.parameters;
    uint8_t *mask = given->hold_out == HOLD_OUT_COLUMN || given->hold_out == HOLD_OUT_LATEST
                        ? hold_out_by_number(data, given)
                        : hold_out_by_chance(data, given);
    int sides = 0;

    keep_queries_whole(&data->queries, mask);
    for (int64_t row = 0; row < data->rows && sides != 3; row++)
        sides |= (row_weight(data, row) > 0.0) << mask[row];
    if (sides != 3)
        fail(FAILURE_DATA, "Change \"validation\" so that there are rows on both sides.",
             "option \"validation\" leaves no rows to %s", sides & 1 ? "validate on" : "train on");
    return mask;
}
