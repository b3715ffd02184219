/* What the caller asks of a search or of a cross-validation. A zeroed plan asks for neither. */
#ifndef BONSAI_ENGINE_PROTOCOL_SEARCH_PLAN_H
#define BONSAI_ENGINE_PROTOCOL_SEARCH_PLAN_H

#include <stdbool.h>

#include "engine/protocol/parameters.h"

#define MAX_TRIALS 1000
#define MAX_FOLDS 20
#define MAX_SEARCH_AXES 24
#define MAX_AXIS_VALUES 64

#define USUAL_TRIALS 24
#define USUAL_FOLDS 5

/* The values that a search may give to one parameter. */
typedef struct SearchAxis {
    int32_t offset;      /* in Parameters */
    bool is_whole;       /* the member is an int32_t, and otherwise a double */
    bool is_log;         /* a range is even in the logarithm */
    int32_t value_count; /* 0 for the range from values[0] to values[1] */
    double values[MAX_AXIS_VALUES];
} SearchAxis;

typedef struct SearchPlan {
    int32_t trials;
    int32_t folds;      /* of the cross-validation if there is one, and otherwise of the search */
    double time_limit;  /* seconds */
    bool keeps_columns; /* it generates no features */
    bool cross_validates;
    int32_t axis_count;
    SearchAxis axes[MAX_SEARCH_AXES];
} SearchPlan;

static inline bool plans_search(const SearchPlan *plan, const Parameters *parameters)
{
    return plan->axis_count > 0 || parameters->effort == EFFORT_BEST;
}

typedef struct FoldScore {
    int64_t rows;
    double score;
    double baseline;
} FoldScore;

/* What a job that cross-validates gives in place of a model. */
typedef struct FoldScores {
    int32_t metric; /* Metric */
    int32_t count;
    FoldScore folds[MAX_FOLDS];
} FoldScores;

#endif
