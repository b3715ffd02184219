#ifndef BONSAI_CLIENT_TABLE_H
#define BONSAI_CLIENT_TABLE_H

#include <libpq-fe.h>

/* To standard output, in aligned columns under their names. */
void table_print(const PGresult *rows);

#endif
