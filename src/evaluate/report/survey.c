#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "evaluate/report/survey.h"
#include "model/predict.h"
#include "scan/source_scan.h"

#define MOST_OUTCOMES 20000
#define MOST_EXPLAINED_ROWS 400
#define FEWEST_EXPLAINED_ROWS 50

/* Explaining a row visits every node; this many visits take a second or two. */
#define MOST_EXPLAINED_NODES 50000000

typedef struct SurveyScan {
    Survey *survey;
    CachedModel *cached;
    RowEvaluator evaluator;
    pg_prng_state random;
} SurveyScan;

static Reservoir reservoir_create(int64 capacity, size_t item_size)
{
    return (Reservoir){
        .capacity = (int32)capacity, .item_size = item_size, .items = palloc(capacity * item_size)};
}

static void reservoir_offer(Reservoir *reservoir, const void *item, pg_prng_state *random)
{
    const uint64 place = reservoir->count < reservoir->capacity
                             ? (uint64)reservoir->count++
                             : pg_prng_uint64_range(random, 0, reservoir->offered);

    reservoir->offered++;
    if (place < (uint64)reservoir->capacity)
        memcpy((char *)reservoir->items + place * reservoir->item_size, item, reservoir->item_size);
}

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

static void survey_record(Datum record, void *state)
{
    SurveyScan *scan = state;
    Survey *survey = scan->survey;
    const Answer answer = examine(&scan->evaluator, scan->cached, ROW_RECORD, record);

    drift_add(survey->drift, answer.row->fields);
    reservoir_offer(&survey->rows, answer.row->fields, &scan->random);
    if (survey->evaluation != NULL)
        evaluation_add(survey->evaluation, answer);
    if (answer.scores == NULL || answer.row->weight == 0)
        return;
    if (survey->confidence != NULL)
        curve_add(survey->confidence, confidence_of(answer));
    if (answer.model->class_count == 0) {
        const Outcome outcome = {answer_prediction(answer), answer.row->label, answer.row->weight};

        reservoir_offer(&survey->outcomes, &outcome, &scan->random);
    }
}

static bool can_be_judged(const Model *model, const Source *source)
{
    return model->label != NULL &&
           (model->objective != OBJECTIVE_LAMBDARANK || model->group != NULL) &&
           source_find_column(source, utf8_string_to_server(model->label)) >= 0;
}

Survey *survey_source(CachedModel *cached, Oid relation)
{
    const Model *model = cached_model(cached);
    const Source *source = source_from_relation(relation);
    const bool is_judged = can_be_judged(model, source);
    RowRequest request = is_judged ? row_evaluator_request(model) : (RowRequest){0};
    Survey *survey = palloc0(sizeof *survey);

    request.all_columns = true;

    SurveyScan scan = {survey, cached, row_evaluator_create(model, request), {0}};
    survey->source_name = utf8_string_from_server(get_rel_name(relation));
    survey->drift = drift_create(model);
    survey->rows =
        reservoir_create(affordable_rows(model), model->field_count * sizeof(FieldValue));
    if (is_judged)
        survey->evaluation = evaluation_create(scan.evaluator.spec);
    if (is_judged && model->objective == OBJECTIVE_MULTICLASS)
        survey->confidence = curve_create();
    if (is_judged && model->class_count == 0)
        survey->outcomes = reservoir_create(MOST_OUTCOMES, sizeof(Outcome));

    /* So that the same rows in the same order give the same page. */
    pg_prng_seed(&scan.random, 1);
    scan_source(source, model, request, survey_record, &scan);
    return survey;
}
