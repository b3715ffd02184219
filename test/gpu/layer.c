/*
 * Presents one card as several, and fails the job at any call that would be wrong if they were
 * real: a stream, event, allocation or kernel attribute used on another device than its own, or
 * memory reached across devices without peer access. The linker puts it under the unchanged CUDA
 * back end.
 *
 *   BONSAI_TEST_DEVICES       how many there are
 *   BONSAI_TEST_PEERS         0: no peer access; 1: it works; 2: it is claimed, and loses the data
 *   BONSAI_TEST_SMALL_DEVICE  this one has only SMALL_DEVICE_BYTES free
 *   BONSAI_TEST_FAULTY_DEVICE a kernel fails on this one, some way into training
 *   BONSAI_TEST_LOST_SWITCH   the cudaSetDevice that changes devices for the nth time is left out
 */
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "engine/protocol/device_info.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

#define SMALL_DEVICE_BYTES (132 * MEGABYTE)
#define LAUNCHES_BEFORE_FAULT 12
#define DEFAULT_SHARED_BYTES (48 * (size_t)1024)

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker prescribes the names. */
#define JOIN(prefix, name) prefix##name
#define REAL(name) JOIN(__real_, name)
#define WRAP(name, ...)                           \
    cudaError_t JOIN(__real_, name)(__VA_ARGS__); \
    cudaError_t JOIN(__wrap_, name)(__VA_ARGS__); \
    cudaError_t JOIN(__wrap_, name)(__VA_ARGS__)

/*
 * An allocation; or with one byte a stream or an event; or a kernel's allowance of shared memory.
 */
typedef struct Owned {
    const char *start;
    size_t bytes;
    int device;
} Owned;

typedef struct Ledger {
    Owned *items;
    int count;
} Ledger;

static Ledger allocations;
static Ledger handles;
static Ledger allowances;
static uint64_t peers[MAX_DEVICES];
static int current;

static int setting(const char *name, int fallback)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

static int device_count(void)
{
    return setting("BONSAI_TEST_DEVICES", 2);
}

static int peer_mode(void)
{
    return setting("BONSAI_TEST_PEERS", 1);
}

static void note(Ledger *ledger, const void *start, size_t bytes)
{
    RESERVE(ledger->items, ledger->count + 1);
    ledger->items[ledger->count++] = (Owned){start, bytes, current};
}

static Owned *find(const Ledger *ledger, const void *address)
{
    for (int i = 0; i < ledger->count; i++)
        if ((uintptr_t)address - (uintptr_t)ledger->items[i].start < ledger->items[i].bytes)
            return &ledger->items[i];
    return NULL;
}

static Owned *require_own(const Ledger *ledger, const void *address, const char *what)
{
    Owned *owned = find(ledger, address);
    if (!owned || owned->device != current)
        fail(FAILURE_INTERNAL, NULL, "test layer: %s of device %d was used on device %d", what,
             owned ? owned->device : -1, current);
    return owned;
}

static void forget(Ledger *ledger, const void *address, const char *what)
{
    Owned *owned = require_own(ledger, address, what);
    *owned = ledger->items[--ledger->count];
}

/* Whether the memory is another device's. */
static bool require_reach(const void *address, size_t bytes)
{
    const Owned *owned = find(&allocations, address);
    if (!owned)
        return false;

    if ((const char *)address + bytes > owned->start + owned->bytes)
        fail(FAILURE_INTERNAL, NULL, "test layer: a copy overruns its allocation");
    if (owned->device != current && !(peers[current] >> owned->device & 1))
        fail(FAILURE_INTERNAL, NULL,
             "test layer: memory of device %d was reached from device %d without peer access",
             owned->device, current);
    return owned->device != current;
}

WRAP(cudaGetDeviceCount, int *count)
{
    const cudaError_t status = REAL(cudaGetDeviceCount)(count);
    *count = status == cudaSuccess && *count > 0 ? device_count() : 0;
    return status;
}

WRAP(cudaSetDevice, int device)
{
    static int switches;

    if (device < 0 || device >= device_count())
        return cudaErrorInvalidDevice;
    if (device != current && ++switches != setting("BONSAI_TEST_LOST_SWITCH", 0))
        current = device;
    return REAL(cudaSetDevice)(0);
}

WRAP(cudaGetDeviceProperties, struct cudaDeviceProp *properties, int device)
{
    return REAL(cudaGetDeviceProperties)(properties, 0);
}

WRAP(cudaDeviceGetAttribute, int *value, enum cudaDeviceAttr attribute, int device)
{
    return REAL(cudaDeviceGetAttribute)(value, attribute, 0);
}

WRAP(cudaDeviceCanAccessPeer, int *possible, int device, int peer)
{
    *possible = device != peer && peer_mode() != 0;
    return cudaSuccess;
}

WRAP(cudaDeviceEnablePeerAccess, int peer, unsigned flags)
{
    if (peer == current || peer_mode() == 0)
        return cudaErrorPeerAccessUnsupported;
    if (peers[current] >> peer & 1)
        return cudaErrorPeerAccessAlreadyEnabled;
    peers[current] |= UINT64_C(1) << peer;
    return cudaSuccess;
}

WRAP(cudaMemGetInfo, size_t *free_bytes, size_t *total_bytes)
{
    const cudaError_t status = REAL(cudaMemGetInfo)(free_bytes, total_bytes);
    if (current == setting("BONSAI_TEST_SMALL_DEVICE", -1))
        *free_bytes = SMALL_DEVICE_BYTES;
    return status;
}

