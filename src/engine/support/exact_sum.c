#include "engine/support/exact_sum.h"

#include "engine/support/threads.h"

#define FRACTION_BITS 52
#define LEADING_ONE (INT64_C(1) << FRACTION_BITS)
#define EXPONENTS 2048
#define EXPONENT_BIAS 1023

int bits_to_count(int64_t count)
{
    int bits = 0;
    while (INT64_C(1) << bits < count)
        bits++;
    return bits;
}

/* Terms with the same exponent add up as integers, without any rounding. */
double exact_sum(Term term, const void *context, int64_t count)
{
    __int128 totals[EXPONENTS] = {0};
    double sum = 0.0;

#pragma omp parallel num_threads(threads_for(count))
    {
        __int128 own[EXPONENTS] = {0};

#pragma omp for nowait
        for (int64_t i = 0; i < count; i++) {
            const uint64_t bits = double_bits(term(context, i));
            const int64_t digits = (int64_t)(bits & (LEADING_ONE - 1)) | LEADING_ONE;
            own[bits >> FRACTION_BITS & (EXPONENTS - 1)] += bits >> 63 ? -digits : digits;
        }
#pragma omp critical(exact_sum)
        for (int exponent = 0; exponent < EXPONENTS; exponent++)
            totals[exponent] += own[exponent];
    }

    /* Exponent 0 holds the zeros, and numbers too small to matter. */
    for (int exponent = 1; exponent < EXPONENTS; exponent++)
        if (totals[exponent] != 0)
            sum += ldexp((double)totals[exponent], exponent - EXPONENT_BIAS - FRACTION_BITS);
    return sum;
}
