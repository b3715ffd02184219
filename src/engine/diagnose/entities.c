/*
 * A column's values are entities if there are many, each has a few rows, and those rows are nearly
 * constant in their label or in other columns. A postcode or a product fails that: it has many
 * rows, or they are as varied as any. Probes then confirm that unseen values are clearly harder.
 *
 * Dropping the key is not enough, since a birth date or a loan's amount identifies the entity too.
 * Such columns may also hold real signal, so each is tried on unseen entities.
 */
#include "engine/diagnose/entities.h"

#include "engine/data/hold_out.h"
#include "engine/diagnose/probe.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"

#define LEAST_ENTITIES 30
#define LEAST_PAIRS 30
#define MANY_PAIRS 500
#define LEAST_REPEATS 0.5
#define FEW_REPEATS 30.0

/* Of likeness. */
#define CONSTANT 0.95
#define NEARLY_CONSTANT 0.8
#define RELATED 0.5

/* Each bounds a time. */
#define MOST_CANDIDATES 8
#define MOST_COMPARED_COLUMNS 200
#define MOST_SUSPECTS 8
#define HISTORY_ROWS 32768

/* A column in which two entities are equal more often than this cannot single one out. */
#define IDENTIFYING_COLLISION 0.02

/* Shares of the loss. */
#define CLEARLY_HARDER 0.1
#define LEAST_OF_CONSTANT 0.03
#define NOISE_SHARE 1.5 /* of probe_noise */
#define SUSPECT_MARGIN 0.002

static const FieldSurvey *column_survey(const Survey *survey, int32_t column)
{
    return &survey->fields[survey->sample.data->model->columns[column].first_field];
}

static Field column_field(const Dataset *data, int32_t column)
{
    return data->job->fields[data->model->columns[column].first_field];
}

static Pairs pairs_of_values(const Sample *sample, double *values)
{
    const Ordered ordered = order_by(values, sample->count);
    const Pairs pairs = equal_pairs(ordered, sample->count / 10);

    ordered_release(ordered);
    memory_release(values);
    return pairs;
}

static double column_likeness(const Sample *sample, Pairs pairs, int32_t column, Distance distance)
{
    const Field field = column_field(sample->data, column);
    double *values = sample_field(sample, field);
    const double found = likeness(pairs, values, field.type == FIELD_KEY ? BY_EQUALITY : distance);

    memory_release(values);
    return found;
}

/* Whether some other column is that alike among the rows of one value. */
static bool has_attribute(const Survey *survey, int32_t key, Distance distance, double least)
{
    const Sample *sample = &survey->sample;
    const int32_t count = LESSER(sample->data->model->column_count, MOST_COMPARED_COLUMNS);
    const Pairs pairs =
        pairs_of_values(sample, sample_field(sample, column_field(sample->data, key)));
    bool found = false;

#pragma omp parallel for schedule(dynamic) reduction(||       \
                                                     : found) \
    num_threads(survey_threads(sample->count, count))
    for (int32_t column = 0; column < count; column++)
        found =
            found || (column != key && column_likeness(sample, pairs, column, distance) >= least);
    memory_release(pairs.items);
    return found;
}

static bool looks_like_entity(const Survey *survey, int32_t column)
{
    const FieldSurvey *field = column_survey(survey, column);

    /*
     * With many rows each, a constant label alone is that of any category that decides the label.
     */
    if (field->repeats > FEW_REPEATS)
        return field->label_equality >= CONSTANT && has_attribute(survey, column, BY_SIZE, RELATED);

    /* Independent rows cannot be less alike than chance; an entity's can, as when it ends once. */
    return field->label_likeness >= NEARLY_CONSTANT || field->label_likeness < 0.0 ||
           has_attribute(survey, column, BY_EQUALITY, CONSTANT);
}

/* How much a column's values say of the label; 0 if they cannot be entities. */
static double promise(const Survey *survey, int32_t column)
{
    const FieldSurvey *field = column_survey(survey, column);
    const bool may_be = !is_list_column(&survey->sample.data->model->columns[column]) &&
                        field->distinct >= LEAST_ENTITIES && field->scattered >= 0.5 &&
                        field->pair_count >= LEAST_PAIRS && field->repeats >= LEAST_REPEATS &&
                        (field->repeats <= FEW_REPEATS || field->label_equality >= CONSTANT);

    const double chance = chance_likeness(field->pair_count);

    /* Likeness has no lower bound, so chance takes it further below 0 than above. */
    const bool is_clear =
        field->label_likeness > LESSER(chance, NEARLY_CONSTANT) ||
        (field->pair_count >= MANY_PAIRS && field->label_likeness < -1.5 * chance);
    return may_be && is_clear ? fabs(field->label_likeness) : 0.0;
}

