/*
 * The headers of this folder are compiled by both the C compiler and nvcc, and must give the same
 * bits from each. They use IEEE basic operations only, and the build turns contraction off.
 */
#ifndef BONSAI_MATH_PORTABLE_H
#define BONSAI_MATH_PORTABLE_H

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

#if defined(__CUDA_ARCH__) || defined(__clang__)
#define UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 16")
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

/* For words that other threads write at the same time. */
PORTABLE uint64_t shared_load(const uint64_t *word)
{
#ifdef __CUDA_ARCH__
    return *(const volatile uint64_t *)word;
#else
    return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

PORTABLE void shared_add(int64_t *word, int64_t amount)
{
#ifdef __CUDA_ARCH__
    atomicAdd((unsigned long long *)word, (unsigned long long)amount);
#else
    __atomic_fetch_add(word, amount, __ATOMIC_RELAXED);
#endif
}

/* Stores the value if the word is zero, and returns what was there. */
PORTABLE uint64_t shared_claim(uint64_t *word, uint64_t value)
{
#ifdef __CUDA_ARCH__
    return atomicCAS((unsigned long long *)word, 0, value);
#else
    return __sync_val_compare_and_swap(word, 0, value);
#endif
}

/* For a counter that belongs to one CPU thread, but to a whole block of GPU threads. */
PORTABLE void count_up(uint32_t *counter)
{
#ifdef __CUDA_ARCH__
    atomicAdd(counter, 1);
#else
    ++*counter;
#endif
}

/* For a positive divisor. */
PORTABLE int64_t floor_divide(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

#endif
