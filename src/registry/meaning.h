/* What a model's predictions stand for, which a retraining must not change unnoticed. */
#ifndef BONSAI_REGISTRY_MEANING_H
#define BONSAI_REGISTRY_MEANING_H

#include "model/model.h"
#include "registry/request.h"

/* Fills in the options that the request leaves out. */
void meaning_inherit(Request *request, const Model *live);

/* The option's JSON in the server's encoding, if the model was given it; else NULL. */
const char *meaning_given_option(const Model *model, const char *option);

/* What differs, as in "objective"; NULL if nothing does. */
const char *meaning_change(const Model *live, const Model *challenger);

#endif
