#include "postgres.h"

#include <math.h>

#include "utils/memutils.h"

#include "common/utf8.h"
#include "evaluate/value_grid.h"
#include "predict/parts.h"

#define SAMPLED_VALUES 10000

/* A feature with no more values than this has them all. */
#define MOST_VALUES 32
#define QUANTILES 20

ValueGrid *value_grid_create(const Model *model, const ModelColumn *part)
{
    ValueGrid *grid = palloc(sizeof *grid);

    if (part->kind != COLUMN_NUMBER && part->kind != COLUMN_CATEGORY && !is_time_kind(part->kind))
        ereport(ERROR,
                (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                 errmsg("feature \"%s\" is not one number, category or time",
                        utf8_string_to_server(part->name)),
                 errhint("bonsai_explain_parts shows what its words, members or elements do.")));
    *grid = (ValueGrid){.model = model,
                        .part = part,
                        .sample = reservoir_create(SAMPLED_VALUES, sizeof(GridValue)),
                        .values = palloc0((MOST_VALUES + 1) * sizeof(GridValue))};
    return grid;
}

static bool is_category(const ValueGrid *grid)
{
    return grid->part->kind == COLUMN_CATEGORY;
}

static bool is_missing(const ValueGrid *grid, FieldValue value)
{
    return is_category(grid) ? value.key == CATEGORY_MISSING : isnan(value.number);
}

static const char *text_of(const ValueGrid *grid, RowReader *reader, Datum record)
{
    const int32 column = model_column_of_field(grid->model, grid->part->first_field);
    const char *text = grid->part->path != NULL
                           ? path_value(row_document(reader, column), grid->part->path)
                           : row_column_texts(reader, ROW_RECORD, record)[column];

    return text != NULL ? utf8_string_from_server(text) : "";
}

void value_grid_offer(ValueGrid *grid, const FieldValue *fields, RowReader *reader, Datum record)
{
    fields += grid->part->first_field;
    if (is_missing(grid, fields[0])) {
        grid->missing_rows++;
        return;
    }

    GridValue *value = reservoir_offer(&grid->sample);
    if (value == NULL)
        return;
    if (value->text != NULL)
        pfree(value->text);
    memcpy(value->fields, fields, grid->part->field_count * sizeof *fields);
    value->text = MemoryContextStrdup(GetMemoryChunkContext(grid), text_of(grid, reader, record));
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_value(const void *left, const void *right, void *grid)
{
    const FieldValue a = ((const GridValue *)left)->fields[0];
    const FieldValue b = ((const GridValue *)right)->fields[0];

    return is_category(grid) ? COMPARE(a.key, b.key) : COMPARE(a.number, b.number);
}

static int commonest_first(const void *left, const void *right)
{
    const GridValue *a = left;
    const GridValue *b = right;

    return a->rows != b->rows ? COMPARE(b->rows, a->rows) : strcmp(a->text, b->text);
}

/* Leaves each sampled value once, in order, with how often it was sampled. */
static int32 merge_equals(ValueGrid *grid)
{
    GridValue *values = grid->sample.items;
    int32 count = 0;

    qsort_arg(values, grid->sample.count, sizeof *values, by_value, grid);
    for (int32 i = 0; i < grid->sample.count; i++) {
        if (count == 0 || by_value(&values[count - 1], &values[i], grid) != 0)
            values[count++] = values[i];
        values[count - 1].rows++;
    }
    return count;
}

/* Whether the middle of one of the equal parts of the sample lies in this stretch of it. */
static bool has_quantile(const ValueGrid *grid, int64 from, int64 to)
{
    const double parts = (double)QUANTILES / grid->sample.count;

    return floor((double)from * parts + 0.5) < floor((double)to * parts + 0.5);
}

void value_grid_choose(ValueGrid *grid)
{
    GridValue *values = grid->sample.items;
    const int32 count = merge_equals(grid);
    int64 passed = 0;

    if (is_category(grid))
        qsort(values, count, sizeof *values, commonest_first);
    for (int32 i = 0; i < count && grid->count < MOST_VALUES; passed += values[i++].rows) {
        if (is_category(grid) || count <= MOST_VALUES ||
            has_quantile(grid, passed, passed + values[i].rows)) {
            grid->values[grid->count] = values[i];
            grid->values[grid->count++].rows = 0;
        }
    }
    if (grid->missing_rows > 0) {
        grid->values[grid->count].rows = grid->missing_rows;
        column_set_missing(grid->part, grid->values[grid->count++].fields);
    }
}

void value_grid_count(ValueGrid *grid, const FieldValue *fields)
{
    const FieldValue value = fields[grid->part->first_field];
    const int32 present = grid->count - (grid->missing_rows > 0);
    GridValue *values = grid->values;
    int32 i = 0;

    if (is_missing(grid, value))
        return;
    while (i < present &&
           (is_category(grid)
                ? value.key != values[i].fields[0].key
                : i + 1 < present && value.number > values[i].fields[0].number / 2 +
                                                        values[i + 1].fields[0].number / 2))
        i++;
    if (i < present)
        values[i].rows++;
}
