/* The command line. */
#ifndef BONSAI_CLIENT_ARGUMENTS_H
#define BONSAI_CLIENT_ARGUMENTS_H

#include <stdbool.h>

#define MAX_OPERANDS 4

typedef enum Password {
    PASSWORD_IF_NEEDED,
    PASSWORD_NEVER,
    PASSWORD_ALWAYS
} Password;

typedef struct Command Command;

/* What was not given is NULL. */
typedef struct Arguments {
    const Command *command;
    const char *operands[MAX_OPERANDS];

    const char *dbname;
    const char *host;
    const char *port;
    const char *username;
    Password password;

    const char *options;
    const char *model_version;
    const char *file;
    const char *format;
    const char *label;
    const char *coverage;
    bool scheduled;
    bool verbatim;

    bool talkative; /* notices, and a line on success */
    bool shows_progress;
} Arguments;

/* Exits for --help, --version and a mistake. */
Arguments arguments_parse(int count, char **words);

#endif
