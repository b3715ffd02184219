/*
 * Sums and maxima over a warp, or over the BLOCK threads of a block. Every thread must take part.
 */
#ifndef BONSAI_BLOCK_CUH
#define BONSAI_BLOCK_CUH

#include "engine/tree/split.h"
#include "launch.cuh"

constexpr int WARPS = BLOCK / WARP;

template <class T> __device__ __forceinline__ T warp_prefix(T value)
{
    UNROLLED
    for (int distance = 1; distance < WARP; distance *= 2) {
        const T before = __shfl_up_sync(ALL_LANES, value, distance);
        if ((int)(threadIdx.x % WARP) >= distance)
            value += before;
    }
    return value;
}

/* The sum over this lane and those before it. With 2-word cells, hessians are the counts. */
static __device__ __forceinline__ Sums warp_prefix(Sums own, int cell_words)
{
    Sums prefix;

    prefix.gradient = warp_prefix(own.gradient);
    prefix.count = warp_prefix((int32_t)own.count);
    prefix.hessian = cell_words == 2 ? prefix.count : warp_prefix(own.hessian);
    return prefix;
}

static __device__ __forceinline__ Sums last_lanes_sums(Sums own, int cell_words)
{
    Sums last;

    last.gradient = __shfl_sync(ALL_LANES, own.gradient, WARP - 1);
    last.count = __shfl_sync(ALL_LANES, (int32_t)own.count, WARP - 1);
    last.hessian = cell_words == 2 ? last.count : __shfl_sync(ALL_LANES, own.hessian, WARP - 1);
    return last;
}

static __device__ __forceinline__ Sums block_total(Sums own, int cell_words)
{
    __shared__ Sums warp_totals[WARPS];
    const Sums prefix = warp_prefix(own, cell_words);
    Sums total = {};

    __syncthreads();
    if (threadIdx.x % WARP == WARP - 1)
        warp_totals[threadIdx.x / WARP] = prefix;
    __syncthreads();
    for (const Sums &part : warp_totals)
        total = sums_plus(total, part);
    return total;
}

static __device__ __forceinline__ Candidate best_among_lanes(Candidate best, int lanes)
{
    UNROLLED
    for (int distance = 1; distance < lanes; distance *= 2) {
        const Candidate other = {__shfl_xor_sync(ALL_LANES, best.gain, distance),
                                 __shfl_xor_sync(ALL_LANES, best.feature, distance),
                                 __shfl_xor_sync(ALL_LANES, best.choice, distance)};
        best = candidate_beats(other, best) ? other : best;
    }
    return best;
}

static __device__ __forceinline__ Candidate block_best(Candidate own)
{
    __shared__ Candidate warp_bests[WARPS];

    own = best_among_lanes(own, WARP);
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        warp_bests[threadIdx.x / WARP] = own;
    __syncthreads();
    return best_among_lanes(warp_bests[threadIdx.x % WARPS], WARPS);
}

#endif
