/*
 * Lets a C++ compiler build the kernels, so that a machine without a GPU can test their logic.
 *
 * Blocks run one after another. A block's threads are fibers that take turns, each running until it
 * meets a barrier or a shuffle, so atomics are plain arithmetic. Streams finish their work at once.
 * Races and missing events are therefore invisible here: only a real card shows those.
 */
#ifndef BONSAI_EMULATED_RUNTIME_H
#define BONSAI_EMULATED_RUNTIME_H

#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "cuda_runtime_api.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ thread_local

struct alignas(8) uint2 {
    unsigned x, y;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

extern dim3 threadIdx;
extern dim3 blockIdx;
extern dim3 gridDim;

namespace emulator
{
struct Kernel {
    void (*call)(const void *kernel, void **arguments);
    std::vector<size_t> parameter_sizes;
};

void declare(const void *kernel, const Kernel &description);

/* Waits for the whole block, and returns how many of its threads passed true. */
int meet_block(bool vote);

/* Waits for the whole warp, and returns what each of its lanes passed. */
const uint64_t *meet_warp(uint64_t word);

template <class T> T lane_value(T own, unsigned lane)
{
    uint64_t word = 0;
    memcpy(&word, &own, sizeof own);
    memcpy(&own, &meet_warp(word)[lane], sizeof own);
    return own;
}

template <class... Parameters, size_t... INDEX>
void call_with(void (*kernel)(Parameters...), void **arguments, std::index_sequence<INDEX...>)
{
    kernel(*static_cast<Parameters *>(arguments[INDEX])...);
}

template <class... Parameters> void call(const void *kernel, void **arguments)
{
    call_with((void (*)(Parameters...))kernel, arguments, std::index_sequence_for<Parameters...>{});
}
} // namespace emulator

inline void __syncthreads()
{
    emulator::meet_block(false);
}

inline int __syncthreads_count(int vote)
{
    return emulator::meet_block(vote != 0);
}

inline void __syncwarp()
{
    emulator::meet_warp(0);
}

template <class T> T __shfl_sync(unsigned, T own, unsigned lane)
{
    return emulator::lane_value(own, lane);
}

template <class T> T __shfl_up_sync(unsigned, T own, unsigned distance)
{
    const unsigned lane = threadIdx.x % 32;
    return emulator::lane_value(own, lane >= distance ? lane - distance : lane);
}

template <class T> T __shfl_xor_sync(unsigned, T own, unsigned mask)
{
    return emulator::lane_value(own, threadIdx.x % 32 ^ mask);
}

inline unsigned __ballot_sync(unsigned, int vote)
{
    const uint64_t *votes = emulator::meet_warp(vote != 0);
    unsigned bits = 0;
    for (int lane = 0; lane < 32; lane++)
        bits |= (unsigned)votes[lane] << lane;
    return bits;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector)
{
    const uint64_t bytes = (uint64_t)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; i++)
        result |= (unsigned)(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

template <class T> T __ldg(const T *address)
{
    return *address;
}
/* NOLINTEND(bugprone-reserved-identifier) */

inline int atomicAdd(int *address, int amount)
{
    return std::exchange(*address, (int)((unsigned)*address + (unsigned)amount));
}

/* Takes the place of launch.cuh's, to learn the kernel's parameters. */
template <class... Parameters> const void *kernel_address(void (*kernel)(Parameters...))
{
    emulator::declare((const void *)kernel,
                      {emulator::call<Parameters...>, {sizeof(Parameters)...}});
    return (const void *)kernel;
}

#endif
