/* The table of feature operators, and a feature's value in a row. */
#include "model/feature.h"

const FeatureOperator feature_operators[FEATURE_KIND_COUNT] = {
    [FEATURE_NUMBER] = {"number", .input_count = 1},
    [FEATURE_CATEGORY] = {"category", .input_count = 1, .is_coded = true, .tests_set = true},
    [FEATURE_STATISTIC] = {"statistic", .input_count = 1, .is_coded = true, .has_statistics = true},
    [FEATURE_SENTINEL] = {"sentinel", .input_count = 1},
    [FEATURE_SUM] = {"sum", .input_count = 2, .is_generated = true},
    [FEATURE_DIFFERENCE] = {"difference", .input_count = 2, .is_generated = true},
    [FEATURE_PRODUCT] = {"product", .input_count = 2, .is_generated = true},
    [FEATURE_RATIO] = {"ratio", .input_count = 2, .is_generated = true},
    [FEATURE_CROSS] = {"cross", .is_keyed = true, .is_generated = true, .has_statistics = true},
    [FEATURE_DEVIATION] = {"deviation", .input_count = 2, .is_keyed = true, .is_generated = true,
                           .has_statistics = true},
};

double computed_feature_value(const Model *model, const ModelFeature *feature,
                              const FieldValue *inputs)
{
    if (!feature_is_keyed(feature))
        return feature_value_of_inputs(feature,
                                       (const double[]){inputs[0].number, inputs[1].number});

    const int32_t code =
        dictionary_code(&model->dictionaries[feature->dictionary], combined_key(feature, inputs));
    return keyed_feature_value(feature->kind, feature->statistics[code], inputs);
}

static double value_from_fields(const Model *model, const ModelFeature *feature,
                                const FieldValue *fields)
{
    FieldValue inputs[MAX_FEATURE_INPUTS] = {0};

    for (int32_t i = 0; i < feature->input_count; i++) {
        const int32_t field = feature->inputs[i];

        inputs[i] = fields[field];
        if (!(feature->key_inputs >> i & 1) &&
            model->columns[model_column_of_field(model, field)].single_precision)
            inputs[i].number = (float)inputs[i].number;
    }
    return computed_feature_value(model, feature, inputs);
}

double feature_value(const Model *model, const ModelFeature *feature, const FieldValue *fields)
{
    if (!feature_is_coded(feature))
        return value_from_fields(model, feature, fields);

    const uint64_t key = fields[feature_sole_field(feature)].key;
    if (key == CATEGORY_MISSING)
        return NAN;
    return coded_feature_value(feature,
                               dictionary_code(&model->dictionaries[feature->dictionary], key));
}

bool feature_reads_field(const ModelFeature *feature, int32_t field)
{
    for (int32_t i = 0; i < feature->input_count; i++)
        if (feature->inputs[i] == field)
            return true;
    return false;
}

int32_t feature_column(const Model *model, const ModelFeature *feature)
{
    return model_column_of_field(model, feature->inputs[0]);
}

int32_t feature_columns(const Model *model, const ModelFeature *feature,
                        int32_t columns[MAX_FEATURE_INPUTS])
{
    int32_t count = 0;

    for (int32_t i = 0; i < feature->input_count; i++) {
        int32_t found = 0;

        columns[count] = model_column_of_field(model, feature->inputs[i]);
        while (columns[found] != columns[count])
            found++;
        count += found == count;
    }
    return count;
}

static void mark_splits(const ModelTree *trees, int32_t count, bool *is_tested)
{
    for (int32_t t = 0; t < count; t++)
        for (int32_t i = 0; i < trees[t].node_count; i++)
            if (trees[t].nodes[i].feature != NODE_LEAF)
                is_tested[trees[t].nodes[i].feature] = true;
}

bool model_has_generated_features(const Model *model)
{
    for (int32_t i = 0; i < model->feature_count; i++)
        if (feature_is_generated(&model->features[i]))
            return true;
    return false;
}

void mark_tested_features(const Model *model, bool *is_tested)
{
    if (model->is_tested != NULL) {
        for (int32_t i = 0; i < model->feature_count; i++)
            is_tested[i] |= model->is_tested[i];
        return;
    }
    mark_splits(model->trees, model->tree_count, is_tested);
    mark_splits(model->intervals.trees, model->intervals.tree_count, is_tested);
}
