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
    if (spec->objective == OBJECTIVE_BINARY || objective_takes_exposure(spec->objective))
        evaluation->curve = curve_create();
    if (spec->objective == OBJECTIVE_LAMBDARANK)
        evaluation->ranking = ranking_create(spec->ndcg_at);
    if (spec->objective == OBJECTIVE_SURVIVAL) {
        evaluation->timed_rows = palloc(sizeof(Pile));
        *evaluation->timed_rows = pile_create(sizeof(TimedRow));
    }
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

/*
 * The part of a deviance that depends on the label alone. The deviance of the labels from their
 * mean is the mean of their terms, less the term of their mean.
 */
static double label_term(Objective objective, double power, double label)
{
    if (objective == OBJECTIVE_GAMMA)
        return -2 * log(label);
    if (objective == OBJECTIVE_POISSON)
        return label > 0 ? 2 * label * log(label) : 0;
    return 2 * pow(label, 2 - power) / ((1 - power) * (2 - power));
}

double evaluation_null_deviance(const Evaluation *evaluation)
{
    const double *sums = evaluation->sums;
    const double rate = evaluation->labels.mean * sums[SUM_WEIGHT] / sums[SUM_EXPOSURE];
    const double mean_term = sums[SUM_LABEL_TERM] / sums[SUM_EXPOSURE];
    const double null =
        mean_term - label_term(evaluation->spec->objective, evaluation->parameters.mean, rate);

    /* With equal labels, only rounding is left. */
    return evaluation->parameters.squares == 0 && null > 1e-13 * fabs(mean_term) ? null : NAN;
}

static void add_rate(Evaluation *evaluation, Answer answer)
{
    const Model *model = answer.model;
    const Row *row = answer.row;
    const double weight = row->weight * row->exposure;
    const double rate = row->label / row->exposure;
    const double score = answer.scores[0] - portable_log(row->exposure);

    evaluation->sums[SUM_EXPOSURE] += weight;
    evaluation->sums[SUM_OWN_LOSS] += weight * own_loss(model, rate, score);
    if (evaluation->curve == NULL || rate < 0)
        return;
    evaluation->sums[SUM_LABEL_TERM] +=
        weight * label_term(model->objective, model->objective_parameter, rate);
    spread_add(&evaluation->parameters, (Spread){weight, model->objective_parameter, 0});

    /* Adding the exposure and taking it away again must not part rows that have one rate. */
    curve_add(evaluation->curve,
              (CurvePoint){rint(score * 0x1p32) / 0x1p32, weight * rate, weight});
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
        add_rate(evaluation, answer);
    spread_add(&evaluation->labels, (Spread){weight, label, 0});
}

/* By the median time, which unlike a raw score means the same in every model. */
static void add_lifetime(Evaluation *evaluation, Answer answer)
{
    const Row *row = answer.row;

    evaluation->sums[SUM_EVENTS] += row->weight * row->event;
    timed_rows_add(evaluation->timed_rows, (TimedRow){.time = row->label,
                                                      .score = -answer_prediction(answer),
                                                      .weight = (float)row->weight,
                                                      .is_event = row->event != 0});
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

    answer_predictions(answer, probabilities);
    for (int32 i = 0; i < answer.model->class_count; i++) {
        const double error = probabilities[i] - (i == actual);

        evaluation->sums[SUM_SQUARED_ERROR] += answer.row->weight * error * error;
    }
    return -log(probabilities[actual]);
}

static void add_class(Evaluation *evaluation, Answer answer)
{
    const int32 actual = (int32)answer.row->label;
    const int32 predicted = model_predicted_class(answer.model, answer.scores);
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
    else if (evaluation->timed_rows != NULL)
        add_lifetime(evaluation, answer);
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
    store_bytes(message, &evaluation->parameters, sizeof evaluation->parameters);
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
    if (evaluation->timed_rows != NULL)
        timed_rows_store(evaluation->timed_rows, message);
}

static void absorb_sums(double *sums, size_t count, StringInfo message)
{
    for (size_t i = 0; i < count; i++) {
        double more;

        pq_copymsgbytes(message, (char *)&more, sizeof more);
        sums[i] += more;
    }
}

static void absorb_spread(Spread *spread, StringInfo message)
{
    Spread more;

    pq_copymsgbytes(message, (char *)&more, sizeof more);
    spread_add(spread, more);
}

void evaluation_absorb(Evaluation *evaluation, StringInfo message)
{
    const size_t class_count = evaluation->spec->class_count;

    absorb_sums(evaluation->sums, SUM_COUNT, message);
    absorb_spread(&evaluation->labels, message);
    absorb_spread(&evaluation->parameters, message);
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
    if (evaluation->timed_rows != NULL)
        timed_rows_absorb(evaluation->timed_rows, message);
}
