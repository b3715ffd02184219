#include "engine/data/features.h"

#include "engine/data/arena.h"
#include "engine/data/categories.h"
#include "engine/data/cuts.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

#define PROFILE_BINS 10

typedef struct FieldCuts {
    double *cuts;
    int32_t count;
    bool few_distinct; /* in the sample */
} FieldCuts;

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
    const int32_t column =
        model_column_of_field(model, model->features[meaning.model_feature].inputs[0]);
    const ColumnConstraint *constraint = &data->job->constraints[column];

    if (data->feature_count > MAX_BINNED_FEATURES)
        fail(FAILURE_LIMIT, "Use fewer columns, or a smaller \"max_bin\".",
             "the columns need more than the %d bytes a row that are allowed after binning",
             MAX_BINNED_FEATURES);
    RESERVE(data->features, data->feature_count);
    RESERVE(data->meanings, data->feature_count);

    const BinnedFeature *previous = index > 0 ? &data->features[index - 1] : NULL;
    data->meanings[index] = meaning;
    data->features[index] = (BinnedFeature){
        .bins = bins,
        .first_cell = previous ? previous->first_cell + ROUND_UP(previous->bins, 4) : 0,
        .column = column,
        .draw = meaning.model_feature - data->first_model_feature,
        .interaction_groups = constraint->interaction_groups,
        .monotone = (int8_t)constraint->monotone,
        .is_set = meaning.bin_of_code != NULL,
    };
    return index;
}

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
        while (end < count && (is_last || ordered_number(sorted[end]) <= edges[bin]))
            end++;
        if (!is_last)
            profile->edges[bin].number = edges[bin];
        profile->shares[bin] = (double)(end - first) / GREATER(count, 1);
    }
}

static FieldCuts cut_field(Dataset *data, RawRows sample, int32_t field, int32_t max_bin)
{
    Model *model = data->model;
    const int32_t column = model_column_of_field(model, field);
    uint64_t *sorted = ALLOCATE(uint64_t, sample.count);
    FieldCuts found = {.cuts = ALLOCATE(double, max_bin)};
    int32_t count = 0;

    for (int32_t row = 0; row < sample.count; row++) {
        const uint64_t bits = field_bits(raw_row(sample, row), data->job->fields[field]);
        sorted[count] = ordered_bits(bits);
        count += bits != CANONICAL_NAN;
    }
    sort_keys(sorted, NULL, count);
    if (model->columns[column].first_field == field)
        profile_numbers(model, &model->profiles[column], sorted, count, sample.count);

    /* XGBoost's 256 is not worth a second byte a row, unless it gives each number its own bin. */
    int32_t distinct = count > 0;
    for (int32_t i = 1; i < count; i++)
        distinct += sorted[i] != sorted[i - 1];
    found.few_distinct = distinct <= max_bin;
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
        store_distinct_values(data->store, fields, count, max_bin, found);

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
        for (int32_t first = 0; first == 0 || first < cuts[field].count; first += MAX_CUTS) {
            BinRule *rule = &data->rules[data->rule_count++];
            *rule = make_rule(data->job->fields[field], cuts[field].cuts + first,
                              cuts[field].count - first);
            add_binned_feature(data, (BinMeaning){feature, rule, NULL}, rule_bins(rule));
        }
    }
}

static void cut_numbers(Dataset *data, int32_t max_bin)
{
    const int32_t field_count = data->job->header.field_count;
    const RawRows sample = store_gather(data->store, data->sample, data->sample_count);
    FieldCuts *cuts = ALLOCATE(FieldCuts, field_count);

#pragma omp parallel for schedule(dynamic) \
    num_threads(threads_for((int64_t)sample.count *field_count * 10))
    for (int32_t field = 0; field < field_count; field++)
        if (data->job->fields[field].type != FIELD_KEY)
            cuts[field] = cut_field(data, sample, field, max_bin);
    memory_release(sample.bytes);

    if (data->sample_count < data->rows)
        add_rare_numbers(data, cuts, max_bin);
    add_numbers(data, cuts);
    for (int32_t field = 0; field < field_count; field++)
        memory_release(cuts[field].cuts);
    memory_release(cuts);
}

static void lay_out_shard(Dataset *data, DeviceShard *member, int32_t cell_words)
{
    DeviceGroup *group = data->group;
    Shard *shard = &member->shard;
    const BinnedFeature *last = &data->features[data->feature_count - 1];

    shard->outputs = data->model->output_count;
    shard->cell_words = cell_words;
    shard->histogram_words = (int64_t)(last->first_cell + ROUND_UP(last->bins, 4)) * cell_words;
    shard->strip_width =
        group->backend->strip_width(member->device, data->feature_count, cell_words);
    shard->row_stride = ROUND_UP(data->feature_count, shard->strip_width);
    shard->features = group_upload(group, &data->on_shards, member, data->features,
                                   data->feature_count * (int64_t)sizeof(BinnedFeature));
    shard->labels =
        group_upload_rows(group, &data->on_shards, member, data->labels, sizeof(double));
    shard->weights =
        group_upload_rows(group, &data->on_shards, member, data->weights, sizeof(double));
}

void build_features(Dataset *data, int32_t max_bin, int32_t cell_words)
{
    Model *model = data->model;

    data->first_model_feature = model->feature_count;
    model->profiles = KEEP(model, ColumnProfile, model->column_count);
    LENGTHEN(model, model->features, model->feature_count,
             model->field_count + (int64_t)model->column_count * MAX_CATEGORY_FEATURES);
    cut_numbers(data, max_bin);
    read_categories(data);

    FOR_SHARDS (member, data->group)
        member->shard.feature_count = data->feature_count;
    store_bin(data->store, data->rules, data->rule_count);
    data->spill = store_destroy(data->store);
    data->store = NULL;

    FOR_SHARDS (member, data->group)
        lay_out_shard(data, member, cell_words);
    upload_fixed_categories(data);
}

void prepare_features(Dataset *data, const uint8_t *mask, uint64_t seed)
{
    DeviceGroup *group = data->group;
    const bool changed = upload_statistics(data, mask, seed);

    FOR_SHARDS (member, group) {
        Shard *shard = &member->shard;
        if (shard->bins.rows && !changed)
            continue;
        if (!shard->bins.rows)
            group_allocate_bin_rows(group, member);
        group->backend->transpose_bins(member->device, shard);
    }
}
