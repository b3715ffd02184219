#include "engine/data/features.h"

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "model/feature.h"

int32_t add_model_feature(Dataset *data, FeatureKind kind, int32_t field, int32_t dictionary)
{
    Model *model = data->model;
    model->features[model->feature_count] =
        (ModelFeature){.kind = kind, .input_count = 1, .inputs = {field}, .dictionary = dictionary};
    return model->feature_count++;
}

int32_t add_binned_feature(Dataset *data, BinMeaning meaning, int32_t bins)
{
    const Model *model = data->model;
    const int32_t index = data->feature_count++;
    const int32_t column = feature_column(model, &model->features[meaning.model_feature]);
    const ColumnConstraint *constraint = &data->job->constraints[column];

    if (data->feature_count > MAX_BINNED_FEATURES)
        fail(FAILURE_LIMIT, "Use fewer columns, or a smaller \"max_bin\".",
             "the columns need more than the %d bytes a row that are allowed after binning",
             MAX_BINNED_FEATURES);
    INVARIANT(bins >= 1 && bins <= BIN_LIMIT);
    RESERVE(data->features, data->feature_count);
    RESERVE(data->meanings, data->feature_count);

    const BinnedFeature previous = index > 0 ? data->features[index - 1] : (BinnedFeature){0};
    const bool is_new = index > 0 && (meaning.bag || data->meanings[index - 1].model_feature !=
                                                         meaning.model_feature);
    data->meanings[index] = meaning;
    data->features[index] = (BinnedFeature){
        .bins = bins,
        .first_cell = previous.first_cell + ROUND_UP(previous.bins, 4),
        .column = column,
        .draw = previous.draw + is_new,
        .interaction_groups = constraint->interaction_groups,
        .monotone = (int8_t)constraint->monotone,
        .is_set = feature_tests_set(&model->features[meaning.model_feature]),
    };
    return index;
}

int32_t first_feature_of(const Model *model, int32_t field)
{
    int32_t feature = 0;

    while (feature < model->feature_count && !feature_reads_field(&model->features[feature], field))
        feature++;
    INVARIANT(feature < model->feature_count);
    return feature;
}
