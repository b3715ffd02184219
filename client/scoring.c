#include "scoring.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "csv.h"
#include "table.h"

#define ROW "\"bonsai row\""
#define MODEL_AND_ROW CHOSEN_MODEL ", " ROW ".*"
#define CLASS "@.bonsai_predict_class(" MODEL_AND_ROW ")"
#define VALUE "@.bonsai_predict(" MODEL_AND_ROW ")"
#define INTERVAL "(@.bonsai_predict_interval(" MODEL_AND_ROW ", $3::pg_catalog.float8))"

/* A table's name has a space or a bracket only between quotes. */
static bool is_query(const char *source)
{
    source += strspn(source, SPACE);

    const char *end = source + strcspn(source, SPACE "(\"");
    return *end != '"' && end[strspn(end, SPACE)] != '\0';
}

/* A query is the user's own SQL. A name reaches the statement only as the server spells it. */
static const char *from_item(Session *session, const char *source)
{
    size_t length = strlen(source);

    if (!is_query(source))
        return format_text(
            "%s AS " ROW,
            session_value(session, (Statement){.sql = "SELECT $1::pg_catalog.regclass",
                                               .count = 1,
                                               .parameters = {source}})
                .data);
    while (length > 0 && strchr(SPACE ";", source[length - 1]) != NULL)
        length--;
    return format_text("(%.*s\n) AS " ROW, (int)length, source);
}

static const char *added_columns(const char *objective, bool has_interval)
{
    if (has_interval)
        return VALUE " AS prediction, " INTERVAL ".*";
    if (strcmp(objective, "binary") == 0)
        return CLASS " AS prediction, " VALUE " AS probability";
    if (strcmp(objective, "multiclass") == 0)
        return CLASS " AS prediction, @.bonsai_predict_proba(" MODEL_AND_ROW ") "
                     "OPERATOR(pg_catalog.->>) " CLASS " AS probability";
    return VALUE " AS prediction";
}

ExitCode predict(const Arguments *arguments)
{
    Session *session = session_open(arguments);
    Statement statement = {
        .sql = "SELECT @.bonsai_describe(" CHOSEN_MODEL ") OPERATOR(pg_catalog.->>) 'objective'",
        .count = 2,
        .parameters = {arguments->operands[0], arguments->model_version, arguments->coverage}};
    const char *objective = session_value(session, statement).data;

    statement.sql = format_text("SELECT " ROW ".*, %s FROM ",
                                added_columns(objective, arguments->coverage != NULL));
    statement.ending = from_item(session, arguments->operands[1]);
    statement.count += arguments->coverage != NULL;
    csv_export(session, statement);
    return EXIT_DONE;
}

ExitCode evaluate(const Arguments *arguments)
{
    const char *format = arguments->format != NULL ? arguments->format : "table";
    const bool is_json = strcasecmp(format, "json") == 0;

    if (!is_json && strcasecmp(format, "table") != 0)
        quit(EXIT_USAGE, "unknown format \"%s\"; there are table and json", format);

    Session *session = session_open(arguments);
    const Bytes json = session_value(
        session, (Statement){.sql = "SELECT @.bonsai_evaluate(" MODEL_AND_ROW ") FROM ",
                             .ending = from_item(session, arguments->operands[1]),
                             .count = 2,
                             .parameters = {arguments->operands[0], arguments->model_version}});
    if (is_json) {
        puts(json.data);
        return EXIT_DONE;
    }
    table_print(session_run(
        session,
        (Statement){.sql = "SELECT key AS metric, CASE WHEN key OPERATOR(pg_catalog.~) "
                           "'^(rows|skipped|queries|events)$' "
                           "THEN value ELSE value::pg_catalog.float4::pg_catalog.text END AS value "
                           "FROM pg_catalog.jsonb_each_text($1::pg_catalog.jsonb) "
                           "WHERE key OPERATOR(pg_catalog.<>) 'confusion' ORDER BY key",
                    .count = 1,
                    .parameters = {json.data}}));
    return EXIT_DONE;
}
