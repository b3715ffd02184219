/* The scan's rows, as they come and then in the order of their series and times. */
#ifndef BONSAI_ENGINE_FORECAST_INTAKE_H
#define BONSAI_ENGINE_FORECAST_INTAKE_H

#include "engine/data/dataset.h"
#include "engine/protocol/forecast_plan.h"
#include "engine/protocol/progress.h"
#include "engine/support/text.h"

typedef struct SeriesRows {
    char *name; /* or NULL */
    uint64_t key;
    int64_t first; /* in `order` and `times` */
    int32_t count;
} SeriesRows;

typedef struct Intake {
    const Job *job;
    const ForecastPlan *plan;
    Progress *progress;
    double began;
    Texts *texts; /* for each field */

    int64_t row_count;
    int64_t timeless_rows; /* which were left out */
    uint8_t **pages;
    uint8_t **page_series; /* an int32_t for each row: its series' number in `keys` */
    Texts keys;
    SeriesRows *series; /* by that number, and once closed by name */

    /* Once closed. */
    int32_t series_count;
    int32_t *order;
    int64_t *times;
} Intake;

/* The job and the plan must outlive it. */
Intake *intake_create(const Job *job, const ForecastPlan *plan, Progress *progress);

void intake_add_rows(Intake *intake, const uint8_t *rows, int32_t count);
void intake_add_text(Intake *intake, int32_t field, uint64_t key, const char *text, int32_t length);

/* After the last row. Fails the job if a series has two rows for one time. */
void intake_close(Intake *intake);

/* The row at a place in `order`. */
const uint8_t *intake_row(const Intake *intake, int64_t place);

/* Keeps the texts and the series' names. */
void intake_release_rows(Intake *intake);

/* Appends `series "a"`, or "the series" if there can be only one. */
void describe_series(Text *text, const Intake *intake, const char *name);

#endif
