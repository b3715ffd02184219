/*
 * The instant lets trees memorise each day's luck, and carries the last day's into the future. The
 * month and the day of the month can stand in for a trend, and then fall back when the year turns.
 * Each can also be real, so each has to earn its place on later rows. Hours and weekdays come round
 * too often to do harm.
 *
 * Other columns may say the same as one of those parts: a row number, the date of shipping, a month
 * kept as a number. They share its fate.
 */
#include "engine/diagnose/time_order.h"

#include "engine/diagnose/probe.h"
#include "engine/support/memory.h"

#define LEAST_TIMES 3
#define LEAST_PRESENT 0.9

/* Shares of the loss. Judging by time is never wrong for rows that have one, so little is asked. */
#define HARDER 0.01
#define PART_MARGIN 0.003

/* These times probe_noise are added to them. */
#define HARDER_NOISE 1.75
#define PART_NOISE 1.0

#define IN_STEP 0.95
#define YEAR_SECONDS (365.0 * 86400)

/* In the order of a time column's fields. */
enum {
    PART_INSTANT,
    PART_MONTH,
    PART_DAY,
    PART_COUNT
};

/*
 * Other dates, such as those of birth or of a contract's end, lie at varying distances from the
 * row's own, and so are more spread out. Of two that are nearly alike, the first column is taken.
 */
int32_t likeliest_time(const Dataset *data, const Survey *survey)
{
    double least = INFINITY;
    int32_t found = -1;

    for (int32_t column = 0; column < data->model->column_count; column++) {
        const FieldSurvey *field = &survey->fields[data->model->columns[column].first_field];

        if (is_time_column(&data->model->columns[column]) && field->present >= LEAST_PRESENT &&
            field->distinct >= LEAST_TIMES && field->spread > 0.0 && field->spread < 0.95 * least) {
            least = field->spread;
            found = column;
        }
    }
    return found;
}

/* Whether a field rises with the time, by how pairs of rows are ordered in both. */
static bool is_in_step(const Sample *sample, const double *times, Field field)
{
    double *values = sample_field(sample, field);
    double agreeing = 0.0;
    double compared = 0.0;

    for (int32_t i = 1; i < sample->count; i++) {
        const double product = (times[i] - times[i - 1]) * (values[i] - values[i - 1]);

        agreeing += product > 0.0;
        compared += fabs(times[i] - times[i - 1]) > 0.0;
    }
    memory_release(values);
    return agreeing > IN_STEP * compared;
}

static bool is_same(const Sample *sample, Field a, Field b)
{
    for (int32_t i = 0; i < sample->count; i++)
        if (field_bits(sample->raw[i], a) != field_bits(sample->raw[i], b))
            return false;
    return true;
}

/* Gives each field its part plus 1, or 0. */
static int32_t *find_parts(const Dataset *data, const Survey *survey, int32_t time_column)
{
    const Model *model = data->model;
    const Field *fields = data->job->fields;
    const ModelColumn *time = time_column >= 0 ? &model->columns[time_column] : NULL;
    double *times = sample_values(&survey->sample, data->split.times);
    int32_t *parts = ALLOCATE(int32_t, model->field_count);

    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];
        const int32_t first = column->first_field;

        if (!may_set_aside(data, i) ||
            (i != time_column && column->kind != COLUMN_NUMBER && !is_time_column(column)))
            continue;
        if (i == time_column || is_in_step(&survey->sample, times, fields[first]))
            for (int32_t part = 0; part < LESSER(column->field_count, PART_COUNT); part++)
                parts[first + part] = part + 1;
        for (int32_t part = PART_MONTH; time && part < LESSER(time->field_count, PART_COUNT);
             part++)
            if (column->kind == COLUMN_NUMBER &&
                is_same(&survey->sample, fields[first], fields[time->first_field + part]))
                parts[first] = part + 1;
    }
    for (int32_t field = 0; field < model->field_count; field++)
        parts[field] *= !data->set_aside[field];
    memory_release(times);
    return parts;
}

static Prober *time_prober(const Dataset *data, const Survey *survey, int32_t column)
{
    bool *wanted = ALLOCATE(bool, data->model->field_count);

    if (column >= 0)
        memset(wanted + data->model->columns[column].first_field, true,
               (size_t)data->model->columns[column].field_count);

    Prober *prober = prober_create(data, survey, PROBE_LATEST, wanted);
    memory_release(wanted);
    return prober;
}

bool latest_are_harder(const Dataset *data, const Survey *survey, int32_t column)
{
    Prober *prober = time_prober(data, survey, column);

    if (!prober)
        return false;

    const Difficulty found = probe_difficulty(prober, data->set_aside);
    const double margin = HARDER + HARDER_NOISE * probe_noise(prober);

    prober_destroy(prober);
    return found.unseen > found.familiar * (1.0 + margin);
}

static double time_span(const Dataset *data)
{
    double earliest = INFINITY;
    double latest = -INFINITY;

    for (int32_t i = 0; i < data->sample_count; i++) {
        earliest = fmin(earliest, data->split.times[data->sample[i]]);
        latest = fmax(latest, data->split.times[data->sample[i]]);
    }
    return latest - earliest;
}

void set_aside_time_features(Dataset *data, const Survey *survey, int32_t column)
{
    const int32_t field_count = data->model->field_count;
    const bool is_calendar = column >= 0 && is_time_column(&data->model->columns[column]);
    /* A month or a day that has not come round yet can only be the instant in disguise. */
    const double span = is_calendar ? time_span(data) : INFINITY;
    const bool comes_round[PART_COUNT] = {true, span > YEAR_SECONDS, span > YEAR_SECONDS / 12};
    int32_t *parts = find_parts(data, survey, column);
    Suspects suspects = {ALLOCATE(int32_t, field_count), 0};

    for (int32_t part = 0; part < PART_COUNT; part++) {
        bool is_suspect = false;

        for (int32_t field = 0; field < field_count; field++)
            if (parts[field] == part + 1) {
                data->set_aside[field] = !comes_round[part];
                suspects.of_field[field] = comes_round[part] ? suspects.count + 1 : 0;
                is_suspect = comes_round[part];
            }
        suspects.count += is_suspect;
    }

    Prober *prober = suspects.count > 0 ? time_prober(data, survey, column) : NULL;
    if (prober) {
        probe_suspects(prober, suspects, PART_MARGIN + PART_NOISE * probe_noise(prober),
                       data->set_aside);
        prober_destroy(prober);
    }
    memory_release(suspects.of_field);
    memory_release(parts);
}
