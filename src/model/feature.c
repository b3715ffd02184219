/* The table of feature operators, and a feature's value in a row. */
#include "model/feature.h"

const FeatureOperator feature_operators[FEATURE_KIND_COUNT] = {
    [FEATURE_NUMBER] = {"number", .input_count = 1},
    [FEATURE_CATEGORY] = {"category", .input_count = 1, .is_coded = true, .tests_set = true},
    [FEATURE_STATISTIC] = {"statistic", .input_count = 1, .is_coded = true, .has_statistics = true},
    [FEATURE_SENTINEL] = {"sentinel", .input_count = 1},
};

static double value_from_numbers(const Model *model, const ModelFeature *feature,
                                 const FieldValue *fields)
{
    double inputs[MAX_FEATURE_INPUTS] = {0};

    for (int32_t i = 0; i < feature->input_count; i++) {
        const int32_t field = feature->inputs[i];
        const ModelColumn *column = &model->columns[model_column_of_field(model, field)];

        inputs[i] = column->single_precision ? (float)fields[field].number : fields[field].number;
    }
    return feature_value_of_inputs(feature, inputs);
}

double feature_value(const Model *model, const ModelFeature *feature, const FieldValue *fields)
{
    if (!feature_is_coded(feature))
        return value_from_numbers(model, feature, fields);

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

void mark_tested_features(const Model *model, bool *is_tested)
{
    if (model->is_tested != NULL) {
        for (int32_t i = 0; i < model->feature_count; i++)
            is_tested[i] |= model->is_tested[i];
        return;
    }
    for (int32_t t = 0; t < model->tree_count; t++)
        for (int32_t i = 0; i < model->trees[t].node_count; i++)
            if (model->trees[t].nodes[i].feature != NODE_LEAF)
                is_tested[model->trees[t].nodes[i].feature] = true;
}
