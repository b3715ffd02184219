/* What a model's trees are made of. */
#ifndef BONSAI_PREDICT_INSPECT_H
#define BONSAI_PREDICT_INSPECT_H

#include "model/model.h"

typedef struct ColumnImportance {
    int32 column;
    double gain; /* the sum over its splits */
    int64 splits;
} ColumnImportance;

/* Palloc'd; one for each column, the greatest gain first. */
ColumnImportance *model_importance(const Model *model);

#endif
