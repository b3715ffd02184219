#include "engine/data/identity.h"

#include "engine/support/memory.h"
#include "engine/support/threads.h"

/* The sample is large enough for 255 quantiles, and small enough to sort in a moment. */
#define SAMPLE_CELLS (INT64_C(1) << 23)
#define LEAST_SAMPLE_ROWS 32768
#define MOST_SAMPLE_ROWS 262144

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
    return LESSER(LESSER(GREATER(fitting, LEAST_SAMPLE_ROWS), MOST_SAMPLE_ROWS), data->rows);
}

static void draw_sample(Dataset *data)
{
    const int64_t wanted = expected_sample_rows(data);
    const uint64_t limit =
        wanted >= data->rows ? UINT64_MAX : UINT64_MAX / (uint64_t)data->rows * (uint64_t)wanted;
    const int parts = threads_for(data->rows);
    int32_t starts[MAX_THREADS + 1] = {0};

    /* The first pass counts and the second lists. */
    for (int pass = 0; pass < 2; pass++) {
#pragma omp parallel for num_threads(parts)
        for (int part = 0; part < parts; part++) {
            const int64_t end = part_start(data->rows, part + 1, parts);
            int32_t count = 0;
            for (int64_t row = part_start(data->rows, part, parts); row < end; row++)
                if (data->identities[row] <= limit) {
                    if (pass == 1)
                        data->sample[starts[part] + count] = (int32_t)row;
                    count++;
                }
            if (pass == 0)
                starts[part + 1] = count;
        }
        if (pass == 0) {
            for (int part = 0; part < parts; part++)
                starts[part + 1] += starts[part];
            data->sample_count = starts[parts];
            data->sample = ALLOCATE(int32_t, data->sample_count);
        }
    }
}

void identify_rows(Dataset *data)
{
    data->identities =
        store_hashes(data->store, data->job->fields, data->job->header.field_count + ROLE_COUNT);
    number_copies(data->identities, data->rows);
    draw_sample(data);
}
