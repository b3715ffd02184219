#include "engine/data/budget.h"

#include <inttypes.h>

#include "engine/data/identity.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

/* The least that a row needs beside its bins: its label and identity on the host... */
#define HOST_ROW_BYTES 16
/* ...and its label, score, gradients, leaf and place in a list on its shard. */
#define SHARD_ROW_BYTES 34

/* With a weight, an offset, a query, a hold-out and the tables that find equal rows. */
#define PREPARING_ROW_BYTES 64
/* Its copies, its entity and its time. */
#define SPLIT_ROW_BYTES 24

/* For each row of the sample: a thread's sorted copy of a column, and the room to sort it in. */
#define SORTING_BYTES 16

static int64_t category_fields(const Job *job)
{
    int64_t count = 0;

    for (int32_t field = 0; field < job->header.field_count; field++)
        count += job->fields[field].type == FIELD_KEY;
    return count;
}

Budget budget_create(const Dataset *data)
{
    DeviceGroup *group = data->group;
    Budget budget = {.bin_bytes = 2 * (data->job->header.field_count - category_fields(data->job))};

    if (!group->backend->computes_on_host)
        FOR_SHARDS (shard, group)
            budget.device_bytes += group->backend->available(shard->device);
    return budget;
}

static void require(int64_t rows, int64_t needed, int64_t allowed, const char *kind,
                    const char *hint)
{
    if (needed > allowed)
        fail(FAILURE_MEMORY, hint,
             "training needs at least %" PRId64 " MB of %s memory for the first %" PRId64
             " rows, and %" PRId64 " MB is allowed",
             CEIL_DIV(needed, MEGABYTE), kind, rows, allowed / MEGABYTE);
}

void budget_check(const Budget *budget, const Dataset *data, int64_t rows)
{
    const int64_t beyond_devices =
        rows * (SHARD_ROW_BYTES + budget->bin_bytes) - budget->device_bytes;

    if (!data->group->backend->computes_on_host)
        require(rows, rows * SHARD_ROW_BYTES, budget->device_bytes, "GPU",
                "Add GPUs with \"device_ids\", train on fewer rows, or train with {\"device\": "
                "\"cpu\"}.");
    require(rows, rows * HOST_ROW_BYTES + GREATER(beyond_devices, 0), memory_limit(), "host",
            "Train on fewer rows or columns, or raise bonsai.max_host_memory.");
}

int64_t budget_for_preparing(const Dataset *data)
{
    const JobHeader *header = &data->job->header;
    const int64_t codes = category_fields(data->job) * (int64_t)sizeof(int32_t);
    const int64_t earlier_scores = data->model->output_count * (int64_t)sizeof(double);
    const int64_t sample = expected_sample_rows(data) * 9 / 8 *
                           (header->row_bytes + (int64_t)SORTING_BYTES * header->execution.threads);
    const int64_t scored =
        data->continues ? LESSER(data->rows * header->row_bytes, SCORED_BYTES) : 0;

    return data->rows * (PREPARING_ROW_BYTES + SPLIT_ROW_BYTES + codes + earlier_scores) +
           GREATER(sample, scored);
}
