/* The weight of positive and negative rows at each score, in bounded memory. */
#ifndef BONSAI_EVALUATE_CURVE_H
#define BONSAI_EVALUATE_CURVE_H

#include "evaluate/spill.h"

typedef struct CurvePoint {
    double score;
    double positive;
    double negative;
} CurvePoint;

typedef struct Curve Curve;

/* It lives in CurrentMemoryContext, starts small, and grows to half of work_mem at most. */
Curve *curve_create(void);

/* For one of many curves in a memory context. The caller releases the result. */
Spill *curve_allow_spill(Curve *curve);

void curve_add(Curve *curve, CurvePoint point);

typedef struct CurveView {
    const CurvePoint *points; /* the highest score first */
    int32 count;
    double positive; /* the sums over all points */
    double negative;
} CurveView;

/* Valid until the next curve_add, or until CurrentMemoryContext is reset. */
CurveView curve_view(Curve *curve);

/* The area under the ROC curve, and the average precision. NaN where undefined. */
double curve_auc(CurveView view);
double curve_average_precision(CurveView view);

#endif
