/*
 * A job goes through the phases of progress.h in order. While reading, rows only pile up on the
 * shards. Binning then reads the label, gives each row its identity, finds out how hold-outs are to
 * be drawn, and replaces the raw rows with bins. Boosting runs the fits that the tuning or a search
 * asks for, and the last of them become the model.
 *
 * Nothing up to the bins depends on the device. So a small job may get that far on the CPU while
 * CUDA starts, and then move its raw rows to a GPU.
 */
#include "engine/train/trainer.h"

#include <inttypes.h>
#include <omp.h>

#include "engine/boost/assemble.h"
#include "engine/boost/defaults.h"
#include "engine/data/binning.h"
#include "engine/data/budget.h"
#include "engine/data/hold_out.h"
#include "engine/data/identity.h"
#include "engine/data/origins.h"
#include "engine/diagnose/diagnose.h"
#include "engine/objective/classes.h"
#include "engine/objective/lifetimes.h"
#include "engine/objective/queries.h"
#include "engine/objective/target.h"
#include "engine/outcome/outcomes.h"
#include "engine/parts/unfold.h"
#include "engine/search/cross_validation.h"
#include "engine/search/search.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"
#include "engine/train/summary.h"

struct Trainer {
    Job job;              /* the caller's, but with these fields */
    Field *fields;        /* which have origins */
    Unfolding *unfolding; /* or NULL; it has the fields from then on */
    Dataset data;
    Budget budget;
    Findings findings;
    bool is_prepared;
    Progress *progress;
    double phase_start;
    double seconds[PHASE_COUNT];
    void *pinned;
    int32_t pinned_count;
};

static void charge_time_to(Trainer *trainer, Phase phase)
{
    const double now = clock_now();

    trainer->seconds[phase] += now - trainer->phase_start;
    trainer->phase_start = now;
}

static void enter_phase(Trainer *trainer, Phase phase)
{
    charge_time_to(trainer, trainer->progress->phase);
    trainer->progress->phase = phase;
}

static void copy_job(Trainer *trainer, const Job *job)
{
    const int32_t count = job->header.field_count + ROLE_COUNT;

    trainer->fields = memcpy(ALLOCATE(Field, count), job->fields, (size_t)count * sizeof(Field));
    apply_origins(job->model, trainer->fields);
    trainer->job = *job;
    trainer->job.fields = trainer->fields;
}

Trainer *trainer_create(const Job *job, Progress *progress)
{
    const Execution *execution = &job->header.execution;

    check_parameters(&job->header.parameters);
    memory_set_limit(execution->host_memory_limit);
    if (job->header.search.axis_count > 0)
        check_search_space(&job->header);
    omp_set_num_threads(execution->threads);

    Trainer *trainer = ALLOCATE(Trainer, 1);
    Dataset *data = &trainer->data;

    trainer->progress = progress;
    trainer->phase_start = clock_now();
    progress->phase = PHASE_STARTING;
    copy_job(trainer, job);
    data->job = &trainer->job;
    data->model = job->model;
    data->continues = job->model->output_count > 0;
    data->texts = ALLOCATE(Texts, job->header.field_count + ROLE_COUNT);
    data->text_file = temp_file_in(&trainer->job.header.execution.temp_space);
    data->set_aside = ALLOCATE(bool, job->header.field_count);
    data->group = group_create(execution);
    data->store = store_create(data->group, job->header.row_bytes, role_field(job, ROLE_GROUP),
                               &execution->temp_space);
    trainer->budget = budget_create(data);
    enter_phase(trainer, PHASE_READING);
    return trainer;
}

static void clear_texts(Dataset *data)
{
    for (int32_t field = 0; field < data->job->header.field_count + ROLE_COUNT; field++)
        texts_clear(&data->texts[field]);
    temp_file_close(&data->text_file);
}

void trainer_destroy(Trainer *trainer)
{
    Dataset *data = &trainer->data;

    if (trainer->pinned)
        data->group->backend->unpin(data->group->shards[0].device, trainer->pinned);
    clear_texts(data);
    memory_release(data->texts);
    lifetimes_destroy(trainer->data.lifetimes);
    dataset_release(data);
    if (trainer->unfolding)
        unfolding_destroy(trainer->unfolding);
    memory_release(trainer->fields);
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
    if (field < trainer->job.header.field_count)
        texts_spill(&trainer->data.texts[field], &trainer->data.text_file);
}

static void identify(Dataset *data)
{
    identify_rows(data);
    if (data->model->objective == OBJECTIVE_LAMBDARANK)
        find_queries(data);
}

/* From here on, the rows that option "validation" holds out reach nothing that is learnt. */
static void hold_out_requested(Dataset *data, Field *fields, Findings *findings)
{
    if (data->job->header.parameters.hold_out == HOLD_OUT_FRACTION)
        group_copies_early(data, findings);
    data->validation = requested_hold_out(data);
    for (int64_t row = 0; row < data->rows; row++)
        data->training_rows -= !trains(data->validation, row);
    if (identities_depend_on_validation(data))
        identify(data);
    draw_sample(data);
    choose_origins(data, fields);
}

/* Returns whether the job's fields have changed. */
static bool read_documents(Trainer *trainer)
{
    Dataset *data = &trainer->data;

    trainer->unfolding = unfold(data, &trainer->job, &trainer->findings);
    if (trainer->unfolding)
        store_leave_room(data->store, budget_for_preparing(data));
    return trainer->unfolding != NULL;
}

