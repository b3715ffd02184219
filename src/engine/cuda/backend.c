/* The CUDA back end: cards, streams and memory. The kernels are in kernels/. */
#include "engine/device/backend.h"

#include <inttypes.h>

#include "engine/cuda/cards.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "kernels.h"

/* Left free for the driver, which loads kernels and their stacks when they are first run. */
#define DRIVER_RESERVE (128 * MEGABYTE)

/* The shards on one card share its budget. */
typedef struct Card {
    int32_t open_devices;
    int64_t allowed;
    int64_t used;
    int64_t peak;
} Card;

static Card cards[MAX_DEVICES];

static void check(int id, cudaError_t status)
{
    if (status == cudaErrorMemoryAllocation)
        fail(FAILURE_MEMORY, "Free the GPU's memory, or train with {\"device\": \"cpu\"}.",
             "GPU %d is out of memory", id);
    if (status != cudaSuccess)
        fail(FAILURE_DEVICE, "Check the GPU with nvidia-smi, or train with {\"device\": \"cpu\"}.",
             "GPU %d failed: %s", id, cudaGetErrorString(status));
}

static void enter(Device *device)
{
    check(device->id, device->launch_error);
    check(device->id, cudaSetDevice(device->id));
}

static int attribute(int id, enum cudaDeviceAttr which)
{
    int value = 0;
    check(id, cudaDeviceGetAttribute(&value, which, id));
    return value;
}

/* A card that has no memory of its own shares the host's equally with the rest of the job. */
static int64_t budget_of(int id, int64_t most_bytes)
{
    const bool unified = attribute(id, cudaDevAttrIntegrated) != 0;
    int64_t free_bytes = 0;

    check(id, card_free_memory(id, &free_bytes));

    const int64_t room = GREATER((unified ? free_bytes / 2 : free_bytes) - DRIVER_RESERVE, 0);
    const int64_t allowed = most_bytes > 0 ? LESSER(most_bytes, room) : room;
    if (unified)
        memory_set_aside(allowed);
    return allowed;
}

static Device *create_stream(int32_t id)
{
    Device *device = ALLOCATE(Device, 1);

    device->id = id;
    if (id < 0 || id >= MAX_DEVICES)
        check(id, cudaErrorInvalidDevice);
    enter(device);
    check(id, cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking));
    check(id, cudaEventCreateWithFlags(&device->progress, cudaEventDisableTiming));
    device->multiprocessors = attribute(id, cudaDevAttrMultiProcessorCount);
    device->shared_bytes = attribute(id, cudaDevAttrMaxSharedMemoryPerBlockOptin);
    return device;
}

static Device *open_device(int32_t id, int64_t most_bytes)
{
    Device *device = create_stream(id);

    if (cards[id].open_devices++ == 0) {
        cards[id].allowed = budget_of(id, most_bytes);
        cards[id].peak = 0;
    }
    return device;
}

static Device *open_queue(Device *device)
{
    return create_stream(device->id);
}

static void close_queue(Device *device)
{
    enter(device);
    check(device->id, cudaEventDestroy(device->progress));
    check(device->id, cudaStreamDestroy(device->stream));
    memory_release(device);
}

static void close_device(Device *device)
{
    cards[device->id].open_devices--;
    close_queue(device);
}

static bool enable_access(Device *device, Device *other)
{
    int possible = 0;
    enter(device);
    if (cudaDeviceCanAccessPeer(&possible, device->id, other->id) != cudaSuccess || !possible)
        return false;

    const cudaError_t status = cudaDeviceEnablePeerAccess(other->id, 0);
    return status == cudaSuccess || status == cudaErrorPeerAccessAlreadyEnabled;
}

static bool connect_devices(Device *device, Device *other)
{
    return device->id == other->id ||
           (enable_access(device, other) && enable_access(other, device));
}

static int64_t available(Device *device)
{
    const Card *card = &cards[device->id];
    return (card->allowed - card->used) / card->open_devices;
}

static int64_t peak_bytes(Device *device)
{
    return cards[device->id].peak;
}

