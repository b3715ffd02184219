#include "engine/data/bags.h"

#include "engine/data/features.h"
#include "engine/support/memory.h"

#define SCORE_BINS 128

/* Bounds the time of learning a bag. A row counts once for each of its terms and outputs. */
#define MOST_LEARNT_CELLS (INT64_C(1) << 26)

/* A label further from the mean, in standard deviations, counts as this far. */
#define MOST_DEVIATIONS 6.0

#define LEAST_BUNDLES 8
#define ROWS_A_BUNDLE 1024

/*
 * Rows with few terms leave much room in each bundle. Few rows can tell little of single terms, and
 * there a tree's time goes by its features.
 */
static int32_t count_bundles(const Dataset *data, const Bag *bag)
{
    int64_t terms = 0;

    if (bag->terms.count <= MAX_BUNDLES)
        return bag->terms.count;
    for (int32_t i = 0; i < data->sample_count; i++)
        terms += row_terms(bag, data->sample[i]).count;

    const int64_t useful =
        LESSER(4 * terms / data->sample_count, data->sample_count / ROWS_A_BUNDLE);
    return (int32_t)LESSER(LEAST_BUNDLES + useful, MAX_BUNDLES);
}

static void add_features(Dataset *data, Bag *bag, int32_t count_feature)
{
    const BinMeaning meaning = {.model_feature = count_feature, .categories = -1, .bag = bag};

    bag->first_feature = data->feature_count;
    bag->score_count = bag_score_count(bag->terms.count, data->model->output_count);
    bag->bundle_count = count_bundles(data, bag);
    for (int32_t i = 0; i < bag->score_count; i++)
        add_binned_feature(data, meaning, SCORE_BINS + 1);

    const int32_t terms = LESSER(bag->terms.count, MAX_BUNDLED_TERMS) / bag->bundle_count;
    for (int32_t i = 0; i < bag->bundle_count; i++) {
        const int32_t feature = add_binned_feature(data, meaning, terms + 1);

        data->features[feature].is_bundle = true;
    }
}

void add_bag_features(Dataset *data)
{
    for (int32_t i = 0; i < data->bag_count; i++) {
        Bag *bag = &data->bags[i];
        const int32_t field = data->model->columns[bag->column].first_field;

        if (!data->set_aside[field] && bag->terms.count > 0)
            add_features(data, bag, first_feature_of(data->model, field));
    }
}

void release_bags(Dataset *data)
{
    for (int32_t i = 0; i < data->bag_count; i++) {
        memory_release(data->bags[i].starts);
        memory_release(data->bags[i].codes);
        memory_release(data->bags[i].is_missing);
    }
    memory_release(data->bags);
    arena_free(&data->term_texts);
}

static double target_at(const BagLearner *learner, int32_t output, int32_t index)
{
    const double label = learner->data->labels[learner->rows[index]];

    return learner->data->model->output_count > 1 ? label == output : label;
}

/* The rows are in the order of their identities, so sums may be taken in floating point. */
float *standard_targets(const BagLearner *learner, int32_t output)
{
    const bool is_class = learner->data->model->class_count > 0;
    float *targets = ALLOCATE(float, learner->count);
    double mean = 0.0;
    double variance = 0.0;

    for (int32_t i = 0; i < learner->count; i++)
        mean += learner->weights[i] * target_at(learner, output, i) / learner->count;
    for (int32_t i = 0; i < learner->count; i++) {
        const double distance = target_at(learner, output, i) - mean;

        variance += learner->weights[i] * distance * distance / learner->count;
    }
    for (int32_t i = 0; variance > 0.0 && i < learner->count; i++) {
        const double target = (target_at(learner, output, i) - mean) / sqrt(variance);

        targets[i] = (float)(is_class ? target : clamp(target, -MOST_DEVIATIONS, MOST_DEVIATIONS));
    }
    return targets;
}

static void choose_learnt_rows(BagLearner *learner)
{
    const Dataset *data = learner->data;
    const Bag *bag = learner->bag;
    int64_t cells = 0;
    double weight = 0.0;

    for (int32_t i = 0; i < data->sample_count && cells < MOST_LEARNT_CELLS; i++) {
        const int32_t row = data->sample[data->shuffled[i]];
        const TermList terms = row_terms(bag, row);

        if (!trains(learner->mask, row) || row_weight(data, row) == 0.0 || bag->is_missing[row])
            continue;
        learner->rows[learner->count++] = row;
        weight += row_weight(data, row);
        cells += (terms.count + INT64_C(1)) * data->model->output_count;
        for (int32_t j = 0; j < terms.count; j++)
            learner->term_rows[terms.codes[j]]++;
    }
    for (int32_t i = 0; i < learner->count; i++)
        learner->weights[i] = (float)(row_weight(data, learner->rows[i]) / weight * learner->count);
}

uint8_t *learn_bag(const Dataset *data, const Bag *bag, const uint8_t *mask, uint64_t seed,
                   Statistic *statistics)
{
    uint8_t *bins = ALLOCATE(uint8_t, (bag->score_count + bag->bundle_count) * data->rows);
    BagLearner learner = {.data = data,
                          .bag = bag,
                          .mask = mask,
                          .seed = seed,
                          .rows = ALLOCATE(int32_t, data->sample_count),
                          .weights = ALLOCATE(float, data->sample_count),
                          .term_rows = ALLOCATE(int32_t, bag->terms.count)};

    choose_learnt_rows(&learner);
    if (bag->score_count > 0)
        learn_term_scores(&learner, statistics, bins);
    learn_bundles(&learner, statistics + bag->score_count, bins + bag->score_count * data->rows);
    memory_release(learner.term_rows);
    memory_release(learner.weights);
    memory_release(learner.rows);
    return bins;
}
