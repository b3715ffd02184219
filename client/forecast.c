#include "forecast.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "csv.h"
#include "forecast_page.h"

#define CALL                                                                                \
    "@.bonsai_forecast($1::pg_catalog.regclass, $2::pg_catalog.text, $3::pg_catalog.text, " \
    "$4::pg_catalog.int4, $5::pg_catalog.text)"

/* JSON's form of a time is the same under every DateStyle. */
#define TIME "pg_catalog.translate(pg_catalog.to_json(at)::pg_catalog.text, 'T\"', ' ') AS at"

#define CSV_QUERY "SELECT series, " TIME ", forecast, lower, upper FROM " CALL

/* The series with the largest forecasts, in the columns that forecast_page.h lists. */
#define PAGE_QUERY                                                                               \
    "WITH steps AS (SELECT *, pg_catalog.quote_nullable(series) AS name FROM " CALL "), "        \
    "largest AS (SELECT name, pg_catalog.count(*) OVER () AS total, pg_catalog.row_number() "    \
    "  OVER (ORDER BY pg_catalog.sum(pg_catalog.abs(forecast)) FILTER (WHERE lower IS NOT NULL)" \
    "  DESC, name) AS place FROM steps GROUP BY name ORDER BY place LIMIT %d) "                  \
    "SELECT series, " TIME ", forecast, lower, upper, place, total "                             \
    "FROM steps JOIN largest USING (name) ORDER BY place, steps.at"

/* How much of the past a page shows. */
#define HORIZONS_SHOWN 4
#define LEAST_SHOWN 48
#define MOST_SHOWN 2000

/* Only the server reads the options. This key goes first, so that the user's own overrides it. */
static const char *with_history(const char *options, const char *horizon)
{
    const long wanted = strtol(horizon, NULL, 10);
    const long steps = wanted > MOST_SHOWN / HORIZONS_SHOWN    ? MOST_SHOWN
                       : wanted < LEAST_SHOWN / HORIZONS_SHOWN ? LEAST_SHOWN
                                                               : wanted * HORIZONS_SHOWN;
    const char *start = options + strspn(options, SPACE);

    if (*start == '\0')
        return format_text("{\"history\": %ld}", steps);
    if (*start != '{' && *start != '<')
        return options;

    const char next = start[1 + strspn(start + 1, SPACE)];
    return format_text("%c\"history\": %ld%s%s", *start, steps,
                       next == '}' || next == '>' ? "" : ", ", start + 1);
}

static bool wants_page(const Arguments *arguments)
{
    const char *extension = arguments->file != NULL ? strrchr(arguments->file, '.') : NULL;
    const char *format = arguments->format;

    if (format == NULL)
        return extension != NULL &&
               (strcasecmp(extension, ".html") == 0 || strcasecmp(extension, ".htm") == 0);
    if (strcasecmp(format, "html") != 0 && strcasecmp(format, "csv") != 0)
        quit(EXIT_USAGE, "unknown format \"%s\"; there are csv and html", format);
    return strcasecmp(format, "html") == 0;
}

static void write_page(const Arguments *arguments, const PGresult *rows)
{
    char *data = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&data, &length);

    if (file == NULL)
        quit(EXIT_FAILED, "out of memory");
    put_forecast_page(file, rows, arguments->operands[0], arguments->operands[2]);
    if (ferror(file) || fclose(file) != 0)
        quit(EXIT_FAILED, "out of memory");
    write_file(arguments->file, (Bytes){data, length});
    free(data);
}

ExitCode forecast(const Arguments *arguments)
{
    const char *const *operands = arguments->operands;
    const bool is_page = wants_page(arguments);
    const char *options = options_text(arguments);
    const Statement statement = {
        .sql = is_page ? format_text(PAGE_QUERY, MOST_PLOTS) : CSV_QUERY,
        .count = 5,
        .parameters = {operands[0], operands[1], operands[2], operands[3],
                       is_page ? with_history(options, operands[3]) : options},
        .trains = true};

    if (is_page && arguments->file == NULL && isatty(STDOUT_FILENO))
        quit(EXIT_USAGE, "name a file with --file, or redirect the output");
    if (is_page)
        write_page(arguments, session_run(session_open(arguments), statement));
    else
        csv_export(session_open(arguments), statement);
    return EXIT_DONE;
}
