/* The order of the features in a strip of a row's bins. Its width is a power of two. */
#ifndef BONSAI_STRIP_CUH
#define BONSAI_STRIP_CUH

#include "launch.cuh"

/* Byte k of a strip's word j is its feature k * width / 4 + j. */
static __device__ __forceinline__ int feature_in_strip(int width, int word, int byte)
{
    return byte * (width / 4) + word;
}

/* The inverse: which of a row's bytes holds a feature. */
static __device__ __forceinline__ int place_in_row(int width, int feature)
{
    const int within = feature & (width - 1);
    const int words = width / 4;
    const int byte = (within >= words) + (within >= 2 * words) + (within >= 3 * words);

    return feature - within + 4 * (within - byte * words) + byte;
}

#endif
