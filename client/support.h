/* Exit codes, fatal errors and text. The program is short-lived, so nothing frees its strings. */
#ifndef BONSAI_CLIENT_SUPPORT_H
#define BONSAI_CLIENT_SUPPORT_H

#include <stddef.h>

/* The first three are psql's. A signal gives 128 and its number. */
typedef enum ExitCode {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_NO_CONNECTION = 2,
    EXIT_REJECTED = 3,
    EXIT_SKIPPED = 4,
    EXIT_USAGE = 64
} ExitCode;

typedef struct Bytes {
    const char *data;
    size_t length;
} Bytes;

void quit(ExitCode code, const char *format, ...) __attribute__((noreturn, format(printf, 2, 3)));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "-" is standard input. The data is followed by a zero. */
Bytes read_file(const char *path);

/* Some editors begin a UTF-8 file with this mark. */
Bytes without_byte_order_mark(Bytes bytes);

/* NULL and "-" are standard output. */
void write_file(const char *path, Bytes bytes);

#endif
