/* Why a job ended without a model. */
#ifndef BONSAI_ENGINE_PROTOCOL_FAILURE_H
#define BONSAI_ENGINE_PROTOCOL_FAILURE_H

#include <stdint.h>

/* PostgreSQL gives each an SQLSTATE. */
typedef enum FailureKind {
    FAILURE_NONE,
    FAILURE_OPTION,     /* an option does not suit the data */
    FAILURE_DATA,       /* a value cannot be used, or there is nothing to learn from */
    FAILURE_LIMIT,      /* one of the product's stated limits */
    FAILURE_MEMORY,     /* on the host or on a GPU */
    FAILURE_DEVICE,     /* a GPU is absent or has failed */
    FAILURE_TEMP_LIMIT, /* temp_file_limit */
    FAILURE_DISK_FULL,
    FAILURE_FILE,
    FAILURE_INTERNAL
} FailureKind;

/* UTF-8 in PostgreSQL's style: a lowercase message, and a hint in full sentences or empty. */
typedef struct Failure {
    int32_t kind;
    char message[1024];
    char hint[512];
} Failure;

#endif