static void *allocate(Device *device, int64_t bytes)
{
    Card *card = &cards[device->id];
    const int64_t needed = card->used + bytes;
    void *memory = NULL;

    enter(device);
    if (needed > card->allowed)
        fail(FAILURE_MEMORY,
             "Add GPUs with \"device_ids\", train on fewer rows or columns, or train with "
             "{\"device\": \"cpu\"}.",
             "training needs at least %" PRId64 " MB on GPU %d, and %" PRId64 " MB is allowed",
             CEIL_DIV(needed, MEGABYTE), device->id, card->allowed / MEGABYTE);
    check(device->id, cudaMalloc(&memory, (size_t)GREATER(bytes, 1)));
    card->used = needed;
    card->peak = GREATER(card->peak, needed);
    return memory;
}

static void wait_for(Device *device)
{
    enter(device);
    check(device->id, cudaStreamSynchronize(device->stream));
}

static void release(Device *device, void *memory, int64_t bytes)
{
    wait_for(device);
    check(device->id, cudaFree(memory));
    cards[device->id].used -= bytes;
}

/* Copies still work, more slowly, where the system does not let memory be pinned. */
static bool pin(Device *device, void *host, int64_t bytes)
{
    enter(device);
    return cudaHostRegister(host, (size_t)bytes,
                            cudaHostRegisterPortable | cudaHostRegisterMapped) == cudaSuccess;
}

static void unpin(Device *device, void *host)
{
    enter(device);
    check(device->id, cudaHostUnregister(host));
}

static void *reach(Device *device, void *pinned)
{
    void *address = NULL;

    enter(device);
    return cudaHostGetDevicePointer(&address, pinned, 0) == cudaSuccess ? address : NULL;
}

static void zero(Device *device, void *memory, int64_t bytes)
{
    enter(device);
    if (bytes > 0)
        check(device->id, cudaMemsetAsync(memory, 0, (size_t)bytes, device->stream));
}

static bool is_pageable(const Device *device, const void *memory)
{
    struct cudaPointerAttributes attributes;

    check(device->id, cudaPointerGetAttributes(&attributes, memory));
    return attributes.type == cudaMemoryTypeUnregistered;
}

/* CUDA usually has done with pageable memory when the call returns, but does not promise it. */
static void copy(Device *device, void *to, const void *from, int64_t bytes)
{
    enter(device);
    if (bytes == 0)
        return;
    check(device->id, cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, device->stream));
    if (is_pageable(device, to) || is_pageable(device, from))
        wait_for(device);
}

static void copy_lines(Device *device, void *to, int64_t to_stride, const void *from,
                       int64_t line_bytes, int64_t lines)
{
    enter(device);
    if (line_bytes > 0 && lines > 0)
        check(device->id,
              cudaMemcpy2DAsync(to, (size_t)to_stride, from, (size_t)line_bytes, (size_t)line_bytes,
                                (size_t)lines, cudaMemcpyDefault, device->stream));
}

static void follow(Device *device, Device *leader)
{
    enter(leader);
    check(leader->id, cudaEventRecord(leader->progress, leader->stream));
    enter(device);
    check(device->id, cudaStreamWaitEvent(device->stream, leader->progress, 0));
}

const Backend *cuda_backend(void)
{
    static const Backend backend = {
        .open = open_device,
        .close = close_device,
        .open_queue = open_queue,
        .close_queue = close_queue,
        .connect = connect_devices,
        .available = available,
        .peak_bytes = peak_bytes,
        .allocate = allocate,
        .release = release,
        .pin = pin,
        .unpin = unpin,
        .reach = reach,
        .zero = zero,
        .copy = copy,
        .copy_lines = copy_lines,
        .follow = follow,
        .wait = wait_for,
        .hash_rows = gpu_hash_rows,
        .number_equal_rows = gpu_number_equal_rows,
        .read_field = gpu_read_field,
        .gather_rows = gpu_gather_rows,
        .find_distinct = gpu_find_distinct,
        .bin_rows = gpu_bin_rows,
        .strip_shape = gpu_strip_shape,
        .transpose_bins = gpu_transpose_bins,
        .fill_scores = gpu_fill_scores,
        .rank_queries = gpu_rank_queries,
        .compute_gradients = gpu_compute_gradients,
        .build_histograms = gpu_build_histograms,
        .route_rows = gpu_route_rows,
        .count_residuals = gpu_count_residuals,
        .sum_classes = gpu_sum_classes,
        .add_leaf_values = gpu_add_leaf_values,
        .add_tree = gpu_add_tree,
        .add_words = gpu_add_words,
        .close_pass = gpu_close_pass,
        .plan_step = gpu_plan_step,
        .finish_leaves = gpu_finish_leaves,
        .renew_leaves = gpu_renew_leaves,
    };
    return &backend;
}
