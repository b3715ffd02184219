#include "engine/diagnose/survey.h"

#include "engine/support/memory.h"
#include "engine/support/threads.h"

/* Bounds the survey's time to a fraction of that of finding the cuts. */
#define SURVEYED_CELLS (1 << 22)
#define LEAST_SURVEYED_ROWS 2048

/* For one field: its values, their order, the room to sort them, and two lists of pairs. */
#define SURVEY_ROW_BYTES 64

#define LEAST_IDENTIFIER_ROWS 50

/*
 * Whole numbers are identifiers if chance would have brought this many repeats, and there is none.
 */
#define MISSED_REPEATS 10.0

static bool is_identifier(Field field, Ordered ordered, int32_t distinct)
{
    const int32_t count = ordered.present;

    if (distinct < count || count < LEAST_IDENTIFIER_ROWS)
        return false;
    if (field.type == FIELD_KEY)
        return true;
    for (int32_t i = 0; i < count; i++)
        if (ordered.values[i] != floor(ordered.values[i]))
            return false;
    return (double)count * count / 2 >=
           MISSED_REPEATS * (ordered.values[count - 1] - ordered.values[0]);
}

static void count_runs(const Sample *sample, Ordered ordered, FieldSurvey *found)
{
    const int32_t present = ordered.present;
    const double missing = sample->count - present;
    /* A value such as 'guest' must not hide that the others have few rows each. */
    const double most_others = GREATER(MOST_REPEATS / sample->scale, 2.0);
    double equal = missing * (missing - 1.0);
    double others = 0.0;

    for (int32_t first = 0, end; first < present; first = end, found->distinct++) {
        end = run_end(ordered, first);
        if (end - first <= sample->count / 10)
            found->scattered += (double)(end - first) / sample->count;
        equal += (end - first) * (end - first - 1.0);
        others += (end - first) * LESSER(end - first - 1.0, most_others);
    }
    found->present = (double)present / sample->count;
    found->collision = equal / GREATER(sample->count * (sample->count - 1.0), 1.0);
    found->repeats = LESSER(others / GREATER(present, 1) * sample->scale, MOST_REPEATS);
    found->spread = present > 0
                        ? ordered.values[present - 1 - present / 10] - ordered.values[present / 10]
                        : 0.0;
}

/* Rows that lack a value count as equal. Keys have no neighbours, so only equal ones count. */
static double label_trend(const Survey *survey, Field field, const double *values, Ordered ordered)
{
    const int32_t present = ordered.present;
    const int32_t count = survey->sample.count;
    Pairs pairs = pairs_create(count);

    for (int32_t i = 1; i < present; i++)
        if (field.type != FIELD_KEY || ordered.values[i - 1] == ordered.values[i])
            pairs_add(&pairs, ordered.indexes[i - 1], ordered.indexes[i]);
    for (int32_t i = 0, last = -1; present < count && i < count; i++) {
        if (!isnan(values[i]))
            continue;
        if (last >= 0)
            pairs_add(&pairs, last, i);
        last = i;
    }

    const double trend = likeness(pairs, survey->labels, label_distance(survey->sample.data));
    memory_release(pairs.items);
    return trend * (field.type == FIELD_KEY ? LESSER(pairs.count * 1.1 / count, 1.0) : 1.0);
}

static FieldSurvey survey_field(const Survey *survey, Field field)
{
    const Sample *sample = &survey->sample;
    double *values = sample_field(sample, field);
    const Ordered ordered = order_by(values, sample->count);
    Pairs pairs = equal_pairs(ordered, sample->count / 10);
    FieldSurvey found = {
        .label_likeness = likeness(pairs, survey->labels, label_distance(sample->data)),
        .pair_count = pairs.count,
        .label_trend = label_trend(survey, field, values, ordered),
    };

    found.label_equality = label_distance(sample->data) == BY_EQUALITY
                               ? found.label_likeness
                               : likeness(pairs, survey->labels, BY_EQUALITY);
    count_runs(sample, ordered, &found);
    found.is_identifier =
        ordered.present == sample->count && is_identifier(field, ordered, found.distinct);
    memory_release(pairs.items);
    ordered_release(ordered);
    memory_release(values);
    return found;
}

int survey_threads(int64_t rows, int32_t fields)
{
    return LESSER(threads_for(30 * rows * fields),
                  threads_within(memory_available(), rows * SURVEY_ROW_BYTES));
}

Survey survey_create(const Dataset *data)
{
    const int32_t field_count = data->job->header.field_count;
    Survey survey = {
        .sample = sample_first(data, GREATER(SURVEYED_CELLS / field_count, LEAST_SURVEYED_ROWS)),
        .fields = ALLOCATE(FieldSurvey, field_count)};

    if (data->split.copies)
        sample_drop_repeats(&survey.sample, data->split.copies);
    survey.labels = sample_values(&survey.sample, data->labels);

#pragma omp parallel for schedule(dynamic) \
    num_threads(survey_threads(survey.sample.count, field_count))
    for (int32_t field = 0; field < field_count; field++)
        survey.fields[field] = survey_field(&survey, data->job->fields[field]);

    /* Days and the elements of an array may never repeat, but they identify nothing. */
    for (int32_t field = 0; field < field_count; field++) {
        const ColumnKind kind =
            data->model->columns[model_column_of_field(data->model, field)].kind;
        survey.fields[field].is_identifier &= kind == COLUMN_NUMBER || kind == COLUMN_CATEGORY;
    }
    return survey;
}

void survey_release(Survey *survey)
{
    sample_release(&survey->sample);
    memory_release(survey->labels);
    memory_release(survey->fields);
}
