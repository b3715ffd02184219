/* The CPU back end: its memory, and the operations too small for a file of their own. */
#include "engine/cpu/cpu.h"

#include "engine/cpu/thread_pool.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"
#include "engine/tree/renewal.h"

struct Device {
    char *scratch;
};

void *cpu_scratch(Device *device, int64_t bytes)
{
    return RESERVE(device->scratch, bytes);
}

static Device *open_device(int32_t id, int64_t most_bytes)
{
    return ALLOCATE(Device, 1);
}

static void close_device(Device *device)
{
    memory_release(device->scratch);
    memory_release(device);
}

static bool connect_devices(Device *device, Device *other)
{
    return true;
}

static int64_t available(Device *device)
{
    return memory_available();
}

static int64_t peak_bytes(Device *device)
{
    return 0;
}

static void *allocate(Device *device, int64_t bytes)
{
    return memory_allocate(bytes, 1);
}

static void release(Device *device, void *memory, int64_t bytes)
{
    memory_release(memory);
}

static bool pin(Device *device, void *host, int64_t bytes)
{
    return false;
}

static void unpin(Device *device, void *host)
{
}

static void zero(Device *device, void *memory, int64_t bytes)
{
    memset(memory, 0, (size_t)bytes);
}

static void copy(Device *device, void *to, const void *from, int64_t bytes)
{
    memcpy(to, from, (size_t)bytes);
}

static void copy_lines(Device *device, void *to, int64_t to_stride, const void *from,
                       int64_t line_bytes, int64_t lines)
{
#pragma omp parallel for num_threads(threads_for(lines *line_bytes / 8))
    for (int64_t line = 0; line < lines; line++)
        memcpy((char *)to + line * to_stride, (const char *)from + line * line_bytes,
               (size_t)line_bytes);
}

static void follow(Device *device, Device *leader)
{
}

static void wait_for(Device *device)
{
}

static StripShape strip_shape(Device *device, int32_t feature_count, int32_t cell_words)
{
    return (StripShape){CPU_STRIP, CPU_TILE};
}

static void add_words(Device *device, int64_t *total, const int64_t *part, int64_t words)
{
    for (int64_t word = 0; word < words; word++)
        total[word] += part[word];
}

static void finish_leaves(Device *device, const ShardView *shard, const TreeParams *params)
{
    for (int32_t leaf = 0; leaf < shard->tree.plan->leaf_count; leaf++)
        finish_leaf(shard, params, leaf);
}

static void renew_leaves(Device *device, const ShardView *shard, const RoundParams *params,
                         const TreeParams *tree, int pass)
{
    for (int32_t leaf = 0; leaf < shard->tree.plan->leaf_count; leaf++)
        renew_leaf(shard, params, tree, pass, leaf);
}

const Backend cpu_backend = {
    .computes_on_host = true,
    .open = open_device,
    .close = close_device,
    .connect = connect_devices,
    .available = available,
    .peak_bytes = peak_bytes,
    .allocate = allocate,
    .release = release,
    .pin = pin,
    .unpin = unpin,
    .zero = zero,
    .copy = copy,
    .copy_lines = copy_lines,
    .follow = follow,
    .wait = wait_for,
    .drive = thread_pool_drive,
    .hash_rows = cpu_hash_rows,
    .read_field = cpu_read_field,
    .gather_rows = cpu_gather_rows,
    .find_distinct = cpu_find_distinct,
    .bin_rows = cpu_bin_rows,
    .strip_shape = strip_shape,
    .transpose_bins = cpu_transpose_bins,
    .fill_scores = cpu_fill_scores,
    .rank_queries = cpu_rank_queries,
    .compute_gradients = cpu_compute_gradients,
    .build_histograms = cpu_build_histograms,
    .route_rows = cpu_route_rows,
    .count_residuals = cpu_count_residuals,
    .add_leaf_values = cpu_add_leaf_values,
    .add_tree = cpu_add_tree,
    .add_words = add_words,
    .plan_step = cpu_plan_step,
    .finish_leaves = finish_leaves,
    .renew_leaves = renew_leaves,
};
