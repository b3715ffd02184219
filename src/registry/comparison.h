/* Whether a challenger is worse than the live version. */
#ifndef BONSAI_REGISTRY_COMPARISON_H
#define BONSAI_REGISTRY_COMPARISON_H

#include "registry/incumbent.h"

typedef enum ComparisonBasis {
    COMPARED_NOT,
    COMPARED_SAME_ROWS,
    COMPARED_STORED_SCORES,
    COMPARED_SEEN_ROWS,
    COMPARED_TRAINING_LOSS,
    COMPARED_STAND_IN,
    COMPARED_NO_NEED /* there is no fair way, but nothing differs except that its rows are newer */
} ComparisonBasis;

typedef struct Comparison {
    const Request *request;
    const Incumbent *incumbent;
    Rule rule;
    ScoredModel *challenger;

    /* Set by comparison_measure. */
    Metric metric;
    bool repeats_live; /* see challenger_repeats_live */
    ComparisonBasis basis;
    double score;
    double live_score; /* NaN if there is none */
    bool challenger_loses;
} Comparison;

/* Scores the challenger, and the live version in the fairest way that needs no training. */
void comparison_measure(Comparison *comparison);

/* If the challenger lost where the live version had an advantage, compares again without it. */
void comparison_appeal(Comparison *comparison, const Survey *survey);

/* Whether the challenger's score is worse at all, and whether chance could explain the gap. */
bool comparison_is_worse(const Comparison *comparison);
bool comparison_is_close(const Comparison *comparison);

#endif
