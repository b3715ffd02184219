/*
 * Features that are made from several columns.
 *
 * A dataset may end in *slots*: binned features that stand for nothing in particular. Each fit
 * fills them by its own list of *recipes*. So fits that share their launches can try different
 * features, and a fold's features can be chosen without the rows that it holds out.
 */
#ifndef BONSAI_ENGINE_DATA_GENERATED_H
#define BONSAI_ENGINE_DATA_GENERATED_H

#include "engine/data/statistics.h"

#define MOST_SLOTS 384

/* A model holds no combination of values that fewer training rows have. */
#define LEAST_COMBINATION_ROWS 1

/* The combinations of some fields' values that the rows have. */
typedef struct Combinations {
    ModelFeature cross; /* with those fields as its inputs */
    int32_t count;
    uint64_t *keys; /* ascending */
    int32_t *codes; /* [row]; `count` for one that is too rare */
} Combinations;

/* `values` has every row's, for each of the job's fields that the cross reads. */
Combinations *combinations_create(const Dataset *data, ModelFeature cross,
                                  FieldValue *const *values);
void combinations_destroy(Combinations *combinations);

typedef enum RecipeKind {
    RECIPE_ARITHMETIC,
    RECIPE_GROUP_MEAN, /* of a number; with FEATURE_DEVIATION, the number less that */
    RECIPE_LABEL_MEAN,
    RECIPE_FREQUENCY
} RecipeKind;

typedef struct Recipe {
    RecipeKind kind;
    ModelFeature feature; /* without its dictionary and statistics */
    const FieldValue *numbers[2];
    const Combinations *groups; /* NULL for arithmetic */
    int32_t output;             /* of a label's mean */
} Recipe;

/* Describes up to MOST_SLOTS spare slots. It comes after all other features, and before bins. */
void add_spare_slots(Dataset *data);

/* A copy that uses some of them. Its fits can run once lay_out_again has been called with it. */
Dataset with_slots(const Dataset *data, int32_t count);

/* As learn_statistic does. Without a recipe every row is missing, and no split is possible. */
uint8_t *learn_recipe(StatisticLearner *learner, const Recipe *recipe, Statistic *statistic);

#endif
