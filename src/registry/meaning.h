/* What a model's predictions stand for, which a retraining must not change unnoticed. */
#ifndef BONSAI_REGISTRY_MEANING_H
#define BONSAI_REGISTRY_MEANING_H

#include "model/model.h"
#include "registry/request.h"

/* Fills in the options that the request leaves out. */
void meaning_inherit(Request *request, const Model *live);

/* What differs, as in "objective"; NULL if nothing does. */
const char *meaning_change(const Model *live, const Model *challenger);

#endif
