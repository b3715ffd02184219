#include "engine/forecast/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/forecast/grid.h"
#include "engine/support/clock.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

#define PAGE_ROWS 16384

/* After this many pages they are allocated that many at a time, which spares most page faults. */
#define PAGES_AT_ONCE 64

/* The years 1 to 9999, in seconds. */
#define FIRST_SECOND (-62135596800.0)
#define END_SECOND 253402300800.0

/* A longer text may have been cut, and then two series could show one name. */
#define MOST_NAME_BYTES 1000

Intake *intake_create(const Job *job, const ForecastPlan *plan, Progress *progress)
{
    Intake *intake = ALLOCATE(Intake, 1);

    memory_set_limit(job->header.execution.host_memory_limit);
    omp_set_num_threads(job->header.execution.threads);
    *intake = (Intake){.job = job,
                       .plan = plan,
                       .progress = progress,
                       .began = clock_now(),
                       .texts = ALLOCATE(Texts, job->header.field_count + ROLE_COUNT)};
    progress->phase = PHASE_READING;
    return intake;
}

static double seconds_of(const Intake *intake, const uint8_t *row)
{
    return field_number(row, role_field(intake->job, ROLE_LABEL));
}

static bool starts_allocation(int64_t page)
{
    return page < PAGES_AT_ONCE || page % PAGES_AT_ONCE == 0;
}

static void add_page(uint8_t ***pages, int64_t page, int64_t row_bytes)
{
    const int64_t bytes = PAGE_ROWS * row_bytes;

    RESERVE(*pages, page + 1);
    (*pages)[page] = starts_allocation(page)
                         ? memory_allocate(page < PAGES_AT_ONCE ? 1 : PAGES_AT_ONCE, bytes)
                         : (*pages)[page - 1] + bytes;
}

static void release_pages(uint8_t **pages, int64_t row_count)
{
    for (int64_t page = 0; page * PAGE_ROWS < row_count; page++)
        if (starts_allocation(page))
            memory_release(pages[page]);
    memory_release(pages);
}

static int32_t *series_of_row(const Intake *intake, int64_t row)
{
    return (int32_t *)intake->page_series[row / PAGE_ROWS] + row % PAGE_ROWS;
}

/* Rows mostly come a series at a time, or a time at a time with the series in one order. */
static int32_t number_of(Intake *intake, uint64_t key)
{
    const int32_t last = intake->row_count > 0 ? *series_of_row(intake, intake->row_count - 1) : 0;

    for (int32_t guess = last; guess < LESSER(last + 2, intake->keys.count); guess++)
        if (intake->keys.keys[guess] == key)
            return guess;
    return texts_add(&intake->keys, key, "", 0);
}

static void check_series_count(const Intake *intake)
{
    const int64_t rows_each = (int64_t)intake->plan->horizon * GREATER(intake->plan->windows, 1);

    if (intake->keys.count > MAX_SERIES)
        fail(FAILURE_LIMIT, "Check option \"series\", or forecast a part of them at a time.",
             "the source has more than the %d series that are allowed", MAX_SERIES);
    if (intake->keys.count * rows_each > MAX_FORECAST_ROWS)
        fail(FAILURE_LIMIT,
             "Ask for fewer steps or windows, or for a part of the series at a time.",
             "the result would have more than the %d rows that are allowed", MAX_FORECAST_ROWS);
}

static int32_t count_in_series(Intake *intake, const uint8_t *row)
{
    const int32_t known = intake->keys.count;
    uint64_t key = 0;

    for (int32_t i = 0; i < intake->plan->series_columns; i++)
        key = hash_pair(key, field_bits(row, intake->job->fields[i]));

    const int32_t number = number_of(intake, key);
    if (number == known) {
        check_series_count(intake);
        RESERVE(intake->series, known + 1);
        intake->series[number] = (SeriesRows){.key = key};
    }
    intake->series[number].count++;
    return number;
}

void intake_add_rows(Intake *intake, const uint8_t *rows, int32_t count)
{
    const int64_t row_bytes = intake->job->header.row_bytes;

    if (intake->row_count + count > MAX_ROWS)
        fail(FAILURE_LIMIT, "Leave out old rows, or forecast a part of the series at a time.",
             "the source has more than the %" PRId64 " rows that are allowed", MAX_ROWS);
    for (const uint8_t *row = rows; row < rows + count * row_bytes; row += row_bytes) {
        const int64_t page = intake->row_count / PAGE_ROWS;
        const int64_t at = intake->row_count % PAGE_ROWS;
        const double seconds = seconds_of(intake, row);

        if (seconds < FIRST_SECOND || seconds >= END_SECOND) {
            intake->timeless_rows++;
            continue;
        }
        if (at == 0) {
            add_page(&intake->pages, page, row_bytes);
            add_page(&intake->page_series, page, sizeof(int32_t));
        }
        memcpy(intake->pages[page] + at * row_bytes, row, (size_t)row_bytes);
        *series_of_row(intake, intake->row_count) = count_in_series(intake, row);
        intake->row_count++;
    }
    intake->progress->rows += count;
}

void intake_add_text(Intake *intake, int32_t field, uint64_t key, const char *text, int32_t length)
{
    if (field < intake->plan->series_columns && length > MOST_NAME_BYTES)
        fail(FAILURE_LIMIT, "Name the series by a shorter column.",
             "column \"%s\" has a value of more than %d bytes, which cannot name a series",
             intake->job->model->columns[field].name, MOST_NAME_BYTES);
    texts_add(&intake->texts[field], key, text, length);
}

