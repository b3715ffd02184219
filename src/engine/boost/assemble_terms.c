#include "engine/boost/assemble_terms.h"

#include "engine/data/arena.h"
#include "engine/data/bags.h"
#include "engine/data/features.h"
#include "engine/support/memory.h"

static const Statistic *statistic_of(const Dataset *data, const Fit *fit, int32_t feature)
{
    return &fit->statistics[feature - data->shared_feature_count];
}

static int32_t split_term(const Dataset *data, const Fit *fit, const Split *split)
{
    return statistic_of(data, fit, split->feature)->terms[split->last_left_bin];
}

/* Sets the flag of each term that a tree tests. Returns whether one tests a score. */
static bool mark_tested(const Dataset *data, const Fit *fit, const Bag *bag, int32_t *is_tested)
{
    bool tests_score = false;

    for (int32_t t = 0; t < fit_model_trees(data, fit); t++) {
        for (int32_t i = 0; i < fit->trees[t].node_count; i++) {
            const GrownNode *node = &fit->trees[t].nodes[i];

            if (node->left == 0 || data->meanings[node->split.feature].bag != bag)
                continue;
            if (data->features[node->split.feature].is_bundle)
                is_tested[split_term(data, fit, &node->split)] = true;
            else
                tests_score = true;
        }
    }
    return tests_score;
}

static Vocabulary *keep_vocabulary(Dataset *data, const Ensemble *ensemble, const Bag *bag,
                                   int32_t *is_tested)
{
    Model *model = data->model;
    int32_t scores = 0;

    for (int32_t i = 0; i < ensemble->count; i++)
        if (mark_tested(data, ensemble->fits[i], bag, is_tested))
            scores = bag->score_count;

    const Statistic *learnt =
        scores > 0 ? statistic_of(data, ensemble->fits[0], bag->first_feature) : NULL;
    Vocabulary *vocabulary = KEEP(model, Vocabulary, 1);
    Dictionary *kept = &model->dictionaries[model->dictionary_count];

    *vocabulary = (Vocabulary){.dictionary = model->dictionary_count++,
                               .score_count = scores,
                               .rarities = KEEP(model, float, bag->terms.count),
                               .weights = KEEP(model, float, bag->terms.count *(int64_t)scores),
                               .tested = KEEP(model, int32_t, MAX_BUNDLED_TERMS)};
    kept->keys = KEEP(model, uint64_t, bag->terms.count);
    kept->texts = KEEP(model, const char *, bag->terms.count);
    for (int32_t code = 0; code < bag->terms.count; code++) {
        if (!is_tested[code] && (scores == 0 || learnt->rarities[code] == 0.0F))
            continue;
        if (is_tested[code])
            vocabulary->tested[vocabulary->tested_count++] = kept->count;
        if (scores > 0)
            vocabulary->rarities[kept->count] = learnt->rarities[code];
        for (int32_t score = 0; score < scores; score++)
            vocabulary->weights[kept->count * scores + score] = learnt[score].weights[code];
        kept->keys[kept->count] = bag->terms.keys[code];
        kept->texts[kept->count++] = keep_text(model, bag->terms.texts[code]);
    }
    return vocabulary;
}

static void resize_column(Model *model, int32_t index, int32_t field_count)
{
    ModelColumn *column = &model->columns[index];
    const int32_t growth = field_count - column->field_count;

    for (int32_t i = 0; i < model->feature_count; i++)
        for (int32_t j = 0; j < model->features[i].input_count; j++)
            if (model->features[i].inputs[j] > column->first_field)
                model->features[i].inputs[j] += growth;
    for (int32_t i = index + 1; i < model->column_count; i++)
        model->columns[i].first_field += growth;
    column->field_count += growth;
    model->field_count += growth;
}

static BagFeatures add_vocabulary(Dataset *data, const Ensemble *ensemble, const Bag *bag)
{
    Model *model = data->model;
    ModelColumn *column = &model->columns[bag->column];
    const BagFeatures features = {model->feature_count, ALLOCATE(int32_t, bag->terms.count)};

    column->vocabulary = keep_vocabulary(data, ensemble, bag, features.of_code);
    resize_column(model, bag->column,
                  1 + column->vocabulary->score_count + column->vocabulary->tested_count);
    LENGTHEN(model, model->features, model->feature_count, column->field_count);
    for (int32_t field = first_score_field(column); field < first_term_field(column); field++)
        add_model_feature(data, FEATURE_NUMBER, field, -1);
    for (int32_t code = 0, field = first_term_field(column); code < bag->terms.count; code++)
        if (features.of_code[code])
            features.of_code[code] = add_model_feature(data, FEATURE_NUMBER, field++, -1);
    return features;
}

BagFeatures *add_vocabularies(Dataset *data, const Ensemble *ensemble)
{
    BagFeatures *features = ALLOCATE(BagFeatures, data->bag_count);

    LENGTHEN(data->model, data->model->dictionaries, data->model->dictionary_count,
             data->bag_count);
    for (int32_t i = 0; i < data->bag_count; i++)
        features[i] = add_vocabulary(data, ensemble, &data->bags[i]);
    if (data->model->field_count > MAX_FIELDS)
        fail(FAILURE_LIMIT, "Leave some columns out with option \"exclude\".",
             "with the words and members that it tests, the model has more than %d features",
             MAX_FIELDS);
    return features;
}

void bag_features_release(const Dataset *data, BagFeatures *features)
{
    for (int32_t i = 0; i < data->bag_count; i++)
        memory_release(features[i].of_code);
    memory_release(features);
}

void convert_bag_split(const Dataset *data, const Fit *fit, const BagFeatures *features,
                       const Split *split, ModelNode *node)
{
    const Bag *bag = data->meanings[split->feature].bag;

    features += bag - data->bags;
    if (data->features[split->feature].is_bundle) {
        node->feature = features->of_code[split_term(data, fit, split)];
        node->threshold = 0.5;
    } else {
        node->feature = features->first_score + split->feature - bag->first_feature;
        node->threshold =
            statistic_of(data, fit, split->feature)->rule.cuts[split->last_left_bin - 1];
    }
}
