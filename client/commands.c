#include "commands.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "forecast.h"
#include "model_file.h"
#include "scoring.h"
#include "session.h"
#include "table.h"

#define SOURCE_AND_LABEL "$2::pg_catalog.regclass, $3::pg_catalog.text"
#define OF_THAT_NAME "WHERE " NAME " IS NULL OR name OPERATOR(pg_catalog.=) $1"

#define SCHEDULED "\"scheduled\": true"

const char *options_text(const Arguments *arguments)
{
    const char *options = arguments->options;

    if (options == NULL)
        return "{}";
    return options[0] == '@' ? without_byte_order_mark(read_file(options + 1)).data : options;
}

static ExitCode announce_live(const Arguments *arguments, const char *version)
{
    if (arguments->talkative)
        printf("version %s of \"%s\" is live\n", version, arguments->operands[0]);
    return EXIT_DONE;
}

/* Only the server reads the options, which need not be strict JSON. So this edits their text. */
static const char *with_scheduled(const char *options)
{
    const char *closing = strrchr(options, options[strspn(options, SPACE)] == '<' ? '>' : '}');

    if (closing == NULL)
        return options[strspn(options, SPACE)] == '\0' ? "{" SCHEDULED "}" : options;

    const char *inside = options + strspn(options, SPACE) + 1;
    const bool is_empty = inside + strspn(inside, SPACE) == closing;
    return format_text("%.*s%s" SCHEDULED "%s", (int)(closing - options), options,
                       is_empty ? "" : ", ", closing);
}

static PGresult *run_training(const Arguments *arguments, const char *sql)
{
    const char *const *operands = arguments->operands;
    const char *given = options_text(arguments);
    const char *options = arguments->scheduled ? with_scheduled(given) : given;

    return session_run(session_open(arguments),
                       (Statement){.sql = sql,
                                   .count = 4,
                                   .parameters = {operands[0], operands[1], operands[2], options},
                                   .trains = true});
}

static ExitCode train(const Arguments *arguments)
{
    const PGresult *saved =
        run_training(arguments, "SELECT @.bonsai_save(" NAME ", @.bonsai_train(" SOURCE_AND_LABEL
                                ", $4::pg_catalog.text))");

    return announce_live(arguments, PQgetvalue(saved, 0, 0));
}

static ExitCode retrain(const Arguments *arguments)
{
    const PGresult *run =
        run_training(arguments, "SELECT outcome, reason, version FROM @.bonsai_retrain(" NAME
                                ", " SOURCE_AND_LABEL ", $4::pg_catalog.text)");
    const char *name = arguments->operands[0];
    const char *outcome = PQgetvalue(run, 0, 0);
    const char *reason = PQgetvalue(run, 0, 1);
    const char *version = PQgetvalue(run, 0, 2);

    if (strcmp(outcome, "rejected") == 0)
        quit(EXIT_REJECTED, "version %s of \"%s\" was rejected: %s", version, name, reason);
    if (strcmp(outcome, "skipped") == 0)
        quit(EXIT_SKIPPED, "retraining of \"%s\" was skipped: %s", name, reason);

    /* The server's warning has said why. */
    if (strcmp(outcome, "promoted") != 0)
        return EXIT_FAILED;
    if (arguments->talkative)
        printf("version %s of \"%s\" was promoted: %s\n", version, name, reason);
    return EXIT_DONE;
}

static ExitCode deploy(const Arguments *arguments)
{
    session_run(session_open(arguments),
                (Statement){.sql = "SELECT @.bonsai_deploy(" NAME ", $2::pg_catalog.int4)",
                            .count = 2,
                            .parameters = {arguments->operands[0], arguments->operands[1]}});
    return announce_live(arguments, arguments->operands[1]);
}

static ExitCode list(const Arguments *arguments, const char *what, const char *sql)
{
    const char *name = arguments->operands[0];
    const PGresult *rows = session_run(session_open(arguments),
                                       (Statement){.sql = sql, .count = 1, .parameters = {name}});

    if (name != NULL && PQntuples(rows) == 0)
        quit(EXIT_FAILED, "there are no %s of \"%s\" that this role may read", what, name);
    table_print(rows);
    return EXIT_DONE;
}

