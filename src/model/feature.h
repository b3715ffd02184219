/*
 * A feature is what a split tests: an operator applied to a list of a row's fields.
 *
 * There are three families of operators. A numeric one takes its inputs' numbers. A coded one takes
 * the code that its dictionary gives to its single input, a category. A keyed one hashes inputs of
 * either type into one key, and looks that up. The arithmetic of each family is written once,
 * below. Training uses it to bin rows, on the CPU and the GPU, and feature_value uses it to score
 * and explain them, so a row takes the same branch everywhere.
 *
 * To add an operator, give it a number in FeatureKind, a row in feature_operators and a case in its
 * family's function. The compiler warns of a missing case.
 */
#ifndef BONSAI_MODEL_FEATURE_H
#define BONSAI_MODEL_FEATURE_H

#include "math/hash.h"
#include "model/model.h"

typedef struct FeatureOperator {
    const char *name;
    int32_t input_count; /* 0 if each feature has its own */
    bool is_coded;       /* it takes a category and has a dictionary */
    bool is_keyed;       /* it has a dictionary of combinations of values */
    bool is_generated;
    bool has_statistics; /* one for each code */
    bool tests_set;      /* its splits have a set of codes; otherwise they have a threshold */
} FeatureOperator;

extern const FeatureOperator feature_operators[FEATURE_KIND_COUNT];

/* A numeric operator's value, from one number for each of its inputs. NaN stands for missing. */
static inline double numeric_feature_value(FeatureKind kind, const double *inputs)
{
    switch (kind) {
    case FEATURE_NUMBER:
    case FEATURE_SENTINEL:
        return inputs[0];
    case FEATURE_SUM:
        return inputs[0] + inputs[1];
    case FEATURE_DIFFERENCE:
        return inputs[0] - inputs[1];
    case FEATURE_PRODUCT:
        return inputs[0] * inputs[1];
    case FEATURE_RATIO:
        /* Training knows only one zero, so its sign must not choose between the infinities. */
        return inputs[0] / (inputs[1] + 0.0);
    case FEATURE_CATEGORY:
    case FEATURE_STATISTIC:
    case FEATURE_CROSS:
    case FEATURE_DEVIATION:
    case FEATURE_KIND_COUNT:
        break;
    }
    return NAN;
}

/* A coded operator's value for a category that is not missing. */
static inline double coded_feature_value(const ModelFeature *feature, int32_t code)
{
    return feature->kind == FEATURE_CATEGORY ? code : feature->statistics[code];
}

/* How many of a keyed feature's first inputs make its key. */
static inline int32_t keyed_input_count(const ModelFeature *feature)
{
    return feature->kind == FEATURE_DEVIATION ? 1 : feature->input_count;
}

/* In a combination, a missing value is a value like any other. */
static inline uint64_t combined_key(const ModelFeature *feature, const FieldValue *inputs)
{
    uint64_t key = 0;

    for (int32_t i = 0; i < keyed_input_count(feature); i++) {
        const uint64_t bits = feature->key_inputs >> i & 1 ? inputs[i].key
                              : isnan(inputs[i].number)    ? UINT64_MAX
                                                           : double_bits(inputs[i].number + 0.0);
        key = hash_pair(key, hash_mix(bits));
    }
    return key + (key == CATEGORY_MISSING);
}

/* A keyed operator's value, from the statistic of the row's combination. */
static inline double keyed_feature_value(FeatureKind kind, double statistic,
                                         const FieldValue *inputs)
{
    return kind == FEATURE_DEVIATION ? inputs[1].number - statistic : statistic;
}

/* A numeric feature's value, from inputs that are already rounded to their columns' precision. */
static inline double feature_value_of_inputs(const ModelFeature *feature, const double *inputs)
{
    const double value = numeric_feature_value(feature->kind, inputs);

    if (feature->kind == FEATURE_SENTINEL && value == feature->sentinel)
        return NAN;
    return feature->zero_is_missing && fabs(value) <= NEAR_ZERO ? NAN : value;
}

/* The value of a feature that is not coded. Its numbers are rounded likewise. */
double computed_feature_value(const Model *model, const ModelFeature *feature,
                              const FieldValue *inputs);

/* The value of any feature in a row, or NaN if it is missing. */
double feature_value(const Model *model, const ModelFeature *feature, const FieldValue *fields);

static inline bool feature_is_coded(const ModelFeature *feature)
{
    return feature_operators[feature->kind].is_coded;
}

static inline bool feature_is_keyed(const ModelFeature *feature)
{
    return feature_operators[feature->kind].is_keyed;
}

static inline bool feature_is_generated(const ModelFeature *feature)
{
    return feature_operators[feature->kind].is_generated;
}

static inline bool feature_tests_set(const ModelFeature *feature)
{
    return feature_operators[feature->kind].tests_set;
}

/* The feature's one input, or -1 for a generated feature. */
static inline int32_t feature_sole_field(const ModelFeature *feature)
{
    return feature_is_generated(feature) ? -1 : feature->inputs[0];
}

bool feature_reads_field(const ModelFeature *feature, int32_t field);

/* The column of its first input. */
int32_t feature_column(const Model *model, const ModelFeature *feature);

/* Writes the distinct columns of its inputs, and returns their number. */
int32_t feature_columns(const Model *model, const ModelFeature *feature,
                        int32_t columns[MAX_FEATURE_INPUTS]);

bool model_has_generated_features(const Model *model);

/* Sets the flag of each feature that a split tests. */
void mark_tested_features(const Model *model, bool *is_tested);

#endif
