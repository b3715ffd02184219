/* What the client can do. Each command is one statement, so it happens wholly or not at all. */
#ifndef BONSAI_CLIENT_COMMANDS_H
#define BONSAI_CLIENT_COMMANDS_H

#include "arguments.h"
#include "support.h"

struct Command {
    const char *name;
    const char *operands;
    int fewest; /* operands */
    int most;
    const char *letters; /* of the options that it takes, beside the common ones */
    const char *summary;
    ExitCode (*run)(const Arguments *arguments);
};

/* Ends with a NULL name. */
extern const Command commands[];

#endif
