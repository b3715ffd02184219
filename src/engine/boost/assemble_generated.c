#include "engine/boost/assemble_generated.h"

#include "engine/data/arena.h"
#include "engine/support/memory.h"

/* The fits have the same rows, so a recipe means the same to them all, and is stored once. */
typedef struct Stored {
    const Recipe *recipes[MOST_SLOTS]; /* of the model's features from `first_feature` on */
    int32_t count;
    int32_t first_feature;
} Stored;

static int32_t add_dictionary(Model *model, const Combinations *groups, const int64_t *rows)
{
    Dictionary *dictionary = &model->dictionaries[model->dictionary_count];

    dictionary->keys = KEEP(model, uint64_t, groups->count);
    dictionary->texts = KEEP(model, const char *, groups->count);
    for (int32_t code = 0; code < groups->count; code++) {
        if (rows[code] >= LEAST_COMBINATION_ROWS) {
            dictionary->texts[dictionary->count] = "";
            dictionary->keys[dictionary->count++] = groups->keys[code];
        }
    }
    return model->dictionary_count++;
}

static void add_statistics(const Dataset *data, const Stored *stored, const Fit *fit, int32_t slot,
                           ModelFeature *feature)
{
    Model *model = data->model;
    const Combinations *groups = fit->recipes[slot]->groups;
    const double *values =
        fit->statistics[data->feature_count - data->shared_feature_count + slot].values;
    int64_t *rows = count_codes(data, groups->codes, groups->count + 1, fit->mask);

    for (int32_t i = 0; i < stored->count; i++)
        if (stored->recipes[i]->groups == groups)
            feature->dictionary = model->features[stored->first_feature + i].dictionary;
    if (feature->dictionary < 0)
        feature->dictionary = add_dictionary(model, groups, rows);

    feature->statistics = KEEP(model, double, groups->count + 1);
    for (int32_t code = 0, kept = 0; code <= groups->count; code++)
        if (code == groups->count || rows[code] >= LEAST_COMBINATION_ROWS)
            feature->statistics[kept++] = values[code];
    memory_release(rows);
}

static int32_t feature_of_slot(const Dataset *data, Stored *stored, const Fit *fit, int32_t slot)
{
    Model *model = data->model;
    const Recipe *recipe = fit->recipes[slot];
    ModelFeature feature = recipe->feature;

    for (int32_t i = 0; i < stored->count; i++)
        if (stored->recipes[i] == recipe)
            return stored->first_feature + i;
    feature.dictionary = -1;
    if (recipe->groups)
        add_statistics(data, stored, fit, slot, &feature);
    stored->recipes[stored->count++] = recipe;
    model->features[model->feature_count] = feature;
    return model->feature_count++;
}

SlotFeatures *add_generated_features(Dataset *data, const Ensemble *ensemble)
{
    Model *model = data->model;
    SlotFeatures *features = ALLOCATE(SlotFeatures, ensemble->count);
    Stored stored = {.first_feature = model->feature_count};

    LENGTHEN(model, model->features, model->feature_count, data->spare_slots);
    LENGTHEN(model, model->dictionaries, model->dictionary_count, data->spare_slots);
    for (int32_t i = 0; i < ensemble->count; i++) {
        const Fit *fit = ensemble->fits[i];

        for (int32_t t = 0; fit->recipes && t < fit_model_trees(data, fit); t++) {
            for (int32_t n = 0; n < fit->trees[t].node_count; n++) {
                const GrownNode *node = &fit->trees[t].nodes[n];
                const int32_t slot = node->split.feature - data->feature_count;

                if (node->left != 0 && slot >= 0 && features[i].of_slot[slot] == 0)
                    features[i].of_slot[slot] = feature_of_slot(data, &stored, fit, slot);
            }
        }
    }
    return features;
}
