/*
 * A column gets an origin only if its values need one. Most large integers, such as hashes, lie so
 * far apart that doubles keep them distinct, and their models are better left in format 1.
 *
 * The measure is the number of sampled rows that are merged: they become the same double as rows
 * with another value. The origin that is tried is the median of those rows, so stray values and
 * sentinels do not move it. It is taken if it merges fewer rows than zero does. That matters,
 * because an origin near 2^62 would merge small values instead.
 */
#include "engine/data/origins.h"

#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* In a large sample, a few values meet by chance. One in this many is far less than a bin. */
#define NEGLIGIBLE_PART 4096

typedef struct Merged {
    int64_t rows;
    int64_t median;
} Merged;

static bool has_large_value(RawRows sample, Field field)
{
    for (int32_t row = 0; field.type == FIELD_INTEGER && row < sample.count; row++) {
        const int64_t value = field_integer(raw_row(sample, row), field);

        if (value != INTEGER_MISSING && is_past_doubles(value))
            return true;
    }
    return false;
}

/* The values that are present, ascending. */
static int64_t *sorted_values(RawRows sample, Field field, int32_t *count)
{
    uint64_t *keys = ALLOCATE(uint64_t, sample.count);

    *count = 0;
    for (int32_t row = 0; row < sample.count; row++) {
        const int64_t value = field_integer(raw_row(sample, row), field);

        if (value != INTEGER_MISSING)
            keys[(*count)++] = (uint64_t)value ^ SIGN_BIT;
    }
    sort_keys(keys, NULL, *count);
    for (int32_t i = 0; i < *count; i++)
        keys[i] ^= SIGN_BIT;
    return (int64_t *)keys;
}

static Merged find_merged(RawRows sample, Field field, int64_t origin)
{
    int32_t count;
    int64_t *values = sorted_values(sample, field, &count);
    int32_t merged = 0;

    /* The merged values gather at the front. */
    for (int32_t first = 0, end = 0; first < count; first = end) {
        const double number = distance_from_origin(values[first], origin);

        while (end < count && distance_from_origin(values[end], origin) == number)
            end++;
        if (values[first] != values[end - 1]) {
            memmove(values + merged, values + first, (size_t)(end - first) * sizeof *values);
            merged += end - first;
        }
    }

    const Merged found = {merged, merged > 0 ? values[merged / 2] : 0};
    memory_release(values);
    return found;
}

/* The elements of an array share an origin, which the one that is merged most proposes. */
static int64_t best_origin(RawRows sample, const Field *fields, int32_t count)
{
    Merged worst = {0};
    int64_t saved = 0;

    for (int32_t i = 0; i < count; i++) {
        if (!has_large_value(sample, fields[i]))
            continue;

        const Merged merged = find_merged(sample, fields[i], 0);
        saved += merged.rows;
        worst = merged.rows > worst.rows ? merged : worst;
    }

    /* A double holds any bigint that is a multiple of 1024. */
    const int64_t origin = worst.median & ~INT64_C(1023);
    for (int32_t i = 0; saved > 0 && i < count; i++)
        saved -= find_merged(sample, fields[i], origin).rows;
    return saved > sample.count / NEGLIGIBLE_PART ? origin : 0;
}

void apply_origins(const Model *model, Field *fields)
{
    for (const ModelColumn *column = model->columns; column < model->columns + model->column_count;
         column++)
        for (int32_t i = 0; i < column->field_count; i++)
            fields[column->first_field + i].origin = (int64_t)column->origin;
}

void choose_origins(const Dataset *data, Field *fields)
{
    const RawRows sample = data->raw_sample;
    Model *model = data->model;

    for (Field *role = fields + model->field_count; role < fields + model->field_count + ROLE_COUNT;
         role++)
        role->origin = best_origin(sample, role, 1);
    if (data->continues)
        return;

    int64_t cells = 0;
    for (int32_t field = 0; field < model->field_count; field++)
        cells += fields[field].type == FIELD_INTEGER ? sample.count : 0;
#pragma omp parallel for schedule(dynamic) num_threads(threads_for(cells))
    for (int32_t i = 0; i < model->column_count; i++) {
        ModelColumn *column = &model->columns[i];

        column->origin =
            (double)best_origin(sample, fields + column->first_field, column->field_count);
    }
    apply_origins(model, fields);
}
