/*
 * Runs each statement asynchronously, so that the client can act while the server works. It polls
 * the connection, and between polls draws the progress bar from a second connection.
 *
 * A signal's handler only sets a flag. The polling loop then cancels the statement and waits for
 * the server's answer, so the client never reports a cancel for a statement that committed. If the
 * statement did stop, the signal is raised again with its default action, which gives the shell the
 * usual exit status.
 */
#include "session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "progress.h"

#define REFRESH_MILLISECONDS 100

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t stopped_by;

static void note_signal(int number)
{
    stopped_by = number;
}

/* A second signal ends the program at once, in case the server does not answer. */
static void handle_signals(void (*handler)(int))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND};

    for (size_t i = 0; i < sizeof stopping_signals / sizeof *stopping_signals; i++) {
        struct sigaction before;

        /* A signal that is ignored, as SIGHUP is under nohup, stays ignored. */
        sigaction(stopping_signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(stopping_signals[i], &action, NULL);
    }
}

static void show_notice(void *unused, const char *message)
{
    progress_erase();
    fputs(message, stderr);
}

/* A connection string in `dbname` overrides what comes before it. */
static PGconn *connect_once(const Session *session)
{
    const Arguments *given = session->arguments;
    const char *const keys[] = {"host",
                                "port",
                                "user",
                                "password",
                                "fallback_application_name",
                                "dbname",
                                "client_encoding",
                                NULL};
    const char *const values[] = {given->host, given->port,   given->username, session->password,
                                  "bonsai",    given->dbname, "UTF8",          NULL};

    return PQconnectdbParams(keys, values, true);
}

static const char *ask_password(void)
{
    const char *password = getpass("Password: ");

    return format_text("%s", password != NULL ? password : "");
}

static bool can_ask(void)
{
    FILE *terminal = fopen("/dev/tty", "r");

    if (terminal != NULL)
        fclose(terminal);
    return terminal != NULL;
}

static void connect_session(Session *session)
{
    const Password policy = session->arguments->password;

    if (policy == PASSWORD_ALWAYS)
        session->password = ask_password();
    session->connection = connect_once(session);
    if (PQconnectionNeedsPassword(session->connection) &&
        PQstatus(session->connection) != CONNECTION_OK && policy == PASSWORD_IF_NEEDED &&
        can_ask()) {
        PQfinish(session->connection);
        session->password = ask_password();
        session->connection = connect_once(session);
    }
    if (PQstatus(session->connection) != CONNECTION_OK)
        quit(EXIT_NO_CONNECTION, "%s", PQerrorMessage(session->connection));
    PQsetNoticeProcessor(session->connection, show_notice, NULL);
    PQsetErrorContextVisibility(session->connection, PQSHOW_CONTEXT_NEVER);
}

Session *session_open(const Arguments *arguments)
{
    static Session session;

    session = (Session){.arguments = arguments, .schema = ""};
    connect_session(&session);

    /* client_connection_check_interval stops a training even if this program gets SIGKILL. */
    PGresult *found = session_run(
        &session,
        (Statement){.sql = "SELECT extnamespace::pg_catalog.regnamespace, "
                           "pg_catalog.set_config('client_min_messages', $1, false), "
                           "pg_catalog.set_config('client_connection_check_interval', '1s', false) "
                           "FROM pg_catalog.pg_extension "
                           "WHERE extname OPERATOR(pg_catalog.=) 'bonsai'",
                    .count = 1,
                    .parameters = {arguments->talkative ? "notice" : "warning"}});
    if (PQntuples(found) == 0)
        quit(EXIT_FAILED, "database \"%s\" lacks the extension; run CREATE EXTENSION bonsai there",
             PQdb(session.connection));
    session.schema = format_text("%s", PQgetvalue(found, 0, 0));
    PQclear(found);
    return &session;
}

static char *with_schema(const char *sql, const char *schema)
{
    const char *mark = strchr(sql, '@');

    if (mark == NULL)
        return format_text("%s", sql);

    char *rest = with_schema(mark + 1, schema);
    char *whole = format_text("%.*s%s%s", (int)(mark - sql), sql, schema, rest);
    free(rest);
    return whole;
}

static bool send_statement(const Session *session, Statement statement)
{
    int lengths[MAX_PARAMETERS] = {0};
    int formats[MAX_PARAMETERS] = {0};
    char *start = with_schema(statement.sql, session->schema);
    char *sql = format_text("%s%s", start, statement.ending != NULL ? statement.ending : "");

    if (statement.last_parameter.data != NULL) {
        statement.parameters[statement.count] = statement.last_parameter.data;
        lengths[statement.count] = (int)statement.last_parameter.length;
        formats[statement.count++] = 1;
    }

    const bool sent =
        PQsendQueryParams(session->connection, sql, statement.count, NULL, statement.parameters,
                          lengths, formats, statement.binary_result);
    free(sql);
    free(start);
    return sent && (statement.take_rows == NULL || PQsetSingleRowMode(session->connection));
}

static void cancel(PGconn *connection)
{
    PGcancel *request = PQgetCancel(connection);
    char error[256];

    if (request != NULL && !PQcancel(request, error, sizeof error))
        fprintf(stderr, "bonsai: could not cancel: %s", error);
    PQfreeCancel(request);
}

/* The server ignores a cancel that comes before the statement has begun, so it is repeated. */
static void wait_for_result(const Session *session, bool shows_progress)
{
    PGconn *connection = session->connection;
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
    PGconn *watcher = NULL;

    while (PQisBusy(connection) && PQconsumeInput(connection) && PQisBusy(connection)) {
        const int ready = poll(&socket, 1, REFRESH_MILLISECONDS);

        if (ready < 0 && errno != EINTR)
            quit(EXIT_FAILED, "could not wait for the server: %s", strerror(errno));
        if (ready > 0)
            continue;
        if (stopped_by != 0)
            cancel(connection);
        else if (shows_progress) {
            if (watcher == NULL)
                watcher = connect_once(session);
            progress_draw(watcher, session->schema, PQbackendPID(connection));
        }
    }
    progress_erase();
    PQfinish(watcher);
}

PGresult *session_run(Session *session, Statement statement)
{
    PGconn *connection = session->connection;
    PGresult *result = NULL;
    PGresult *next;
    bool has_cancelled = false;

    handle_signals(note_signal);
    if (stopped_by == 0 && send_statement(session, statement))
        wait_for_result(session, statement.trains && session->arguments->shows_progress);

    /* Keep the last result: the commit comes after the rows, and can still fail. */
    while ((next = PQgetResult(connection)) != NULL) {
        PQclear(result);
        result = next;
        if (statement.take_rows == NULL || PQresultStatus(result) != PGRES_SINGLE_TUPLE)
            continue;
        statement.take_rows(result, statement.state);
        if (stopped_by != 0 && !has_cancelled)
            cancel(connection);
        has_cancelled = stopped_by != 0;
        wait_for_result(session, false);
    }
    handle_signals(SIG_DFL);

    /* A statement that ended before the cancel came has had its effect, so it is reported. */
    if (PQresultStatus(result) == PGRES_TUPLES_OK)
        return result;
    if (stopped_by != 0) {
        fputs("bonsai: cancelled\n", stderr);
        raise(stopped_by);
    }
    quit(PQstatus(connection) == CONNECTION_OK ? EXIT_FAILED : EXIT_NO_CONNECTION, "%s",
         PQerrorMessage(connection));
}

Bytes session_value(Session *session, Statement statement)
{
    const PGresult *result = session_run(session, statement);

    return (Bytes){PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0)};
}
