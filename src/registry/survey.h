/* What a run's source looked like. The guards compare it with an earlier run's. */
#ifndef BONSAI_REGISTRY_SURVEY_H
#define BONSAI_REGISTRY_SURVEY_H

#include "registry/fingerprints.h"
#include "registry/scores.h"
#include "registry/summary.h"

/* Where this share of the keys is new, the table was reloaded and not added to. */
#define RELOADED_SHARE 0.9

/* A number that is unknown is NaN, so that every comparison with it is false. */
typedef struct Survey {
    double rows; /* that have a label */
    Summary all;

    /* Copies can be compared only between surveys that hashed the same columns; keys likewise. */
    double content_columns;
    Copies copies;
    double key_columns;
    Fingerprints keys; /* the primary key's, or else the features' */

    /* The challenger on the rows that it was trained on, and on those that were held out. */
    Agreement seen;
    Agreement held_out;
    double loss;
    double level; /* what it predicts without its trees */

    /* Beside the earlier survey. `added` has no rows if new rows cannot be told from changed. */
    double added_share;
    Summary added;
    Agreement on_added; /* of the earlier survey's witness */
    Agreement on_kept;

    double age;            /* how many runs in a row have found the source sound, with this one */
    double names_features; /* 1 if option "features" chose the columns, now or earlier */
    List *source_columns;  /* of String, in UTF-8 */
    List *leaks;           /* likewise: the columns that training found to be leaks */
} Survey;

/* An earlier survey, with a model that was good on its rows. */
typedef struct Reference {
    const Survey *survey;
    const ScoredModel *witness; /* NULL if it has been dropped */
} Reference;

/* Reads the source once, to fill in what the challenger does not record. `reference` may be NULL.
 */
void survey_take(Survey *survey, const Request *request, const Rule *rule,
                 const ScoredModel *challenger, const Reference *reference);

#endif
