/* The CPU back end's operations; backend.h says what each does. */
#ifndef BONSAI_ENGINE_CPU_CPU_H
#define BONSAI_ENGINE_CPU_CPU_H

#include "engine/device/backend.h"

/* A strip is read as two cache lines, and counted in tiles that fit the first-level cache. */
#define CPU_TILE 8
#define CPU_STRIP 128

/* Two sums, which one instruction adds. */
typedef int64_t WordPair __attribute__((vector_size(16), aligned(8)));

void cpu_hash_rows(Device *device, RawRows rows, const Field *fields, int32_t field_count,
                   uint64_t *hashes);
void cpu_read_field(Device *device, RawRows rows, Field field, uint64_t *bits);
void cpu_gather_rows(Device *device, RawRows rows, const int32_t *picks, RawRows picked);
void cpu_find_distinct(Device *device, RawRows rows, DistinctTable distinct);
void cpu_bin_rows(Device *device, RawRows rows, const BinRule *rules, int32_t rule_count,
                  uint8_t *columns, int64_t stride);
void cpu_transpose_bins(Device *device, const ShardView *shard, const Bins *bins);

void cpu_fill_scores(Device *device, const ShardView *shard, int32_t output, double score);
void cpu_add_tree(Device *device, const ShardView *shard, double factor);

void cpu_rank_queries(Device *device, const Lanes *lanes);
void cpu_compute_gradients(Device *device, const Lanes *lanes, RoundPass pass);
void cpu_count_residuals(Device *device, const Lanes *lanes, int pass);
void cpu_sum_classes(Device *device, const Lanes *lanes);
void cpu_add_leaf_values(Device *device, const Lanes *lanes, double factor);

void cpu_build_histograms(Device *device, const Lanes *lanes, GrowStep step);
void cpu_route_rows(Device *device, const Lanes *lanes, GrowStep step);
void cpu_plan_step(Device *device, const Lanes *lanes, GrowStep step);

#endif
