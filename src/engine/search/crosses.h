/* Which fields are worth crossing. */
#ifndef BONSAI_ENGINE_SEARCH_CROSSES_H
#define BONSAI_ENGINE_SEARCH_CROSSES_H

#include "engine/search/sources.h"

#define MOST_CROSSES 64

/* What a plain model has left unexplained in rows that it did not learn from. */
typedef struct Residuals {
    int32_t count;
    const int32_t *rows;
    double *values;
} Residuals;

/* Writes up to MOST_CROSSES, and returns how many. The sources go from the most important down. */
int32_t propose_crosses(const Sources *sources, const Residuals *residuals, uint64_t seed,
                        ModelFeature *crosses);

#endif
