/* Sums of doubles that do not depend on the order of their terms. */
#ifndef BONSAI_ENGINE_SUPPORT_EXACT_SUM_H
#define BONSAI_ENGINE_SUPPORT_EXACT_SUM_H

#include "math/portable.h"

typedef double (*Term)(const void *context, int64_t index);

double exact_sum(Term term, const void *context, int64_t count);

/* The greatest power of two by which `size` stays under 2^bits. */
PORTABLE double scale_within(double size, int bits)
{
    int exponent;
    frexp(size, &exponent);
    return power_of_two((int)clamp(bits - exponent, -500, 500));
}

/* The least b with count <= 2^b. */
int bits_to_count(int64_t count);

#endif
