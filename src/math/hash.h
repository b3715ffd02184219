/* Every random draw is a hash of a seed and of what is drawn for, so none depends on order. */
#ifndef BONSAI_MATH_HASH_H
#define BONSAI_MATH_HASH_H

#include "math/portable.h"

/* A bijection in which each input bit affects every output bit (SplitMix64's constants). */
PORTABLE uint64_t hash_mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

PORTABLE uint64_t hash_pair(uint64_t seed, uint64_t item)
{
    return hash_mix(seed + (item + 1) * 0x9e3779b97f4a7c15ULL);
}

/* Uniform in [0, 1). */
PORTABLE double hash_fraction(uint64_t hash)
{
    return (double)(int64_t)(hash >> 11) * 0x1p-53;
}

/* What a job draws for; each has its own stream of the user's seed. */
typedef enum Draw {
    DRAW_HOLD_OUT,
    DRAW_STATISTIC_ORDER,
    DRAW_ROUND,
    DRAW_TREE,
    DRAW_DROP,
    DRAW_FOLDS,
    DRAW_PROBE,
    DRAW_DIRECTION,
    DRAW_SEARCH
} Draw;

PORTABLE uint64_t draw_seed(int64_t seed, Draw purpose)
{
    return hash_pair(hash_mix((uint64_t)seed), purpose);
}

#endif
