/* What one sorted pass over each field of a sample shows. */
#ifndef BONSAI_ENGINE_DIAGNOSE_SURVEY_H
#define BONSAI_ENGINE_DIAGNOSE_SURVEY_H

#include "engine/diagnose/sample.h"

typedef struct FieldSurvey {
    double present;   /* the share of rows */
    double scattered; /* the share whose value is present, and is that of a tenth of the rows at
                         most */
    int32_t distinct;
    double spread;    /* from the first tenth of its values to the last */
    double collision; /* the chance that two rows are equal in it, as two NULLs are */
    double repeats; /* how many other rows of the table share a row's value; MOST_REPEATS at most */
    bool is_identifier; /* it never repeats, though chance would have it do so */

    /* The likeness of the labels of rows with equal values, and how many pairs that is from. */
    double label_likeness;
    double label_equality;
    int32_t pair_count;

    double label_trend; /* the same for rows with neighbouring or equal values */
} FieldSurvey;

#define MOST_REPEATS 100.0

typedef struct Survey {
    Sample sample;
    double *labels;
    FieldSurvey *fields;
} Survey;

/* Copies that have been found are counted once. */
Survey survey_create(const Dataset *data);
void survey_release(Survey *survey);

/* How many threads suit a look at each of these fields of a sample. */
int survey_threads(int64_t rows, int32_t fields);

static inline bool is_time_column(const ModelColumn *column)
{
    return is_time_kind(column->kind);
}

/* Its fields are many, or say little of it, so it is neither an entity's key nor its attribute. */
static inline bool is_list_column(const ModelColumn *column)
{
    return column->kind == COLUMN_ARRAY || column->kind > COLUMN_PARTS;
}

/* The caller asked for a column by naming it in "features" or "monotone". */
static inline bool may_set_aside(const Dataset *data, int32_t column)
{
    return !data->job->constraints[column].is_named && data->job->constraints[column].monotone == 0;
}

#endif
