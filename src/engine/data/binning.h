/* Turns the job's fields into binned features, and puts the bins that fits share on the shards. */
#ifndef BONSAI_ENGINE_DATA_BINNING_H
#define BONSAI_ENGINE_DATA_BINNING_H

#include "engine/data/dataset.h"

/* Fills in the dataset's features, and the model's. The texts are not needed afterwards. */
void find_features(Dataset *data, int32_t max_bin);

/* Fills in each shard's columns. The raw rows are gone afterwards. */
void bin_rows(Dataset *data, const Parameters *parameters);

/* Starts making the copy of the shared bins by row. Nothing that fits share changes after it. */
void transpose_shared_bins(Dataset *data);

/* Suits the shards to a copy of the dataset that uses another number of slots. No fit may run. */
void lay_out_again(Dataset *data);

/* Gives each shard the features' descriptions, and its rows' labels and weights. */
void upload_narrow_arrays(Dataset *data);

/*
 * Releases all that the dataset holds, with its group. The job, model and texts are the caller's.
 */
void dataset_release(Dataset *data);

#endif
