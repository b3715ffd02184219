#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "evaluate/answer_queue.h"
#include "evaluate/report/source_summary.h"
#include "model/predict.h"
#include "scan/source_scan.h"

#define MOST_OUTCOMES 20000
#define MOST_EXPLAINED_ROWS 400
#define FEWEST_EXPLAINED_ROWS 50

/* Explaining a row visits every node; this many visits take a second or two. */
#define MOST_EXPLAINED_NODES 50000000

typedef struct SummaryScan {
    SourceSummary *summary;
    const Model *model;
    RowEvaluator evaluator;
    AnswerQueue *queue;
    pg_prng_state random;
} SummaryScan;

static Reservoir reservoir_create(int64 capacity, size_t item_size)
{
    return (Reservoir){
        .capacity = (int32)capacity, .item_size = item_size, .items = palloc(capacity * item_size)};
}

/* Where the next item is to be written, or NULL if it is not kept. */
static void *reservoir_offer(Reservoir *reservoir, pg_prng_state *random)
{
    const uint64 place = reservoir->count < reservoir->capacity
                             ? (uint64)reservoir->count++
                             : pg_prng_uint64_range(random, 0, reservoir->offered);

    reservoir->offered++;
    if (place >= (uint64)reservoir->capacity)
        return NULL;
    return (char *)reservoir->items + place * reservoir->item_size;
}

/* How many rows to keep for SHAP values, given the memory and the time that they take. */
static int64 affordable_rows(const Model *model)
{
    const int64 fitting = (int64)work_mem * 1024 / 4 / (model->field_count * INT64CONST(8) + 1);
    int64 nodes = 1;

    for (int32 i = 0; i < model->tree_count; i++)
        nodes += model->trees[i].node_count;

    const int64 rows = Min(fitting, MOST_EXPLAINED_NODES / nodes);
    return Min(Max(rows, FEWEST_EXPLAINED_ROWS), MOST_EXPLAINED_ROWS);
}

static CurvePoint confidence_of(Answer answer)
{
    const int32 likeliest = model_likeliest_class(answer.model, answer.scores);
    const double right = answer.row->label == likeliest ? answer.row->weight : 0;
    double probabilities[MAX_CLASSES];

    answer_probabilities(answer, probabilities);
    return (CurvePoint){probabilities[likeliest], right, answer.row->weight - right};
}

static void summarize_answer(Answer answer, void *outcome, void *state)
{
    SourceSummary *summary = state;

    evaluation_add(summary->evaluation, answer);
    if (summary->confidence != NULL && answer.row->weight != 0)
        curve_add(summary->confidence, confidence_of(answer));
    if (outcome != NULL)
        *(Outcome *)outcome =
            (Outcome){answer_prediction(answer), answer.row->label, answer.row->weight};
}

static void summarize_record(Datum record, void *state)
{
    SummaryScan *scan = state;
    SourceSummary *summary = scan->summary;
    const Row *row = read_labelled_row(&scan->evaluator, scan->model, ROW_RECORD, record);
    FieldValue *kept = reservoir_offer(&summary->rows, &scan->random);

    drift_add(summary->drift, row->fields);
    if (kept != NULL)
        memcpy(kept, row->fields, summary->rows.item_size);
    if (summary->evaluation == NULL)
        return;
    if (!row_is_judged(row)) {
        evaluation_add(summary->evaluation, (Answer){scan->model, row, NULL});
        return;
    }

    /* Its place is drawn now, so that the sample does not depend on when rows are scored. */
    const bool has_outcome = scan->model->class_count == 0 && row->weight != 0;
    answer_queue_add(scan->queue, row,
                     has_outcome ? reservoir_offer(&summary->outcomes, &scan->random) : NULL);
}

static bool can_be_evaluated(const Model *model, const Source *source)
{
    return model->label != NULL &&
           (model->objective != OBJECTIVE_LAMBDARANK || model->group != NULL) &&
           source_find_column(source, utf8_string_to_server(model->label)) >= 0;
}

SourceSummary *summarize_source(CachedModel *cached, Oid relation)
{
    const Model *model = cached_model(cached);
    const Source *source = source_from_relation(relation);
    const bool is_evaluated = can_be_evaluated(model, source);
    RowRequest request = is_evaluated ? row_evaluator_request(model) : (RowRequest){0};
    SourceSummary *summary = palloc0(sizeof *summary);

    request.all_columns = true;

    SummaryScan scan = {summary,
                        model,
                        row_evaluator_create(model, request),
                        answer_queue_create(cached, summarize_answer, summary),
                        {0}};
    summary->source_name = utf8_string_from_server(get_rel_name(relation));
    summary->drift = drift_create(model);
    summary->rows =
        reservoir_create(affordable_rows(model), model->field_count * sizeof(FieldValue));
    if (is_evaluated)
        summary->evaluation = evaluation_create(scan.evaluator.spec);
    if (is_evaluated && model->objective == OBJECTIVE_MULTICLASS)
        summary->confidence = curve_create();
    if (is_evaluated && model->class_count == 0)
        summary->outcomes = reservoir_create(MOST_OUTCOMES, sizeof(Outcome));

    /* So that the same rows in the same order give the same page. */
    pg_prng_seed(&scan.random, 1);
    scan_source(source, model, request, summarize_record, &scan);
    answer_queue_flush(scan.queue);
    return summary;
}
