#include "engine/support/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void print_message(LogLevel kind, const char *text, const char *hint)
{
    fprintf(stderr, "%s: %s\n%s", kind == LOG_LEVEL_NOTICE ? "notice" : "warning", text,
            hint ? hint : "");
}

static void print_failure(const Failure *failure)
{
    fprintf(stderr, "error: %s\n%s\n", failure->message, failure->hint);
}

static LogSink current = {print_message, print_failure};
static bool is_muted;

void log_set_muted(bool muted)
{
    is_muted = muted;
}

void log_set_sink(LogSink sink)
{
    current = sink;
}

/* A text that was cut short must still be valid UTF-8. */
static void format_text(char *text, size_t size, const char *format, va_list arguments)
{
    size_t end = size - 1;
    if (vsnprintf(text, size, format, arguments) < (int)size)
        return;

    while (end > 0 && (text[end - 1] & 0xc0) == 0x80)
        end--;
    text[end > 0 ? end - 1 : 0] = '\0';
}

void log_message(LogLevel kind, const char *text, const char *hint)
{
    if (!is_muted)
        current.log_message(kind, text, hint);
}

void fail(FailureKind kind, const char *hint, const char *format, ...)
{
    static atomic_flag failing = ATOMIC_FLAG_INIT;
    Failure failure = {.kind = kind};
    va_list arguments;

    /* Only the first thread to fail reports. */
    while (atomic_flag_test_and_set(&failing))
        pause();

    va_start(arguments, format);
    format_text(failure.message, sizeof failure.message, format, arguments);
    va_end(arguments);
    snprintf(failure.hint, sizeof failure.hint, "%s", hint ? hint : "");
    current.failed(&failure);
    _exit(EXIT_FAILURE);
}
