/* Reads labelled rows, checks them and scores them. */
#ifndef BONSAI_EVALUATE_ROW_EVALUATOR_H
#define BONSAI_EVALUATE_ROW_EVALUATOR_H

#include <math.h>

#include "evaluate/curve.h"
#include "evaluate/eval_spec.h"
#include "predict/predictor.h"

/* A row, and what the model made of it. */
typedef struct Answer {
    const Model *model;
    const Row *row;
    const double *scores; /* raw; NULL if the label or the offset is missing */
} Answer;

typedef struct RowEvaluator {
    RowReader *reader;
    EvalSpec *spec;
} RowEvaluator;

/* The columns that judging needs. It is an error if the model has no name for one. */
RowRequest row_evaluator_request(const Model *model);

/* It lives in CurrentMemoryContext. */
RowEvaluator row_evaluator_create(const Model *model, RowRequest request);

/* Reads a row, and checks it if it has a label. The result is valid until the next call. */
const Row *read_labelled_row(const RowEvaluator *evaluator, const Model *model, RowForm form,
                             Datum value);

/* Any other row is skipped. */
static inline bool row_is_judged(const Row *row)
{
    return !isnan(row->label) && !isnan(row->offset);
}

/*
 * Reads and scores one row; answer_queue.h is quicker for many.
 * `cached` holds the evaluator's model. The result is valid until that model next reads or scores.
 */
Answer evaluate_row(const RowEvaluator *evaluator, CachedModel *cached, RowForm form, Datum value);

/* The value, or the positive class's probability, as bonsai_predict gives it. For one output. */
double answer_prediction(Answer answer);

/* Writes one for each output. */
void answer_predictions(Answer answer, double *predictions);

/* For a binary model. */
CurvePoint answer_point(Answer answer);

#endif
