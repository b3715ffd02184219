/*
 * A job goes through the phases of progress.h in order. While reading, rows only pile up on the
 * shards. Binning then reads the label, gives each row its identity, and replaces the raw rows with
 * bins. Boosting runs the fits that tuning.c asks for, and the last of them becomes the model.
 */
#include "engine/boost/trainer.h"

#include <inttypes.h>
#include <omp.h>

#include "engine/boost/assemble.h"
#include "engine/boost/defaults.h"
#include "engine/boost/summary.h"
#include "engine/data/binning.h"
#include "engine/data/budget.h"
#include "engine/data/categories.h"
#include "engine/data/hold_out.h"
#include "engine/data/identity.h"
#include "engine/objective/queries.h"
#include "engine/objective/target.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"

struct Trainer {
    Dataset data;
    Budget budget;
    Progress *progress;
    double phase_start;
    double seconds[PHASE_COUNT];
    void *pinned;
    int32_t pinned_count;
};

static void enter_phase(Trainer *trainer, Phase phase)
{
    const double now = clock_now();

    trainer->seconds[trainer->progress->phase] += now - trainer->phase_start;
    trainer->phase_start = now;
    trainer->progress->phase = phase;
}

Trainer *trainer_create(const Job *job, Progress *progress)
{
    const Execution *execution = &job->header.execution;

    check_parameters(&job->header.parameters);
    memory_set_limit(execution->host_memory_limit);
    omp_set_num_threads(execution->threads);

    Trainer *trainer = ALLOCATE(Trainer, 1);
    Dataset *data = &trainer->data;

    trainer->progress = progress;
    trainer->phase_start = clock_now();
    progress->phase = PHASE_STARTING;
    data->job = job;
    data->model = job->model;
    data->continues = job->model->output_count > 0;
    data->texts = ALLOCATE(Texts, job->header.field_count + ROLE_COUNT);
    data->group = group_create(execution);
    data->store = store_create(data->group, job->header.row_bytes, role_field(job, ROLE_GROUP),
                               &execution->temp_space);
    trainer->budget = budget_create(data);
    enter_phase(trainer, PHASE_READING);
    return trainer;
}

void trainer_destroy(Trainer *trainer)
{
    Dataset *data = &trainer->data;
    void *arrays[] = {data->identities,     data->labels,       data->weights, data->base_margin,
                      data->queries.starts, data->queries.rows, data->sample,  data->features,
                      data->meanings,       data->rules,        data->texts};

    if (data->store)
        store_destroy(data->store);
    group_release(data->group, &data->on_shards);
    if (trainer->pinned)
        data->group->backend->unpin(data->group->shards[0].device, trainer->pinned);
    group_destroy(data->group);
    release_categories(data);
    for (int32_t field = 0; field < data->job->header.field_count + ROLE_COUNT; field++)
        texts_clear(&data->texts[field]);
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        memory_release(arrays[i]);
    memory_release(trainer);
}

void trainer_pin(Trainer *trainer, void *buffers, int32_t count, int64_t bytes_each)
{
    const DeviceGroup *group = trainer->data.group;

    if (group->backend->pin(group->shards[0].device, buffers, count * bytes_each)) {
        trainer->pinned = buffers;
        trainer->pinned_count = count;
    }
}

void trainer_add_rows(Trainer *trainer, uint8_t *rows, int32_t count)
{
    budget_check(&trainer->budget, &trainer->data, trainer->progress->rows + count);
    store_append(trainer->data.store, rows, count);
    trainer->progress->rows += count;
}

void trainer_drain(Trainer *trainer)
{
    group_wait(trainer->data.group);
}

void trainer_add_text(Trainer *trainer, int32_t field, uint64_t key, const char *text,
                      int32_t length)
{
    texts_add(&trainer->data.texts[field], key, text, length);
}

/* A hessian needs its own word in every histogram cell, unless it is 1 for every row. */
static int32_t cell_words(const Dataset *data, const Parameters *parameters)
{
    const bool counts_suffice = objective_table[data->model->objective].unit_hessian &&
                                !data->weights && parameters->sampling != SAMPLING_GOSS;
    return counts_suffice ? 2 : 3;
}

