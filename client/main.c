/* bonsai, the command-line client. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"

int main(int count, char **words)
{
    const Arguments arguments = arguments_parse(count, words);
    const ExitCode code = arguments.command->run(&arguments);

    if (fflush(stdout) != 0)
        quit(EXIT_FAILED, "could not write the output: %s", strerror(errno));
    return code;
}
