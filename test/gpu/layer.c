/*
 * Presents one card as several, and fails the job at any call that would be wrong if they were
 * real: a stream, event, allocation or kernel attribute used on another device than its own, or
 * memory reached across devices without peer access. The linker puts it under the unchanged CUDA
 * back end.
 *
 *   BONSAI_TEST_DEVICES        how many there are
 *   BONSAI_TEST_PEERS          what becomes of copies between them: a PeerMode
 *   BONSAI_TEST_OLD_DRIVER     CUDA does not start under a driver of this version; 0 is no driver
 *   BONSAI_TEST_MISMATCH       nor if this is 1: the driver's library and kernel module differ
 *   BONSAI_TEST_TRACE          if 1, contexts are reported on standard error as they come and go
 *   BONSAI_TEST_SLOW_ENDING    if 1, after its job a process stops until SIGCONT as it closes a
 *                              context, and again as it exits
 *   BONSAI_TEST_LOST_SWITCH    the cudaSetDevice that changes devices for the nth time is left out
 *
 * Each of these names one device:
 *
 *   BONSAI_TEST_SMALL_DEVICE   has only SMALL_DEVICE_BYTES free
 *   BONSAI_TEST_SHARED_DEVICE  has half of its memory free
 *   BONSAI_TEST_FULL_DEVICE    has no room for a context
 *   BONSAI_TEST_TAKEN_DEVICE   is in another process's exclusive use
 *   BONSAI_TEST_OLD_DEVICE     has compute capability 6.1, for which there is no code
 *   BONSAI_TEST_UNIFIED_DEVICE uses the host's memory, and the page cache has nearly all of it
 *   BONSAI_TEST_MIG_DEVICE     is a MIG instance
 *   BONSAI_TEST_FAULTY_DEVICE  has a kernel fail, some way into training
 */
#include <cuda_runtime_api.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/protocol/device_info.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"

#define SMALL_DEVICE_BYTES (132 * MEGABYTE)
#define LAUNCHES_BEFORE_FAULT 12
#define ASTRAY_BYTES (1 << 16)
#define DEFAULT_SHARED_BYTES (48 * (size_t)1024)

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker prescribes the names. */
#define JOIN(prefix, name) prefix##name
#define REAL(name) JOIN(__real_, name)
#define WRAP(name, ...)                           \
    cudaError_t JOIN(__real_, name)(__VA_ARGS__); \
    cudaError_t JOIN(__wrap_, name)(__VA_ARGS__); \
    cudaError_t JOIN(__wrap_, name)(__VA_ARGS__)

typedef enum PeerMode {
    PEERS_ABSENT,
    PEERS_WORK,
    PEERS_LOSE_DATA,
    PEERS_GO_ASTRAY, /* to some other memory, from which the writer can read them back */
    PEERS_LOSE_READS
} PeerMode;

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
static uint64_t contexts;
static bool job_has_begun;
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

static PeerMode peer_mode(void)
{
    return (PeerMode)setting("BONSAI_TEST_PEERS", PEERS_WORK);
}

static bool is_named(const char *name, int device)
{
    return device == setting(name, -1);
}

