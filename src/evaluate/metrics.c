/* A metric that is undefined comes out of its own division, as NaN or an infinity. */
#include "postgres.h"

#include <math.h>

#include "evaluate/metrics.h"

static void add(Metrics *metrics, const char *name, double value)
{
    Assert(metrics->count < MOST_METRICS);
    metrics->items[metrics->count].name = name;
    metrics->items[metrics->count++].value = value;
}

static void add_rate_metrics(Metrics *metrics, const Evaluation *evaluation)
{
    const double *sums = evaluation->sums;
    const double deviance = sums[SUM_OWN_LOSS] / sums[SUM_EXPOSURE];
    const double actual = evaluation->labels.mean * sums[SUM_WEIGHT];

    add(metrics, "deviance_explained", 1 - deviance / evaluation_null_deviance(evaluation));
    add(metrics, "gini", isnan(deviance) ? NAN : 2 * curve_auc(curve_view(evaluation->curve)) - 1);
    add(metrics, "actual_over_expected", actual / (actual + sums[SUM_ERROR]));
}

static void add_value_metrics(Metrics *metrics, const Evaluation *evaluation)
{
    const Metric own = objective_table[evaluation->spec->objective].metric;
    const double *sums = evaluation->sums;
    const double weight = sums[SUM_WEIGHT];

    if (own != METRIC_RMSE && own != METRIC_MAE)
        add(metrics, metric_table[own].name, sums[SUM_OWN_LOSS] / sums[SUM_EXPOSURE]);
    if (evaluation->curve != NULL)
        add_rate_metrics(metrics, evaluation);
    add(metrics, "rmse", sqrt(sums[SUM_SQUARED_ERROR] / weight));
    add(metrics, "mae", sums[SUM_ABSOLUTE_ERROR] / weight);
    add(metrics, "r2", 1 - sums[SUM_SQUARED_ERROR] / evaluation->labels.squares);
    add(metrics, "wape", sums[SUM_ABSOLUTE_ERROR] / sums[SUM_ABSOLUTE_LABEL]);
    add(metrics, "bias", sums[SUM_ERROR] / weight);
}

ClassOutcome evaluation_class_outcome(const Evaluation *evaluation, int32 class_index)
{
    const int32 count = evaluation->spec->class_count;
    ClassOutcome outcome = {.correct = evaluation->confusion[class_index * count + class_index]};

    for (int32 other = 0; other < count; other++) {
        outcome.actual += evaluation->confusion[class_index * count + other];
        outcome.predicted += evaluation->confusion[other * count + class_index];
    }
    return outcome;
}

double evaluation_class_factor(const Evaluation *evaluation, int32 class_index)
{
    const EvalSpec *spec = evaluation->spec;

    return spec->class_weights[class_index] /
           (spec->balances_classes ? Max(evaluation->classes[class_index].rows, 1) : 1);
}

/* The two that training can validate by take its class weights, so as to give the stored score. */
static void add_training_metrics(Metrics *metrics, const Evaluation *evaluation)
{
    const EvalSpec *spec = evaluation->spec;
    double weight = 0;
    double logloss = 0;
    double wrong = 0;

    for (int32 i = 0; i < spec->class_count; i++) {
        const ClassSums *sums = &evaluation->classes[i];
        const ClassOutcome outcome = evaluation_class_outcome(evaluation, i);
        const double factor = evaluation_class_factor(evaluation, i);

        weight += factor * outcome.actual;
        logloss += factor * sums->logloss;
        wrong += factor * (outcome.actual - outcome.correct);
    }
    add(metrics, "logloss", logloss / weight);
    add(metrics, "error", wrong / weight);
}

static void add_positive_class_metrics(Metrics *metrics, const Evaluation *evaluation)
{
    const ClassOutcome outcome = evaluation_class_outcome(evaluation, 1);

    add(metrics, "precision", outcome.correct / outcome.predicted);
    add(metrics, "recall", outcome.correct / outcome.actual);
    add(metrics, "f1", 2 * outcome.correct / (outcome.actual + outcome.predicted));
}

static double macro_f1(const Evaluation *evaluation)
{
    double sum = 0;
    double classes = 0;

    for (int32 i = 0; i < evaluation->spec->class_count; i++) {
        const ClassOutcome outcome = evaluation_class_outcome(evaluation, i);

        if (outcome.actual + outcome.predicted > 0) {
            sum += 2 * outcome.correct / (outcome.actual + outcome.predicted);
            classes++;
        }
    }
    return sum / classes;
}

static void add_class_metrics(Metrics *metrics, Evaluation *evaluation)
{
    const int32 count = evaluation->spec->class_count;
    const double weight = evaluation->sums[SUM_WEIGHT];
    double correct = 0;

    for (int32 i = 0; i < count; i++)
        correct += evaluation->confusion[i * count + i];
    if (evaluation->curve != NULL) {
        const CurveView view = curve_view(evaluation->curve);

        add(metrics, "auc", curve_auc(view));
        add(metrics, "pr_auc", curve_average_precision(view));
    }
    add(metrics, "accuracy", correct / weight);
    if (evaluation->curve != NULL)
        add_positive_class_metrics(metrics, evaluation);
    else
        add(metrics, "f1", macro_f1(evaluation));
    add(metrics, "brier", evaluation->sums[SUM_SQUARED_ERROR] / weight);
    add_training_metrics(metrics, evaluation);
}

Metrics evaluation_metrics(Evaluation *evaluation)
{
    Metrics metrics = {0};

    if (evaluation->ranking != NULL) {
        const RankingResult *result = ranking_result(evaluation->ranking);
        const int32 cut_off = evaluation->spec->ndcg_at;

        add(&metrics, "ndcg", result->ndcg[cut_off - 1]);
        add(&metrics, "ndcg_at", cut_off);
        add(&metrics, "queries", (double)result->queries);
    } else if (evaluation->timed_rows != NULL) {
        add(&metrics, "concordance", timed_rows_concordance(evaluation->timed_rows));
        add(&metrics, "events", evaluation->sums[SUM_EVENTS]);
    } else if (evaluation->classes != NULL) {
        add_class_metrics(&metrics, evaluation);
    } else {
        add_value_metrics(&metrics, evaluation);
    }
    return metrics;
}

double metric_named(const Metrics *metrics, const char *name)
{
    for (int i = 0; i < metrics->count; i++)
        if (strcmp(metrics->items[i].name, name) == 0)
            return metrics->items[i].value;
    return NAN;
}
