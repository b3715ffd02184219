/*
 * There is a row for each series, origin and step ahead, which is the history times the horizon.
 * Only a sample of them is ever made: origins spread evenly over each series, and a few steps from
 * each. The label is the error of smoothing, in the outlook's unit. The loss is the absolute error,
 * weighted so that each series counts by its seasonal naive error, as it does in MASE, and so
 * that a series' first origins count half as much as its last.
 */
#include "engine/forecast/learner.h"

#include <stdio.h>

#include "engine/data/arena.h"
#include "engine/forecast/lags.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"
#include "engine/train/trainer.h"

#define WANTED_ROWS 10000
#define LEAST_ORIGINS 48
#define STEPS_PER_ORIGIN 3

/* Bounds the time of the outlooks: where each is long, there are fewer with more steps from each.
 */
#define MOST_OUTLOOK_STEPS 6e7

#define LEAST_ROUNDS 100
#define LARGEST_LABEL 1e6
#define CHUNK_BYTES (2 * MEGABYTE)

typedef struct LagTable {
    int32_t field_count;
    int32_t category_count; /* the last of them */
    int32_t row_bytes;
    Field fields[MOST_LAG_FIELDS + ROLE_COUNT];
    uint8_t *bytes;
    int64_t count;
} LagTable;

typedef struct Sampler {
    const History *history;
    uint64_t seed;
    int64_t values; /* that could be origins */
    Origin *origins;
    int64_t count;
    int32_t steps_each;
} Sampler;

/* From a shorter past than this, a forecast is unlike those that will be asked for. */
static int32_t first_origin(const History *history, int32_t series)
{
    const int32_t season = main_season(&history->seasons);

    return GREATER(LESSER(GREATER(season * 3 / 2, 8), history->lengths[series] / 2), 2);
}

static int32_t origin_span(const History *history, int32_t series)
{
    return GREATER(history->lengths[series] - 1 - first_origin(history, series), 0);
}

static void draw_origins(Sampler *sampler, double share)
{
    const History *history = sampler->history;

    for (int32_t s = 0; s < history->panel->count; s++) {
        const Series *series = &history->panel->series[s];
        const uint64_t seed = hash_pair(sampler->seed, series->key);
        const int32_t span = origin_span(history, s);
        const int32_t count = (int32_t)(span * share + hash_fraction(seed));

        RESERVE(sampler->origins, sampler->count + count + 1);
        for (int32_t i = 0; i < count; i++) {
            const double place = (i + hash_fraction(hash_pair(seed, (uint64_t)i))) / count;
            const int32_t step =
                first_origin(history, s) + LESSER((int32_t)(place * span), span - 1);

            if (!isnan(series->values[step]))
                sampler->origins[sampler->count++] = (Origin){s, step};
        }
    }
}

static Sampler sampler_create(const History *history)
{
    const Panel *panel = history->panel;
    Sampler sampler = {.history = history,
                       .seed = draw_seed(panel->intake->job->header.parameters.seed, DRAW_FOLDS)};

    for (int32_t s = 0; s < panel->count; s++)
        sampler.values += origin_span(history, s);
    if (sampler.values == 0)
        return sampler;

    const double values = (double)sampler.values;
    const double rows = LESSER(clamp(values * LAG_ROWS_PER_VALUE, WANTED_ROWS, MOST_LAG_ROWS),
                               values * panel->plan->horizon);
    const double origins =
        LESSER(LESSER(rows / LESSER(STEPS_PER_ORIGIN, panel->plan->horizon), values),
               MOST_OUTLOOK_STEPS / outlook_steps(history));

    sampler.steps_each = (int32_t)LESSER(rows / origins, panel->plan->horizon);
    draw_origins(&sampler, origins / values);
    return sampler;
}

/* The keys come first in a row, since they are the widest. */
static void lay_out(LagTable *table, const Panel *panel, int32_t field_count)
{
    int32_t offset = 0;

    table->field_count = field_count;
    for (int32_t column = 0; column < panel->known_count; column++)
        table->category_count += is_known_category(panel, column);
    for (int32_t i = field_count - table->category_count; i < field_count; i++, offset += 8)
        table->fields[i] = (Field){.type = FIELD_KEY, .offset = offset};
    for (int32_t i = 0; i <= field_count + ROLE_WEIGHT; i++) {
        if (table->fields[i].type == FIELD_ABSENT) {
            table->fields[i] = (Field){.type = FIELD_FLOAT, .offset = offset};
            offset += 4;
        }
    }
    table->row_bytes = ROUND_UP(offset, 8);
}

