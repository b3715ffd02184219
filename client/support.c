#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No value can be larger in PostgreSQL. */
#define MAX_FILE_BYTES ((size_t)1 << 30)

static char *format_list(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));

static char *format_list(const char *format, va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0) {
        fputs("bonsai: out of memory\n", stderr);
        exit(EXIT_FAILED);
    }
    return text;
}

char *format_text(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

/* libpq ends its messages with a newline. */
void quit(ExitCode code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = format_list(format, arguments);
    va_end(arguments);

    const size_t length = strlen(text);
    fprintf(stderr, "bonsai: %s%s", text, length > 0 && text[length - 1] == '\n' ? "" : "\n");
    if (code == EXIT_USAGE)
        fputs("Try \"bonsai --help\" for more information.\n", stderr);
    exit(code);
}

Bytes read_file(const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    char *data = NULL;
    size_t length = 0;

    if (file == NULL)
        quit(EXIT_FAILED, "could not open \"%s\": %s", path, strerror(errno));
    for (size_t capacity = 65536;; capacity *= 2) {
        if (capacity > MAX_FILE_BYTES)
            quit(EXIT_FAILED, "\"%s\" is larger than the 1 GB that a server accepts", path);
        char *larger = realloc(data, capacity);
        if (larger == NULL)
            quit(EXIT_FAILED, "out of memory for \"%s\"", path);
        data = larger;
        length += fread(data + length, 1, capacity - length, file);
        if (length < capacity)
            break;
    }
    if (ferror(file))
        quit(EXIT_FAILED, "could not read \"%s\": %s", path, strerror(errno));
    fclose(file);
    data[length] = '\0';
    return (Bytes){data, length};
}

Bytes without_byte_order_mark(Bytes bytes)
{
    const size_t mark = strncmp(bytes.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

    return (Bytes){bytes.data + mark, bytes.length - mark};
}

void write_file(const char *path, Bytes bytes)
{
    const bool named = path != NULL && strcmp(path, "-") != 0;
    FILE *file = named ? fopen(path, "wb") : stdout;

    if (file == NULL || fwrite(bytes.data, 1, bytes.length, file) != bytes.length ||
        (named ? fclose(file) : fflush(file)) != 0)
        quit(EXIT_FAILED, "could not write \"%s\": %s", named ? path : "-", strerror(errno));
}
