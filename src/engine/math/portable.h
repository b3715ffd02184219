/*
 * The headers of this folder are compiled by both the C compiler and nvcc, and must give the same
 * bits from each. They use IEEE basic operations only, and the build turns contraction off.
 */
#ifndef BONSAI_PORTABLE_H
#define BONSAI_PORTABLE_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define PORTABLE static __host__ __device__ __forceinline__
#else
#define PORTABLE static inline __attribute__((always_inline))
#endif

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))

PORTABLE uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PORTABLE double bits_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PORTABLE float bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE double clamp(double value, double lower, double upper)
{
    value = value > lower ? value : lower;
    return value < upper ? value : upper;
}

/* For exponents from -1022 to 1023. */
PORTABLE double power_of_two(int exponent)
{
    return bits_double((uint64_t)(exponent + 1023) << 52);
}

#endif