static void store_row(const LagTable *table, int64_t index, LagRow *row, double label,
                      double weight)
{
    uint8_t *bytes = table->bytes + index * table->row_bytes;

    row->fields[row->count + ROLE_LABEL].number = label;
    row->fields[row->count + ROLE_WEIGHT].number = weight;
    for (int32_t i = 0; i <= row->count + ROLE_WEIGHT; i++) {
        if (table->fields[i].type == FIELD_KEY)
            *(uint64_t *)(bytes + table->fields[i].offset) = row->fields[i].key;
        else
            *(float *)(bytes + table->fields[i].offset) = (float)row->fields[i].number;
    }
}

/* One step from each equal part of the horizon. Returns how many of them have a value. */
static int32_t make_rows(const Sampler *sampler, int64_t index, Outlook *outlook,
                         const LagTable *table)
{
    const Origin origin = sampler->origins[index];
    const int32_t horizon = sampler->history->panel->plan->horizon;
    int32_t count = 0;
    LagRow row;

    outlook_move(outlook, origin);
    if (outlook->unit == 0.0)
        return 0;
    lags_of_origin(outlook, &row);

    const uint64_t seed = hash_pair(sampler->seed ^ outlook->series->key, (uint64_t)origin.step);
    const double offset = hash_fraction(seed);
    const double age = 1.0 - (double)origin.step / sampler->history->lengths[origin.series];
    const double weight = clamp(outlook->unit / outlook->naive_error, 0.25, 4.0) * (1.0 - age / 2);
    for (int32_t i = 0; i < sampler->steps_each; i++) {
        const int32_t ahead = 1 + (int32_t)((i + offset) * horizon / sampler->steps_each);
        const int32_t step = origin.step + LESSER(ahead, horizon);
        const double actual =
            value_seen(outlook->series, sampler->history->lengths[origin.series] - 1, step);

        if (isnan(actual))
            continue;

        const StepForecasts forecasts = outlook_forecasts(outlook, step);
        const double error = (actual - forecasts.methods[METHOD_SMOOTHING]) / outlook->unit;
        lags_of_step(outlook, &forecasts, &row);
        store_row(table, index * sampler->steps_each + count++, &row,
                  clamp(error, -LARGEST_LABEL, LARGEST_LABEL), weight);
    }
    return count;
}

/* Every row has as many fields as the first. */
static int32_t count_fields(const Sampler *sampler)
{
    Outlook outlook = outlook_create(sampler->history);
    LagRow row;

    outlook_move(&outlook, sampler->origins[0]);
    outlook.unit = 1.0;

    const StepForecasts forecasts = outlook_forecasts(&outlook, outlook.origin + 1);
    lags_of_origin(&outlook, &row);
    lags_of_step(&outlook, &forecasts, &row);
    outlook_destroy(&outlook);
    INVARIANT(row.count + ROLE_COUNT <= MOST_LAG_FIELDS);
    return row.count;
}

/* Returns how many of the origins gave rows. */
static int64_t fill_table(const Sampler *sampler, LagTable *table)
{
    int32_t *counts = ALLOCATE(int32_t, sampler->count);
    int64_t origins = 0;

    lay_out(table, sampler->history->panel, count_fields(sampler));
    table->bytes = memory_allocate(sampler->count * sampler->steps_each, table->row_bytes);
#pragma omp parallel num_threads(threads_for(sampler->count * 2000))
    {
        Outlook outlook = outlook_create(sampler->history);

#pragma omp for schedule(dynamic, 16)
        for (int64_t i = 0; i < sampler->count; i++)
            counts[i] = make_rows(sampler, i, &outlook, table);
        outlook_destroy(&outlook);
    }
    for (int64_t i = 0; i < sampler->count; i++) {
        memmove(table->bytes + table->count * table->row_bytes,
                table->bytes + i * sampler->steps_each * table->row_bytes,
                (size_t)counts[i] * (size_t)table->row_bytes);
        table->count += counts[i];
        origins += counts[i] > 0;
    }
    memory_release(counts);
    return origins;
}

