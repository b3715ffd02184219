/* Trains a challenger, and decides whether it may replace the live model. */
#ifndef BONSAI_REGISTRY_CONTEST_H
#define BONSAI_REGISTRY_CONTEST_H

#include "registry/scores.h"

/* What the registry holds for the name. Each pointer may be NULL. */
typedef struct Incumbent {
    Jsonb *stored_rule;
    int32 version;   /* 0 if none is live, and then the rest is empty */
    Contestant live; /* with its scores from when it was made */
    Jsonb *rule;
    double boundary;
} Incumbent;

typedef enum Comparison {
    COMPARED_NOT,
    COMPARED_SAME_ROWS,
    COMPARED_STORED_SCORES,
    COMPARED_SEEN_ROWS,
    COMPARED_TRAINING_LOSS
} Comparison;

typedef struct Contest {
    Rule rule;
    Jsonb *stored_rule; /* NULL without a key */
    Contestant challenger;
    Metric metric;
    Comparison comparison;
    Jsonb *live_scores; /* those that the challenger's are compared with */

    bool promoted;
    const char *reason;
} Contest;

Incumbent incumbent_read(const char *name);

/* Raises what a retraining would of its source and its options, without training. */
void contest_check(Request *request, const Incumbent *incumbent);

Contest *contest_run(Request *request, const Incumbent *incumbent);

/* Whether the live version is scored again, on the challenger's held-out rows. */
bool contest_rescores(const Contest *contest);

bool contest_has_same_rule(const Contest *contest, const Incumbent *incumbent);

#endif
