/*
 * The vectors of a block kernel, and where a row is in them.
 *
 * A mask is one vector or two, its *parts*. Bit k of its word w stands for the row whose *place* is
 * 16 k + w. A row's place is its number with the lowest two pairs of bits exchanged. That is the
 * order in which comparisons of doubles fall into a mask with no shuffling.
 *
 * A number for each row, such as its rank or its leaf, has two forms. One is an array by place. The
 * other is a mask for each of the number's bits, called *planes*.
 */
#ifndef BONSAI_MODEL_BLOCK_VECTOR_H
#define BONSAI_MODEL_BLOCK_VECTOR_H

#include "math/portable.h"
#include "model/block_kernel.h"

#ifdef BLOCK_AVX2
#include <immintrin.h>

#define VECTOR_BYTES 32
#define KERNEL static __attribute__((target("avx2")))
#else
#define VECTOR_BYTES 16
#define KERNEL static
#endif
#define KERNEL_INLINE KERNEL inline __attribute__((always_inline))

/*
 * These have a value computed into a register at this point. Otherwise compilers put off the ORs
 * into a plane until they run out of registers, and turn look-ups in tables into slower vector
 * code.
 */
#define KEEP_INTEGER(value) __asm__ volatile("" : "+r"(value))
#if defined(__x86_64__)
#define KEEP_FLOATING(value) __asm__ volatile("" : "+x"(value))
#elif defined(__aarch64__)
#define KEEP_FLOATING(value) __asm__ volatile("" : "+w"(value))
#else
#define KEEP_FLOATING(value) (void)(value)
#endif

#define MASK_PARTS (32 / VECTOR_BYTES)
#define VECTOR_FLOATS (VECTOR_BYTES / 4)
#define VECTOR_DOUBLES (VECTOR_BYTES / 8)

typedef uint16_t Bits __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef uint32_t FloatBits __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef float Floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef uint64_t WideBits __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));

#define PART(mask, part) (((Bits *)(mask).words)[part])

typedef union ByPlace {
    Mask runs[BLOCK_ROWS / RUN_ROWS];
    uint16_t numbers[BLOCK_ROWS];
} ByPlace;

/* Anything for NaN. */
KERNEL_INLINE Floats clamp_floats(Floats x, Floats lower, Floats upper)
{
#ifdef BLOCK_AVX2
    return _mm256_min_ps(_mm256_max_ps(x, lower), upper);
#else
    const FloatBits is_below = (FloatBits)(x < lower);
    const FloatBits is_above = (FloatBits)(x > upper);

    return (Floats)(((FloatBits)x & ~(is_below | is_above)) | ((FloatBits)lower & is_below) |
                    ((FloatBits)upper & is_above));
#endif
}

/* It is its own inverse. */
KERNEL_INLINE size_t place_of(size_t row)
{
    return (row & ~(size_t)15) | (row & 3) << 2 | (row >> 2 & 3);
}

/* Exchanges bit i of each byte of v[j] with bit j of the same byte of v[i]. */
KERNEL_INLINE void transpose_bytes(Bits *v)
{
    static const uint16_t lower_bits[] = {0x5555, 0x3333, 0x0f0f};

    UNROLLED
    for (int step = 0; step < 3; step++) {
        const int shift = 1 << step;

        UNROLLED
        for (int i = 0; i < 8; i++) {
            if ((i & shift) != 0)
                continue;

            const Bits differing = (v[i] >> shift ^ v[i | shift]) & lower_bits[step];
            v[i] ^= differing << shift;
            v[i | shift] ^= differing;
        }
    }
}

/* For numbers below 256. */
KERNEL_INLINE void numbers_to_planes(const ByPlace *numbers, int part, Bits *planes)
{
    UNROLLED
    for (int i = 0; i < 8; i++)
        planes[i] = PART(numbers->runs[i], part) | PART(numbers->runs[i + 8], part) << 8;
    transpose_bytes(planes);
}

/* From 16 planes if `is_wide`, and otherwise 8. They are overwritten. */
KERNEL_INLINE void planes_to_numbers(Bits *planes, bool is_wide, int part, ByPlace *numbers)
{
    transpose_bytes(planes);
    if (is_wide)
        transpose_bytes(planes + 8);
    UNROLLED
    for (int i = 0; i < 8; i++) {
        const Bits high = is_wide ? planes[i + 8] : (Bits){0};

        PART(numbers->runs[i], part) = (planes[i] & 0xff) | high << 8;
        PART(numbers->runs[i + 8], part) = planes[i] >> 8 | (high & 0xff00);
    }
}

#endif
