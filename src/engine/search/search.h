/* The fits of a job: those of the usual tuning, or those of a search. */
#ifndef BONSAI_ENGINE_SEARCH_SEARCH_H
#define BONSAI_ENGINE_SEARCH_SEARCH_H

#include "engine/boost/tuning.h"
#include "engine/search/pace.h"

/* It must not move once it has run. */
typedef struct Searcher {
    Sources *sources;
    Pace *pace;

    Search search; /* with no trials if there was none */
    uint8_t *audit;
} Searcher;

/* The result's fits point into the searcher, until searcher_release. */
TuningResult searcher_run(Searcher *searcher, const Dataset *data, Progress *progress);
void searcher_release(Searcher *searcher);

#endif
