#include "engine/boost/assemble.h"

#include "engine/boost/assemble_generated.h"
#include "engine/boost/assemble_terms.h"
#include "engine/data/arena.h"
#include "engine/support/memory.h"
#include "model/predict.h"

/* The rows that a common category has, on average. */
#define COMMON_ROWS 20

/* One fit of an ensemble, and what its binned features have become in the model. */
typedef struct Member {
    const Fit *fit;
    double weight;
    const BagFeatures *bags;
    const SlotFeatures *slots;
} Member;

static ModelNode convert_split(const Dataset *data, const Member *member, const GrownNode *grown)
{
    Model *model = data->model;
    const Fit *fit = member->fit;
    const Split *split = &grown->split;
    const BinMeaning *meaning = &data->meanings[split->feature];
    ModelNode node = {.feature = meaning->model_feature,
                      .left = grown->left,
                      .missing_left = has_bin(split->left_bins, 0),
                      .gain = split->gain,
                      .cover = grown->rows};

    if (split->feature >= data->feature_count)
        node.feature = member->slots->of_slot[split->feature - data->feature_count];
    if (meaning->bag) {
        convert_bag_split(data, fit, member->bags, split, &node);
        return node;
    }
    if (!data->features[split->feature].is_set) {
        const BinRule *rule =
            meaning->rule ? meaning->rule
                          : &fit->statistics[split->feature - data->shared_feature_count].rule;

        INVARIANT(split->last_left_bin >= 1);
        node.threshold = rule->cuts[split->last_left_bin - 1];
        return node;
    }

    const Dictionary *dictionary = &model->dictionaries[model->features[node.feature].dictionary];
    node.set = KEEP(model, uint32_t, (int64_t)set_word_count(dictionary));
    for (int32_t code = 0; code <= dictionary->count; code++)
        if (has_bin(split->left_bins, data->categories[meaning->categories].set_bins[code]))
            set_add(node.set, (uint32_t)code);
    return node;
}

/* A blend's leaves are rounded to floats, so that they are stored as such. */
static ModelNode convert_leaf(Model *model, const Member *member, const GrownTree *tree,
                              const GrownNode *grown)
{
    ModelNode node = {.feature = NODE_LEAF, .cover = grown->rows};

    if (!tree->vectors) {
        node.value = grown->value * tree->weight;
        node.value = member->weight == 1.0 ? node.value : (float)(node.value * member->weight);
        return node;
    }
    node.values = KEEP(model, float, model->output_count);
    for (int32_t i = 0; i < model->output_count; i++)
        node.values[i] =
            (float)(member->weight *
                    tree->vectors[(int64_t)grown->split.feature * model->output_count + i]);
    return node;
}

static ModelTree convert_tree(const Dataset *data, const Member *member, const GrownTree *grown)
{
    const ModelTree tree = {grown->output, grown->node_count,
                            KEEP(data->model, ModelNode, grown->node_count)};

    for (int32_t i = 0; i < tree.node_count; i++) {
        const GrownNode *node = &grown->nodes[i];
        tree.nodes[i] = node->left != 0 ? convert_split(data, member, node)
                                        : convert_leaf(data->model, member, grown, node);
    }
    return tree;
}

/* Fits on the same rows learn the same ones. */
static void add_statistics(Dataset *data, const Fit *fit)
{
    for (int32_t i = 0; i < data->feature_count - data->shared_feature_count; i++) {
        const BinMeaning *meaning = &data->meanings[data->shared_feature_count + i];

        if (fit->statistics[i].values)
            data->model->features[meaning->model_feature].statistics =
                keep_longer(data->model, fit->statistics[i].values,
                            data->categories[meaning->categories].code_count, 0, sizeof(double));
    }
}

static void add_trees(Dataset *data, const Ensemble *ensemble)
{
    Model *model = data->model;
    SlotFeatures *slots = add_generated_features(data, ensemble);
    BagFeatures *bags = add_vocabularies(data, ensemble);

    if (!data->continues)
        model->base_scores = keep_longer(model, ensemble->fits[0]->start.scores,
                                         model->output_count, 0, sizeof(double));
    for (int32_t i = 0; i < ensemble->count; i++) {
        const Member member = {ensemble->fits[i], ensemble->weights[i], bags, &slots[i]};
        const int32_t trees = fit_model_trees(data, member.fit);

        LENGTHEN(model, model->trees, model->tree_count, trees);
        for (int32_t t = 0; t < trees; t++)
            model->trees[model->tree_count++] = convert_tree(data, &member, &member.fit->trees[t]);
    }
    bag_features_release(data, bags);
    memory_release(slots);
}

