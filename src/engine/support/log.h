/* How the trainer speaks to whoever runs it. A process trains one job, so there is one sink. */
#ifndef BONSAI_ENGINE_SUPPORT_LOG_H
#define BONSAI_ENGINE_SUPPORT_LOG_H

#include <stdbool.h>

#include "engine/protocol/failure.h"

typedef enum LogLevel {
    LOG_LEVEL_NOTICE,
    LOG_LEVEL_WARNING
} LogLevel;

typedef struct LogSink {
    void (*log_message)(LogLevel kind, const char *text,
                        const char *hint);  /* the hint may be NULL */
    void (*failed)(const Failure *failure); /* the process ends when it returns */
} LogSink;

/* Until this is called, everything goes to the standard error stream. */
void log_set_sink(LogSink sink);

/* Drops messages, though not failures, while a job trains a model that its caller never sees. */
void log_set_muted(bool muted);

/* The hint, in full sentences, may be NULL. */
void log_message(LogLevel kind, const char *text, const char *hint);

/* Ends the process, which frees all that the job holds. The hint may be NULL. */
_Noreturn void fail(FailureKind kind, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Checked in every build, since a wrong model is worse than none. Not for inner loops. */
#define INVARIANT(condition)                                                                  \
    ((condition)                                                                              \
         ? (void)0                                                                            \
         : fail(FAILURE_INTERNAL, NULL, "the training engine's check \"%s\" failed at %s:%d", \
                #condition, __FILE__, __LINE__))

#endif