static ExitCode list_models(const Arguments *arguments)
{
    return list(arguments, "versions",
                "SELECT name, version, CASE WHEN live THEN 'live' END AS live, objective, trees, "
                "rows, metric, score::pg_catalog.float4, created::pg_catalog.timestamp(0) "
                "FROM @.bonsai_models " OF_THAT_NAME " ORDER BY name, version");
}

static ExitCode list_runs(const Arguments *arguments)
{
    return list(arguments, "runs",
                "SELECT name, started::pg_catalog.timestamp(0), outcome, version, reason "
                "FROM (SELECT * FROM @.bonsai_runs " OF_THAT_NAME " ORDER BY id DESC LIMIT 20) "
                "AS latest ORDER BY id");
}

/* `sql` has the name, the version and, with `count` 3, the second operand. */
static ExitCode download(const Arguments *arguments, const char *sql, int count)
{
    const char *const *operands = arguments->operands;
    const Statement statement = {.sql = sql,
                                 .count = count,
                                 .parameters = {operands[0], arguments->model_version, operands[1]},
                                 .binary_result = true};

    if (arguments->file == NULL && isatty(STDOUT_FILENO))
        quit(EXIT_USAGE, "name a file with --file, or redirect the output");
    write_file(arguments->file, session_value(session_open(arguments), statement));
    return EXIT_DONE;
}

static ExitCode report(const Arguments *arguments)
{
    return download(arguments,
                    "SELECT @.bonsai_report(" CHOSEN_MODEL ", $3::pg_catalog.regclass, "
                    "pg_catalog.jsonb_build_object('title', pg_catalog.concat($1, ', version ', "
                    "COALESCE($2, (SELECT version FROM @.bonsai_models "
                    "WHERE live AND name OPERATOR(pg_catalog.=) $1)))))",
                    3);
}

static ExitCode export_model(const Arguments *arguments)
{
    const char *extension = arguments->file != NULL ? strrchr(arguments->file, '.') : NULL;
    const char *format = arguments->format;

    if (format == NULL)
        format = extension != NULL && strcasecmp(extension, ".json") == 0 ? "xgboost" : "bonsai";
    if (strcasecmp(format, "xgboost") == 0)
        return download(arguments, "SELECT @.bonsai_to_xgboost(" CHOSEN_MODEL ")", 2);
    if (strcasecmp(format, "bonsai") != 0)
        quit(EXIT_USAGE, "unknown format \"%s\"; there are bonsai and xgboost", format);
    return download(arguments, "SELECT " CHOSEN_MODEL, 2);
}

static ExitCode import_model(const Arguments *arguments)
{
    const char *path = arguments->operands[1];
    const Bytes file = without_byte_order_mark(read_file(path));
    const char *options = arguments->options != NULL ? options_text(arguments) : NULL;
    const Statement statement = {
        .sql = format_text("SELECT @.bonsai_save(" NAME ", @.bonsai_with_label(%s, "
                           "$2::pg_catalog.text, NULL::pg_catalog.text, NULL::pg_catalog.text))",
                           import_expression(path, file, options != NULL)),
        .count = options != NULL ? 3 : 2,
        .parameters = {arguments->operands[0], arguments->label, options},
        .last_parameter = file};

    return announce_live(arguments, session_value(session_open(arguments), statement).data);
}

const Command commands[] = {
    {"train", "NAME SOURCE LABEL", 3, 3, "o", "train a model, and make it the live version", train},
    {"retrain", "NAME SOURCE LABEL", 3, 3, "os", "train one, and make it live if it is no worse",
     retrain},
    {"models", "[NAME]", 0, 1, "", "list the stored versions", list_models},
    {"runs", "[NAME]", 0, 1, "", "list the last 20 retrainings", list_runs},
    {"deploy", "NAME VERSION", 2, 2, "", "make a stored version live", deploy},
    {"predict", "NAME SOURCE", 2, 2, "mfcr", "write a table or query, with predictions, as CSV",
     predict},
    {"evaluate", "NAME SOURCE", 2, 2, "mF", "show the metrics on a table or query", evaluate},
    {"forecast", "SOURCE TIME VALUE STEPS", 4, 4, "ofFr", "write forecasts as CSV or an HTML page",
     forecast},
    {"report", "NAME [SOURCE]", 1, 2, "mf", "write an HTML page about a model", report},
    {"import", "NAME FILE", 2, 2, "lo", "store a bonsai, XGBoost or LightGBM file as live",
     import_model},
    {"export", "NAME", 1, 1, "mfF", "write a model's file", export_model},
    {0},
};