/* Whether a split sends any category another way than the rare ones. It may test only for NULL. */
static bool parts_categories(const Model *model, const ModelNode *split)
{
    const ModelFeature *feature = &model->features[split->feature];
    const int32_t rare = model->dictionaries[feature->dictionary].count;
    const int32_t way = split_child(model, split, coded_feature_value(feature, rare));

    for (int32_t code = 0; code < rare; code++)
        if (split_child(model, split, coded_feature_value(feature, code)) != way)
            return true;
    return false;
}

#define FOR_CODED_SPLITS(node, model)                                                           \
    for (ModelTree *tree = (model)->trees; tree < (model)->trees + (model)->tree_count; tree++) \
        for (ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++)      \
            if (node->feature != NODE_LEAF && feature_is_coded(&(model)->features[node->feature]))

/*
 * A column's values may be private, so they are kept only if some tree tells them apart. A few
 * common ones single no one out, and XGBoost needs them to read rows for an exported model.
 */
static void empty_unused_dictionaries(const Dataset *data)
{
    Model *model = data->model;
    bool *is_used = ALLOCATE(bool, model->dictionary_count);

    for (int32_t i = 0; i < model->dictionary_count; i++) {
        const int64_t count = model->dictionaries[i].count;
        is_used[i] = i < data->first_dictionary || i >= model->dictionary_count - data->bag_count ||
                     (count <= FEW_CATEGORIES && count * COMMON_ROWS <= data->training_rows);
    }
    for (int32_t i = 0; i < model->feature_count; i++)
        if (feature_is_keyed(&model->features[i]))
            is_used[model->features[i].dictionary] = true;
    FOR_CODED_SPLITS (node, model) {
        const int32_t dictionary = model->features[node->feature].dictionary;
        is_used[dictionary] = is_used[dictionary] || parts_categories(model, node);
    }

    /* The code of the rare values, which is the last, becomes the only one. */
    FOR_CODED_SPLITS (node, model) {
        const int32_t dictionary = model->features[node->feature].dictionary;
        if (!is_used[dictionary] && feature_tests_set(&model->features[node->feature]))
            node->set[0] = set_has(node->set, (uint32_t)model->dictionaries[dictionary].count);
    }
    for (ModelFeature *feature = model->features; feature < model->features + model->feature_count;
         feature++)
        if (feature->statistics && !is_used[feature->dictionary])
            feature->statistics += model->dictionaries[feature->dictionary].count;
    for (int32_t i = 0; i < model->dictionary_count; i++)
        if (!is_used[i])
            model->dictionaries[i].count = 0;
    memory_release(is_used);
}

static double *extend_history(Model *model, const double *earlier, const double *added,
                              int32_t count)
{
    double *history = KEEP(model, double, model->round_count + count);

    for (int32_t round = 0; round < model->round_count; round++)
        history[round] = earlier ? earlier[round] : NAN;
    memcpy(history + model->round_count, added, (size_t)count * sizeof *added);
    return history;
}

static void add_history(Model *model, const double *training, const double *validation,
                        int32_t count)
{
    model->training_history = extend_history(model, model->training_history, training, count);
    model->validation_history = extend_history(model, model->validation_history, validation, count);
    model->round_count += count;
}

void assemble_model(Dataset *data, const TuningResult *tuned)
{
    Model *model = data->model;
    const Fit *first = tuned->ensemble.fits[0];
    Ensemble members = tuned->ensemble;

    /* Spread trees use the same features, so they are the last of the model's until all is done. */
    if (tuned->spread) {
        members.fits[members.count] = tuned->spread;
        members.weights[members.count++] = 1.0;
    }
    add_statistics(data, first);
    add_trees(data, &members);
    empty_unused_dictionaries(data);
    model->intervals.tree_count = tuned->spread ? tuned->spread->best_rounds : 0;
    model->tree_count -= model->intervals.tree_count;
    model->intervals.trees = model->trees + model->tree_count;

    if (metric_of_rounds(model->validation.metric) != tuned->validation.metric ||
        model->validation.ndcg_at != tuned->validation.ndcg_at)
        model->validation_history = NULL;
    add_history(model, first->history[SIDE_TRAINING], tuned->validation_history,
                first->best_rounds);
    if (is_blend(&tuned->ensemble))
        add_history(model, &tuned->training_loss, &tuned->validation.score, 1);
    model->validation = tuned->validation;
    model->rows = first->start.rows[SIDE_TRAINING];
}

void check_assembled_model(const Model *model)
{
    const ModelStatus status = model_check(model);

    if (status == MODEL_NO_MEMORY)
        fail(FAILURE_MEMORY, "Train fewer or smaller trees.", "there is no memory for the model");
    if (status != MODEL_OK)
        fail(FAILURE_DATA, "Lower \"learning_rate\", or raise \"reg_lambda\".",
             "training diverged, and gave no usable model");
}
