/* Partial dependence from the trees alone, so that it needs no rows. */
#ifndef BONSAI_EVALUATE_REPORT_DEPENDENCE_H
#define BONSAI_EVALUATE_REPORT_DEPENDENCE_H

#include "model/model.h"

/*
 * For each value of the field, how far knowing it moves the expected raw score. At a split on any
 * other field both children count, in proportion to their covers. The result is palloc'd, and
 * indexed by [output * count + value].
 */
double *field_dependence(const Model *model, int32 field, const FieldValue *values, int32 count);

/* The expected raw scores when no field is known. Palloc'd. */
double *average_scores(const Model *model);

#endif
