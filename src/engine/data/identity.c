#include "engine/data/identity.h"

#include "engine/data/row_filter.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

/* The sample is large enough for 255 quantiles, and small enough to sort in a moment. */
#define SAMPLE_CELLS (INT64_C(1) << 23)
#define LEAST_SAMPLE_ROWS 32768
#define MOST_SAMPLE_ROWS 262144

/* In a larger table, which rows are drawn hardly matters to the model. */
#define MOST_RANKED_ROWS 262144

#define PREFETCH_ROWS 16

static void number_equal_rows(uint64_t *hashes, int64_t rows)
{
    const EqualRows table = {hashes, memory_allocate_touched(SLOTS_A_ROW * rows, sizeof(uint32_t)),
                             ALLOCATE(uint32_t, rows), rows, row_mask_for(rows)};

#pragma omp parallel num_threads(threads_for(rows * 8))
    {
        const int64_t first = part_start(rows, omp_get_thread_num(), omp_get_num_threads());
        const int64_t end = part_start(rows, omp_get_thread_num() + 1, omp_get_num_threads());

        for (int64_t row = first; row < end; row++) {
            __builtin_prefetch(
                &table.slots[home_slot(&table, hashes[LESSER(row + PREFETCH_ROWS, end - 1)])], 1);
            number_equal_row(&table, row);
        }
    }
    memory_release(table.repeats);
    memory_release(table.slots);
}

int64_t expected_sample_rows(const Dataset *data)
{
    const int64_t fitting = SAMPLE_CELLS / GREATER(data->job->header.field_count, 1);
    return LESSER(LESSER(GREATER(fitting, LEAST_SAMPLE_ROWS), MOST_SAMPLE_ROWS),
                  data->training_rows);
}

typedef struct SmallDraws {
    const uint64_t *draws;
    uint64_t limit;
    const uint8_t *validation;
} SmallDraws;

static bool has_small_draw(const void *context, int64_t row)
{
    const SmallDraws *small = context;
    return small->draws[row] <= small->limit && trains(small->validation, row);
}

int32_t *choose_rows(const Dataset *data, const uint64_t *draws, int64_t wanted, int32_t *count)
{
    const uint64_t limit = wanted >= data->training_rows
                               ? UINT64_MAX
                               : UINT64_MAX / (uint64_t)data->training_rows * (uint64_t)wanted;

    return filter_rows(data, has_small_draw, &(SmallDraws){draws, limit, data->validation},
                       LESSER(wanted, data->training_rows), count);
}

int32_t *shuffle_rows(const Dataset *data, const int32_t *rows, int32_t count)
{
    uint64_t *keys = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);

    for (int32_t i = 0; i < count; i++) {
        keys[i] = data->identities[rows[i]];
        order[i] = i;
    }
    sort_keys(keys, order, count);
    memory_release(keys);
    return order;
}

void draw_sample(Dataset *data)
{
    memory_release(data->sample);
    memory_release(data->shuffled);
    memory_release(data->raw_sample.bytes);
    data->sample =
        choose_rows(data, data->identities, expected_sample_rows(data), &data->sample_count);
    data->shuffled = shuffle_rows(data, data->sample, data->sample_count);
    data->raw_sample = store_gather(data->store, data->sample, data->sample_count);
}

/* Mixes in each row's rank among the distinct values of its side. The least changes nothing. */
static void mix_in_ranks(Dataset *data, Role role)
{
    uint64_t *keys = store_field_bits(data->store, role_field(data->job, role));
    int32_t *rows = ALLOCATE(int32_t, data->rows);
    uint64_t ranks[SIDE_COUNT] = {0};
    uint64_t last[SIDE_COUNT] = {0};

    for (int32_t row = 0; row < data->rows; row++) {
        keys[row] = ordered_bits(keys[row]);
        rows[row] = row;
    }
    sort_keys(keys, rows, data->rows);
    for (int32_t i = 0; i < data->rows; i++) {
        const Side side = side_of(data->validation, rows[i]);

        ranks[side] += last[side] != 0 && last[side] != keys[i];
        last[side] = keys[i];
        if (ranks[side] > 0 || side != SIDE_TRAINING)
            data->identities[rows[i]] = hash_pair(
                data->identities[rows[i]], (ranks[side] * SIDE_COUNT + side) * ROLE_COUNT + role);
    }
    memory_release(rows);
    memory_release(keys);
}

/* The roles whose scale must not matter, a bit for each. */
static unsigned ranked_roles(const Dataset *data)
{
    if (data->rows > MOST_RANKED_ROWS)
        return 0;
    return (role_field(data->job, ROLE_WEIGHT).type != FIELD_ABSENT ? 1U << ROLE_WEIGHT : 0) |
           (objective_table[data->model->objective].link == LINK_EXP ? 1U << ROLE_LABEL : 0);
}

bool identities_depend_on_validation(const Dataset *data)
{
    return ranked_roles(data) != 0;
}

void identify_rows(Dataset *data)
{
    const int32_t first_role = data->job->header.field_count;

    memory_release(data->identities);
    if (ranked_roles(data) == 0 && store_can_number_rows(data->store)) {
        data->identities =
            store_numbered_hashes(data->store, data->job->fields, first_role + ROLE_COUNT);
        return;
    }

    Field *fields = ALLOCATE(Field, first_role + ROLE_COUNT);

    memcpy(fields, data->job->fields, (size_t)(first_role + ROLE_COUNT) * sizeof(Field));
    for (int role = 0; role < ROLE_COUNT; role++)
        if (ranked_roles(data) >> role & 1)
            fields[first_role + role].type = FIELD_ABSENT;
    data->identities = store_hashes(data->store, fields, first_role + ROLE_COUNT);
    memory_release(fields);

    for (int role = 0; role < ROLE_COUNT; role++)
        if (ranked_roles(data) >> role & 1)
            mix_in_ranks(data, (Role)role);
    number_equal_rows(data->identities, data->rows);
}
