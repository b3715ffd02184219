#include "engine/data/fit_bins.h"

#include "engine/support/memory.h"

struct FitBins {
    DeviceGroup *group;
    BinStorage storage[MAX_SHARDS];
};

/* What the shard's shared bins leave out. */
static Bins own_range(const BinnedData *data)
{
    const int32_t row_features = data->feature_count - data->bins.row_features;

    return (Bins){.first_column = data->bins.column_count,
                  .column_count = data->feature_count - data->bins.column_count,
                  .first_in_row = data->bins.row_features,
                  .row_features = row_features,
                  .row_stride = ROUND_UP(row_features, data->strip.alignment)};
}

static void fill_columns(const Dataset *data, const ShardView *views, const uint8_t *mask,
                         uint64_t seed, Statistic *statistics)
{
    DeviceGroup *group = data->group;
    StatisticLearner *learner = statistic_learner_create(data, mask, seed);

    for (int32_t feature = data->shared_feature_count; feature < data->feature_count; feature++) {
        const Categories *categories = &data->categories[data->meanings[feature].categories];
        uint8_t *bins = data->features[feature].is_set
                            ? bins_by_code(data, categories, categories->set_bins)
                            : learn_statistic(learner, feature,
                                              &statistics[feature - data->shared_feature_count]);

        for (int32_t rank = 0; rank < group->count; rank++)
            group_upload_column(group, &group->shards[rank], &views[rank].fit.bins, feature, bins);
        memory_release(bins);
    }
    statistic_learner_destroy(learner);
}

FitBins *fit_bins_create(const Dataset *data, ShardView *views, const uint8_t *mask, uint64_t seed,
                         Statistic *statistics)
{
    DeviceGroup *group = data->group;
    FitBins *own = ALLOCATE(FitBins, 1);

    own->group = group;
    for (int32_t rank = 0; rank < group->count; rank++) {
        views[rank].fit.bins = own_range(&group->shards[rank].data);
        own->storage[rank].bins = &views[rank].fit.bins;
        group_allocate_bin_columns(group, &group->shards[rank], &own->storage[rank]);
    }
    if (data->shared_feature_count == data->feature_count)
        return own;

    fill_columns(data, views, mask, seed, statistics);
    for (int32_t rank = 0; rank < group->count; rank++) {
        DeviceShard *shard = &group->shards[rank];

        group_allocate_bin_rows(group, shard, &own->storage[rank]);
        views[rank].data = shard->data;
        group->backend->transpose_bins(shard->device, &views[rank], &views[rank].fit.bins);
    }
    return own;
}

void fit_bins_destroy(FitBins *bins)
{
    for (int32_t rank = 0; rank < bins->group->count; rank++)
        group_release_bins(bins->group, &bins->group->shards[rank], &bins->storage[rank]);
    memory_release(bins);
}
