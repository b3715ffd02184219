/* The values of the parameters that the caller left out. They depend on the data alone. */
#ifndef BONSAI_ENGINE_BOOST_DEFAULTS_H
#define BONSAI_ENGINE_BOOST_DEFAULTS_H

#include "engine/data/dataset.h"

/* From this size on, a table is not searched for the best shape of tree. */
#define LARGE_TABLE_ROWS (1 << 20)

/* Refuses parameters that contradict each other. */
void check_parameters(const Parameters *given);

/* Without n_estimators, the rounds and whatever else is left out are chosen for accuracy. */
static inline bool is_automatic(const Dataset *data)
{
    return data->job->header.parameters.n_estimators == UNSET;
}

static inline bool is_hurried(const Dataset *data)
{
    return is_automatic(data) && data->job->header.parameters.effort == EFFORT_FAST;
}

/* Whether one fit, stopped early, is to be the model. */
static inline bool fits_once(const Dataset *data)
{
    return tuned_rows(data) >= LARGE_TABLE_ROWS || is_hurried(data);
}

/* With fewer, a tree that saw only some would too often lack one that matters. */
#define LEAST_BAGGED_FEATURES 8

typedef struct TreeShape {
    Grower grower;
    int32_t max_depth;
    int32_t max_leaves;
    int32_t min_samples_leaf;
    int32_t random_thresholds;
    double subsample;
    MultiStrategy multi_strategy;
    bool bags_features; /* each tree sees only some */
} TreeShape;

#define MAX_SHAPES 8

/*
 * Those worth trying on this table; at least one. They go from small to large, first those with
 * vector leaves and then the others. Where only one fit is made, the first is the one to take.
 */
int32_t shapes_to_try(const Dataset *data, TreeShape shapes[MAX_SHAPES]);

/* The caller's parameters, completed by the shape if there is one. n_estimators may stay unset. */
Parameters default_parameters(const Dataset *data, const TreeShape *shape);

/* The same, from other parameters than the caller's. */
Parameters completed_parameters(const Dataset *data, Parameters given, const TreeShape *shape);

/* A penalty that weighs as much as this many rows. */
double penalty(const Dataset *data, double rows);

/* Whether the caller's options and the number of classes allow it. */
bool may_choose(const Dataset *data, MultiStrategy strategy);

/* Whether a model of many such trees could be stored. */
bool is_small_enough(const Dataset *data, const TreeShape *shape);

/* The value of the objective's ObjectiveParameter, or 0 if it has none. */
double objective_parameter(const Dataset *data);

/* For Dataset.hessian_unit. The objective's parameter must be set. */
double find_hessian_unit(const Dataset *data);

/* Which is as much as a default or a drawn number means, and is easier to read. */
double to_three_digits(double number);

#endif
