/*
 * Rows are copies if their features are equal, apart from identifiers. Equal rows also come by
 * chance, and new rows will then equal old ones just as often. So there must be far more of them
 * than the columns' own frequencies predict, they must come in small groups, and their labels must
 * be equal too.
 */
#include "engine/diagnose/copies.h"

#include "engine/support/memory.h"
#include "engine/support/threads.h"

#define LEAST_PAIRS 8
#define TIMES_CHANCE 4.0
#define LEAST_COPIES 0.05
#define MOST_COPIES 50.0
#define LEAST_LABEL_EQUALITY 0.5

/* The features' fields, with the identifiers absent. */
static Field *compared_fields(const Dataset *data, const Survey *survey)
{
    Field *fields = ALLOCATE(Field, data->job->header.field_count);

    for (int32_t field = 0; field < data->job->header.field_count; field++)
        if (!survey->fields[field].is_identifier)
            fields[field] = data->job->fields[field];
    return fields;
}

/* The chance that two rows are equal, if the columns were independent. */
static double chance_of_equality(const Model *model, const Survey *survey)
{
    double chance = 1.0;

    for (const ModelColumn *column = model->columns; column < model->columns + model->column_count;
         column++)
        for (int32_t i = 0; i < (is_time_column(column) ? 1 : column->field_count); i++)
            if (!survey->fields[column->first_field + i].is_identifier)
                chance *= survey->fields[column->first_field + i].collision;
    return chance;
}

static double count_copies(const Sample *sample, const double *hashes, double chance)
{
    /* Larger groups, such as that of the rows with no values at all, are not what is looked for. */
    const int32_t most_rows = (int32_t)(MOST_COPIES / sample->scale) + 3;
    double *labels = sample_values(sample, sample->data->labels);
    const Ordered ordered = order_by(hashes, sample->count);
    const Pairs pairs = equal_pairs(ordered, most_rows);
    double others = 0.0;

    for (int32_t first = 0, end; first < ordered.present; first = end) {
        end = run_end(ordered, first);
        others += end - first <= most_rows ? (end - first) * (end - first - 1.0) : 0.0;
    }
    others /= sample->count;

    const double copies = others * sample->scale;
    const bool are_copies = pairs.count >= LEAST_PAIRS && copies >= LEAST_COPIES &&
                            copies <= MOST_COPIES &&
                            others >= TIMES_CHANCE * chance * (sample->count - 1) &&
                            likeness(pairs, labels, BY_EQUALITY) >= LEAST_LABEL_EQUALITY;

    memory_release(pairs.items);
    ordered_release(ordered);
    memory_release(labels);
    return are_copies ? copies : 0.0;
}

double group_copies(Dataset *data, const Survey *survey)
{
    const int32_t field_count = data->job->header.field_count;
    Field *fields = compared_fields(data, survey);
    /* In a large table few pairs fall within a sample, so this takes all that there is. */
    Sample sample = sample_first(data, data->sample_count);
    double *unshuffled = ALLOCATE(double, sample.count);
    double *hashes = ALLOCATE(double, sample.count);

    /* The rows are read in the order in which they lie. */
#pragma omp parallel for num_threads(threads_for((int64_t)sample.count *field_count))
    for (int32_t i = 0; i < sample.count; i++)
        unshuffled[i] = hash_fraction(row_hash(raw_row(data->raw_sample, i), fields, field_count));
    for (int32_t i = 0; i < sample.count; i++)
        hashes[i] = unshuffled[data->shuffled[i]];
    memory_release(unshuffled);

    const double copies = count_copies(&sample, hashes, chance_of_equality(data->model, survey));
    if (copies > 0.0)
        data->split.groups = data->split.copies = store_hashes(data->store, fields, field_count);
    memory_release(hashes);
    sample_release(&sample);
    memory_release(fields);
    return copies;
}
