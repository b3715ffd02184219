/* The generated features that screening chooses among. */
#ifndef BONSAI_ENGINE_SEARCH_CANDIDATES_H
#define BONSAI_ENGINE_SEARCH_CANDIDATES_H

#include "engine/boost/fit.h"
#include "engine/search/crosses.h"

typedef struct Candidates {
    int32_t count;
    Recipe recipes[MOST_SLOTS];
    int32_t group_count;
    Combinations *groups[MOST_SLOTS];
} Candidates;

/* Adds the gains of a fit's splits to its binned features' items. */
void add_gains(const Dataset *data, const Fit *fit, double *gains);

/* `gains` are those of plain fits, by which the sources are put in order. There may be none. */
Candidates *candidates_create(const Dataset *data, Sources *sources, const double *gains,
                              const Residuals *residuals);
void candidates_destroy(Candidates *candidates);

#endif
