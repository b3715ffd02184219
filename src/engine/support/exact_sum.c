#include "engine/support/exact_sum.h"

#include "engine/support/threads.h"

double scale_within(double size, int bits)
{
    int exponent;
    frexp(size, &exponent);
    return power_of_two((int)clamp(bits - exponent, -500, 500));
}

int bits_to_count(int64_t count)
{
    int bits = 0;
    while (INT64_C(1) << bits < count)
        bits++;
    return bits;
}

double exact_sum(Term term, const void *context, int64_t count)
{
    double largest = 0.0;
#pragma omp parallel for reduction(max : largest) num_threads(threads_for(count))
    for (int64_t i = 0; i < count; i++) {
        const double size = fabs(term(context, i));
        largest = GREATER(size, largest);
    }

    const double scale = scale_within(largest, 62);
    int64_t high = 0;
    int64_t low = 0;
#pragma omp parallel for reduction(+ : high, low) num_threads(threads_for(count))
    for (int64_t i = 0; i < count; i++) {
        const int64_t fixed = (int64_t)(term(context, i) * scale);
        high += fixed / 0x80000000;
        low += fixed % 0x80000000;
    }
    return ((double)high * 0x1p31 + (double)low) / scale;
}
