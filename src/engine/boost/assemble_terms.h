/* The part of a model that its bags give. Only the terms that scoring needs are stored. */
#ifndef BONSAI_ENGINE_BOOST_ASSEMBLE_TERMS_H
#define BONSAI_ENGINE_BOOST_ASSEMBLE_TERMS_H

#include "engine/boost/fit.h"

/* The model's features for one bag. */
typedef struct BagFeatures {
    int32_t first_score;
    int32_t *of_code; /* for each term that is tested */
} BagFeatures;

/*
 * Gives each bag's column its vocabulary and its final fields, and the model their features. Later
 * columns' fields move. Returns an item for each bag.
 */
BagFeatures *add_vocabularies(Dataset *data, const Ensemble *ensemble);
void bag_features_release(const Dataset *data, BagFeatures *features);

/* Fills in the feature and the threshold of a split on one of a bag's binned features. */
void convert_bag_split(const Dataset *data, const Fit *fit, const BagFeatures *features,
                       const Split *split, ModelNode *node);

#endif
