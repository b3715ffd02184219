#include "engine/data/hold_out.h"

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* In a larger table, chance alone spreads even a rare class well enough. */
#define STRATIFIED_ROWS 262144

/* A fit on fewer of the rows says little of one on them all. */
#define LEAST_EARLIER_SHARE 0.3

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

/* Like spread_evenly, but a group takes room by its size. Its first row says which class it is. */
static void spread_groups(const Dataset *data, uint64_t seed, float *places)
{
    const int32_t count = (int32_t)data->rows;
    uint64_t *keys = memcpy(ALLOCATE(uint64_t, count), data->identities, count * sizeof *keys);
    int32_t *order = ALLOCATE(int32_t, count);
    int32_t *strata = ALLOCATE(int32_t, count);
    int32_t sizes[MAX_CLASSES] = {0};
    int32_t placed[MAX_CLASSES] = {0};

    for (int32_t i = 0; i < count; i++)
        order[i] = i;
    sort_keys(keys, order, count);
    for (int32_t i = 0; i < count; i++)
        keys[i] = hash_pair(seed, data->split.groups[order[i]]);
    sort_keys(keys, order, count);

    for (int32_t i = 0; i < count; i++) {
        if (data->model->class_count > 0)
            strata[i] =
                i > 0 && keys[i] == keys[i - 1] ? strata[i - 1] : (int)data->labels[order[i]];
        sizes[strata[i]]++;
    }
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && keys[end] == keys[first])
            end++;

        const int32_t stratum = strata[first];
        const double place = (placed[stratum] + (end - first) / 2.0) / sizes[stratum];
        for (int32_t i = first; i < end; i++)
            places[order[i]] = (float)LESSER(place, 1.0 - 0x1p-24);
        placed[stratum] += end - first;
    }
    memory_release(strata);
    memory_release(order);
    memory_release(keys);
}

float *draw_places(const Dataset *data, uint64_t seed)
{
    float *places = ALLOCATE(float, data->rows);

    if (data->split.groups && data->rows <= STRATIFIED_ROWS)
        spread_groups(data, seed, places);
    else if (data->split.groups)
        place_by_value(data, seed, data->split.groups, places);
    else if (data->queries.count > 0)
        place_queries(data, seed, places);
    else if (data->rows <= STRATIFIED_ROWS)
        spread_evenly(seed, data->identities, data->model->class_count > 0 ? data->labels : NULL,
                      (int32_t)data->rows, places);
    else
        place_by_value(data, seed, data->identities, places);
    return places;
}

/*
 * A query is ranked as a whole, so it is held out if any of its rows is, and trains only if all do.
 */
static void keep_queries_whole(const Queries *queries, uint8_t *mask)
{
    for (int32_t query = 0; query < queries->count; query++) {
        uint8_t side = SIDE_TRAINING;

        for (int32_t i = queries->starts[query]; i < queries->starts[query + 1]; i++)
            if (side != SIDE_HELD_OUT && mask[queries->rows[i]] != SIDE_TRAINING)
                side = mask[queries->rows[i]];
        for (int32_t i = queries->starts[query]; i < queries->starts[query + 1]; i++)
            mask[queries->rows[i]] = side;
    }
}

uint8_t *fold_mask(const Dataset *data, const float *places, Fold fold)
{
    const double *times = data->split.times;
    uint8_t *mask = ALLOCATE(uint8_t, data->rows);

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        mask[row] = fold_side(fold, places ? places[row] : 0.0, times ? times[row] : NAN);
    keep_queries_whole(&data->queries, mask);
    return mask;
}

int32_t time_windows(const double *times, const int32_t *rows, int32_t row_count, double share,
                     int32_t count, Fold *folds)
{
    uint64_t *keys = ALLOCATE(uint64_t, row_count);
    int32_t end = 0;
    int32_t found = 0;

    for (int32_t i = 0; i < row_count; i++)
        if (!isnan(times[rows[i]]))
            keys[end++] = ordered_bits(double_bits(times[rows[i]]));
    sort_keys(keys, NULL, end);

    /* A window begins where the time changes, as near as can be to its share. */
    for (; found < count; found++) {
        int32_t best = 0;

        for (int32_t i = 1; i < end; i++)
            if (keys[i] != keys[i - 1] && (best == 0 || fabs(end - i - share * row_count) <
                                                            fabs(end - best - share * row_count)))
                best = i;
        if (best == 0 || (found > 0 && best < LEAST_EARLIER_SHARE * row_count))
            break;
        folds[found] = (Fold){0.0, 0.0, ordered_number(keys[best]),
                              found > 0 ? folds[found - 1].earliest : NAN};
        end = best;
    }
    memory_release(keys);
    return found;
}

static uint8_t *hold_out_by_number(const Dataset *data, const Parameters *given)
{
    double *values = store_numbers(data->store, role_field(data->job, ROLE_HOLD_OUT));
    uint8_t *mask = ALLOCATE(uint8_t, data->rows);
    const bool latest = given->hold_out == HOLD_OUT_LATEST;
    Fold window = {.earliest = NAN};

    if (latest)
        time_windows(values, data->sample, data->sample_count, given->hold_out_fraction, 1,
                     &window);
#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        mask[row] = latest ? values[row] >= window.earliest : fabs(values[row]) > 0.0;
    memory_release(values);
    keep_queries_whole(&data->queries, mask);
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

    uint8_t *mask = fold_mask(data, places, (Fold){0.0, given->hold_out_fraction, NAN, NAN});
    memory_release(places);
    return mask;
}

unsigned sides_with_weight(const Dataset *data, const uint8_t *mask)
{
    unsigned sides = 0;

    for (int64_t row = 0; row < data->rows && sides != BOTH_SIDES; row++)
        sides |= (unsigned)(row_weight(data, row) > 0.0) << mask[row] & BOTH_SIDES;
    return sides;
}

uint8_t *requested_hold_out(const Dataset *data)
{
    const Parameters *given = &data->job->header.parameters;
    uint8_t *mask = given->hold_out == HOLD_OUT_COLUMN || given->hold_out == HOLD_OUT_LATEST
                        ? hold_out_by_number(data, given)
                        : hold_out_by_chance(data, given);
    const unsigned sides = sides_with_weight(data, mask);

    if (sides != BOTH_SIDES)
        fail(FAILURE_DATA, "Change \"validation\" so that there are rows on both sides.",
             "option \"validation\" leaves no rows to %s", sides & 1 ? "validate on" : "train on");
    return mask;
}
