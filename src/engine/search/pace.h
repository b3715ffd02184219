/* How long a search will take. The clock decides nothing but the number of its trials. */
#ifndef BONSAI_ENGINE_SEARCH_PACE_H
#define BONSAI_ENGINE_SEARCH_PACE_H

#include "engine/search/trials.h"

/* What the fits before a search's trials have shown. */
typedef struct Pilot {
    double seconds;
    int64_t rounds;     /* that were boosted in that time */
    int32_t fit_rounds; /* that a trial should take on a fold */
} Pilot;

/* What the searches of one job share. A cross-validation has one for each fold. */
typedef struct Pace {
    int32_t searches;
    int32_t trials; /* 0 until the first search has settled it */
} Pace;

/* Whether the pilot's time is of any use. */
bool needs_timing(const Search *search, const Pace *pace);

/* Cuts the trials down to the time limit, and says how long they should take with that many
 * sources. */
void set_pace(Search *search, Pace *pace, Pilot pilot, int32_t sources);

#endif
