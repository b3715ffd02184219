#ifndef BONSAI_RECIPE_H
#define BONSAI_RECIPE_H

#include "engine/job.h"

/* How to fit: the parameters, with none left unset, and what only the defaults can choose. */
typedef struct Recipe {
    Parameters parameters;
    double gain_noise; /* see TreeRules */
} Recipe;

#endif