static void prepare_rows(Trainer *trainer)
{
    Dataset *data = &trainer->data;
    Findings *findings = &trainer->findings;
    Field *fields = trainer->fields;

    store_leave_room(data->store, budget_for_preparing(data));

    /* A continued model must score its rows first of all; a new one finds its parts in a sample. */
    if (data->continues && read_documents(trainer))
        fields = unfolded_fields(trainer->unfolding);
    read_target(data);
    check_outcomes(data);
    identify(data);
    draw_sample(data);
    choose_origins(data, fields);
    if (data->job->header.parameters.hold_out != UNSET)
        hold_out_requested(data, fields, findings);
    if (data->model->objective == OBJECTIVE_SURVIVAL)
        restate_lifetimes(data);
    if (!data->continues && read_documents(trainer))
        draw_sample(data);
    if (data->job->header.balance_classes)
        balance_classes(data);
    data->model->objective_parameter = objective_parameter(data);
    data->hessian_unit = find_hessian_unit(data);
    diagnose(data, findings);
    find_features(data, default_parameters(data, NULL).max_bin);
    clear_texts(data);
}

void trainer_prepare(Trainer *trainer)
{
    Dataset *data = &trainer->data;

    enter_phase(trainer, PHASE_BINNING);
    data->rows = data->training_rows = store_close(data->store);
    if (data->rows == 0)
        fail(FAILURE_DATA, "Check the source's filters, and that the label is not always NULL.",
             "the source has no rows with a value in label column \"%s\"", data->model->label);
    trainer->findings.model = data->model;
    prepare_rows(trainer);
    trainer->is_prepared = true;
    charge_time_to(trainer, PHASE_BINNING);
}

void trainer_move(Trainer *trainer, const Execution *execution)
{
    Dataset *data = &trainer->data;
    DeviceGroup *on_cpu = data->group;

    INVARIANT(trainer->is_prepared && on_cpu->count == 1 && execution->shard_count == 1);
    trainer->job.header.execution = *execution;
    if (execution->on_gpu)
        data->group = group_create(execution);
    charge_time_to(trainer, PHASE_STARTING);
    if (data->group == on_cpu)
        return;

    trainer->budget = budget_create(data);
    budget_check(&trainer->budget, data, data->rows);
    data->store = store_move(data->store, data->group, &trainer->job.header.execution.temp_space);
    group_destroy(on_cpu);
}

/* Returns what features may be generated from, which is nothing unless a search will. */
static Sources start_boosting(Trainer *trainer)
{
    Dataset *data = &trainer->data;
    Sources sources = {0};

    if (!trainer->is_prepared)
        trainer_prepare(trainer);
    if (generates_features(data)) {
        sources = sources_create(data);
        add_spare_slots(data);
    }

    const Parameters usual = default_parameters(data, NULL);
    bin_rows(data, &usual);
    if (data->queries.count > 0)
        upload_queries(data, usual.ndcg_at);
    group_wait(data->group);

    enter_phase(trainer, PHASE_BOOSTING);
    transpose_shared_bins(data);
    return sources;
}

void trainer_train(Trainer *trainer)
{
    Dataset *data = &trainer->data;
    Sources sources = start_boosting(trainer);
    Searcher searcher = {.sources = &sources, .pace = &(Pace){.searches = 1}};
    TuningResult tuned = searcher_run(&searcher, data, trainer->progress);

    learn_intervals(data, &tuned, trainer->progress);
    enter_phase(trainer, PHASE_RETURNING);
    assemble_model(data, &tuned);
    learn_outcomes(data, &tuned);
    if (trainer->unfolding)
        fold_model(trainer->unfolding, data->model, data->training_rows);
    check_assembled_model(data->model);
    summarise(data, &tuned, &searcher.search, &trainer->findings);
    tuning_destroy(&tuned);
    searcher_release(&searcher);
    sources_destroy(data, &sources);
    findings_release(&trainer->findings);
    enter_phase(trainer, PHASE_RETURNING);
}

FoldScores trainer_cross_validate(Trainer *trainer)
{
    Dataset *data = &trainer->data;
    Sources sources = start_boosting(trainer);
    const FoldScores scores = cross_validate(data, &sources, trainer->progress);

    enter_phase(trainer, PHASE_RETURNING);
    summarise_folds(data, &scores, &trainer->findings);
    sources_destroy(data, &sources);
    findings_release(&trainer->findings);
    enter_phase(trainer, PHASE_RETURNING);
    return scores;
}

uint64_t trainer_gpus(const Trainer *trainer)
{
    const Execution *execution = &trainer->job.header.execution;
    uint64_t gpus = 0;

    for (int32_t i = 0; execution->on_gpu && i < execution->shard_count; i++)
        gpus |= UINT64_C(1) << execution->device_ids[i];
    return gpus;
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
                data->spill.temp_bytes + data->text_file.bytes);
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
                traffic->host_waits, (double)traffic->nanoseconds_waited * 1e-9,
                trainer->pinned_count, memory_peak(), device_peak);
    report_tiers(&trainer->data, &text);
    text_append(&text, "}");
    return text.chars;
}
