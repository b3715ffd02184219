/* Surveys as the registry keeps them, and what stands in where it has none. */
#ifndef BONSAI_REGISTRY_SURVEY_STORE_H
#define BONSAI_REGISTRY_SURVEY_STORE_H

#include "common/jsonb_builder.h"
#include "registry/survey.h"

/* A version's survey is the member of its scores that has this key. */
#define SURVEY_KEY "survey"

void survey_add_json(JsonbBuilder *builder, const char *key, const Survey *survey);
Survey *survey_from_json(const JsonbValue *json);

/* The part of a survey that a model records of its own training rows. */
Survey *survey_of_model(const ScoredModel *scored);

#endif
