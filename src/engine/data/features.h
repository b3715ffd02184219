/* Turns the job's fields into binned features, and puts their bins on the shards. */
#ifndef BONSAI_ENGINE_DATA_FEATURES_H
#define BONSAI_ENGINE_DATA_FEATURES_H

#include "engine/data/dataset.h"

/* Fills in the dataset's features and each shard's columns; the raw rows are gone afterwards. */
void build_features(Dataset *data, int32_t max_bin, int32_t cell_words);

/* Adds a feature to the model, and returns its index. */
int32_t add_model_feature(Dataset *data, FeatureKind kind, int32_t field, int32_t dictionary);

/* Adds a byte to each row, and returns its index. */
int32_t add_binned_feature(Dataset *data, BinMeaning meaning, int32_t bins);

/*
 * Completes the bins for a fit that holds out the rows of `mask`. The labels of those rows reach
 * no statistic, so the model is judged on them as it will be on new rows.
 */
void prepare_features(Dataset *data, const uint8_t *mask, uint64_t seed);

#endif
