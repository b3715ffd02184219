/* The CPU back end: its memory, and the operations too small for a file of their own. */
#include "engine/cpu/cpu.h"

#include "engine/objective/round_stats.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"
#include "engine/tree/renewal.h"
#include "engine/tree/vector_leaves.h"

/* The CPU keeps nothing of its own: each operation has ended by the time that it returns. */
static Device *open_device(int32_t id, int64_t most_bytes)
{
    return NULL;
}

static Device *open_queue(Device *device)
{
    return device;
}

static void close_device(Device *device)
{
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

static void close_fit_pass(Device *device, const Lanes *lanes, RoundPass pass)
{
    const ShardView *shard = &lanes->first;
    RoundSummary summary;

    for (int part = 0; part < SUMMARY_PARTS; part++)
        summarise_part(shard, part, &summary);
    close_pass(shard, &summary, pass);
    memset(shard->fit.stats, 0, (size_t)round_stats_bytes(&shard->fit.control->round));
}

static void finish_leaves(Device *device, const Lanes *lanes)
{
    const ShardView *shard = &lanes->first;

    for (int32_t leaf = 0; leaf < shard->tree.plan->leaf_count; leaf++) {
        if (!shard->fit.has_vector_leaves)
            finish_leaf(shard, shard->tree.params, leaf);
        for (int32_t output = 0; shard->fit.has_vector_leaves && output < shard->data.outputs;
             output++)
            finish_vector(shard, leaf, output);
    }
}

static void renew_leaves(Device *device, const Lanes *lanes, int pass)
{
    const ShardView *shard = &lanes->first;
    const int32_t leaf_count = shard->tree.plan->leaf_count;

    for (int32_t leaf = 0; leaf < leaf_count; leaf++)
        renew_leaf(shard, &shard->fit.control->round, shard->tree.params, pass, leaf);
    memset(shard->tree.digits, 0, (size_t)leaf_count * RENEWAL_DIGITS * sizeof(int64_t));
}

const Backend cpu_backend = {
    .computes_on_host = true,
    .open = open_device,
    .close = close_device,
    .open_queue = open_queue,
    .close_queue = close_device,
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
    .sum_classes = cpu_sum_classes,
    .add_leaf_values = cpu_add_leaf_values,
    .add_tree = cpu_add_tree,
    .add_words = add_words,
    .close_pass = close_fit_pass,
    .plan_step = cpu_plan_step,
    .finish_leaves = finish_leaves,
    .renew_leaves = renew_leaves,
};
