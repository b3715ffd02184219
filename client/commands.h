/* What the client can do. A change is one statement, so it happens wholly or not at all. */
#ifndef BONSAI_CLIENT_COMMANDS_H
#define BONSAI_CLIENT_COMMANDS_H

#include "arguments.h"
#include "support.h"

/* Each parameter has its type, so that no overload can be preferred to the extension's own. */
#define NAME "$1::pg_catalog.text"
#define CHOSEN_MODEL "@.bonsai_model(" NAME ", $2::pg_catalog.int4)"

#define SPACE " \t\r\n"

struct Command {
    const char *name;
    const char *operands;
    int fewest; /* operands */
    int most;
    const char *letters; /* of the options that it takes, beside the common ones */
    const char *summary;
    ExitCode (*run)(const Arguments *arguments);
};

/* Those of --options, from their file if need be. */
const char *options_text(const Arguments *arguments);

/* Ends with a NULL name. */
extern const Command commands[];

#endif
