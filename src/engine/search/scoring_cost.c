/* The times are those of model/block_cost.c. They are constants, so no clock reaches a model. */
#include "engine/search/scoring_cost.h"

#include "engine/boost/fit.h"
#include "engine/support/exact_sum.h"

#define WALK_LEVEL 3.0
#define BATCH_TREE 0.55
#define BATCH_SPLIT 0.005
#define VECTOR_OUTPUT 0.3

#define ARITHMETIC_ALONE 20.0
#define ARITHMETIC_IN_BATCH 4.0
#define LOOK_UP_ALONE 200.0 /* its reads miss the cache, one after another */
#define LOOK_UP 50.0

/* Reading a row, which any model has to. */
#define ROW_ALONE 200.0
#define ROW_IN_BATCH 250.0
#define FIELD 4.0

/* The promise is ten times the usual model's time, and these estimates are rough. */
#define MOST_TIMES 7.0

ScoringCost cost_of_trees(const Dataset *data, const Parameters *parameters, int32_t rounds)
{
    const TreeParams tree = tree_params_from(parameters);
    const double leaves = LESSER(LESSER(tree.max_leaves, power_of_two(tree.max_depth)),
                                 GREATER((double)tuned_rows(data) / tree.min_rows, 2.0));
    const double even_depth = bits_to_count((int64_t)leaves);
    const double levels = LESSER(tree.max_depth, 1.5 * even_depth);
    const double outputs = data->model->output_count;
    const bool has_vectors = has_vector_leaves(parameters);
    const double trees = rounds * (has_vectors ? 1.0 : outputs);
    const double adding = has_vectors ? VECTOR_OUTPUT * outputs : 0.0;
    const double splits = tree.grower == GROWER_OBLIVIOUS ? leaves / 8 : leaves;

    return (ScoringCost){trees * (WALK_LEVEL * levels + adding),
                         trees * (BATCH_TREE + BATCH_SPLIT * splits + adding)};
}

ScoringCost cost_of_recipes(const Recipe *const *recipes, int32_t count)
{
    ScoringCost cost = {0};

    for (int32_t i = 0; i < count && recipes[i]; i++)
        cost = cost_plus(cost, recipes[i]->groups
                                   ? (ScoringCost){LOOK_UP_ALONE, LOOK_UP}
                                   : (ScoringCost){ARITHMETIC_ALONE, ARITHMETIC_IN_BATCH});
    return cost;
}

ScoringCost cost_limit(const Dataset *data, ScoringCost usual)
{
    const double fields =
        FIELD * data->job->header.field_count + LOOK_UP / 4 * data->category_count;

    return (ScoringCost){MOST_TIMES * (usual.alone + ROW_ALONE + fields),
                         MOST_TIMES * (usual.in_batch + ROW_IN_BATCH + fields)};
}
