#include "engine/support/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/support/memory.h"

void text_append(Text *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    RESERVE(text->chars, text->length + length + 1);
    va_start(arguments, format);
    vsnprintf(text->chars + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += length;
}

void text_append_number(Text *text, double number, bool single_precision)
{
    char digits[32];

    if (number == floor(number) && fabs(number) < 1e18) {
        text_append(text, "%.0f", number);
        return;
    }
    for (int precision = 1; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (single_precision ? strtof(digits, NULL) == number : strtod(digits, NULL) == number)
            break;
    }
    text_append(text, "%s", digits);
}

void text_append_json(Text *text, const char *string)
{
    static const char plain[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";

    text_append(text, "\"");
    for (const unsigned char *next = (const unsigned char *)string; *next; next++) {
        const char *special = strchr(plain, *next);

        if (special)
            text_append(text, "\\%c", letters[special - plain]);
        else
            text_append(text, *next < ' ' ? "\\u%04x" : "%c", *next);
    }
    text_append(text, "\"");
}
