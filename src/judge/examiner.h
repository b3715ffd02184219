/* Reads labelled rows, checks them and scores them. */
#ifndef BONSAI_EXAMINER_H
#define BONSAI_EXAMINER_H

#include "judge/curve.h"
#include "judge/yardstick.h"
#include "score/predictor.h"

/* A row, and what the model made of it. */
typedef struct Answer {
    const Model *model;
    const Row *row;
    const double *scores; /* raw; NULL if the label or the offset is missing */
} Answer;

typedef struct Examiner {
    RowReader *reader;
    Yardstick *yardstick;
} Examiner;

/* The columns that judging needs. It is an error if the model has no name for one. */
RowRequest examiner_request(const Model *model);

/* It lives in CurrentMemoryContext. */
Examiner examiner_create(const Model *model, RowRequest request);

/* `cached` holds the examiner's model. The result is valid until that model next reads or scores.
 */
Answer examine(const Examiner *examiner, CachedModel *cached, RowForm form, Datum value);

/* The value, or the positive class's probability, as bonsai_predict gives it. For one output. */
double answer_prediction(Answer answer);

/* For a multiclass model: writes one for each class. */
void answer_probabilities(Answer answer, double *probabilities);

/* For a binary model. */
CurvePoint answer_point(Answer answer);

#endif
