#ifndef BONSAI_ENGINE_SUPPORT_THREADS_H
#define BONSAI_ENGINE_SUPPORT_THREADS_H

#include <omp.h>

#include "math/portable.h"

/* How many threads suit `work`, counted in steps of about a nanosecond. Waking one is not free. */
static inline int threads_for(int64_t work)
{
    /* One or all, since OpenMP stops the threads that a smaller group leaves out. */
    return work > 500000 ? omp_get_max_threads() : 1;
}

/* All of the threads if memory lets each have that much, and otherwise one. */
static inline int threads_within(int64_t available, int64_t bytes_each)
{
    return available >= omp_get_max_threads() * bytes_each ? omp_get_max_threads() : 1;
}

/* Where part `part` of `parts` begins among `count` items. */
static inline int64_t part_start(int64_t count, int64_t part, int64_t parts)
{
    return count * part / parts;
}

/*
 * Compiles a function a second time for AVX2, and picks the version when the program starts. The
 * whole of x86-64-v3 is a little faster than AVX2 alone. But GCC 11 cannot pick it, and it replaces
 * the builder's own choice of instructions, after which GCC refuses to inline.
 */
#if !defined(__x86_64__) || defined(__AVX2__) || defined(__clang__) || defined(__SANITIZE_THREAD__)
#define VECTORISED
#elif __GNUC__ >= 12 && !defined(BUILDER_CHOSE_INSTRUCTIONS)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#endif

#endif
