/* Finds out whether a card can run the kernels, which are all compiled for the same cards. */
#include "launch.cuh"

static __global__ void do_nothing()
{
}

cudaError_t gpu_load_code(void)
{
    cudaFuncAttributes attributes;

    return cudaFuncGetAttributes(&attributes, kernel_address(do_nothing));
}
