/*
 * Exact TreeSHAP, in which a source column is one player however many features it gives. A feature
 * that reads several columns is another, whose value they share equally.
 */
#ifndef BONSAI_MODEL_SHAP_H
#define BONSAI_MODEL_SHAP_H

#include "model/model.h"

/* Holds scratch space, so each thread needs its own. The model must outlive it. */
typedef struct Explainer Explainer;

/* NULL without memory. */
Explainer *explainer_create(const Model *model);
void explainer_destroy(Explainer *explainer);

/* What the explainer has allocated, in bytes. */
size_t explainer_memory(const Explainer *explainer);

/*
 * Writes column_count + 1 numbers for each output: each column's contribution, then the bias.
 * They sum to the raw score, but for the rounding of float_sums. `poll`, if not NULL, is called
 * often, and need not return.
 */
void explainer_explain(Explainer *explainer, const FieldValue *fields, double *contributions,
                       void (*poll)(void));

#endif