void trainer_train(Trainer *trainer)
{
    Dataset *data = &trainer->data;
    const Parameters *given = &data->job->header.parameters;

    enter_phase(trainer, PHASE_BINNING);
    data->rows = store_close(data->store);
    if (data->rows == 0)
        fail(FAILURE_DATA, "Check the source's filters, and that the label is not always NULL.",
             "the source has no rows with a value in label column \"%s\"", data->model->label);

    store_leave_room(data->store, budget_for_preparing(data));
    read_target(data);
    identify_rows(data);
    if (data->model->objective == OBJECTIVE_LAMBDARANK)
        find_queries(data);
    uint8_t *mask = given->hold_out != UNSET ? requested_hold_out(data) : NULL;

    const Parameters usual = default_parameters(data, NULL);
    data->model->objective_parameter = objective_parameter(data, mask);
    build_features(data, usual.max_bin, cell_words(data, &usual));
    if (data->queries.count > 0)
        upload_queries(data, usual.ndcg_at);
    group_wait(data->group);

    enter_phase(trainer, PHASE_BOOSTING);
    transpose_shared_bins(data);
    TuningResult tuned = tuning_create(data, mask, trainer->progress);

    enter_phase(trainer, PHASE_RETURNING);
    assemble_model(data, &tuned);
    summarise(data, &tuned);
    tuning_destroy(&tuned);
    memory_release(mask);
    enter_phase(trainer, PHASE_RETURNING);
}

static void report_tiers(const Dataset *data, Text *text)
{
    static const char *const names[] = {
        [TIER_DEVICE] = "device", [TIER_HOST] = "host", [TIER_DISK] = "disk"};
    const bool columns_on_host = data->group->columns_went_to_host;
    const bool rows_on_host =
        data->group->rows_went_to_host || data->group->backend->computes_on_host;

    text_append(text, ",\"raw_tier\":\"%s\",\"bins_tier\":\"%s\",\"temp_bytes\":%" PRId64,
                names[data->spill.tier],
                rows_on_host      ? "host"
                : columns_on_host ? "split"
                                  : "device",
                data->spill.temp_bytes);
}

char *trainer_report(const Trainer *trainer)
{
    const Execution *execution = &trainer->data.job->header.execution;
    DeviceGroup *group = trainer->data.group;
    const Traffic *traffic = &group->traffic;
    const double *seconds = trainer->seconds;
    int64_t device_peak = 0;
    Text text = {0};

    text_append(&text,
                "{\"seconds\":{\"start\":%.4f,\"read\":%.4f,\"bin\":%.4f,\"boost\":%.4f,"
                "\"finish\":%.4f},\"device\":\"%s\",\"threads\":%d,\"device_ids\":[",
                seconds[PHASE_STARTING], seconds[PHASE_READING], seconds[PHASE_BINNING],
                seconds[PHASE_BOOSTING], seconds[PHASE_RETURNING],
                execution->on_gpu ? "cuda" : "cpu", execution->threads);
    for (int32_t i = 0; execution->on_gpu && i < group->count; i++)
        text_append(&text, "%s%d", i > 0 ? "," : "", execution->device_ids[i]);
    text_append(&text, "],\"rows_per_shard\":[");
    FOR_SHARDS (shard, group) {
        text_append(&text, "%s%d", shard > group->shards ? "," : "", shard->data.rows);
        device_peak = GREATER(device_peak, group->backend->peak_bytes(shard->device));
    }
    text_append(&text,
                "],\"reduce\":%s,\"bytes_reduced\":%" PRId64 ",\"bytes_broadcast\":%" PRId64
                ",\"exchanges\":%" PRId64 ",\"host_waits\":%" PRId64
                ",\"seconds_waited\":%.4f,\"pinned_buffers\":%d,\"peak_host_bytes\":%" PRId64
                ",\"peak_device_bytes\":%" PRId64,
                group->count == 1 ? "null"
                : group->by_peer  ? "\"peer\""
                                  : "\"host\"",
                traffic->bytes_reduced, traffic->bytes_broadcast, traffic->exchanges,
                traffic->host_waits, traffic->seconds_waited, trainer->pinned_count, memory_peak(),
                device_peak);
    report_tiers(&trainer->data, &text);
    text_append(&text, "}");
    return text.chars;
}
