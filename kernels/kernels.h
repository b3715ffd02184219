/* The launchers of the CUDA kernels. engine/device/backend.h says what each does. */
#ifndef BONSAI_KERNELS_H
#define BONSAI_KERNELS_H

#include <cuda_runtime_api.h>

#include "engine/device/equal_rows.h"
#include "engine/device/lanes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One stream on one card. */
typedef struct Device {
    int id;
    cudaStream_t stream;
    cudaEvent_t progress; /* recorded when another device is to follow this one */
    int multiprocessors;
    int shared_bytes;         /* the most that one block can have */
    cudaError_t launch_error; /* the first, kept until the back end looks */
} Device;

/* Fails if this build has no code that the current card can run. */
cudaError_t gpu_load_code(void);

void gpu_hash_rows(Device *device, RawRows rows, const Field *fields, int32_t field_count,
                   uint64_t *hashes);
void gpu_number_equal_rows(Device *device, EqualRows table);
void gpu_read_field(Device *device, RawRows rows, Field field, uint64_t *bits);
void gpu_gather_rows(Device *device, RawRows rows, const int32_t *picks, RawRows picked);
void gpu_find_distinct(Device *device, RawRows rows, DistinctTable distinct);
void gpu_bin_rows(Device *device, RawRows rows, const BinRule *rules, int32_t rule_count,
                  uint8_t *columns, int64_t stride);

StripShape gpu_strip_shape(Device *device, int32_t feature_count, int32_t cell_words);
void gpu_transpose_bins(Device *device, const ShardView *shard, const Bins *bins);
void gpu_build_histograms(Device *device, const Lanes *lanes, GrowStep step);
void gpu_add_words(Device *device, int64_t *total, const int64_t *part, int64_t words);

void gpu_fill_scores(Device *device, const ShardView *shard, int32_t output, double score);
void gpu_add_tree(Device *device, const ShardView *shard, double factor);
void gpu_rank_queries(Device *device, const Lanes *lanes);
void gpu_compute_gradients(Device *device, const Lanes *lanes, RoundPass pass);
void gpu_close_pass(Device *device, const Lanes *lanes, RoundPass pass);
void gpu_add_leaf_values(Device *device, const Lanes *lanes, double factor);

void gpu_route_rows(Device *device, const Lanes *lanes, GrowStep step);
void gpu_plan_step(Device *device, const Lanes *lanes, GrowStep step);

void gpu_count_residuals(Device *device, const Lanes *lanes, int pass);
void gpu_sum_classes(Device *device, const Lanes *lanes);
void gpu_finish_leaves(Device *device, const Lanes *lanes);
void gpu_renew_leaves(Device *device, const Lanes *lanes, int pass);

#ifdef __cplusplus
}
#endif

#endif
