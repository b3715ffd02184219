/* The times of objective "survival", some of which ended in the event, and some did not. */
#ifndef BONSAI_ENGINE_OBJECTIVE_LIFETIMES_H
#define BONSAI_ENGINE_OBJECTIVE_LIFETIMES_H

#include "engine/data/dataset.h"

/* What became of the training rows at one time at which some ended. */
typedef struct Ending {
    double time;
    double ended; /* weights */
    double at_risk;
    int32_t rows_at_risk;
    double hazard; /* Nelson and Aalen's, up to and including this time */
} Ending;

typedef struct Lifetimes {
    double *times;   /* [row] */
    double *events;  /* [row]: 1 or 0 */
    double *weights; /* [row]: the caller's, or NULL */
    Ending *endings; /* in order of time, from the sample */
    int32_t ending_count;
} Lifetimes;

/* Once the training rows are known. It gives the dataset its lifetimes, new labels and weights. */
void restate_lifetimes(Dataset *data);
void lifetimes_destroy(Lifetimes *lifetimes);

#endif
