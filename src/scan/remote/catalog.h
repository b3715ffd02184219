/* What the plans for sharded tables need to know of the catalog. */
#ifndef BONSAI_SCAN_REMOTE_CATALOG_H
#define BONSAI_SCAN_REMOTE_CATALOG_H

#include "nodes/parsenodes.h"

/* The name of one of this extension's functions. NULL for any other function. */
const char *own_function_name(Oid function);

/* The extension's function of that name whose last argument has that type. */
Oid own_function(const char *name, Oid last_argument);

bool citus_is_loaded(void);

/* Whether the rewritten query names a table of Citus's, at any depth. */
bool reads_citus_table(const Query *query);

bool is_postgres_fdw_server(Oid server);

#endif
