/* A model's scores are a jsonb object by metric, with the `rows` that they were measured on. */
#ifndef BONSAI_REGISTRY_SCORES_H
#define BONSAI_REGISTRY_SCORES_H

#include "predict/model_cache.h"
#include "registry/names.h"
#include "registry/rule.h"

typedef struct ScoredModel {
    Datum bytes;
    CachedModel *cached;
    const Model *model;
    Jsonb *scores;
    Jsonb *baselines; /* the scores of a constant on the same rows */
} ScoredModel;

/* With what the model records of its own validation, if anything. */
ScoredModel *scored_model_of(Datum bytes);

/* NaN if `scores` is NULL or lacks it. */
double score_named(Jsonb *scores, const char *name);
double score_of(Jsonb *scores, Metric metric);

/* Lower is better, and 0 is perfect. */
double score_as_loss(Metric metric, double score);

/* Of the model's last round of training; or NULL. */
Jsonb *scores_in_training(const Model *model);

/* Whether the source has the columns that the model predicts from. */
bool scores_can_predict(const Request *request, const Model *model);

/* Whether `live` can be evaluated too, and both models weigh and group the rows alike. */
bool scores_comparable(const Request *request, const Model *challenger, const Model *live);

/* SQL: what evaluating `model` reads, and what `other` predicts from if that is not NULL. */
const char *scores_select_list(const Request *request, const Model *model, const Model *other);

/* Scores both, and a constant, in one scan of the held-out rows. `live` may be NULL. */
void scores_measure(const Request *request, const Rule *rule, ScoredModel *challenger,
                    ScoredModel *live);

#endif
