#include "engine/data/identity.h"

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

static int64_t home_slot(uint64_t hash, int64_t slot_count)
{
    return (int64_t)((hash >> 32) * (uint64_t)slot_count >> 32);
}

/*
 * Gives identical rows different hashes, through a table that all threads share. The first row with
 * a hash keeps it, so the hashes that other threads compare with never change.
 */
static void number_copies(uint64_t *hashes, int64_t rows)
{
    const int64_t slot_count = 2 * rows;
    uint32_t *slots = memory_allocate_touched(slot_count, sizeof(uint32_t));
    uint32_t *copies = ALLOCATE(uint32_t, rows);

#pragma omp parallel num_threads(threads_for(rows * 8))
    {
        const int64_t first = part_start(rows, omp_get_thread_num(), omp_get_num_threads());
        const int64_t end = part_start(rows, omp_get_thread_num() + 1, omp_get_num_threads());

        for (int64_t row = first; row < end; row++) {
            const uint64_t hash = hashes[row];

            /* A slot holds a row plus 1, under as many bits of its hash as there is room for. */
            const uint32_t row_mask = UINT32_MAX >> __builtin_clz((uint32_t)rows);
            const uint32_t claim = ((uint32_t)hash & ~row_mask) | (uint32_t)(row + 1);

            __builtin_prefetch(
                &slots[home_slot(hashes[LESSER(row + PREFETCH_ROWS, end - 1)], slot_count)], 1);
            for (int64_t at = home_slot(hash, slot_count);; at = at + 1 < slot_count ? at + 1 : 0) {
                uint32_t found = __atomic_load_n(&slots[at], __ATOMIC_RELAXED);
                if (found == 0)
                    found = __sync_val_compare_and_swap(&slots[at], 0, claim);
                if (found == 0)
                    break;

                const uint32_t owner = (found & row_mask) - 1;
                if (((found ^ claim) & ~row_mask) == 0 && hashes[owner] == hash) {
                    hashes[row] =
                        hash_pair(hash, __atomic_add_fetch(&copies[owner], 1, __ATOMIC_RELAXED));
                    break;
                }
            }
        }
    }
    memory_release(copies);
    memory_release(slots);
}

int64_t expected_sample_rows(const Dataset *data)
{
    const int64_t fitting = SAMPLE_CELLS / GREATER(data->job->header.field_count, 1);
    return LESSER(LESSER(GREATER(fitting, LEAST_SAMPLE_ROWS), MOST_SAMPLE_ROWS),
                  data->training_rows);
}

int32_t *choose_rows(const Dataset *data, const uint64_t *draws, int64_t wanted, int32_t *count)
{
    const uint64_t limit = wanted >= data->training_rows
                               ? UINT64_MAX
                               : UINT64_MAX / (uint64_t)data->training_rows * (uint64_t)wanted;
    const int parts = threads_for(data->rows);
    int32_t starts[MAX_THREADS + 1] = {0};
    int32_t *rows = NULL;

    /* The first pass counts and the second lists. */
    for (int pass = 0; pass < 2; pass++) {
#pragma omp parallel for num_threads(parts)
        for (int part = 0; part < parts; part++) {
            const int64_t end = part_start(data->rows, part + 1, parts);
            int32_t found = 0;

            for (int64_t row = part_start(data->rows, part, parts); row < end; row++)
                if (draws[row] <= limit && trains(data->validation, row)) {
                    if (rows)
                        rows[starts[part] + found] = (int32_t)row;
                    found++;
                }
            if (!rows)
                starts[part + 1] = found;
        }
        if (!rows) {
            for (int part = 0; part < parts; part++)
                starts[part + 1] += starts[part];
            rows = ALLOCATE(int32_t, starts[parts]);
        }
    }
    *count = starts[parts];
    return rows;
}

void draw_sample(Dataset *data)
{
    memory_release(data->sample);
    memory_release(data->raw_sample.bytes);
    data->sample =
        choose_rows(data, data->identities, expected_sample_rows(data), &data->sample_count);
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
    Field *fields = ALLOCATE(Field, first_role + ROLE_COUNT);

    memcpy(fields, data->job->fields, (size_t)(first_role + ROLE_COUNT) * sizeof(Field));
    for (int role = 0; role < ROLE_COUNT; role++)
        if (ranked_roles(data) >> role & 1)
            fields[first_role + role].type = FIELD_ABSENT;
    memory_release(data->identities);
    data->identities = store_hashes(data->store, fields, first_role + ROLE_COUNT);
    memory_release(fields);

    for (int role = 0; role < ROLE_COUNT; role++)
        if (ranked_roles(data) >> role & 1)
            mix_in_ranks(data, (Role)role);
    number_copies(data->identities, data->rows);
}
