/* A model laid out for walking its trees quickly. */
#ifndef BONSAI_MODEL_SCORER_H
#define BONSAI_MODEL_SCORER_H

#include "model/model.h"

/* Holds scratch space, so each thread needs its own. The model must outlive it. */
typedef struct Scorer Scorer;

/* NULL without memory. */
Scorer *scorer_create(const Model *model);
void scorer_destroy(Scorer *scorer);

/* What the scorer has allocated, in bytes. */
size_t scorer_memory(const Scorer *scorer);

/*
 * Writes one raw score an output: the base score plus the trees, without any offset.
 * Trees are added in their order. Fields that no split tests are not read.
 */
void scorer_raw_scores(Scorer *scorer, const FieldValue *fields, double *scores);

#endif