static Model *model_for(const LagTable *table)
{
    Model *model = model_create();

    if (!model)
        fail(FAILURE_MEMORY, NULL, "there is no memory for the model");
    model->label = "error";
    model->weight = "weight";
    model->timezone = "UTC";
    model->column_count = model->field_count = table->field_count;
    model->columns = KEEP(model, ModelColumn, table->field_count);
    for (int32_t i = 0; i < table->field_count; i++) {
        const bool is_key = table->fields[i].type == FIELD_KEY;
        char name[16];

        snprintf(name, sizeof name, "x%d", i);
        model->columns[i] = (ModelColumn){.name = keep_text(model, name),
                                          .kind = is_key ? COLUMN_CATEGORY : COLUMN_NUMBER,
                                          .single_precision = !is_key,
                                          .first_field = i,
                                          .field_count = 1};
    }
    return model;
}

/* Rows that share a value are much alike, so the trees' size goes by the values. */
static Parameters parameters_for(const Sampler *sampler, const LagTable *table)
{
    const double values = (double)LESSER(sampler->values, table->count);
    const double repeats = (double)table->count / values;
    Parameters parameters = parameters_unset();

    parameters.seed = sampler->history->panel->intake->job->header.parameters.seed;
    parameters.objective = OBJECTIVE_MAE;
    parameters.split = SPLIT_RANDOM;
    parameters.n_estimators = (int32_t)clamp(sqrt(values), LEAST_ROUNDS, MOST_FORECAST_ROUNDS);
    parameters.learning_rate = 0.06;
    parameters.grower = GROWER_DEPTHWISE;
    parameters.max_depth = values < 2000 ? 4 : values < 20000 ? 5 : 7;
    parameters.min_samples_leaf = (int32_t)(repeats * clamp(values / 200, 5, 50));
    parameters.colsample_bytree = 0.7;
    parameters.max_bin = 127;
    return parameters;
}

static void send_table(Trainer *trainer, const LagTable *table, const Panel *panel)
{
    const int64_t chunk = CHUNK_BYTES / table->row_bytes;
    int32_t field = table->field_count - table->category_count;

    for (int64_t first = 0; first < table->count; first += chunk)
        trainer_add_rows(trainer, table->bytes + first * table->row_bytes,
                         (int32_t)LESSER(chunk, table->count - first));
    trainer_drain(trainer);
    for (int32_t column = 0; column < panel->known_count; column++) {
        const Texts *texts = &panel->intake->texts[panel->first_known + column];

        for (int32_t i = 0; i < texts->count; i++)
            trainer_add_text(trainer, field, texts->keys[i], texts_at(texts, i), texts->lengths[i]);
        field += is_known_category(panel, column);
    }
}

static Model *train_on(const Sampler *sampler, const LagTable *table)
{
    const Intake *intake = sampler->history->panel->intake;
    const int64_t rows_read = intake->progress->rows;
    const ColumnConstraint constraints[MOST_LAG_FIELDS] = {0};
    Job job = {.header = {.parameters = parameters_for(sampler, table),
                          .execution = intake->job->header.execution,
                          .row_bytes = table->row_bytes,
                          .field_count = table->field_count,
                          .column_count = table->field_count},
               .fields = table->fields,
               .constraints = constraints,
               .model = model_for(table)};

    /* Measured again, the room would lack what the series take, and they would count twice. */
    job.header.execution.host_memory_limit = memory_limit();
    intake->progress->rows = 0;
    log_set_muted(true);

    Trainer *trainer = trainer_create(&job, intake->progress);
    send_table(trainer, table, sampler->history->panel);
    intake->progress->rows = rows_read;
    trainer_train(trainer);
    trainer_destroy(trainer);
    log_set_muted(false);
    intake->progress->phase = PHASE_BOOSTING;
    return job.model;
}

Model *learn_corrections(const History *history)
{
    Sampler sampler = sampler_create(history);
    LagTable table = {0};
    Model *model = NULL;

    if (sampler.count >= LEAST_ORIGINS && fill_table(&sampler, &table) >= LEAST_ORIGINS)
        model = train_on(&sampler, &table);
    memory_release(table.bytes);
    memory_release(sampler.origins);
    return model;
}
