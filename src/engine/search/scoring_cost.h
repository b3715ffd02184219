/* About how long a row takes to score, so that an ensemble can be kept within a limit. */
#ifndef BONSAI_ENGINE_SEARCH_SCORING_COST_H
#define BONSAI_ENGINE_SEARCH_SCORING_COST_H

#include "engine/data/generated.h"

/* Nanoseconds a row. The two ways of scoring favour different trees, so both are limited. */
typedef struct ScoringCost {
    double alone;
    double in_batch;
} ScoringCost;

ScoringCost cost_of_trees(const Dataset *data, const Parameters *parameters, int32_t rounds);
ScoringCost cost_of_recipes(const Recipe *const *recipes, int32_t count);

/* What an ensemble's trees and recipes may cost, given the usual model's trees. */
ScoringCost cost_limit(const Dataset *data, ScoringCost usual);

static inline ScoringCost cost_plus(ScoringCost a, ScoringCost b)
{
    return (ScoringCost){a.alone + b.alone, a.in_batch + b.in_batch};
}

static inline bool cost_is_within(ScoringCost cost, ScoringCost limit)
{
    return cost.alone <= limit.alone && cost.in_batch <= limit.in_batch;
}

#endif