/*
 * Of two that say as much, a patient is the entity rather than a visit, and an id rather than a
 * date.
 */
static bool is_better_key(const Survey *survey, int32_t column, int32_t other)
{
    const ModelColumn *columns = survey->sample.data->model->columns;
    const double ratio = promise(survey, column) / promise(survey, other);
    const double sizes =
        column_survey(survey, column)->repeats / column_survey(survey, other)->repeats;

    if (ratio < 0.9 || ratio > 1 / 0.9)
        return ratio > 1.0;
    if (sizes < 1 / 1.5 || sizes > 1.5)
        return sizes > 1.0;
    return columns[column].kind != columns[other].kind &&
           (columns[column].kind == COLUMN_CATEGORY ||
            (is_time_column(&columns[other]) && !is_time_column(&columns[column])));
}

int32_t likeliest_entity(const Dataset *data, const Survey *survey, int32_t time_column)
{
    bool *is_tried = ALLOCATE(bool, data->model->column_count);
    int32_t found = -1;

    for (int32_t tries = 0; tries < MOST_CANDIDATES && found < 0; tries++) {
        int32_t best = -1;

        for (int32_t column = 0; column < data->model->column_count; column++)
            if ((column != time_column ||
                 column_survey(survey, column)->label_equality >= CONSTANT) &&
                !is_tried[column] && promise(survey, column) > 0.0 &&
                (best < 0 || is_better_key(survey, column, best)))
                best = column;
        if (best < 0)
            break;
        is_tried[best] = true;
        found = looks_like_entity(survey, best) ? best : -1;
    }
    memory_release(is_tried);
    return found;
}

/* A row without a key is an entity by itself, with its copies. */
void group_by_field(Dataset *data, Field field)
{
    const uint64_t missing = field.type == FIELD_KEY ? CATEGORY_MISSING : CANONICAL_NAN;
    const uint64_t *alone = data->split.copies ? data->split.copies : data->identities;
    uint64_t *groups = store_field_bits(data->store, field);

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        groups[row] = groups[row] == missing ? alone[row] : hash_pair(groups[row], 0);
    data->split.groups = groups;
}

void ungroup(Dataset *data)
{
    memory_release(data->split.groups);
    data->split.groups = data->split.copies;
}

static double *sample_group_values(const Sample *sample)
{
    double *values = ALLOCATE(double, sample->count);

    for (int32_t i = 0; i < sample->count; i++)
        values[i] = hash_fraction(sample->data->split.groups[sample->rows[i]]);
    return values;
}

/* The rows that have a time, by entity and then by time. */
static Ordered order_histories(const double *entities, const double *times, int32_t count)
{
    const Ordered by_time = order_by(times, count);
    double *keys = ALLOCATE(double, by_time.present);

    for (int32_t i = 0; i < by_time.present; i++)
        keys[i] = entities[by_time.indexes[i]];

    const Ordered histories = order_by(keys, by_time.present);
    for (int32_t i = 0; i < histories.present; i++)
        histories.indexes[i] = by_time.indexes[histories.indexes[i]];
    memory_release(keys);
    ordered_release(by_time);
    return histories;
}

