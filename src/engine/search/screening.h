/* Chooses among the candidates, for each set of training rows from those rows alone. */
#ifndef BONSAI_ENGINE_SEARCH_SCREENING_H
#define BONSAI_ENGINE_SEARCH_SCREENING_H

#include "engine/protocol/progress.h"
#include "engine/search/candidates.h"
#include "engine/search/settings.h"

#define MOST_KEPT 32
#define SCREENING_ROUNDS 100

/* The recipes of each FeatureSet but SET_NONE. A short one ends in NULLs. */
typedef struct Screened {
    const Recipe *recipes[SET_COUNT][MOST_KEPT];
} Screened;

/* How many slots a set takes. */
static inline int32_t kept_count(const Candidates *candidates)
{
    return candidates ? LESSER(CEIL_DIV(candidates->count, 2), MOST_KEPT) : 0;
}

/* Writes an item for each mask. */
void screen_candidates(const Dataset *data, Progress *progress, const Candidates *candidates,
                       const uint8_t *const *masks, int32_t count, Screened *screened);

#endif
