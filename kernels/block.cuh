/* Sums and maxima over the BLOCK threads of a block. Every thread must take part. */
#ifndef BONSAI_BLOCK_CUH
#define BONSAI_BLOCK_CUH

#include "engine/math/split.h"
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

/* The sum over this thread and those before it. With 2-word cells, hessians are the counts. */
static __device__ __forceinline__ Sums block_prefix(Sums own, int cell_words, Sums *total)
{
    __shared__ Sums warp_totals[WARPS];
    Sums prefix;

    prefix.gradient = warp_prefix(own.gradient);
    prefix.count = warp_prefix((int32_t)own.count);
    prefix.hessian = cell_words == 2 ? prefix.count : warp_prefix(own.hessian);

    __syncthreads();
    if (threadIdx.x % WARP == WARP - 1)
        warp_totals[threadIdx.x / WARP] = prefix;
    __syncthreads();

    for (unsigned warp = 0; warp < threadIdx.x / WARP; warp++)
        prefix = sums_plus(prefix, warp_totals[warp]);
    if (total) {
        *total = warp_totals[0];
        for (int warp = 1; warp < WARPS; warp++)
            *total = sums_plus(*total, warp_totals[warp]);
    }
    return prefix;
}

static __device__ __forceinline__ Sums block_total(Sums own, int cell_words)
{
    Sums total;
    block_prefix(own, cell_words, &total);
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
