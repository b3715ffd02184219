/* The sums from which metrics are taken. */
#ifndef BONSAI_EVALUATE_EVALUATION_H
#define BONSAI_EVALUATE_EVALUATION_H

#include "evaluate/concordance.h"
#include "evaluate/curve.h"
#include "evaluate/ranking.h"
#include "evaluate/row_evaluator.h"

/* Each but the first two is of a row's term times its weight. */
typedef enum Sum {
    SUM_ROWS,
    SUM_SKIPPED,
    SUM_WEIGHT,
    SUM_ERROR, /* prediction - label */
    SUM_ABSOLUTE_ERROR,
    SUM_SQUARED_ERROR, /* for classes, of the probabilities */
    SUM_ABSOLUTE_LABEL,
    SUM_EVENTS,

    /* These are of the label for one unit of exposure, and weighted by the exposure too. */
    SUM_EXPOSURE,
    SUM_OWN_LOSS,
    SUM_LABEL_TERM, /* see label_term */
    SUM_COUNT
} Sum;

/* Kept around the mean, since a sum of squares cancels when labels are large and close. */
typedef struct Spread {
    double weight;
    double mean;
    double squares;
} Spread;

typedef struct ClassSums {
    double rows;
    double logloss;
} ClassSums;

typedef struct Evaluation {
    EvalSpec *spec;
    double sums[SUM_COUNT];
    Spread labels;
    Spread parameters; /* of the models' objectives */

    /* Each is NULL where the objective has no use for it. */
    ClassSums *classes;
    double *confusion; /* [actual * class_count + predicted] */
    Curve
        *curve; /* under a log link, of rates, with labels as positive and exposures as negative */
    Ranking *ranking;
    Pile *timed_rows;
} Evaluation;

/* It lives in CurrentMemoryContext, with its own copy of the spec. */
Evaluation *evaluation_create(const EvalSpec *spec);

void evaluation_add(Evaluation *evaluation, Answer answer);

/* Of the best constant rate for the same rows. NaN if the models' deviances are not alike. */
double evaluation_null_deviance(const Evaluation *evaluation);

/* Between processes, or the nodes of a cluster. The spec is not included. */
void evaluation_store(Evaluation *evaluation, StringInfo message);
void evaluation_absorb(Evaluation *evaluation, StringInfo message);

#endif
