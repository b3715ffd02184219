#include "engine/data/row_filter.h"

#include "engine/support/memory.h"
#include "engine/support/threads.h"

int32_t *filter_rows(const Dataset *data, RowTest passes, const void *context, int64_t expected,
                     int32_t *count)
{
    const int parts = threads_for(data->rows);
    int32_t *lists[MAX_THREADS];
    int32_t counts[MAX_THREADS];

#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        const int64_t first = part_start(data->rows, part, parts);
        const int64_t end = part_start(data->rows, part + 1, parts);
        int32_t room = (int32_t)(expected / parts) + 1;
        int32_t *list = ALLOCATE(int32_t, room);
        int32_t found = 0;

        for (int64_t row = first; row < end; row++) {
            if (!passes(context, row))
                continue;
            if (found == room) {
                room = (int32_t)LESSER(INT64_C(2) * room, end - first);
                RESERVE(list, room);
            }
            list[found++] = (int32_t)row;
        }
        lists[part] = list;
        counts[part] = found;
    }

    *count = 0;
    for (int part = 0; part < parts; part++)
        *count += counts[part];

    int32_t *rows = ALLOCATE(int32_t, *count);
    for (int32_t part = 0, first = 0; part < parts; first += counts[part++]) {
        memcpy(rows + first, lists[part], (size_t)counts[part] * sizeof *rows);
        memory_release(lists[part]);
    }
    return rows;
}
