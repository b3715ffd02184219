/* A model's scores are a jsonb object by metric, with the `rows` that they were measured on. */
#ifndef BONSAI_REGISTRY_SCORES_H
#define BONSAI_REGISTRY_SCORES_H

#include "model/model.h"
#include "registry/rule.h"

/* NaN if `scores` is NULL or lacks it. */
double score_named(Jsonb *scores, const char *name);
double score_of(Jsonb *scores, Metric metric);

/* What the model itself records of its validation, or of its last round of training; or NULL. */
Jsonb *scores_in_validation(const Model *model);
Jsonb *scores_in_training(const Model *model);

typedef struct ScoredModel {
    Datum bytes;
    const Model *model;
    Jsonb *scores;
} ScoredModel;

/* Whether the source has what `live` needs, and both models weigh and group its rows alike. */
bool scores_comparable(const Request *request, const Model *challenger, const Model *live);

/* Sets the `scores` of both from one scan of the held-out rows. `live` may be NULL. */
void scores_measure(const Request *request, const Rule *rule, ScoredModel *challenger,
                    ScoredModel *live);

/* Either name may be NULL. */
bool same_name(const char *a, const char *b);

#endif
