#include "engine/data/fit_bins.h"

#include "engine/data/bags.h"
#include "engine/support/memory.h"

struct FitBins {
    const Dataset *data;
    Lanes *lanes;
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

int64_t fit_bins_bytes(const Dataset *data)
{
    const DeviceShard *shard = data->group->shards;
    const Bins bins = own_range(&shard->data);

    return column_bytes(shard, &bins) + row_bytes(shard, &bins);
}

FitBins *fit_bins_create(const Dataset *data, Lanes *lanes, int32_t fit_count)
{
    DeviceGroup *group = data->group;
    FitBins *own = ALLOCATE(FitBins, 1);

    own->data = data;
    own->lanes = lanes;
    for (int32_t rank = 0; rank < group->count; rank++) {
        DeviceShard *shard = &group->shards[rank];
        Bins *bins = &lanes[rank].first.fit.bins;

        *bins = own_range(&shard->data);
        lanes[rank].column_stride = column_bytes(shard, bins);
        lanes[rank].row_stride = row_bytes(shard, bins);
        own->storage[rank] = (BinStorage){.bins = bins, .more_fits = fit_count - 1};
        group_allocate_bin_columns(group, shard, &own->storage[rank]);
    }
    return own;
}

void fit_bins_destroy(FitBins *bins)
{
    DeviceGroup *group = bins->data->group;

    for (int32_t rank = 0; rank < group->count; rank++)
        group_release_bins(group, &group->shards[rank], &bins->storage[rank]);
    memory_release(bins);
}

static Bins bins_of_fit(const Lanes *lanes, int32_t fit)
{
    Bins bins = lanes->first.fit.bins;

    if (bins.columns)
        bins.columns += fit * lanes->column_stride;
    if (bins.rows)
        bins.rows += fit * lanes->row_stride;
    return bins;
}

static void upload_column(FitBins *own, int32_t fit, int32_t feature, const uint8_t *column)
{
    DeviceGroup *group = own->data->group;

    for (int32_t rank = 0; rank < group->count; rank++) {
        const Bins bins = bins_of_fit(&own->lanes[rank], fit);
#pragma omp critical(fit_bins)
        group_upload_column(group, &group->shards[rank], &bins, feature, column);
    }
}

void fit_bins_learn(FitBins *own, int32_t fit, const uint8_t *mask, uint64_t seed,
                    const Recipe *const *recipes, Statistic *statistics)
{
    const Dataset *data = own->data->binned_like ? own->data->binned_like : own->data;
    if (data->shared_feature_count == data->feature_count)
        return;
    mask = own->data->binned_like ? own->data->binned_like_mask : mask;

    /* The fits of an ensemble must learn the same terms, since the model has one vocabulary. */
    const uint64_t bag_seed = draw_seed(data->job->header.parameters.seed, DRAW_STATISTIC_ORDER);
    const int32_t first_slot = data->feature_count - data->slot_count;
    StatisticLearner *learner = statistic_learner_create(data, mask, seed);
    for (int32_t feature = data->shared_feature_count; feature < data->feature_count;) {
        const BinMeaning *meaning = &data->meanings[feature];
        const int32_t count =
            meaning->bag ? meaning->bag->score_count + meaning->bag->bundle_count : 1;
        Statistic *statistic = &statistics[feature - data->shared_feature_count];
        uint8_t *columns;

        if (feature >= first_slot)
            columns = learn_recipe(learner, recipes[feature - first_slot], statistic);
        else if (meaning->bag)
            columns = learn_bag(data, meaning->bag, mask, bag_seed, statistic);
        else if (data->features[feature].is_set || meaning->rule)
            columns = bins_by_code(data, &data->categories[meaning->categories],
                                   data->categories[meaning->categories].set_bins);
        else
            columns = learn_statistic(learner, feature, statistic);
        for (int32_t i = 0; i < count; i++)
            upload_column(own, fit, feature++, columns + i * data->rows);
        memory_release(columns);
    }
    statistic_learner_destroy(learner);
}

void fit_bins_transpose(FitBins *own)
{
    DeviceGroup *group = own->data->group;
    if (own->data->shared_feature_count == own->data->feature_count)
        return;

    for (int32_t rank = 0; rank < group->count; rank++) {
        DeviceShard *shard = &group->shards[rank];

        group_allocate_bin_rows(group, shard, &own->storage[rank]);
        for (int32_t fit = 0; fit <= own->storage[rank].more_fits; fit++) {
            const ShardView view = {.data = shard->data,
                                    .fit.bins = bins_of_fit(&own->lanes[rank], fit)};
            group->backend->transpose_bins(shard->device, &view, &view.fit.bins);
        }
    }
}
