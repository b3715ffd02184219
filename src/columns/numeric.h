/* Numbers: numeric as a float8, and the one text that equal numbers of any type share. */
#ifndef BONSAI_COLUMNS_NUMERIC_H
#define BONSAI_COLUMNS_NUMERIC_H

#include "common/utf8.h"

/* The nearest float8, as a cast gives it, but beyond float8's range an infinity or zero. */
double numeric_datum_to_double(Datum value);

/* Plain decimals with no exponent, no trailing zeros and no "-0". The bytes are NULL for NaN. */
Utf8Text canonical_numeric_text(Datum value);
Utf8Text canonical_double_text(double value, char *scratch);
Utf8Text canonical_float_text(float value);
Utf8Text canonical_integer_text(int64 value, char *scratch);

#endif