WRAP(cudaMalloc, void **memory, size_t bytes)
{
    const cudaError_t status = REAL(cudaMalloc)(memory, bytes);
    if (status == cudaSuccess)
        note(&allocations, *memory, bytes);
    return status;
}

WRAP(cudaFree, void *memory)
{
    forget(&allocations, memory, "an allocation");
    return REAL(cudaFree)(memory);
}

WRAP(cudaHostRegister, void *memory, size_t bytes, unsigned flags)
{
    if (!(flags & cudaHostRegisterPortable))
        fail(FAILURE_INTERNAL, NULL, "test layer: memory was pinned for one device only");
    return REAL(cudaHostRegister)(memory, bytes, flags);
}

WRAP(cudaStreamCreateWithFlags, cudaStream_t *stream, unsigned flags)
{
    const cudaError_t status = REAL(cudaStreamCreateWithFlags)(stream, flags);
    note(&handles, *stream, 1);
    return status;
}

/* Each job starts without peer access, as it would in a process of its own. */
WRAP(cudaStreamDestroy, cudaStream_t stream)
{
    forget(&handles, stream, "a stream");
    peers[current] = 0;
    allowances.count = 0;
    return REAL(cudaStreamDestroy)(stream);
}

WRAP(cudaStreamSynchronize, cudaStream_t stream)
{
    require_own(&handles, stream, "a stream");
    return REAL(cudaStreamSynchronize)(stream);
}

WRAP(cudaStreamWaitEvent, cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    require_own(&handles, stream, "a stream");
    return REAL(cudaStreamWaitEvent)(stream, event, flags);
}

WRAP(cudaEventCreateWithFlags, cudaEvent_t *event, unsigned flags)
{
    const cudaError_t status = REAL(cudaEventCreateWithFlags)(event, flags);
    note(&handles, *event, 1);
    return status;
}

WRAP(cudaEventDestroy, cudaEvent_t event)
{
    forget(&handles, event, "an event");
    return REAL(cudaEventDestroy)(event);
}

WRAP(cudaEventRecord, cudaEvent_t event, cudaStream_t stream)
{
    require_own(&handles, event, "an event");
    require_own(&handles, stream, "a stream");
    return REAL(cudaEventRecord)(event, stream);
}

WRAP(cudaMemsetAsync, void *memory, int value, size_t bytes, cudaStream_t stream)
{
    require_own(&handles, stream, "a stream");
    require_own(&allocations, memory, "an allocation");
    require_reach(memory, bytes);
    return REAL(cudaMemsetAsync)(memory, value, bytes, stream);
}

WRAP(cudaMemcpyAsync, void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
     cudaStream_t stream)
{
    require_own(&handles, stream, "a stream");
    const bool writes_across = require_reach(to, bytes);
    const bool reads_across = require_reach(from, bytes);

    if ((writes_across || reads_across) && peer_mode() == 2)
        return cudaSuccess;
    return REAL(cudaMemcpyAsync)(to, from, bytes, kind, stream);
}

WRAP(cudaMemcpy2DAsync, void *to, size_t to_pitch, const void *from, size_t from_pitch,
     size_t width, size_t height, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    require_own(&handles, stream, "a stream");
    require_reach(to, (height - 1) * to_pitch + width);
    require_reach(from, (height - 1) * from_pitch + width);
    return REAL(cudaMemcpy2DAsync)(to, to_pitch, from, from_pitch, width, height, kind, stream);
}

static Owned *allowance_of(const void *kernel)
{
    for (int i = 0; i < allowances.count; i++)
        if (allowances.items[i].start == kernel && allowances.items[i].device == current)
            return &allowances.items[i];
    note(&allowances, kernel, DEFAULT_SHARED_BYTES);
    return &allowances.items[allowances.count - 1];
}

WRAP(cudaFuncSetAttribute, const void *kernel, enum cudaFuncAttribute attribute, int value)
{
    allowance_of(kernel)->bytes = (size_t)value;
    return REAL(cudaFuncSetAttribute)(kernel, attribute, value);
}

/* Any word of any argument that points into an allocation is taken as a use of it. */
static void check_arguments(const void *kernel, void **arguments)
{
    size_t offset;
    size_t size;

    for (size_t i = 0; cudaFuncGetParamInfo(kernel, i, &offset, &size) == cudaSuccess; i++)
        for (size_t at = 0; at + sizeof(void *) <= size; at += sizeof(void *)) {
            const void *address;
            memcpy(&address, (const char *)arguments[i] + at, sizeof address);
            require_reach(address, 0);
        }
}

WRAP(cudaLaunchKernel, const void *kernel, dim3 blocks, dim3 threads, void **arguments,
     size_t shared_bytes, cudaStream_t stream)
{
    static int launches_on_faulty;

    require_own(&handles, stream, "a stream");
    check_arguments(kernel, arguments);
    if (shared_bytes > allowance_of(kernel)->bytes)
        fail(FAILURE_INTERNAL, NULL, "test layer: a kernel's attribute was not set on device %d",
             current);
    if (current == setting("BONSAI_TEST_FAULTY_DEVICE", -1) &&
        ++launches_on_faulty > LAUNCHES_BEFORE_FAULT)
        return cudaErrorLaunchFailure;
    return REAL(cudaLaunchKernel)(kernel, blocks, threads, arguments, shared_bytes, stream);
}
/* NOLINTEND(bugprone-reserved-identifier) */
