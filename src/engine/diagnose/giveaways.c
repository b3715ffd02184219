/*
 * A column that is filled in after the outcome looks like the best of features, and no hold-out can
 * expose it, since the held-out rows have it too. It shows only by being too good: rows that are
 * next to each other in it have the same label, or its being NULL settles the matter.
 */
#include "engine/diagnose/giveaways.h"

#include "engine/support/memory.h"

/* Of the label's likeness among neighbours. */
#define GIVES_CLASS_AWAY 0.95
#define GIVES_NUMBER_AWAY 0.97
#define FOLLOWS 0.05

#define KEY_COLLISION 0.01

/* Being NULL, or not, must mean one outcome this surely, and account for this share of its rows. */
#define NULL_PURITY 0.99
#define NULL_COVERAGE 0.33
#define LEAST_NULL_ROWS 20

/* A message for each of a thousand columns would help no one. */
#define MOST_OF_A_KIND 5

typedef struct Results {
    int32_t *of_row;
    int32_t count;
    int32_t *rows;
} Results;

/* A label's classes; or for a number, whether it has its commonest value, as a zero often is. */
static Results find_results(const Survey *survey)
{
    const int32_t count = survey->sample.count;
    const int32_t classes = survey->sample.data->model->class_count;
    Results results = {ALLOCATE(int32_t, count), GREATER(classes, 2),
                       ALLOCATE(int32_t, GREATER(classes, 2))};
    double commonest = NAN;

    if (classes == 0) {
        const Ordered labels = order_by(survey->labels, count);

        for (int32_t first = 0, end, most = 0; first < labels.present; first = end) {
            end = run_end(labels, first);
            commonest = end - first > most ? labels.values[first] : commonest;
            most = GREATER(end - first, most);
        }
        ordered_release(labels);
    }
    for (int32_t i = 0; i < count; i++) {
        results.of_row[i] =
            classes > 0 ? (int32_t)survey->labels[i] : survey->labels[i] == commonest;
        results.rows[results.of_row[i]]++;
    }
    return results;
}

/* An outcome that most rows have is no surprise, so only the others count. */
static bool null_tells(const Survey *survey, Results results, Field field)
{
    const int32_t count = survey->sample.count;
    double *values = sample_field(&survey->sample, field);
    int32_t(*both)[2] = memory_allocate(results.count, sizeof *both);
    int32_t rows[2] = {0};
    bool tells = false;

    for (int32_t i = 0; i < count; i++) {
        both[results.of_row[i]][isnan(values[i]) != 0]++;
        rows[isnan(values[i]) != 0]++;
    }
    for (int32_t outcome = 0; outcome < results.count; outcome++)
        for (int is_null = 0; is_null < 2; is_null++) {
            const int32_t found = both[outcome][is_null];

            tells |= results.rows[outcome] <= 0.7 * count && found >= LEAST_NULL_ROWS &&
                     found >= NULL_PURITY * rows[is_null] &&
                     found >= NULL_COVERAGE * results.rows[outcome];
        }
    memory_release(both);
    memory_release(values);
    return tells;
}

static bool value_tells(const Survey *survey, const ModelColumn *column)
{
    const Dataset *data = survey->sample.data;

    /* A trend is no leak. */
    if (is_time_column(column))
        return false;

    /* Nor is a text that says what its label is: only its length is looked at. */
    const int32_t count = has_vocabulary(column->kind) ? 1 : column->field_count;
    for (int32_t i = column->first_field; i < column->first_field + count; i++) {
        const FieldSurvey *field = &survey->fields[i];

        /* Nor is a customer's key, with its handful of rows for each value. */
        const bool may_be_key = column->kind == COLUMN_CATEGORY && field->collision < KEY_COLLISION;
        if (data->model->class_count > 0 && field->label_trend >= GIVES_CLASS_AWAY && !may_be_key)
            return true;

        /*
         * Nor is the id of a series, which explains its level but leaves its rows' labels unequal.
         */
        const bool may_be_series = field->repeats >= 3.0 && field->label_equality < 0.5;
        if (data->model->class_count == 0 && field->label_trend >= GIVES_NUMBER_AWAY &&
            !may_be_series)
            return true;
    }
    return false;
}

static void add_leak(Findings *findings, const char *column, const char *message)
{
    findings_add(
        findings, ASKS_TO_ACT, "leak", column, message,
        findings_text(findings,
                      "If it is not known until the label is, leave it out with {\"exclude\": %s}.",
                      findings_json(findings, column)));
}

static void add_identifier(const Survey *survey, const ModelColumn *column, Findings *findings)
{
    const double trend = survey->fields[column->first_field].label_trend;
    const bool misleads = trend > GREATER(FOLLOWS, chance_likeness(survey->sample.count));
    const char *json = findings_json(findings, column->name);

    if (misleads)
        findings_add(findings, ASKS_TO_ACT, "identifier", column->name,
                     findings_text(findings,
                                   "column \"%s\" looks like a row number or another identifier, "
                                   "and \"%s\" follows it, which new rows may not",
                                   column->name, findings->model->label),
                     findings_text(findings,
                                   "Leave it out with {\"exclude\": %s}. If it gives the order in "
                                   "which rows arrive, set {\"split\": {\"latest\": %s}}.",
                                   json, json));
    else
        findings_add(findings, FOR_INFORMATION, "identifier", column->name,
                     findings_text(findings,
                                   "column \"%s\" is different in every row, like an identifier",
                                   column->name),
                     findings_text(findings, "Leave it out with {\"exclude\": %s}.", json));
}

static bool is_split_by(const Dataset *data, const char *name)
{
    return (data->split.by && strcmp(data->split.by, name) == 0) ||
           (data->split.latest && strcmp(data->split.latest, name) == 0);
}

void find_giveaways(const Dataset *data, const Survey *survey, Findings *findings)
{
    const Model *model = data->model;
    const Results results = find_results(survey);
    int32_t leaks = 0;
    int32_t identifiers = 0;

    /* A model's only column is surely meant. */
    for (int32_t i = 0; model->column_count > 1 && i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];
        const FieldSurvey *field = &survey->fields[column->first_field];

        if (data->set_aside[column->first_field] || is_split_by(data, column->name))
            continue;
        if (field->is_identifier) {
            if (may_set_aside(data, i) && identifiers++ < MOST_OF_A_KIND)
                add_identifier(survey, column, findings);
        } else if (leaks == MOST_OF_A_KIND) {
            continue;
        } else if (field->present < 1.0 &&
                   null_tells(survey, results, data->job->fields[column->first_field])) {
            add_leak(findings, column->name,
                     findings_text(findings, "whether column \"%s\" is NULL gives \"%s\" away",
                                   column->name, model->label));
            leaks++;
        } else if (value_tells(survey, column)) {
            add_leak(findings, column->name,
                     findings_text(findings, "column \"%s\" alone predicts \"%s\" almost perfectly",
                                   column->name, model->label));
            leaks++;
        }
    }
    memory_release(results.of_row);
    memory_release(results.rows);
}
