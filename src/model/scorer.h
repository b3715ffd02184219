/* A model laid out for walking its trees quickly, in about the memory that it is stored in. */
#ifndef BONSAI_MODEL_SCORER_H
#define BONSAI_MODEL_SCORER_H

#include "model/model.h"

/* Holds scratch space, so each thread needs its own. */
typedef struct Scorer Scorer;

/* NULL without memory. The model must outlive the scorer. */
Scorer *scorer_create(const Model *model);
void scorer_destroy(Scorer *scorer);

/*
 * Checks stored bytes as model_load does, and gives the model's outline with a scorer for it. The
 * whole model is never in memory. The caller destroys both.
 */
ModelStatus scorer_load(const uint8_t *bytes, size_t length, Model **outline, Scorer **scorer);

/* What the scorer has allocated, in bytes. */
size_t scorer_memory(const Scorer *scorer);

/*
 * Writes one raw score an output: the base score plus the trees, without any offset.
 * Trees are added in their order. Fields that no split tests are not read.
 */
void scorer_raw_scores(Scorer *scorer, const FieldValue *fields, double *scores);

#endif