EntityHistory entity_history(const Dataset *data)
{
    const int64_t fitting = 32 * MEGABYTE / data->job->header.row_bytes;
    Sample sample = sample_groups(data, (int32_t)LESSER(fitting, HISTORY_ROWS));
    double *entities = sample_group_values(&sample);
    double *times = sample_values(&sample, data->split.times);
    double *labels = sample_values(&sample, data->labels);
    const Ordered histories = order_histories(entities, times, sample.count);
    const int32_t *order = histories.indexes;
    const Pairs near = equal_pairs(histories, sample.count);
    Pairs far = pairs_create(histories.present);
    Fold window = {.earliest = INFINITY};
    double latest_rows = 0.0;
    double new_rows = 0.0;

    time_windows(data->split.times, sample.rows, sample.count, 0.2, 1, &window);
    for (int32_t first = 0, end; first < histories.present; first = end) {
        end = run_end(histories, first);
        for (int32_t i = first; i < end; i++) {
            latest_rows += times[order[i]] >= window.earliest;
            new_rows += times[order[first]] >= window.earliest;
        }
        if (times[order[first]] < window.earliest && times[order[end - 1]] >= window.earliest)
            pairs_add(&far, order[first], order[end - 1]);
    }

    const double soon = likeness(near, labels, label_distance(data));
    const double later = likeness(far, labels, label_distance(data));
    const bool has_one_time = likeness(near, times, BY_EQUALITY) >= CONSTANT;
    const bool has_one_label = likeness(near, labels, BY_EQUALITY) >= CONSTANT;

    memory_release(far.items);
    memory_release(near.items);
    ordered_release(histories);
    memory_release(labels);
    memory_release(times);
    memory_release(entities);
    sample_release(&sample);
    if (has_one_time)
        return ENTITIES_TIMELESS;
    if (has_one_label || new_rows >= 0.5 * latest_rows)
        return ENTITIES_IN_TIME;
    return soon > 0.0 && later >= 0.5 * soon ? ENTITIES_ARE_SERIES : ENTITIES_IN_TIME;
}

bool entities_are_harder(const Dataset *data, const Survey *survey, int32_t column)
{
    bool *wanted = ALLOCATE(bool, data->job->header.field_count);

    wanted[data->model->columns[column].first_field] = true;

    Prober *prober = prober_create(data, survey, PROBE_GROUPS, wanted);
    memory_release(wanted);
    if (!prober)
        return false;

    const Difficulty found = probe_difficulty(prober, data->set_aside);
    const double gap = found.unseen - found.familiar;
    const double least = LEAST_OF_CONSTANT + NOISE_SHARE * probe_noise(prober);
    prober_destroy(prober);

    /* A small gap matters too where it is most of what a model seems to know. */
    return gap > least * found.constant &&
           (gap > CLEARLY_HARDER * found.familiar || gap > 0.5 * (found.constant - found.familiar));
}

static Suspects find_attributes(const Dataset *data, const Survey *survey, bool *wanted)
{
    const Model *model = data->model;
    const Sample *sample = &survey->sample;
    const Pairs pairs = pairs_of_values(sample, sample_group_values(sample));
    Suspects suspects = {ALLOCATE(int32_t, model->field_count), 0};

    for (int32_t i = 0;
         i < LESSER(model->column_count, MOST_COMPARED_COLUMNS) && suspects.count < MOST_SUSPECTS;
         i++) {
        const ModelColumn *column = &model->columns[i];

        if (!may_set_aside(data, i) || data->set_aside[column->first_field] ||
            is_list_column(column) || column_survey(survey, i)->collision > IDENTIFYING_COLLISION ||
            column_likeness(sample, pairs, i, BY_EQUALITY) < CONSTANT)
            continue;
        suspects.count++;
        for (int32_t field = column->first_field; field < column->first_field + column->field_count;
             field++) {
            suspects.of_field[field] = suspects.count;
            wanted[field] = true;
        }
    }
    memory_release(pairs.items);
    return suspects;
}

void set_aside_entity_features(Dataset *data, const Survey *survey, int32_t column)
{
    const int32_t field_count = data->model->field_count;

    if (column >= 0 && may_set_aside(data, column))
        memset(data->set_aside + data->model->columns[column].first_field, true,
               (size_t)data->model->columns[column].field_count);

    bool *trial = ALLOCATE(bool, field_count);
    const Suspects suspects = find_attributes(data, survey, trial);
    Prober *prober = suspects.count > 0 ? prober_create(data, survey, PROBE_GROUPS, trial) : NULL;

    /* A sample can miss a weak signal, so they go only if it is better without them. */
    if (prober) {
        memcpy(trial, data->set_aside, (size_t)field_count);
        if (probe_suspects(prober, suspects, SUSPECT_MARGIN, trial) <
            (1.0 - SUSPECT_MARGIN) * probe_loss(prober, data->set_aside))
            memcpy(data->set_aside, trial, (size_t)field_count);
        prober_destroy(prober);
    }
    memory_release(suspects.of_field);
    memory_release(trial);
}
