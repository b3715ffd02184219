/*
 * Numbers are cut at the quantiles of a sample of the rows, on the host, and the shards then bin
 * every row by those cuts. Categories are counted over all the training rows; see categories.c.
 */
#include "engine/data/binning.h"

#include "engine/data/arena.h"
#include "engine/data/bags.h"
#include "engine/data/categories.h"
#include "engine/data/cuts.h"
#include "engine/data/features.h"
#include "engine/data/pinning.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

#define PROFILE_BINS 10
#define PREFETCH_ROWS 32

typedef struct FieldCuts {
    double *cuts;
    int32_t count;
    bool few_distinct; /* in the sample */
} FieldCuts;

static void profile_numbers(Model *model, ColumnProfile *profile, const uint64_t *sorted,
                            int32_t count, int32_t rows)
{
    double edges[PROFILE_BINS];

    profile->null_rate = (double)(rows - count) / rows;
    profile->edge_count = find_cuts(sorted, count, PROFILE_BINS, edges);
#pragma omp critical(model_arena)
    {
        profile->edges = KEEP(model, FieldValue, profile->edge_count);
        profile->shares = KEEP(model, double, profile->edge_count + 1);
    }
    for (int32_t bin = 0, end = 0; bin <= profile->edge_count; bin++) {
        const bool is_last = bin == profile->edge_count;
        const int32_t first = end;

        end = is_last ? count : count_up_to(sorted, count, ordered_bits(double_bits(edges[bin])));
        if (!is_last)
            profile->edges[bin].number = edges[bin];
        profile->shares[bin] = (double)(end - first) / GREATER(count, 1);
    }
}

static FieldCuts cut_field(Dataset *data, RawRows sample, int32_t field, int32_t max_bin)
{
    Model *model = data->model;
    const int32_t column = model_column_of_field(model, field);
    const Field source = data->job->fields[field];
    uint64_t *sorted = ALLOCATE(uint64_t, sample.count);
    FieldCuts found = {.cuts = ALLOCATE(double, max_bin)};
    int32_t count = 0;

    /* Missing values sort last. */
    for (int32_t row = 0; row < sample.count; row++) {
        const uint64_t bits = field_bits(raw_row(sample, row), source);

        __builtin_prefetch(raw_row(sample, LESSER(row + PREFETCH_ROWS, sample.count - 1)) +
                           source.offset);
        sorted[row] = ordered_bits(bits);
        count += bits != CANONICAL_NAN;
    }
    sort_keys(sorted, NULL, sample.count);
    if (model->columns[column].first_field == field)
        profile_numbers(model, &model->profiles[column], sorted, count, sample.count);

    /* XGBoost's 256 is not worth a second byte a row, unless it gives each number its own bin. */
    found.few_distinct = count_distinct(sorted, count) <= max_bin;
    found.count =
        find_cuts(sorted, count,
                  max_bin == BIN_LIMIT && !found.few_distinct ? max_bin - 1 : max_bin, found.cuts);
    memory_release(sorted);
    return found;
}

/* A rare number that the sample missed must still get a bin of its own, where there is room. */
static void add_rare_numbers(const Dataset *data, FieldCuts *cuts, int32_t max_bin)
{
    const int32_t field_count = data->job->header.field_count;
    Field *fields = ALLOCATE(Field, field_count);
    DistinctValues *found = ALLOCATE(DistinctValues, field_count);
    int32_t count = 0;

    for (int32_t field = 0; field < field_count; field++)
        if (cuts[field].few_distinct)
            fields[count++] = data->job->fields[field];
    if (count > 0)
        store_distinct_values(data->store, fields, count, max_bin, data->validation, found);

    for (int32_t field = 0, i = 0; field < field_count; field++) {
        if (!cuts[field].few_distinct)
            continue;
        if (found[i].count >= 0)
            cuts[field].count =
                find_cuts(found[i].numbers, found[i].count, max_bin, cuts[field].cuts);
        memory_release(found[i++].numbers);
    }
    memory_release(found);
    memory_release(fields);
}

