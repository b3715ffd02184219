/*
 * bonsai_dependence: the mean prediction for a source's rows, if they all had one value of a
 * feature. A first scan samples the feature's values, from which some are chosen. A second scores
 * the rows with each of those.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "columns/column_name.h"
#include "common/result_set.h"
#include "common/utf8.h"
#include "evaluate/answer_queue.h"
#include "evaluate/value_grid.h"
#include "model/predict.h"
#include "predict/explain.h"
#include "predict/parts.h"
#include "scan/source_scan.h"

PG_FUNCTION_INFO_V1(bonsai_dependence);

/* From a larger source, about this many are drawn at random. */
#define MOST_SCORED_ROWS 100000

typedef struct Averaging {
    const Model *model;
    RowReader *reader;
    ValueGrid *grid;
    AnswerQueue *queue;
    FieldValue *fields;
    double *sums; /* [value][output] */
    int64 scored_rows;
    double scored_share;
    pg_prng_state random;
} Averaging;

static void add_predictions(Answer answer, void *sums, void *state)
{
    double predictions[MAX_CLASSES];

    answer_predictions(answer, predictions);
    for (int32 i = 0; i < answer.model->output_count; i++)
        ((double *)sums)[i] += predictions[i];
}

static void sample_record(Datum record, void *state)
{
    const Averaging *averaging = state;
    const Row *row = row_read(averaging->reader, ROW_RECORD, record);

    if (!isnan(row->offset))
        value_grid_offer(averaging->grid, row->fields, averaging->reader, record);
}

static void score_record(Datum record, void *state)
{
    Averaging *averaging = state;
    const Model *model = averaging->model;
    ValueGrid *grid = averaging->grid;
    Row row = *row_read(averaging->reader, ROW_RECORD, record);

    if (isnan(row.offset))
        return;
    value_grid_count(grid, row.fields);
    if (pg_prng_double(&averaging->random) >= averaging->scored_share)
        return;
    averaging->scored_rows++;
    row.fields = memcpy(averaging->fields, row.fields, model->field_count * sizeof(FieldValue));
    for (int32 i = 0; i < grid->count; i++) {
        memcpy(averaging->fields + grid->part->first_field, grid->values[i].fields,
               grid->part->field_count * sizeof(FieldValue));
        answer_queue_add(averaging->queue, &row, averaging->sums + (size_t)i * model->output_count);
    }
}

/* A column, or a path of one. */
static const ModelColumn *find_part(const Model *model, const char *name)
{
    const Model *unfolded = unfolded_model(model);

    for (NameMatch match = MATCH_EXACT; match <= MATCH_UNDERSCORES; match++)
        for (int32 i = 0; i < unfolded->column_count; i++)
            if (names_match(name, utf8_string_to_server(unfolded->columns[i].name), match))
                return &unfolded->columns[i];
    ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("model has no feature \"%s\" that holds one value", name),
                    errhint("bonsai_importance_parts lists its columns and their paths.")));
}

Datum bonsai_dependence(PG_FUNCTION_ARGS)
{
    CachedModel *cached = model_cache_get(PG_GETARG_DATUM(0));
    const Model *model = cached_model(cached);
    const Source *source = source_from_relation(PG_GETARG_OID(1));
    const RowRequest request = {.all_columns = true};
    ValueGrid *grid =
        value_grid_create(model, find_part(model, text_to_cstring(PG_GETARG_TEXT_PP(2))));
    Averaging averaging = {.model = model,
                           .reader = row_reader_create(model, request),
                           .grid = grid,
                           .queue = answer_queue_create(cached, add_predictions, NULL),
                           .fields = palloc(model->field_count * sizeof(FieldValue))};
    ResultSet result;

    scan_source(source, model, request, sample_record, &averaging);
    value_grid_choose(grid);
    averaging.sums = palloc0(sizeof(double) * grid->count * model->output_count);
    averaging.scored_share =
        MOST_SCORED_ROWS / (double)Max(grid->sample.offered + grid->missing_rows, 1);
    pg_prng_seed(&averaging.random, 1);
    scan_source(source, model, request, score_record, &averaging);
    answer_queue_flush(averaging.queue);

    result_begin(&result, fcinfo);
    for (int32 output = 0; output < model->output_count; output++) {
        for (int32 i = 0; i < grid->count; i++) {
            result_add_text(&result, class_of_output(model, output));
            result_add_text(&result, grid->values[i].text);
            result_add_double(&result, averaging.sums[i * model->output_count + output] /
                                           (double)averaging.scored_rows);
            result_add(&result, Int64GetDatum(grid->values[i].rows), false);
        }
    }
    return (Datum)0;
}
