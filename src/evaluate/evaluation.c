#include "postgres.h"

#include "libpq/pqformat.h"

#include "evaluate/evaluation.h"
#include "model/loss.h"
#include "model/predict.h"

Evaluation *evaluation_create(const EvalSpec *spec)
{
    const size_t class_count = spec->class_count;
    Evaluation *evaluation = palloc0(sizeof *evaluation);

    evaluation->spec = eval_spec_copy(spec);
    if (class_count > 0) {
        evaluation->classes = palloc0(class_count * sizeof(ClassSums));
        evaluation->confusion = palloc0(class_count * class_count * sizeof(double));
    }
    if (spec->objective == OBJECTIVE_BINARY)
        evaluation->curve = curve_create();
    if (spec->objective == OBJECTIVE_LAMBDARANK)
        evaluation->ranking = ranking_create(spec->ndcg_at);
    return evaluation;
}

static void spread_add(Spread *spread, Spread more)
{
    if (more.weight == 0)
        return;

    const double distance = more.mean - spread->mean;
    const double share = more.weight / (spread->weight + more.weight);

    spread->squares += more.squares + distance * distance * spread->weight * share;
    spread->mean += distance * share;
    spread->weight += more.weight;
}

static double own_loss(const Model *model, double label, double score)
{
    const ObjectiveInfo *objective = &objective_table[model->objective];

    if ((objective->labels == LABEL_POSITIVE && label <= 0) ||
        (objective->labels == LABEL_NOT_NEGATIVE && label < 0))
        return NAN;
    return row_loss(loss_of(model->objective, objective->metric, model->objective_parameter), label,
                    score);
}

static void add_value(Evaluation *evaluation, Answer answer)
{
    const double weight = answer.row->weight;
    const double label = answer.row->label;
    const double error = answer_prediction(answer) - label;
    double *sums = evaluation->sums;

    sums[SUM_ERROR] += weight * error;
    sums[SUM_ABSOLUTE_ERROR] += weight * fabs(error);
    sums[SUM_SQUARED_ERROR] += weight * error * error;
    sums[SUM_ABSOLUTE_LABEL] += weight * fabs(label);
    if (weight > 0)
        sums[SUM_OWN_LOSS] += weight * own_loss(answer.model, label, answer.scores[0]);
    spread_add(&evaluation->labels, (Spread){weight, label, 0});
}

/* Both return the row's log loss. */
static double add_binary(Evaluation *evaluation, Answer answer)
{
    const CurvePoint point = answer_point(answer);
    const double error = point.score - answer.row->label;

    evaluation->sums[SUM_SQUARED_ERROR] += answer.row->weight * error * error;
    curve_add(evaluation->curve, point);
    return own_loss(answer.model, answer.row->label, answer.scores[0]);
}

static double add_multiclass(Evaluation *evaluation, Answer answer)
{
    const int32 actual = (int32)answer.row->label;
    double probabilities[MAX_CLASSES];

    answer_probabilities(answer, probabilities);
    for (int32 i = 0; i < answer.model->class_count; i++) {
        const double error = probabilities[i] - (i == actual);

        evaluation->sums[SUM_SQUARED_ERROR] += answer.row->weight * error * error;
    }
    return -log(probabilities[actual]);
}

static void add_class(Evaluation *evaluation, Answer answer)
{
    const int32 actual = (int32)answer.row->label;
    const int32 predicted = model_likeliest_class(answer.model, answer.scores);
    const double logloss = evaluation->curve != NULL ? add_binary(evaluation, answer)
                                                     : add_multiclass(evaluation, answer);

    evaluation->classes[actual].rows++;
    evaluation->classes[actual].logloss += answer.row->weight * logloss;
    evaluation->confusion[actual * answer.model->class_count + predicted] += answer.row->weight;
}

void evaluation_add(Evaluation *evaluation, Answer answer)
{
    const Row *row = answer.row;

    if (answer.scores == NULL) {
        evaluation->sums[SUM_SKIPPED]++;
        return;
    }
    evaluation->sums[SUM_ROWS]++;
    evaluation->sums[SUM_WEIGHT] += row->weight;
    if (evaluation->ranking != NULL)
        ranking_add(evaluation->ranking,
                    (RankedRow){row->group, answer.scores[0], (int32)row->label});
    else if (evaluation->classes != NULL)
        add_class(evaluation, answer);
    else
        add_value(evaluation, answer);
}

static void store_bytes(StringInfo message, const void *bytes, size_t size)
{
    appendBinaryStringInfo(message, bytes, (int)size);
}

void evaluation_store(Evaluation *evaluation, StringInfo message)
{
    const size_t class_count = evaluation->spec->class_count;

    store_bytes(message, evaluation->sums, sizeof evaluation->sums);
    store_bytes(message, &evaluation->labels, sizeof evaluation->labels);
    if (class_count > 0) {
        store_bytes(message, evaluation->classes, class_count * sizeof(ClassSums));
        store_bytes(message, evaluation->confusion, class_count * class_count * sizeof(double));
    }
    if (evaluation->curve != NULL) {
        const CurveView view = curve_view(evaluation->curve);

        store_bytes(message, view.points, view.count * sizeof(CurvePoint));
    }
    if (evaluation->ranking != NULL)
        ranking_store(evaluation->ranking, message);
}

static void absorb_sums(double *sums, size_t count, StringInfo message)
{
    for (size_t i = 0; i < count; i++) {
        double more;

        pq_copymsgbytes(message, (char *)&more, sizeof more);
        sums[i] += more;
    }
}

void evaluation_absorb(Evaluation *evaluation, StringInfo message)
{
    const size_t class_count = evaluation->spec->class_count;
    Spread labels;

    absorb_sums(evaluation->sums, SUM_COUNT, message);
    pq_copymsgbytes(message, (char *)&labels, sizeof labels);
    spread_add(&evaluation->labels, labels);
    for (size_t i = 0; i < class_count; i++) {
        absorb_sums(&evaluation->classes[i].rows, 1, message);
        absorb_sums(&evaluation->classes[i].logloss, 1, message);
    }
    absorb_sums(evaluation->confusion, class_count * class_count, message);
    while (evaluation->curve != NULL && message->cursor < message->len) {
        CurvePoint point;

        pq_copymsgbytes(message, (char *)&point, sizeof point);
        curve_add(evaluation->curve, point);
    }
    if (evaluation->ranking != NULL)
        ranking_absorb(evaluation->ranking, message);
}
