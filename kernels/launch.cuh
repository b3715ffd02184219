/* The one way in which kernels are launched. */
#ifndef BONSAI_LAUNCH_CUH
#define BONSAI_LAUNCH_CUH

#include <cuda_runtime.h>

#include "kernels.h"

/* A structure passed by value, whose address can be taken without making a copy. */
#define ARGUMENT const __grid_constant__

/* For a rare loop inside a hot one, whose registers it would take if it were unrolled. */
#ifdef __CUDACC__
#define ROLLED _Pragma("unroll 1")
#else
#define ROLLED
#endif

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;
constexpr int BLOCK = 256;

/* More dynamic shared memory than this must be asked for, for each kernel on each card. */
constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10;

extern __shared__ int32_t dynamic_shared[];

struct LaunchShape {
    dim3 blocks;
    int threads = BLOCK;
    size_t shared_bytes = 0;
};

/* Keeps arguments out of template deduction, so that they convert to the kernel's own types. */
template <class T> struct Exactly {
    using Type = T;
};

/* Before CUDA 12.5, the runtime's templates do not take a pointer to a function. */
#ifdef __CUDACC__
template <class... Parameters> const void *kernel_address(void (*kernel)(Parameters...))
{
    return (const void *)kernel;
}
#endif

template <class... Parameters>
void launch(Device *device, void (*kernel)(Parameters...), LaunchShape shape,
            typename Exactly<Parameters>::Type... arguments)
{
    void *addresses[] = {&arguments...};
    if (shape.blocks.x == 0 || device->launch_error != cudaSuccess)
        return;

    const void *entry = kernel_address(kernel);
    cudaError_t status = cudaSetDevice(device->id);
    if (status == cudaSuccess && shape.shared_bytes > DEFAULT_SHARED_BYTES)
        status = cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      (int)shape.shared_bytes);
    if (status == cudaSuccess)
        status = cudaLaunchKernel(entry, shape.blocks, dim3(shape.threads), addresses,
                                  shape.shared_bytes, device->stream);
    device->launch_error = status;
}

/* Enough blocks to fill the card, for a kernel that loops with FOR_EACH. */
inline LaunchShape spread(const Device *device, int64_t items, int blocks_each = 8)
{
    const int64_t most = (int64_t)device->multiprocessors * blocks_each;
    return {dim3((unsigned)LESSER(CEIL_DIV(items, BLOCK), most))};
}

/* The third dimension of a grid counts the lanes, and the others share out one lane's work. */
inline unsigned lane_count(const Lanes *lanes)
{
    return (unsigned)(lanes->fit_count * lanes->tree_count);
}

/* This many blocks, or if fewer will do, those that give each lane its share of the card. */
inline unsigned blocks_a_lane(const Device *device, const Lanes *lanes, int64_t blocks,
                              int blocks_each)
{
    const int64_t share = (int64_t)device->multiprocessors * blocks_each / lane_count(lanes);
    return (unsigned)LESSER(blocks, GREATER(share, 1));
}

inline LaunchShape spread(const Device *device, const Lanes *lanes, int64_t items,
                          int blocks_each = 8)
{
    return {dim3(blocks_a_lane(device, lanes, CEIL_DIV(items, BLOCK), blocks_each), 1,
                 lane_count(lanes))};
}

static __device__ __forceinline__ ShardView own_lane(const Lanes &lanes)
{
    const unsigned trees = (unsigned)lanes.tree_count;
    const unsigned fit = trees == 1 ? blockIdx.z : blockIdx.z / trees;
    return lane_view(&lanes, lanes.fits[fit], (int32_t)(blockIdx.z - fit * trees));
}

#define FOR_EACH(index, count)                                                         \
    for (int64_t index = (int64_t)blockIdx.x * BLOCK + threadIdx.x; (index) < (count); \
         (index) += (int64_t)gridDim.x * BLOCK)

#endif
