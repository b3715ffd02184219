/* The connection to the server, and statements that a signal cancels there. */
#ifndef BONSAI_CLIENT_SESSION_H
#define BONSAI_CLIENT_SESSION_H

#include <libpq-fe.h>

#include "arguments.h"
#include "support.h"

#define MAX_PARAMETERS 5

typedef struct Session {
    const Arguments *arguments;
    PGconn *connection;
    const char *password;
    const char *schema; /* the extension's, quoted */
} Session;

typedef struct Statement {
    const char *sql;    /* each @ stands for the extension's schema */
    const char *ending; /* more SQL, which is sent as it is; or NULL */
    int count;
    const char *parameters[MAX_PARAMETERS];
    Bytes last_parameter; /* if there is one, it follows the others and is sent in binary */
    bool binary_result;
    bool trains;

    /* If there is one, it gets the rows as they come, and the result has none. */
    void (*take_rows)(const PGresult *rows, void *state);
    void *state;
} Statement;

Session *session_open(const Arguments *arguments);

/* Exits on an error or a signal. */
PGresult *session_run(Session *session, Statement statement);

/* The same, for the first value of its result. */
Bytes session_value(Session *session, Statement statement);

#endif
