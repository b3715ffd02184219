/* The way into the registry's private schema, whose functions run as the extension's owner. */
#ifndef BONSAI_REGISTRY_STORE_H
#define BONSAI_REGISTRY_STORE_H

#include "fmgr.h"

/* The bound that bonsai_registry.claim sets. */
#define MAX_NAME_BYTES 200

/* A relation in the schema, or InvalidOid. */
Oid store_relation(const char *name);

/* Calls bonsai_registry.<function>(current role, name, arguments...). */
NullableDatum store_call(const char *function, const char *name, int count,
                         const NullableDatum *arguments);

/* Whether this version of the extension has such a function for store_call. */
bool store_has(const char *function, int count);

/* Reports a caught error's code, detail and hint under another message. */
void report_again(int level, const ErrorData *error, const char *message);

/* An error if the argument is NULL, where STRICT would let the mistake pass in silence. */
Datum argument_not_null(FunctionCallInfo fcinfo, int index, const char *title);

/* The first argument of a function that changes the registry, which a standby refuses. */
char *name_to_change(FunctionCallInfo fcinfo);

/* The quoted schema of the called function, which is the extension's. */
const char *extension_schema(FunctionCallInfo fcinfo);

/*
 * Runs one statement as the current role, and copies the first row's `columns` values to `row`;
 * they are NULL if there is no row. One that is `read_only` has the active snapshot.
 */
typedef struct Statement {
    const char *sql;
    bool read_only;
    Oid parameter_type; /* of them all */
    int parameter_count;
    Datum parameters[3];
} Statement;

void statement_run(Statement statement, int columns, NullableDatum *row);

#endif
