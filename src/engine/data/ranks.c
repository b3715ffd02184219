#include "engine/data/ranks.h"

#include "engine/data/arena.h"
#include "engine/data/cuts.h"
#include "engine/data/features.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

static BinRule *cut_ranks(Model *model, const double *ranks, int32_t count)
{
    BinRule *rule = KEEP(model, BinRule, 1);
    uint64_t *sorted = ALLOCATE(uint64_t, count);
    double cuts[BIN_LIMIT];

    for (int32_t code = 0; code < count; code++)
        sorted[code] = ordered_bits(double_bits(ranks[code]));
    sort_keys(sorted, NULL, count);
    set_cuts(rule, cuts, find_cuts(sorted, count, BIN_LIMIT - 1, cuts));
    memory_release(sorted);
    return rule;
}

void add_ranks(Dataset *data, int32_t field, Categories *categories)
{
    Model *model = data->model;
    const int32_t feature = first_feature_of(model, field);
    const double *ranks = model->features[feature].statistics;
    const Dictionary *dictionary = &model->dictionaries[model->features[feature].dictionary];
    const BinRule *rule = cut_ranks(model, ranks, dictionary->count);
    uint64_t *keys = store_field_bits(data->store, data->job->fields[field]);

    categories->code_count = dictionary->count + 1;
    for (int64_t row = 0; row < data->rows; row++)
        categories->codes[row] = keys[row] == CATEGORY_MISSING
                                     ? categories->code_count
                                     : dictionary_code(dictionary, keys[row]);
    memory_release(keys);

    categories->set_bins = ALLOCATE(uint8_t, categories->code_count + 1);
    for (int32_t code = 0; code < categories->code_count; code++)
        categories->set_bins[code] = bin_of(rule->cuts, ranks[code]);
    add_binned_feature(data,
                       (BinMeaning){feature, rule, (int32_t)(categories - data->categories), NULL},
                       rule_bins(rule));
}