const uint8_t *intake_row(const Intake *intake, int64_t place)
{
    const int64_t row = intake->order[place];

    return intake->pages[row / PAGE_ROWS] + row % PAGE_ROWS * intake->job->header.row_bytes;
}

/* Each thread takes a range of the series, so that none writes where another does. */
static void order_by_series(Intake *intake)
{
    const int parts = threads_for(intake->row_count * 4);
    int64_t *next = ALLOCATE(int64_t, intake->series_count);
    int64_t first = 0;

    for (int32_t i = 0; i < intake->series_count; i++) {
        next[i] = intake->series[i].first = first;
        first += intake->series[i].count;
    }
    intake->order = ALLOCATE(int32_t, intake->row_count);
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        const int64_t from = part_start(intake->series_count, part, parts);
        const int64_t to = part_start(intake->series_count, part + 1, parts);

        for (int64_t row = 0; row < intake->row_count; row++) {
            const int32_t number = *series_of_row(intake, row);

            if (number >= from && number < to)
                intake->order[next[number]++] = (int32_t)row;
        }
    }
    release_pages(intake->page_series, intake->row_count);
    memory_release(next);
}

static void order_by_time(Intake *intake, const SeriesRows *series)
{
    int64_t *times = intake->times + series->first;
    uint64_t *keys = (uint64_t *)times;
    bool is_sorted = true;

    for (int32_t i = 0; i < series->count; i++) {
        const double seconds = seconds_of(intake, intake_row(intake, series->first + i));

        times[i] =
            (int64_t)floor(seconds) * SECOND + (int64_t)rint((seconds - floor(seconds)) * 1e6);
        is_sorted &= i == 0 || times[i - 1] <= times[i];
    }
    if (is_sorted)
        return;
    for (int32_t i = 0; i < series->count; i++)
        keys[i] ^= SIGN_BIT;
    sort_keys(keys, intake->order + series->first, series->count);
    for (int32_t i = 0; i < series->count; i++)
        keys[i] ^= SIGN_BIT;
}

/* The column's text, or what jsonb_build_array makes of several. */
static char *name_series(const Intake *intake, const uint8_t *row)
{
    const int32_t columns = intake->plan->series_columns;
    Text name = {0};

    for (int32_t i = 0; i < columns; i++) {
        const Texts *texts = &intake->texts[i];
        const uint64_t key = field_bits(row, intake->job->fields[i]);
        const char *value =
            key != CATEGORY_MISSING ? texts_at(texts, texts_find(texts, key)) : NULL;

        if (columns == 1) {
            if (value)
                text_append(&name, "%s", value);
            break;
        }
        text_append(&name, i == 0 ? "[" : ", ");
        if (value && (intake->plan->is_quoted[i] || strstr(value, "Infinity")))
            text_append_json(&name, value);
        else
            text_append(&name, "%s", value ? value : "null");
    }
    if (columns > 1)
        text_append(&name, "]");
    return name.chars;
}

static int compare_names(const void *a, const void *b)
{
    const char *first = ((const SeriesRows *)a)->name;
    const char *second = ((const SeriesRows *)b)->name;

    return first && second ? strcmp(first, second) : !first - !second;
}

void describe_series(Text *text, const Intake *intake, const char *name)
{
    if (intake->plan->series_columns == 0)
        text_append(text, "the series");
    else if (!name)
        text_append(text, "series NULL");
    else
        text_append(text, intake->plan->series_columns > 1 ? "series %s" : "series \"%s\"", name);
}

static void refuse_repeated_time(const Intake *intake, const SeriesRows *series)
{
    const int64_t *times = intake->times + series->first;

    for (int32_t i = 1; i < series->count; i++) {
        Text text = {0};
        int32_t count = 1;

        while (i + count - 1 < series->count && times[i + count - 1] == times[i - 1])
            count++;
        if (count == 1)
            continue;
        describe_series(&text, intake, series->name);
        text_append(&text, " has %d rows in which \"%s\" is ", count, intake->job->model->label);
        describe_time(&text, times[i]);
        fail(FAILURE_DATA, intake->plan->grouping_advice, "%s", text.chars);
    }
}

void intake_close(Intake *intake)
{
    intake->series_count = intake->keys.count;
    texts_clear(&intake->keys);
    order_by_series(intake);
    intake->times = ALLOCATE(int64_t, intake->row_count);
#pragma omp parallel for schedule(dynamic, 16) num_threads(threads_for(intake->row_count * 20))
    for (int32_t i = 0; i < intake->series_count; i++) {
        order_by_time(intake, &intake->series[i]);
        intake->series[i].name = name_series(intake, intake_row(intake, intake->series[i].first));
    }

    /* From here on nothing shows in which order the rows came. */
    if (intake->series_count > 1)
        qsort(intake->series, (size_t)intake->series_count, sizeof(SeriesRows), compare_names);
    for (int32_t i = 0; i < intake->series_count; i++)
        refuse_repeated_time(intake, &intake->series[i]);
}

void intake_release_rows(Intake *intake)
{
    release_pages(intake->pages, intake->row_count);
    memory_release(intake->order);
    memory_release(intake->times);
}
