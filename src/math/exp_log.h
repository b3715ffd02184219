/* exp and log that give the same bits everywhere, which no two C libraries promise. */
#ifndef BONSAI_MATH_EXP_LOG_H
#define BONSAI_MATH_EXP_LOG_H

#include "math/portable.h"

/* ln 2 in two parts; the first has so few bits that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define LOG2_E 0x1.71547652b82fep+0

/* Relative error under 1e-14. Saturates beyond +-700, so the result is finite and positive. */
PORTABLE double portable_exp(double x)
{
    x = clamp(x, -700.0, 700.0);

    /* Adding 1.5 * 2^52 rounds to an integer and leaves it in the low bits. */
    const double shifted = x * LOG2_E + 0x1.8p52;
    const double k = shifted - 0x1.8p52;
    const double r = (x - k * LN2_HIGH) - k * LN2_LOW;
    const double r2 = r * r;
    const double r4 = r2 * r2;

    /* The Taylor series, grouped so that its chains of dependent operations are short. */
    const double low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
    const double middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
    const double high =
        (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));

    return (low + r4 * (middle + r4 * high)) * bits_double((double_bits(shifted) + 1023) << 52);
}

/* For x from -80 to 80. Relative error under 4e-7. */
PORTABLE float portable_expf(float x)
{
    const float shifted = x * (float)LOG2_E + 0x1.8p23F;
    const float k = shifted - 0x1.8p23F;
    const float r = (x - k * 0x1.62e4p-1F) - k * 0x1.7f7d1cp-20F;
    const float r2 = r * r;
    const float low = (1.0F + r) + r2 * (1.0F / 2 + r * (1.0F / 6));
    const float high = (1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720);

    return (low + r2 * r2 * high) * bits_float((float_bits(shifted) + 127) << 23);
}

/* For positive, normal x. Relative error under 1e-13. */
PORTABLE double portable_log(double x)
{
    /* x = m * 2^k with m in [sqrt(1/2), sqrt(2)); then log m = 2 atanh((m - 1) / (m + 1)). */
    const uint64_t sqrt_half = 0x3fe6a09e667f3bcdULL;
    const uint64_t moved = double_bits(x) + (0x3ff0000000000000ULL - sqrt_half);
    const double k = bits_double(0x4330000000000000ULL | moved >> 52) - (0x1p52 + 1023);
    const double m = bits_double((moved & 0x000fffffffffffffULL) + sqrt_half);
    const double s = (m - 1.0) / (m + 1.0);
    const double z = s * s;
    const double z2 = z * z;
    const double low = (2.0 + z * (2.0 / 3)) + z2 * (2.0 / 5 + z * (2.0 / 7));
    const double high = (2.0 / 9 + z * (2.0 / 11)) + z2 * (2.0 / 13 + z * (2.0 / 15));

    return k * LN2_HIGH + (s * (low + z2 * z2 * high) + k * LN2_LOW);
}

PORTABLE double portable_sigmoid(double x)
{
    return 1.0 / (1.0 + portable_exp(-x));
}

#endif
