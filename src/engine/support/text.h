/* A string that grows. */
#ifndef BONSAI_ENGINE_SUPPORT_TEXT_H
#define BONSAI_ENGINE_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Text {
    char *chars; /* NULL until something is appended; the owner releases it */
    int64_t length;
} Text;

void text_append(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The fewest digits that read back as the same finite number, or as the same float. */
void text_append_number(Text *text, double number, bool single_precision);

/* As a string of JSON, with the escapes that PostgreSQL writes. */
void text_append_json(Text *text, const char *string);

#endif
