/*
 * A feature is what a split tests: an operator applied to a list of a row's fields.
 *
 * There are two families of operators. A numeric one takes its inputs' numbers. A coded one takes
 * the code that its dictionary gives to its single input, a category. The arithmetic of each family
 * is written once, below. Training uses it to bin rows, on the CPU and the GPU, and feature_value
 * uses it to score and explain them, so a row takes the same branch everywhere.
 *
 * To add an operator, give it a number in FeatureKind, a row in feature_operators and a case in its
 * family's function. The compiler warns of a missing case.
 */
#ifndef BONSAI_MODEL_FEATURE_H
#define BONSAI_MODEL_FEATURE_H

#include "math/portable.h"
#include "model/model.h"

typedef struct FeatureOperator {
    const char *name;
    int32_t input_count;
    bool is_coded;       /* it takes a category and has a dictionary; otherwise it takes numbers */
    bool has_statistics; /* one for each code */
    bool tests_set;      /* its splits have a set of codes; otherwise they have a threshold */
} FeatureOperator;

extern const FeatureOperator feature_operators[FEATURE_KIND_COUNT];

/* A numeric operator's value, from one number for each of its inputs. NaN stands for missing. */
PORTABLE double numeric_feature_value(FeatureKind kind, const double *inputs)
{
    switch (kind) {
    case FEATURE_NUMBER:
    case FEATURE_SENTINEL:
        return inputs[0];
    case FEATURE_CATEGORY:
    case FEATURE_STATISTIC:
    case FEATURE_KIND_COUNT:
        break;
    }
    return NAN;
}

/* A coded operator's value for a category that is not missing. */
PORTABLE double coded_feature_value(const ModelFeature *feature, int32_t code)
{
    switch (feature->kind) {
    case FEATURE_CATEGORY:
        return code;
    case FEATURE_STATISTIC:
        return feature->statistics[code];
    case FEATURE_NUMBER:
    case FEATURE_SENTINEL:
    case FEATURE_KIND_COUNT:
        break;
    }
    return NAN;
}

/* A numeric feature's value, from inputs that are already rounded to their columns' precision. */
static inline double feature_value_of_inputs(const ModelFeature *feature, const double *inputs)
{
    const double value = numeric_feature_value(feature->kind, inputs);

    if (feature->kind == FEATURE_SENTINEL && value == feature->sentinel)
        return NAN;
    return feature->zero_is_missing && fabs(value) <= NEAR_ZERO ? NAN : value;
}

/* The value of any feature in a row, or NaN if it is missing. */
double feature_value(const Model *model, const ModelFeature *feature, const FieldValue *fields);

static inline bool feature_is_coded(const ModelFeature *feature)
{
    return feature_operators[feature->kind].is_coded;
}

static inline bool feature_tests_set(const ModelFeature *feature)
{
    return feature_operators[feature->kind].tests_set;
}

/* The feature's input if it has just one, as every coded feature does; otherwise -1. */
static inline int32_t feature_sole_field(const ModelFeature *feature)
{
    return feature->input_count == 1 ? feature->inputs[0] : -1;
}

bool feature_reads_field(const ModelFeature *feature, int32_t field);

/*
 * The column that gets the credit for a feature, in SHAP values and importance. model_check refuses
 * a feature whose inputs lie in different columns, since nothing says how they would share it.
 */
int32_t feature_column(const Model *model, const ModelFeature *feature);

/* Sets the flag of each feature that a split tests. */
void mark_tested_features(const Model *model, bool *is_tested);

#endif
