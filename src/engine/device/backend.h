/*
 * The operations through which the trainer drives a device. There are two tables: the CPU's, and
 * CUDA's. Both give the same bits.
 *
 * Operations on one device run in order, and may still be running when the call returns. Host
 * memory that is not pinned is free for reuse once a copy returns; pinned memory, after `wait`.
 */
#ifndef BONSAI_ENGINE_DEVICE_BACKEND_H
#define BONSAI_ENGINE_DEVICE_BACKEND_H

#include "engine/device/equal_rows.h"
#include "engine/device/lanes.h"
#include "engine/protocol/device_info.h"

/* A queue of work on a GPU, or the CPU's threads. Several may share a card. */
typedef struct Device Device;

typedef struct Backend {
    bool computes_on_host; /* so its memory is the host's */

    Device *(*open)(int32_t id, int64_t most_bytes);
    void (*close)(Device *device);

    /* Another queue on the same card, whose work runs beside the device's. It owns no memory. */
    Device *(*open_queue)(Device *device);
    void (*close_queue)(Device *queue);

    /* Whether the two claim to reach each other's memory; if so, they now can. */
    bool (*connect)(Device *device, Device *other);

    /* Memory. It is not zeroed, and there is no return when it runs out. */
    int64_t (*available)(Device *device);
    int64_t (*peak_bytes)(Device *device);
    void *(*allocate)(Device *device, int64_t bytes);
    void (*release)(Device *device, void *memory, int64_t bytes);
    bool (*pin)(Device *device, void *host, int64_t bytes);
    void (*unpin)(Device *device, void *host);
    /* On a GPU alone: the address at which kernels reach pinned memory, or NULL if they cannot. */
    void *(*reach)(Device *device, void *pinned);
    void (*zero)(Device *device, void *memory, int64_t bytes);
    void (*copy)(Device *device, void *to, const void *from, int64_t bytes);
    void (*copy_lines)(Device *device, void *to, int64_t to_stride, const void *from,
                       int64_t line_bytes, int64_t lines);

    /* Later work on the device waits for the leader's work so far; the host does not. */
    void (*follow)(Device *device, Device *leader);
    void (*wait)(Device *device);

    /* Raw rows. */
    void (*hash_rows)(Device *device, RawRows rows, const Field *fields, int32_t field_count,
                      uint64_t *hashes);
    void (*number_equal_rows)(Device *device, EqualRows table); /* on a GPU alone */
    void (*read_field)(Device *device, RawRows rows, Field field, uint64_t *bits);
    void (*gather_rows)(Device *device, RawRows rows, const int32_t *picks, RawRows picked);
    void (*find_distinct)(Device *device, RawRows rows, DistinctTable distinct);
    void (*bin_rows)(Device *device, RawRows rows, const BinRule *rules, int32_t rule_count,
                     uint8_t *columns, int64_t stride);

    StripShape (*strip_shape)(Device *device, int32_t feature_count, int32_t cell_words);
    /*
     * Fills the rows of `bins`, which are the shard's shared ones or its fit's, from the columns.
     */
    void (*transpose_bins)(Device *device, const ShardView *shard, const Bins *bins);

    void (*fill_scores)(Device *device, const ShardView *shard, int32_t output, double score);
    /* Adds an earlier tree, which is in the workspace's nodes, to each row's score. */
    void (*add_tree)(Device *device, const ShardView *shard, double factor);
    void (*add_words)(Device *device, int64_t *total, const int64_t *part, int64_t words);

    /* The rest work on each lane whose fit has not stopped. These run on every shard. */
    void (*rank_queries)(Device *device, const Lanes *lanes);
    void (*compute_gradients)(Device *device, const Lanes *lanes, RoundPass pass);
    void (*build_histograms)(Device *device, const Lanes *lanes, GrowStep step);
    /* In a tree's first step, it takes every row from the root. */
    void (*route_rows)(Device *device, const Lanes *lanes, GrowStep step);
    void (*count_residuals)(Device *device, const Lanes *lanes, int pass);
    void (*sum_classes)(Device *device, const Lanes *lanes);
    /* Adds to each row's score its leaf's value. */
    void (*add_leaf_values)(Device *device, const Lanes *lanes, double factor);

    /* On the coordinator. Each leaves zeros in place of the sums that it has read. */
    void (*close_pass)(Device *device, const Lanes *lanes, RoundPass pass);
    /* Moves the fresh histograms to their leaves, finds splits and writes the plan. */
    void (*plan_step)(Device *device, const Lanes *lanes, GrowStep step);
    void (*finish_leaves)(Device *device, const Lanes *lanes);
    void (*renew_leaves)(Device *device, const Lanes *lanes, int pass);
} Backend;

extern const Backend cpu_backend;

/* NULL in a build without CUDA. */
const Backend *cuda_backend(void);

/*
 * Lists the GPUs, and tries those that have a bit in `tried`. That opens a context on each, which
 * is slow, and which a job on the card then uses. Contexts that an earlier call opened on other
 * cards are closed, so this must not be called during a job.
 */
void cuda_list_devices(DeviceList *list, uint64_t tried);

/* Gives back all that this process has on these cards. The driver stays open. */
void cuda_close_contexts(uint64_t cards);

#endif
