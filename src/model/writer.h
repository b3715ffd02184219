/* Writes the encodings of a stored model. The same code measures one, by writing to nowhere. */
#ifndef BONSAI_MODEL_WRITER_H
#define BONSAI_MODEL_WRITER_H

#include "math/portable.h"
#include "model/format.h"

typedef struct Writer {
    uint8_t *bytes; /* NULL to count only */
    size_t length;
    bool needs_format_2; /* for something that has been written */
} Writer;

static inline void put_bytes(Writer *writer, const void *bytes, size_t length)
{
    if (writer->bytes != NULL && length > 0)
        memcpy(writer->bytes + writer->length, bytes, length);
    writer->length += length;
}

static inline void put_fixed(Writer *writer, uint64_t value, int width)
{
    for (int i = 0; writer->bytes != NULL && i < width; i++)
        writer->bytes[writer->length + i] = (uint8_t)(value >> 8 * i);
    writer->length += width;
}

static inline void put_varint(Writer *writer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_fixed(writer, value | 0x80, 1);
    put_fixed(writer, value, 1);
}

/* An objective, a metric or the like, of which format 1 has `format_1_count`. */
static inline void put_id(Writer *writer, uint32_t id, uint32_t format_1_count)
{
    writer->needs_format_2 |= id >= format_1_count;
    put_varint(writer, id);
}

static inline NumberForm form_of(double number)
{
    /* Beyond 2^28 a varint is longer than a float. */
    if (!signbit(number) && number < 0x1p28 && number == (uint32_t)number)
        return FORM_WHOLE;
    return isnan(number) || number == (float)number ? FORM_FLOAT : FORM_DOUBLE;
}

static inline void put_number(Writer *writer, double number, NumberForm form)
{
    if (form == FORM_WHOLE)
        put_varint(writer, (uint64_t)number);
    else if (form == FORM_FLOAT)
        /* Processors disagree on the bits of the NaN that they make. */
        put_fixed(writer, isnan(number) ? 0x7fc00000 : float_bits((float)number), 4);
    else
        put_fixed(writer, isnan(number) ? UINT64_C(0x7ff8) << 48 : double_bits(number), 8);
}

/* NULL stands for NaNs. */
static inline void put_numbers(Writer *writer, const double *numbers, size_t count)
{
    NumberForm form = FORM_FLOAT;

    for (size_t i = 0; numbers != NULL && i < count; i++)
        if (!isnan(numbers[i]) && numbers[i] != (float)numbers[i])
            form = FORM_DOUBLE;
    put_varint(writer, form);
    for (size_t i = 0; i < count; i++)
        put_number(writer, numbers != NULL ? numbers[i] : NAN, form);
}

static inline void put_text(Writer *writer, const char *text)
{
    put_varint(writer, text != NULL ? strlen(text) + 1 : 0);
    if (text != NULL)
        put_bytes(writer, text, strlen(text));
}

#endif
