/* How far the columns of some rows are from those that a model was trained on. */
#ifndef BONSAI_EVALUATE_DRIFT_H
#define BONSAI_EVALUATE_DRIFT_H

#include "model/model.h"

typedef struct Drift Drift;

/* Each number is NaN where it is unknown or does not apply. */
typedef struct ColumnDrift {
    int32 column;
    double psi;
    double null_rate_trained;
    double null_rate_now;
    double unseen_rate;
} ColumnDrift;

/* It lives in CurrentMemoryContext. */
Drift *drift_create(const Model *folded);

/* The fields of all columns must have been read. */
void drift_add(Drift *drift, const FieldValue *fields);

/* Palloc'd; one for each column, the greatest psi first. */
ColumnDrift *drift_columns(const Drift *drift);

#endif
