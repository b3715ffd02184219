/* The values of the parameters that the caller left out. They depend on the data alone. */
#ifndef BONSAI_DEFAULTS_H
#define BONSAI_DEFAULTS_H

#include "engine/data/dataset.h"
#include "engine/grow/recipe.h"

/* Refuses parameters that contradict each other. */
void check_parameters(const Parameters *given);

/* Without n_estimators, the rounds and whatever else is left out are chosen for accuracy. */
static inline bool is_automatic(const Dataset *data)
{
    return data->job->header.parameters.n_estimators == UNSET;
}

Recipe default_recipe(const Dataset *data);

/* quantile_alpha, huber_delta or tweedie_variance_power. */
double objective_parameter(const Dataset *data, const uint8_t *mask);

#endif
