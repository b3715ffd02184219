/* The two lists of features: the model's, and the binned ones that stand for them in training. */
#ifndef BONSAI_ENGINE_DATA_FEATURES_H
#define BONSAI_ENGINE_DATA_FEATURES_H

#include "engine/data/dataset.h"

/* Adds a feature with one input to the model, and returns its index. */
int32_t add_model_feature(Dataset *data, FeatureKind kind, int32_t field, int32_t dictionary);

/* Adds a byte to each row, and returns its index. */
int32_t add_binned_feature(Dataset *data, BinMeaning meaning, int32_t bins);

/* There must be one. */
int32_t first_feature_of(const Model *model, int32_t field);

#endif
