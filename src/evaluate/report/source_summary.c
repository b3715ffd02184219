#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "common/words.h"
#include "evaluate/answer_queue.h"
#include "evaluate/report/dependence.h"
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

    /* Without classes: the raw score of a constant prediction, and how it does. */
    double constant;
    Evaluation *baseline;
} SummaryScan;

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

    answer_predictions(answer, probabilities);
    return (CurvePoint){probabilities[likeliest], right, answer.row->weight - right};
}

static void summarize_answer(Answer answer, void *outcome, void *state)
{
    SourceSummary *summary = state;
    const Row *row = answer.row;

    evaluation_add(summary->evaluation, answer);
    if (summary->confidence != NULL && row->weight != 0)
        curve_add(summary->confidence, confidence_of(answer));
    if (outcome != NULL)
        *(Outcome *)outcome =
            (Outcome){answer_prediction(answer) / row->exposure, row->label / row->exposure,
                      row->weight * row->exposure, answer.scores[0], row->event == 1};
}

static void summarize_record(Datum record, void *state)
{
    SummaryScan *scan = state;
    SourceSummary *summary = scan->summary;
    const Row *row = read_labelled_row(&scan->evaluator, scan->model, ROW_RECORD, record);
    FieldValue *kept = reservoir_offer(&summary->rows);

    drift_add(summary->drift, row->fields);
    if (kept != NULL)
        memcpy(kept, row->fields, summary->rows.item_size);
    if (summary->evaluation == NULL)
        return;
    if (!row_is_judged(row)) {
        evaluation_add(summary->evaluation, (Answer){scan->model, row, NULL});
        return;
    }
    if (scan->baseline != NULL)
        evaluation_add(scan->baseline,
                       (Answer){scan->model, row, &(double){scan->constant + row->offset}});

    /* Its place is drawn now, so that the sample does not depend on when rows are scored. */
    const bool has_outcome = scan->model->class_count == 0 && row->weight != 0;
    answer_queue_add(scan->queue, row, has_outcome ? reservoir_offer(&summary->outcomes) : NULL);
}

/* The best constant has the classes' shares of these rows, so one row can stand for each class. */
static Metrics constant_metrics(Model model, const Evaluation *evaluation, bool flags_all)
{
    Evaluation *baseline = evaluation_create(evaluation->spec);
    double scores[MAX_CLASSES] = {0};

    model.has_threshold = flags_all;
    model.threshold = 0;
    for (int32 i = 0; i < model.class_count; i++)
        scores[i] = log(Max(evaluation_class_factor(evaluation, i) *
                                evaluation_class_outcome(evaluation, i).actual,
                            1e-100));
    if (model.objective == OBJECTIVE_BINARY)
        scores[0] = scores[1] - scores[0];
    for (int32 i = 0; i < model.class_count; i++) {
        const Row row = {.label = i, .weight = evaluation_class_outcome(evaluation, i).actual};

        evaluation_add(baseline, (Answer){&model, &row, scores});
        baseline->classes[i].rows = evaluation->classes[i].rows;
    }
    return evaluation_metrics(baseline);
}

/* A constant is most accurate with the commonest class, and finds most by flagging every row. */
static Metrics class_baselines(const Model *model, const Evaluation *evaluation)
{
    const Metrics flagging =
        constant_metrics(*model, evaluation, model->objective == OBJECTIVE_BINARY);
    Metrics metrics = constant_metrics(*model, evaluation, false);

    for (int i = 0; i < metrics.count; i++)
        if (word_in_list(metrics.items[i].name, "precision recall f1"))
            metrics.items[i] = flagging.items[i];
    return metrics;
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

    SummaryScan scan = {.summary = summary,
                        .model = model,
                        .evaluator = row_evaluator_create(model, request),
                        .queue = answer_queue_create(cached, summarize_answer, summary),
                        .constant =
                            model->rows > 0 ? model->base_scores[0] : average_scores(model)[0]};
    summary->source_name = utf8_string_from_server(get_rel_name(relation));
    summary->drift = drift_create(model);
    summary->rows =
        reservoir_create(affordable_rows(model), model->field_count * sizeof(FieldValue));
    if (is_evaluated)
        summary->evaluation = evaluation_create(scan.evaluator.spec);
    if (is_evaluated && model->objective == OBJECTIVE_MULTICLASS)
        summary->confidence = curve_create();
    if (is_evaluated && model->class_count == 0) {
        summary->outcomes = reservoir_create(MOST_OUTCOMES, sizeof(Outcome));
        scan.baseline = evaluation_create(scan.evaluator.spec);
    }
    scan_source(source, model, request, summarize_record, &scan);
    answer_queue_flush(scan.queue);
    if (!is_evaluated)
        return summary;

    summary->metrics = evaluation_metrics(summary->evaluation);
    summary->baselines = model->class_count > 0 ? class_baselines(model, summary->evaluation)
                                                : evaluation_metrics(scan.baseline);
    if (model->objective == OBJECTIVE_SURVIVAL) {
        pile_release(scan.baseline->timed_rows);
        pile_release(summary->evaluation->timed_rows);
    }
    return summary;
}

static int by_prediction(const void *left, const void *right)
{
    const Outcome *a = left;
    const Outcome *b = right;

    return (a->prediction > b->prediction) - (a->prediction < b->prediction);
}

void sort_outcomes(Reservoir *outcomes)
{
    qsort(outcomes->items, outcomes->count, sizeof(Outcome), by_prediction);
}
