/* A search's trials, on the folds that they share. */
#ifndef BONSAI_ENGINE_SEARCH_TRIALS_H
#define BONSAI_ENGINE_SEARCH_TRIALS_H

#include "engine/boost/trial.h"
#include "engine/search/screening.h"

typedef struct SearchTrial {
    TrialSetting setting;
    Trial trial;      /* its count is that of the folds that it has been given so far */
    bool was_dropped; /* after the first folds */
    double score;
    double weight;
} SearchTrial;

typedef struct Search {
    Dataset data;   /* within the rows that the search may see */
    uint8_t *final; /* the mask of the model's own fits, or NULL */
    Progress *progress;
    bool blends; /* effort "best"; otherwise one trial wins */
    FoldMasks masks;
    int32_t first_folds; /* on which weak trials are dropped */

    /* Held-out rows, on which blends are compared. They go fold by fold, and then by identity. */
    int32_t *judges;
    int32_t first_judge[MAX_FOLDS + 1];

    Candidates *candidates; /* or NULL */
    Screened screened[MAX_FOLDS];
    Screened final_screened[2]; /* for the model's fits, and for those that give its score */

    SearchTrial *trials;
    int32_t count;
} Search;

/* Draws the folds and the settings. Returns false if there is no fold to judge by. */
bool search_begin(Search *search, const Dataset *data, Progress *progress);
void search_end(Search *search);

/* Runs the first trial alone. */
void run_first_trial(Search *search);

/* Runs all the others. The sources may be empty. */
void run_trials(Search *search, Sources *sources);

/* How long a model of a trial's setting should be boosted, if it has this many training rows. */
int32_t rounds_for(const SearchTrial *trial, int64_t rows);

#endif