static void set_context(int device, bool open)
{
    if ((contexts >> device & 1) == open)
        return;
    contexts ^= UINT64_C(1) << device;
    if (setting("BONSAI_TEST_TRACE", 0))
        fprintf(stderr, "test layer: %s %c%d\n",
                job_has_begun && !open ? "after the job" : "context", open ? '+' : '-', device);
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

static void stop_if_ending_slowly(void)
{
    if (job_has_begun && setting("BONSAI_TEST_SLOW_ENDING", 0))
        raise(SIGSTOP);
}

_Noreturn void __real__exit(int status);
_Noreturn void __wrap__exit(int status);
_Noreturn void __wrap__exit(int status)
{
    stop_if_ending_slowly();
    __real__exit(status);
}

WRAP(cudaGetDeviceCount, int *count)
{
    if (getenv("BONSAI_TEST_OLD_DRIVER"))
        return cudaErrorInsufficientDriver;
    if (setting("BONSAI_TEST_MISMATCH", 0))
        return cudaErrorSystemDriverMismatch;

    const cudaError_t status = REAL(cudaGetDeviceCount)(count);
    *count = status == cudaSuccess && *count > 0 ? device_count() : 0;
    return status;
}

WRAP(cudaDriverGetVersion, int *version)
{
    const cudaError_t status = REAL(cudaDriverGetVersion)(version);
    *version = setting("BONSAI_TEST_OLD_DRIVER", *version);
    return status;
}

WRAP(cudaSetDevice, int device)
{
    static int switches;

    if (device < 0 || device >= device_count())
        return cudaErrorInvalidDevice;
    if (is_named("BONSAI_TEST_FULL_DEVICE", device))
        return cudaErrorMemoryAllocation;
    if (is_named("BONSAI_TEST_TAKEN_DEVICE", device))
        return cudaErrorDevicesUnavailable;
    set_context(device, true);
    if (device != current && ++switches != setting("BONSAI_TEST_LOST_SWITCH", 0))
        current = device;
    return REAL(cudaSetDevice)(0);
}

WRAP(cudaDeviceReset, void)
{
    if (allocations.count > 0 || handles.count > 0)
        fail(FAILURE_INTERNAL, NULL, "test layer: a context was closed during a job");
    stop_if_ending_slowly();
    set_context(current, false);
    return REAL(cudaDeviceReset)();
}

WRAP(cudaGetDeviceProperties, struct cudaDeviceProp *properties, int device)
{
    const cudaError_t status = REAL(cudaGetDeviceProperties)(properties, 0);

    properties->pciDomainID = properties->pciDeviceID = 0;
    properties->pciBusID = 0xa0 + device;
    if (is_named("BONSAI_TEST_OLD_DEVICE", device)) {
        properties->major = 6;
        properties->minor = 1;
    }
    if (is_named("BONSAI_TEST_MIG_DEVICE", device))
        snprintf(properties->name, sizeof properties->name, "NVIDIA A100-SXM4-40GB MIG 1g.5gb");
    return status;
}

WRAP(cudaFuncGetAttributes, struct cudaFuncAttributes *attributes, const void *kernel)
{
    if (is_named("BONSAI_TEST_OLD_DEVICE", current))
        return cudaErrorNoKernelImageForDevice;
    return REAL(cudaFuncGetAttributes)(attributes, kernel);
}

WRAP(cudaDeviceGetAttribute, int *value, enum cudaDeviceAttr attribute, int device)
{
    const cudaError_t status = REAL(cudaDeviceGetAttribute)(value, attribute, 0);
    if (attribute == cudaDevAttrIntegrated)
        *value = is_named("BONSAI_TEST_UNIFIED_DEVICE", device);
    return status;
}

WRAP(cudaDeviceCanAccessPeer, int *possible, int device, int peer)
{
    *possible = device != peer && peer_mode() != PEERS_ABSENT;
    return cudaSuccess;
}

WRAP(cudaDeviceEnablePeerAccess, int peer, unsigned flags)
{
    if (peer == current || peer_mode() == PEERS_ABSENT)
        return cudaErrorPeerAccessUnsupported;
    if (peers[current] >> peer & 1)
        return cudaErrorPeerAccessAlreadyEnabled;
    peers[current] |= UINT64_C(1) << peer;
    return cudaSuccess;
}

WRAP(cudaMemGetInfo, size_t *free_bytes, size_t *total_bytes)
{
    const cudaError_t status = REAL(cudaMemGetInfo)(free_bytes, total_bytes);

    /* Other tests may be using the real card, and must not decide which device is the emptiest. */
    set_context(current, true);
    *free_bytes = is_named("BONSAI_TEST_SHARED_DEVICE", current) ? *total_bytes / 2 : *total_bytes;
    if (is_named("BONSAI_TEST_SMALL_DEVICE", current) ||
        is_named("BONSAI_TEST_UNIFIED_DEVICE", current))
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
    job_has_begun = true;
    return status;
}

/* Each job starts without peer access, as it would in a process of its own. */
WRAP(cudaStreamDestroy, cudaStream_t stream)
{
    forget(&handles, stream, "a stream");
    if (handles.count == 0) {
        memset(peers, 0, sizeof peers);
        allowances.count = 0;
    }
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

    if ((writes_across || reads_across) && peer_mode() == PEERS_LOSE_DATA)
        return cudaSuccess;
    if (reads_across && peer_mode() == PEERS_LOSE_READS)
        return cudaSuccess;
    if ((writes_across || reads_across) && peer_mode() == PEERS_GO_ASTRAY) {
        static char astray[ASTRAY_BYTES];
        return REAL(cudaMemcpyAsync)(writes_across ? astray : to, reads_across ? astray : from,
                                     bytes < sizeof astray ? bytes : sizeof astray, kind, stream);
    }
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

/*
 * Any word of any argument that points into an allocation is taken as a use of it. Before 12.4,
 * CUDA does not tell what arguments a kernel has.
 */
static void check_arguments(const void *kernel, void **arguments)
{
#if CUDART_VERSION >= 12040
    size_t offset;
    size_t size;

    for (size_t i = 0; cudaFuncGetParamInfo(kernel, i, &offset, &size) == cudaSuccess; i++)
        for (size_t at = 0; at + sizeof(void *) <= size; at += sizeof(void *)) {
            const void *address;
            memcpy(&address, (const char *)arguments[i] + at, sizeof address);
            require_reach(address, 0);
        }
#endif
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
    if (is_named("BONSAI_TEST_OLD_DEVICE", current))
        return cudaErrorNoKernelImageForDevice;
    if (is_named("BONSAI_TEST_FAULTY_DEVICE", current) &&
        ++launches_on_faulty > LAUNCHES_BEFORE_FAULT)
        return cudaErrorLaunchFailure;
    return REAL(cudaLaunchKernel)(kernel, blocks, threads, arguments, shared_bytes, stream);
}
/* NOLINTEND(bugprone-reserved-identifier) */