/* A field with more cuts than a byte can tell apart becomes several features, each with a part. */
static void add_numbers(Dataset *data, const FieldCuts *cuts)
{
    const int32_t field_count = data->job->header.field_count;
    int64_t most_rules = 0;

    for (int32_t field = 0; field < field_count; field++)
        most_rules += cuts[field].count / MAX_CUTS + 1;
    data->rules = ALLOCATE(BinRule, most_rules);

    for (int32_t field = 0; field < field_count; field++) {
        if (!cuts[field].cuts)
            continue;

        const int32_t feature = add_model_feature(data, FEATURE_NUMBER, field, -1);
        if (data->set_aside[field])
            continue;
        for (int32_t first = 0; first == 0 || first < cuts[field].count; first += MAX_CUTS) {
            BinRule *rule = &data->rules[data->rule_count++];
            rule->field = data->job->fields[field];
            set_cuts(rule, cuts[field].cuts + first, cuts[field].count - first);
            add_binned_feature(data, (BinMeaning){feature, rule, -1, NULL}, rule_bins(rule));
        }
    }
}

/*
 * A new bag's second field only serves to find copies. The scores of a continued model have seen
 * the labels of the rows that they were learnt from, and these may be the same rows.
 */
static bool is_cut(const Dataset *data, int32_t field)
{
    const ModelColumn *column = model_part_of_field(data->model, field);
    const FieldType type = data->job->fields[field].type;

    if (column->vocabulary && field > column->first_field &&
        (!data->continues || field < first_term_field(column)))
        return false;
    return type != FIELD_ABSENT && type != FIELD_KEY;
}

static void cut_numbers(Dataset *data, int32_t max_bin)
{
    const int32_t field_count = data->job->header.field_count;
    const RawRows sample = data->raw_sample;
    FieldCuts *cuts = ALLOCATE(FieldCuts, field_count);

#pragma omp parallel for schedule(dynamic) \
    num_threads(threads_for((int64_t)sample.count *field_count * 10))
    for (int32_t field = 0; field < field_count; field++)
        if (is_cut(data, field))
            cuts[field] = cut_field(data, sample, field, max_bin);
    memory_release(sample.bytes);
    data->raw_sample.bytes = NULL;

    if (data->sample_count < data->training_rows)
        add_rare_numbers(data, cuts, max_bin);
    add_numbers(data, cuts);
    for (int32_t field = 0; field < field_count; field++)
        memory_release(cuts[field].cuts);
    memory_release(cuts);
}

/* Every feature from the first statistic or bag on is left to the fits. */
static int32_t count_shared_features(const Dataset *data)
{
    int32_t count = 0;

    while (count < data->feature_count && !data->meanings[count].bag &&
           data->model->features[data->meanings[count].model_feature].kind != FEATURE_STATISTIC)
        count++;
    return count;
}

static void lay_out_shard(const Dataset *data, DeviceShard *shard, int32_t cell_words)
{
    const BinnedFeature *last = &data->features[data->feature_count - 1];
    const int32_t shared = data->shared_feature_count;
    BinnedData *binned = &shard->data;

    binned->feature_count = data->feature_count;
    binned->outputs = data->model->output_count;
    binned->objective = data->model->objective;
    binned->cell_words = cell_words;
    binned->histogram_words = (int64_t)(last->first_cell + ROUND_UP(last->bins, 4)) * cell_words;
    binned->strip =
        data->group->backend->strip_shape(shard->device, data->feature_count, cell_words);

    binned->bins.column_count = shared;
    binned->bins.row_features =
        shared == data->feature_count ? shared : shared - shared % binned->strip.width;
    binned->bins.row_stride = ROUND_UP(binned->bins.row_features, binned->strip.alignment);
}

