/* Trains a challenger, and decides whether it may replace the live model. */
#ifndef BONSAI_REGISTRY_COMPARISON_H
#define BONSAI_REGISTRY_COMPARISON_H

#include "registry/scores.h"

/* What the registry holds for the name. Each pointer may be NULL. */
typedef struct Incumbent {
    Jsonb *stored_rule;
    int32 version;    /* 0 if none is live, and then the rest is empty */
    ScoredModel live; /* with its scores from when it was made */
    Jsonb *rule;
    double boundary;
} Incumbent;

typedef enum ComparisonBasis {
    COMPARED_NOT,
    COMPARED_SAME_ROWS,
    COMPARED_STORED_SCORES,
    COMPARED_SEEN_ROWS,
    COMPARED_TRAINING_LOSS
} ComparisonBasis;

typedef struct Comparison {
    Rule rule;
    Jsonb *stored_rule; /* NULL without a key */
    ScoredModel challenger;
    Metric metric;
    ComparisonBasis basis;
    Jsonb *live_scores; /* those that the challenger's are compared with */

    bool promoted;
    const char *reason;
} Comparison;

Incumbent incumbent_read(const char *name);

/* Raises what a retraining would of its source and its options, without training. */
void comparison_check(Request *request, const Incumbent *incumbent);

Comparison *comparison_run(Request *request, const Incumbent *incumbent);

/* Whether the live version is scored again, on the challenger's held-out rows. */
bool comparison_rescores(const Comparison *comparison);

bool comparison_has_same_rule(const Comparison *comparison, const Incumbent *incumbent);

#endif
