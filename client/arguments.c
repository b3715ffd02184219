#include "arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"

/* client.mk passes the extension's. */
#ifndef BONSAI_VERSION
#define BONSAI_VERSION "(unknown version)"
#endif

/* The options that any command takes. The others are named by the commands that take them. */
#define COMMON_LETTERS "dhpUwWqv"

enum {
    OPTION_HELP = 256
};

static const struct option long_options[] = {
    {"dbname", required_argument, NULL, 'd'},
    {"host", required_argument, NULL, 'h'},
    {"port", required_argument, NULL, 'p'},
    {"username", required_argument, NULL, 'U'},
    {"no-password", no_argument, NULL, 'w'},
    {"password", no_argument, NULL, 'W'},
    {"quiet", no_argument, NULL, 'q'},
    {"verbose", no_argument, NULL, 'v'},
    {"options", required_argument, NULL, 'o'},
    {"scheduled", no_argument, NULL, 's'},
    {"model-version", required_argument, NULL, 'm'},
    {"file", required_argument, NULL, 'f'},
    {"format", required_argument, NULL, 'F'},
    {"label", required_argument, NULL, 'l'},
    {"coverage", required_argument, NULL, 'c'},
    {"verbatim", no_argument, NULL, 'r'},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, OPTION_HELP},
    {0},
};

static const char option_help[] =
    "\nOptions:\n"
    "  -o, --options=JSON       train, retrain, import, forecast: options, or @FILE\n"
    "  -s, --scheduled          retrain: skip if a run is going, and do not wait for it\n"
    "  -m, --model-version=N    use that version, and not the live one\n"
    "  -f, --file=FILE          write there, and not to standard output\n"
    "  -F, --format=FORMAT      export: bonsai or xgboost (the default for FILE.json);\n"
    "                           evaluate: table or json;\n"
    "                           forecast: csv or html (the default for FILE.html)\n"
    "  -c, --coverage=SHARE     predict: add the bounds of an interval, such as 0.8\n"
    "  -r, --verbatim           in CSV, put no ' before text that looks like a formula\n"
    "  -l, --label=COLUMN       import: the label's name, which the peers' files lack\n"
    "  -q, --quiet              report only problems (the default without a terminal)\n"
    "  -v, --verbose            report notices and success (the default on a terminal)\n"
    "  -V, --version            show the version\n"
    "  -?, --help               show this help\n"
    "\nConnection options, as for psql:\n"
    "  -d, --dbname=DBNAME      a database, a connection string or a URI\n"
    "  -h, --host=HOSTNAME      the server's host or socket directory\n"
    "  -p, --port=PORT          the server's port\n"
    "  -U, --username=USERNAME  the role\n"
    "  -w, --no-password        never ask for a password\n"
    "  -W, --password           always ask for one\n"
    "\nExit status: 0 done, 1 failed, 2 no connection, 3 rejected, 4 skipped, 64 misused.\n";

static void show_help(void)
{
    puts("bonsai trains and manages gradient-boosted trees in a PostgreSQL database.\n\n"
         "Usage:\n  bonsai COMMAND [OPTION]...\n\nCommands:");
    for (const Command *command = commands; command->name != NULL; command++)
        printf("  %-8s %-23s %s\n", command->name, command->operands, command->summary);
    fputs(option_help, stdout);
    exit(EXIT_DONE);
}

static void take_option(Arguments *arguments, int letter)
{
    const char **const values[] = {
        ['d'] = &arguments->dbname,        ['h'] = &arguments->host,
        ['p'] = &arguments->port,          ['U'] = &arguments->username,
        ['o'] = &arguments->options,       ['f'] = &arguments->file,
        ['F'] = &arguments->format,        ['l'] = &arguments->label,
        ['m'] = &arguments->model_version, ['c'] = &arguments->coverage,
    };

    switch (letter) {
    case 'w':
    case 'W':
        arguments->password = letter == 'w' ? PASSWORD_NEVER : PASSWORD_ALWAYS;
        break;
    case 'q':
    case 'v':
        arguments->talkative = letter == 'v';
        break;
    case 's':
        arguments->scheduled = true;
        break;
    case 'r':
        arguments->verbatim = true;
        break;
    default:
        if ((size_t)letter < sizeof values / sizeof *values && values[letter] != NULL)
            *values[letter] = optarg;
    }
}

static const Command *find_command(const char *name)
{
    for (const Command *command = commands; command->name != NULL; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    if (strcmp(name, "help") == 0)
        show_help();
    quit(EXIT_USAGE, "unknown command \"%s\"", name);
}

/* Marks the letter of each option that was given. */
static void take_options(Arguments *arguments, int count, char **words, bool *given)
{
    int letter;

    while ((letter = getopt_long(count, words, ":d:h:p:U:wWqvo:sm:f:F:l:c:rV", long_options,
                                 NULL)) != -1) {
        if (letter == OPTION_HELP || (letter == '?' && optopt == '?'))
            show_help();
        if (letter == 'V') {
            puts("bonsai " BONSAI_VERSION);
            exit(EXIT_DONE);
        }
        if (letter == ':')
            quit(EXIT_USAGE, "option %s needs a value", words[optind - 1]);
        if (letter == '?' && optopt != 0 && optopt != OPTION_HELP)
            quit(EXIT_USAGE, "invalid option -%c", optopt);
        if (letter == '?')
            quit(EXIT_USAGE, "invalid option %s", words[optind - 1]);
        take_option(arguments, letter);
        given[letter] = true;
    }
}

Arguments arguments_parse(int count, char **words)
{
    const char *terminal = getenv("TERM");
    const bool on_terminal = isatty(STDERR_FILENO);
    Arguments arguments = {.talkative = on_terminal};
    bool given[OPTION_HELP + 1] = {0};

    take_options(&arguments, count, words, given);
    if (optind == count)
        quit(EXIT_USAGE, "no command was given");

    const Command *command = arguments.command = find_command(words[optind++]);
    if (count - optind < command->fewest || count - optind > command->most)
        quit(EXIT_USAGE, "usage: bonsai %s %s", command->name, command->operands);
    for (int i = 0; optind + i < count; i++)
        arguments.operands[i] = words[optind + i];
    for (const struct option *option = long_options; option->name != NULL; option++)
        if (given[option->val] && strchr(COMMON_LETTERS, option->val) == NULL &&
            strchr(command->letters, option->val) == NULL)
            quit(EXIT_USAGE, "option --%s does not apply to \"%s\"", option->name, command->name);

    arguments.shows_progress =
        arguments.talkative && on_terminal && (terminal == NULL || strcmp(terminal, "dumb") != 0);
    return arguments;
}