void upload_narrow_arrays(Dataset *data)
{
    DeviceGroup *group = data->group;
    void *labels = pin_if_large(group, data->labels, data->rows * (int64_t)sizeof(double));
    void *weights = pin_if_large(group, data->weights, data->rows * (int64_t)sizeof(double));

    FOR_SHARDS (shard, group) {
        shard->data.features = group_upload(group, &data->on_shards, shard, data->features,
                                            (data->feature_count + data->spare_slots) *
                                                (int64_t)sizeof(BinnedFeature));
        shard->data.labels =
            group_upload_rows(group, &data->on_shards, shard, data->labels, sizeof(double));
        shard->data.weights =
            group_upload_rows(group, &data->on_shards, shard, data->weights, sizeof(double));
    }
    unpin_after_copies(group, labels);
    unpin_after_copies(group, weights);
}

static void upload_shared_sets(Dataset *data)
{
    for (int32_t feature = data->rule_count; feature < data->shared_feature_count; feature++) {
        const Categories *categories = &data->categories[data->meanings[feature].categories];
        uint8_t *bins = bins_by_code(data, categories, categories->set_bins);

        FOR_SHARDS (shard, data->group)
            group_upload_column(data->group, shard, &shard->data.bins, feature, bins);
        memory_release(bins);
    }
}

void find_features(Dataset *data, int32_t max_bin)
{
    Model *model = data->model;

    data->first_dictionary = model->dictionary_count;
    model->profiles = KEEP(model, ColumnProfile, model->column_count);
    LENGTHEN(model, model->features, model->feature_count,
             model->field_count + (int64_t)model->column_count * MAX_CATEGORY_FEATURES);
    cut_numbers(data, max_bin);
    read_categories(data);
    add_bag_features(data);
    INVARIANT(data->feature_count > 0);
}

void bin_rows(Dataset *data, const Parameters *parameters)
{
    /* A hessian needs its own word in every histogram cell, unless it is 1 for every row. */
    const bool counts_suffice = objective_table[data->model->objective].unit_hessian &&
                                !data->weights && parameters->sampling != SAMPLING_GOSS;
    const int32_t cell_words = counts_suffice ? 2 : 3;

    data->shared_feature_count = count_shared_features(data);
    FOR_SHARDS (shard, data->group)
        lay_out_shard(data, shard, cell_words);
    store_bin(data->store, data->rules, data->rule_count);
    data->spill = store_destroy(data->store);
    data->store = NULL;

    upload_narrow_arrays(data);
    upload_shared_sets(data);
}

void transpose_shared_bins(Dataset *data)
{
    FOR_SHARDS (shard, data->group) {
        group_allocate_bin_rows(data->group, shard, &shard->shared_bins);

        const ShardView view = {.data = shard->data,
                                .fit.bins.first_column = data->shared_feature_count};
        if (view.data.bins.row_features > 0)
            data->group->backend->transpose_bins(shard->device, &view, &view.data.bins);
    }
}

void lay_out_again(Dataset *data)
{
    if (data->group->shards->data.feature_count == data->feature_count)
        return;
    FOR_SHARDS (shard, data->group) {
        group_release(data->group, &shard->shared_bins.rows);
        shard->data.bins.rows = NULL;
        shard->data.bins.rows_on_host = false;
        lay_out_shard(data, shard, shard->data.cell_words);
    }
    transpose_shared_bins(data);
}

void dataset_release(Dataset *data)
{
    void *arrays[] = {data->identities,
                      data->labels,
                      data->weights,
                      data->base_margin,
                      data->base_margin == data->offsets ? NULL : data->offsets,
                      data->exposures,
                      data->class_weights,
                      data->queries.starts,
                      data->queries.rows,
                      data->validation,
                      data->sample,
                      data->shuffled,
                      data->raw_sample.bytes,
                      data->split.groups == data->split.copies ? NULL : data->split.groups,
                      data->split.copies,
                      data->split.times,
                      data->set_aside,
                      data->features,
                      data->meanings,
                      data->rules};

    if (data->store)
        store_destroy(data->store);
    group_release(data->group, &data->on_shards);
    group_destroy(data->group);
    release_categories(data);
    release_bags(data);
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        memory_release(arrays[i]);
}
