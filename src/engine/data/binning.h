/* Turns the job's fields into binned features, and puts the bins that fits share on the shards. */
#ifndef BONSAI_ENGINE_DATA_BINNING_H
#define BONSAI_ENGINE_DATA_BINNING_H

#include "engine/data/dataset.h"

/* Fills in the dataset's features and each shard's columns; the raw rows are gone afterwards. */
void build_features(Dataset *data, int32_t max_bin, int32_t cell_words);

/* Starts making the copy of the shared bins by row. Nothing that fits share changes after it. */
void transpose_shared_bins(Dataset *data);

#endif
