/* Which trials make the model, and with what weights. */
#ifndef BONSAI_ENGINE_SEARCH_BLEND_H
#define BONSAI_ENGINE_SEARCH_BLEND_H

#include "engine/search/scoring_cost.h"
#include "engine/search/trials.h"

/* A trial may be several members, which differ in their seeds. The heaviest comes first. */
typedef struct Blend {
    int32_t count;
    const SearchTrial *trials[MOST_MEMBERS];
    double weights[MOST_MEMBERS];
} Blend;

/* Each also sets the trials' weights. The model will have `rows` training rows. */
Blend choose_winner(Search *search);
Blend choose_blend(Search *search, int64_t rows, ScoringCost limit);

/* Of a trial that has been through every fold. The caller releases the values. */
Residuals find_residuals(const Search *search, const SearchTrial *trial);

#endif
